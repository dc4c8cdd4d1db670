"""Counting values by the bins that they fall in."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from math import inf
from typing import Any

from rawt import _dtypes
from rawt._core import host
from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.casts import converted
from rawt._core.kernel import Kernel
from rawt._core.operands import in_one_place, tensor
from rawt._core.promotion import same_place
from rawt._core.spec import Spec
from rawt._errors import ShapeError
from rawt._typing import Array
from rawt.ops._shared.axes import flat
from rawt.ops._shared.hosting import with_double
from rawt.ops._shared.overflow import may_overflow, unwrapped_totals
from rawt.ops._shared.results import Histogram
from rawt.ops._shared.scatter import count_bins
from rawt.ops.statistics._edges import even_edges, given_edges
from rawt.ops.statistics._narrow import loses_digits, rounded_towards
from rawt.shapes._arguments import as_flag, is_sequence

_OP = "histogram"


@Kernel
def binned(spec: Spec, x: Array, edges: Array, weights: Array | None) -> Array:
    """`spec` is that of the totals. `x` has cells, and the dtype of `edges`."""
    own, whole, count = spec.backend.spec_of(_OP, edges), spec.indices, edges.shape[0] - 1
    cells = flat(own, x)
    slots = whole.cast(own.xp.searchsorted(edges, cells, side="right"))
    slots = whole.xp.where(own.xp.equal(cells, edges[-1:]), whole.constant(count), slots)
    # The first and the last slot take what lies outside, and NaN.
    totals = count_bins(spec, slots, None if weights is None else flat(spec, weights), count + 2)
    return spec.memory.copy(totals[1:-1])


def _of_chunk(spec: Spec, edges: Array, x: Array, weights: Array | None = None) -> Array:
    return binned(spec, x, edges, None if weights is None else spec.cast(weights))


def _of_chunk_read_again(spec: Spec, edges: Array, x: Array, *weights: Array) -> Array:
    """For edges that an earlier pass has put around all cells."""
    error = ValueError(f"{_OP}: x gave other values than when its range was found; persist it")
    is_outside = (x < edges[0]) | (x > edges[-1])
    return _of_chunk(spec, edges, spec.tracing.guard(x, is_outside, error), *weights)


def _checked_weights(t: RawTensor, weights: TensorLike | None) -> tuple[list[Array], Spec]:
    """The weights if there are any, and the spec of their totals."""
    if weights is None:
        return [], t._spec.indices
    given = tensor(_OP, weights)
    spec = same_place(_OP, given._spec, t._spec)
    if given.shape != t.shape:
        raise ShapeError(f"{_OP}: weights have shape {given.shape}; give them x's, {t.shape}")
    if spec.dtype.kind in "biu":
        spec = spec.to(_dtypes.uint64 if spec.dtype.kind == "u" else _dtypes.int64)
    return [given._array], spec


def _totals(
    task: Callable[..., Array], result: Spec, edges: RawTensor, x: Array, *weights: Array
) -> RawTensor:
    spec, length = result.widest if result.dtype.kind in "fc" else result, edges.shape[0] - 1
    if 0 in x.shape:
        return new(spec.zeros((length,)), spec)
    own = edges._spec.working
    tables, arrays = [own.cast(edges._array)], [own.cast(x), *weights]
    return new(spec.scheduler.map_totals(_OP, task, spec, tables, arrays, length), spec)


def _comparable(t: RawTensor, edges: RawTensor) -> Array:
    """Integers that the edges' floats would round, as floats that lie in the same bins."""
    if edges.dtype.kind != "f" or not loses_digits(t):
        return t._array
    spec = edges._spec.working
    below = rounded_towards(t, spec, False)
    return spec.xp.where((t > edges[-1])._array, spec.constant(inf), below)


def _density(totals: RawTensor, edges: RawTensor, dtype: _dtypes.DType) -> RawTensor:
    totals, edges = (x.astype(x._spec.widest.dtype) for x in (totals, edges))
    return (totals / edges.diff() / totals.sum()).astype(dtype)


def _histogram(
    density: bool, own: Spec, bins: Any, x: Any, weights: Any, *bounds: Any
) -> Histogram:
    """`own` is the spec that `x` had before any move to the host."""
    t = tensor(_OP, x).detach()
    _dtypes.require_kind(_OP, t.dtype, "biuf")
    weighing, result = _checked_weights(t, weights)
    are_given = is_sequence(bins) and not isinstance(bins, str)
    with result.quiet():
        edges, shown, are_known = (
            given_edges(t, bins, own.widest)
            if are_given
            else even_edges(t, bins, bounds, own.floating.dtype)
        )
        weighing = [result.tracing.spoilt_with(array, edges._array, _OP) for array in weighing]
        arrays = [_comparable(t, edges), *weighing]
        if not are_known:
            arrays = result.scheduler.read_again(arrays, edges._array)
        is_read_twice = result.memory.is_lazy and not (are_given or bounds)
        task = _of_chunk_read_again if is_read_twice else _of_chunk
        totals = _totals(task, result, edges, *arrays)
        array = result.tracing.spoilt_with(totals._array, edges._array, _OP)
        if weights is not None and may_overflow(tensor(_OP, weights)._spec, result, t.size):
            array = unwrapped_totals(
                _OP, result, array, lambda spec: _totals(task, spec, edges, *arrays)._array
            )
        totals = new(array, totals._spec)
        if density:
            dtype = _dtypes.promote(_OP, shown.floating.dtype, result.dtype)
            counts = _density(totals, edges, dtype)
        else:
            counts = converted(_OP, totals, result)
        return Histogram(counts, converted(_OP, edges, shown))


def histogram(
    x: TensorLike,
    /,
    bins: int | Sequence[float] | TensorLike = 10,
    range: Sequence[float | TensorLike] | None = None,
    *,
    density: bool = False,
    weights: TensorLike | None = None,
) -> Histogram:
    """How many elements fall in each bin. A bin has its lower edge, and the last has both.

    Args:
        x: real, of any shape. Elements outside the edges, and NaN, are not counted.
        bins: how many bins of equal width, or their ascending edges.
        range: `(low, high)` for bins of equal width. By default it is the least and the greatest
            element, which must then be finite.
        density: divide by the total and by each width, so that the area is 1.
        weights: in the shape of `x`, to be added up in place of ones.

    Returns:
        `counts`, of shape (bins,), which are int64 or in the dtype that a sum of the weights has;
        and `edges`, of shape (bins + 1,).

    >>> counts, edges = rawt.asarray([0, 1, 1, 4]).histogram(2)
    >>> counts.tolist(), edges.tolist()
    ([3, 1], [0.0, 2.0, 4.0])
    """
    x, weights, _ = in_one_place(_OP, (x, weights, bins if type(bins) is RawTensor else None))
    density = as_flag(_OP, "density", density)
    if range is not None and (not is_sequence(range) or len(range) != 2):
        raise ValueError(f"{_OP}: range must be a pair (low, high), not {range!r}")
    bounds = () if range is None else range
    task = partial(_histogram, density, tensor(_OP, x)._spec)
    if host.is_host_array(bins):  # which goes with any backend
        return with_double(_OP, partial(task, bins), x, weights, *bounds)
    return with_double(_OP, task, bins, x, weights, *bounds)
