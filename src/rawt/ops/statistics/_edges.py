"""The edges of a histogram's bins.

Even edges are values of the result's dtype, so the counts agree with them. Elements are compared
with them in float32 for halves, and in the widest float for integers. Edges that are Python's
numbers are compared in the widest float too, and may be rounded in the result.
"""

from __future__ import annotations

from math import inf
from typing import Any, NamedTuple

from rawt import _dtypes
from rawt._config import settings
from rawt._core import recording
from rawt._core.base import RawTensor, new
from rawt._core.operands import find_tensor, parameter, tensor
from rawt._core.promotion import promoted, same_place
from rawt._core.spec import Spec
from rawt._errors import ShapeError
from rawt._typing import Array
from rawt.ops._shared.hosting import double_on_host, has_double, host_numbers, sent
from rawt.ops._shared.offsets import is_rounded
from rawt.ops._shared.scaling import float_range
from rawt.ops.statistics._narrow import loses_digits, rounded_towards
from rawt.shapes._arguments import as_int

_OP = "histogram"


class Edges(NamedTuple):
    compared: RawTensor
    result: Spec
    are_known: bool  # without a pass over any tensor


def _guarded(spec: Spec, x: Array, is_sound: Array, problem: str) -> Array:
    if not settings().check_values:
        return x
    return spec.tracing.guard(x, ~is_sound, ValueError(f"{_OP}: {problem}"))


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
        place, bounds = double_on_host(), list(map(recording.known, bounds))
    wide = place.widest
    spec, (_, low, high) = promoted(_OP, new(wide.constant(0), wide), *bounds, numbers=True)
    _dtypes.require_kind(_OP, spec.dtype, "f", "range")
    if low.ndim or high.ndim:
        raise ShapeError(f"{_OP}: each end of range must be one number; index or reduce it")
    return spec, spec.tracing.detach(low), spec.tracing.detach(high)


def _own_range(t: RawTensor) -> tuple[Spec, Array, Array]:
    if 0 in t.shape:
        return _given_range(t._spec, (0, 1))
    low, high = t.min(), t.max()
    spec = t._spec.working if t.dtype.kind == "f" else t._spec.widest
    if loses_digits(t):
        return spec, rounded_towards(low, spec, False), rounded_towards(high, spec, True)
    return spec, spec.cast(low._array), spec.cast(high._array)


def _as_values_of(spec: Spec, shown: Spec, edges: Array, are_whole: bool) -> Array:
    """`edges` rounded to the narrower `shown`, so that each element stays in its bin if it can.

    The elements are integers if they `are_whole`, and otherwise values of `shown`.
    """
    xp, count = spec.xp, edges.shape[0] - 1
    held = shown.cast(edges)
    nearest, places = spec.cast(held), spec.indices.arange(count + 1)
    up, down = (spec.cast(shown.xp.nextafter(held, shown.constant(end))) for end in (inf, -inf))
    up, down = xp.where(nearest < edges, up, nearest), xp.where(nearest > edges, down, nearest)
    rounded = xp.where(places == count, down, up)
    if not are_whole:
        return rounded
    rounded = xp.where(nearest == xp.floor(nearest), rounded, nearest)
    # Integers lie between the floats from here up, and none of those in range may be left out.
    is_coarse = xp.abs(edges) > 2.0 ** float_range(shown)[0]
    outward = xp.where(places == 0, down, xp.where(places == count, up, nearest))
    return xp.where(is_coarse, outward, rounded)


def _placed(source: Spec, edges: Array, spec: Spec) -> RawTensor:
    if source.backend is spec.backend:
        return new(spec.memory.copy(spec.cast(edges)), spec)
    with source.quiet():
        return new(sent(_OP, spec, edges), spec)


def even_edges(t: RawTensor, bins: Any, bounds: Any, dtype: _dtypes.DType) -> Edges:
    """`dtype` is the one that the edges will have in the result."""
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
    result, xp = t._spec.to(dtype), spec.xp
    compared = result.working if t.dtype.kind == "f" else result.widest
    is_sound = xp.isfinite(low) & xp.isfinite(high) & (low <= high)
    with spec.quiet():
        edges = _divided(spec, _guarded(spec, low, is_sound, problem), high, count)
        if t.dtype.kind == "f":
            spec = spec.to(compared.dtype)
            edges = spec.cast(edges)
        if spec.to(dtype) is not spec:
            edges = _as_values_of(spec, spec.to(dtype), edges, t.dtype.kind != "f")
    problem = (
        f"{dtype} cannot tell {count} bins apart in this range; ask for fewer, subtract an offset "
        "from x, or use a wider float"
    )
    edges = _guarded(spec, edges, edges[1:] > edges[:-1], problem)
    return Edges(_placed(spec, edges, compared), result, spec.backend is not result.backend)


def _require_same_integers(edges: RawTensor, result: Spec) -> None:
    """Integers are compared with the edges as `result` has them, which must not move any."""
    exact, held = (x.astype(_dtypes.float64) for x in (edges, edges.astype(result.dtype)))
    if ((exact.abs() > 2.0 ** float_range(result)[0]) & (exact != held) & held.isfinite()).any():
        raise ValueError(
            f"{_OP}: {result.dtype} cannot hold the edges in bins; give them as ints, or subtract "
            "an offset from them and from x"
        )


def given_edges(t: RawTensor, bins: Any, widest: Spec) -> Edges:
    """`widest` is the widest float of the place that the result is for."""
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
    is_coarse = not has_double(widest) and is_rounded(t._spec, widest)
    if known is not None and result.dtype.kind == "f" and is_coarse:
        _require_same_integers(known, widest.to(result.dtype))
    is_exact = result.dtype.kind != "f" or (t.dtype.kind == edges.dtype.kind and not are_numbers)
    ascend = (edges[1:] >= edges[:-1])._array
    array = _guarded(edges._spec, edges._array, ascend, "the edges in bins must ascend; sort them")
    return Edges(
        _placed(edges._spec, array, result if is_exact else result.widest),
        result,
        known is not None,
    )
