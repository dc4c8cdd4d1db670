"""Writing and accumulating by index arrays."""

from __future__ import annotations

from functools import partial
from math import prod
from typing import TYPE_CHECKING

from rawt import _dtypes
from rawt._backends import Spec, quiet
from rawt._backends.strides import flat_positions
from rawt._backends.summing import SAFE_RUN
from rawt._core import base as _core
from rawt._core.base import new
from rawt._core.elementwise import may_hold_true
from rawt._errors import ShapeError
from rawt._typing import Array, Ints, Operand, TensorLike
from rawt.ops.indexing.gathering import checked_indices, corner
from rawt.ops.manipulation.joining import flat
from rawt.ops.manipulation.padding import pad_constant
from rawt.shapes._arguments import as_axis, as_int, as_shape, require_choice, require_rank
from rawt.shapes._basic import broadcast, replaced, require_broadcast

if TYPE_CHECKING:
    from rawt._tensor.methods import RawTensor

_FOLDS = {"add": "add", "multiply": "multiply", "min": "minimum", "max": "maximum"}


def _fold_runs(spec: Spec, reduce: str, keys: Array, values: Array) -> Array:
    """Leave each run's total in its last cell, doubling the reach at every pass.

    Runs never mix, so a large value in one cannot cost another its precision.
    """
    xp, fold, reach = spec.xp, getattr(spec.xp, _FOLDS[reduce]), 1
    while reach < keys.shape[0]:
        same_run = keys[reach:] == keys[:-reach]
        if not may_hold_true(spec, same_run):
            break
        folded = xp.where(same_run, fold(values[:-reach], values[reach:]), values[reach:])
        values = xp.concat([values[:reach], folded])
        reach *= 2
    return values


def _scatter(
    reduce: str | None, spec: Spec, axis: int, base: Array, indices: Array, values: Array
) -> Array:
    """The standard cannot assign by index: sort the writes, then let each cell look up its last.

    `values` may be narrower than `base`, so that a kernel can widen them a little at a time.
    """
    result = spec.kernel("scatter", axis, base, indices, values, reduce)
    if result is not None:
        return result
    xp, shape = spec.xp, tuple(base.shape)
    keys = flat_positions(spec, shape, indices, axis)
    order = xp.argsort(keys, stable=True)
    keys, values = (
        xp.take(keys, order, axis=0),
        xp.take(flat(spec, spec.cast(values)), order, axis=0),
    )
    cells, base = spec.indices.arange(prod(shape)), flat(spec, base)
    last = xp.maximum(
        spec.indices.cast(xp.searchsorted(keys, cells, side="right")) - 1, spec.indices.constant(0)
    )
    with quiet():
        sent = xp.take(_fold_runs(spec, reduce, keys, values) if reduce else values, last, axis=0)
        sent = getattr(xp, _FOLDS[reduce])(base, sent) if reduce else sent
    return xp.reshape(xp.where(xp.take(keys, last, axis=0) == cells, sent, base), shape)


def scattered(
    spec: Spec, base: Array, indices: Array, values: Array, axis: int, reduce: str | None
) -> Array:
    """A copy of `base` with `values` sent to checked `indices`; all three match off `axis`."""
    if 0 in indices.shape:
        return spec.backend.copy(base)
    if spec.dtype.kind == "b" and reduce == "multiply":
        reduce = "min"
    working = spec.working if reduce else spec
    if (
        reduce == "add"
        and spec.dtype.kind in "fc"
        and indices.shape[axis] > max(SAFE_RUN, base.shape[axis])
    ):
        # Many values meet in a cell, and the kernels keep one running total for each.
        working = spec.widest
    arrays = (working.cast(base), indices, values)
    with quiet():
        return spec.cast(spec.backend.map_lanes(partial(_scatter, reduce), working, axis, *arrays))


def _require_reduce(op: str, spec: Spec, reduce: str | None) -> None:
    require_choice(op, "reduce", reduce, (None, *_FOLDS))
    if reduce in ("min", "max"):
        _dtypes.require_kind(op, spec.dtype, "biuf")


