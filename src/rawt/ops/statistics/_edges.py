"""The edges of a histogram's bins.

Cells may be compared with edges that are more precise than those in the result: in float32 for
halves, and in the widest float for integers and for edges that are Python's numbers.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from rawt import _dtypes
from rawt._backends.spec import Spec
from rawt._config import settings
from rawt._core.base import RawTensor, new
from rawt._core.operands import find_tensor, parameter, tensor
from rawt._core.promotion import promoted, same_place
from rawt._errors import ShapeError
from rawt._typing import Array
from rawt.ops._shared.hosting import double_on_host, host_numbers, sent
from rawt.shapes._arguments import as_int

_OP = "histogram"


class Edges(NamedTuple):
    compared: RawTensor
    result: Spec
    are_known: bool  # without a pass over any tensor


def _guarded(spec: Spec, x: Array, is_sound: Array, problem: str) -> Array:
    if not settings().check_values:
        return x
    return spec.backend.guard(x, ~is_sound, ValueError(f"{_OP}: {problem}"))


def _divided(spec: Spec, low: Array, high: Array, count: int) -> Array:
    """By the steps of NumPy's `linspace`, so that a value on an edge has the same bin."""
    xp, is_point = spec.xp, low == high
    low, high = xp.where(is_point, low - 0.5, low), xp.where(is_point, high + 0.5, high)
    scale = xp.where(xp.isfinite(xp.subtract(high, low)), spec.constant(1), spec.constant(0.5))
    step, places = xp.divide(high * scale - low * scale, spec.count(count)), spec.arange(count + 1)
    edges = xp.minimum((places * step + low * scale) / scale, high)
    return xp.where(spec.indices.arange(count + 1) == count, high, edges)


def _given_range(place: Spec, bounds: Any) -> tuple[Spec, Array, Array]:
    """Numbers stay on the host, where there is float64."""
    for end in bounds:
        parameter(_OP, "each end of range", end)
    if all(host_numbers(_OP, "range", end) is not None for end in bounds):
        place = double_on_host()
    wide = place.widest
    spec, (_, low, high) = promoted(_OP, new(wide.constant(0), wide), *bounds, numbers=True)
    _dtypes.require_kind(_OP, spec.dtype, "f", "range")
    if low.ndim or high.ndim:
        raise ShapeError(f"{_OP}: each end of range must be one number; index or reduce it")
    return spec, spec.backend.detach(low), spec.backend.detach(high)


def _own_range(t: RawTensor) -> tuple[Spec, Array, Array]:
    if 0 in t.shape:
        return _given_range(t._spec, (0, 1))
    low, high = t.min(), t.max()
    spec = t._spec.working if t.dtype.kind == "f" else t._spec.widest
    return spec, spec.cast(low._array), spec.cast(high._array)


def _placed(source: Spec, edges: Array, spec: Spec) -> RawTensor:
    if source.backend is spec.backend:
        return new(spec.backend.copy(spec.cast(edges)), spec)
    with source.quiet():
        return new(sent(_OP, spec, edges), spec)


def even_edges(t: RawTensor, bins: Any, bounds: Any) -> Edges:
    if isinstance(bins, str):
        raise ValueError(f"{_OP}: bins={bins!r} would make a shape depend on values; pass a count")
    count = as_int(_OP, "bins", bins, 1)
    t._spec.widest.require_room(_OP, (count + 1,), "ask for fewer bins")
    if not bounds:
        spec, low, high = _own_range(t)
        problem = "x holds inf or NaN, so it has no range; pass range=(low, high)"
    else:
        spec, low, high = _given_range(t._spec, bounds)
        problem = "range must be finite, with the low end first"
    result, xp = t._spec.floating, spec.xp
    compared = result.working if t.dtype.kind == "f" else result.widest
    is_sound = xp.isfinite(low) & xp.isfinite(high) & (low <= high)
    with spec.quiet():
        edges = _divided(spec, _guarded(spec, low, is_sound, problem), high, count)
        edges = spec.to(compared.dtype).cast(edges)
    problem = f"{compared.dtype} cannot tell {count} bins apart in this range; ask for fewer"
    edges = _guarded(spec, edges, edges[1:] > edges[:-1], problem)
    return Edges(_placed(spec, edges, compared), result, spec.backend is not result.backend)


def given_edges(t: RawTensor, bins: Any) -> Edges:
    known = host_numbers(_OP, "bins", bins)
    edges = tensor(_OP, bins).detach() if known is None else known
    _dtypes.require_kind(_OP, edges.dtype, "biuf", "bins")
    if known is None:
        same_place(_OP, t._spec, edges._spec)
    if edges.ndim != 1 or edges.shape[0] < 2:
        raise ShapeError(f"{_OP}: bins has shape {edges.shape}; pass a count, or two or more edges")
    are_numbers = find_tensor(_OP, bins) is None  # which have no dtype of their own
    if not are_numbers:
        result = t._spec.to(_dtypes.promote(_OP, t.dtype, edges.dtype))
    elif "f" in (t.dtype.kind, edges.dtype.kind):
        result = t._spec.floating
    else:
        result = t._spec.widest if t.dtype is _dtypes.uint64 else t._spec.indices
    is_exact = result.dtype.kind != "f" or (t.dtype.kind == edges.dtype.kind and not are_numbers)
    ascend = (edges[1:] >= edges[:-1])._array
    array = _guarded(edges._spec, edges._array, ascend, "the edges in bins must ascend; sort them")
    return Edges(
        _placed(edges._spec, array, result if is_exact else result.widest),
        result,
        known is not None,
    )