def scatter(
    x: TensorLike, /, indices: TensorLike, shape: Ints, *, axis: int = 0, reduce: str | None = None
) -> RawTensor:
    """For axis 0, `result[indices[i, j], j] = x[i, j]` in a new tensor; cells sent nothing are 0.

    Where an index repeats the last write wins, unless `reduce` is "add", "multiply", "min" or
    "max". `indices` has the rank of `x`, may be smaller, and does not broadcast.

    >>> rawt.asarray([1, 2, 3]).scatter(rawt.asarray([2, 0, 2]), (4,), reduce="add").tolist()
    [2, 0, 4, 0]
    """
    op = "scatter"
    (array, spec), sizes = _core.unpack(op, x), as_shape(op, shape)
    axis, sent = as_axis(op, axis, array.shape), _core.tensor(op, indices).shape
    _require_reduce(op, spec, reduce)
    values = array[corner(op, array.shape, sent, None)]
    corner(op, sizes, sent, axis)
    spec.require_room(op, sizes)
    positions, reached = (
        checked_indices(op, spec, indices, sizes, axis),
        replaced(sent, axis, sizes[axis]),
    )
    if reduce in (None, "add"):
        result = scattered(spec, spec.zeros(reached), positions, values, axis, reduce)
    else:
        identity = 1 if reduce == "multiply" else _dtypes.extremes(spec.dtype)[reduce == "min"]
        result = scattered(spec, spec.full(reached, identity), positions, values, axis, reduce)
        hit = scattered(
            spec.mask, spec.mask.zeros(reached), positions, spec.mask.full(sent, True), axis, None
        )
        result = spec.xp.where(hit, result, spec.constant(0))
    margins = [(0, size - covered) for size, covered in zip(sizes, reached)]
    return new(pad_constant(spec, result, margins, spec.constant(0)), spec)


def scatter_into(
    x: TensorLike,
    /,
    indices: TensorLike,
    values: Operand,
    *,
    axis: int = -1,
    reduce: str | None = None,
) -> RawTensor:
    """A copy of `x` with `values` written at `indices` along an axis.

    `indices` and `values` broadcast with each other and with the other axes of `x`. Where an
    index repeats the last write wins, unless `reduce` ("add", "multiply", "min" or "max") folds
    the values into what `x` holds. The result has the dtype of `x`.

    >>> rawt.asarray([10, 20]).scatter_into(rawt.asarray([0, 0]), 1, reduce="add").tolist()
    [12, 20]
    """
    op = "scatter_into"
    array, spec = _core.unpack(op, x)
    shape, axis = tuple(array.shape), as_axis(op, axis, array.shape)
    _require_reduce(op, spec, reduce)
    source, working = _core.storable(op, values, spec), spec
    if reduce and (sent_tensor := _core.find_argument(op, values)) is not None:
        working, (array, source) = _core.promoted(op, x, sent_tensor)  # fold first, narrow last
    given = broadcast(op, _core.tensor(op, indices).shape, tuple(source.shape), (1,) * len(shape))
    sent = replaced(shape, axis, given[axis])
    require_broadcast(op, given, sent)
    positions = spec.xp.broadcast_to(checked_indices(op, spec, indices, shape, axis), sent)
    result = scattered(working, array, positions, spec.xp.broadcast_to(source, sent), axis, reduce)
    return new(spec.cast(result), spec)


def bincount(x: TensorLike, /, weights: TensorLike | None = None, minlength: int = 0) -> RawTensor:
    """How often each non-negative integer occurs in a vector, or the sum of its `weights`.

    As in NumPy, counts are int64 and sums of weights are float64.

    >>> rawt.asarray([1, 3, 1]).bincount().tolist()
    [0, 2, 0, 1]
    """
    op = "bincount"
    t, length = _core.tensor(op, x), as_int(op, "minlength", minlength, 0)
    _dtypes.require_kind(op, t.dtype, "biu")
    require_rank(op, t.shape, 1, 1)
    spec = t._spec.indices
    values = spec.xp.broadcast_to(spec.constant(1), t.shape)
    if weights is not None:
        values, given = _core.unpack(op, weights)
        _dtypes.require_kind(op, given.dtype, "biuf", "weights")
        spec = _core.same_place(op, spec, given).to(_dtypes.float64)
        if tuple(values.shape) != t.shape:
            raise ShapeError(
                f"{op}: weights have shape {tuple(values.shape)}; give them x's, {t.shape}"
            )
    if t.size:
        if t.min().item() < 0:
            raise ValueError(f"{op}: x has a negative value; shift it so that the least is 0")
        length = max(length, t.max().item() + 1)
    spec.require_room(op, (length,))
    bins = spec.indices.cast(t._array)
    return new(scattered(spec, spec.zeros((length,)), bins, spec.cast(values), 0, "add"), spec)
