"""Reading values off a table."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

from rawt import _dtypes
from rawt._config import settings
from rawt._core.base import Operand, RawTensor, TensorLike, new
from rawt._core.kernel import Kernel
from rawt._core.operands import find_tensor, in_one_place, parameter, tensor
from rawt._core.promotion import common_place
from rawt._core.shortcuts import known_between
from rawt._core.spec import Spec
from rawt._core.weak import WeakTensor
from rawt._dtypes import DType
from rawt._errors import ShapeError
from rawt._typing import Array
from rawt.ops._shared.axes import flat
from rawt.ops._shared.blank import blank
from rawt.ops._shared.hosting import has_double, host_numbers, sent, with_double
from rawt.ops._shared.offsets import distances, is_rounded
from rawt.ops._shared.ordering import leading_count
from rawt.ops._shared.parts import from_parts
from rawt.ops._shared.scaling import float_range
from rawt.ops._shared.series import between
from rawt.ops.statistics._narrow import loses_digits, rounding_error
from rawt.shapes._sizes import is_symbolic

_OP = "interp"
Pair = tuple[Array, Array]


def _neighbours(spec: Spec, count: Array, length: int) -> Pair:
    """The places on either side of points that have reached `count` knots; equal outside them."""
    whole = spec.indices
    after = whole.cast(count)
    before = whole.xp.maximum(after - 1, whole.constant(0))
    return before, whole.xp.minimum(after, whole.count(length - 1))


def _read_off(
    spec: Spec, places: Pair, share: Array, are_outside: Pair, columns: tuple[Array, ...]
) -> Array:
    """The values `share` of the way between two places; outside the knots, the left or right."""
    xp, (values, left, right) = spec.xp, columns
    first, second = (xp.take(values, place, axis=0) for place in places)
    found = between(spec, first, second, share)
    return xp.where(are_outside[0], left, xp.where(are_outside[1], right, found))


def _share(spec: Spec, points: Array, start: Array, run: Array, width: Array) -> Array:
    """`run / width`, or its limit beside an infinite knot."""
    xp, zero, one = spec.xp, spec.constant(0), spec.constant(1)
    is_inside = (width > 0) & xp.isfinite(start)
    share = xp.where(is_inside, run, zero) / xp.where(is_inside, width, one)
    return xp.where(xp.isinf(start) & (points > start), one, share)


@Kernel
def looked_up(
    spec: Spec, x: Array, knots: Array, values: Array, left: Array, right: Array
) -> Array:
    """Of real floats. `x` has cells, and `left` and `right` are 0-d."""
    xp, points = spec.xp, flat(spec, x)
    places = _neighbours(spec, xp.searchsorted(knots, points, side="right"), knots.shape[0])
    start, end = (xp.take(knots, place, axis=0) * 0.5 for place in places)
    share = _share(spec, points, start, points * 0.5 - start, end - start)
    are_outside = points < knots[:1], points > knots[-1:]
    found = _read_off(spec, places, share, are_outside, (values, left, right))
    return xp.reshape(xp.where(xp.isnan(points), points, found), tuple(x.shape))


def _among_pairs(errors: Pair, spec: Spec, x: Array, knots: Array, *columns: Array) -> Array:
    """`looked_up` for points and knots that have lost `errors` in being rounded to `spec`."""
    xp, length = spec.xp, knots.shape[0]
    points = flat(spec, spec.tracing.as_rounded(spec, spec.cast(x))), flat(spec, errors[0])
    table = spec.tracing.as_rounded(spec, spec.cast(knots)), errors[1]

    def knots_at(places: Array) -> Pair:
        return xp.take(table[0], places, axis=0), xp.take(table[1], places, axis=0)

    def is_below(a: Pair, b: Pair) -> Array:
        return (a[0] < b[0]) | ((a[0] == b[0]) & (a[1] < b[1]))

    def half_gap(a: Pair, b: Pair) -> Array:
        return spec.tracing.as_rounded(spec, a[0] * 0.5 - b[0] * 0.5) + (a[1] - b[1]) * 0.5

    shape = tuple(points[0].shape)
    count = leading_count(spec.indices, shape, length, lambda at: ~is_below(points, knots_at(at)))
    start, end = map(knots_at, places := _neighbours(spec, count, length))
    share = _share(spec, points[0], start[0], half_gap(points, start), half_gap(end, start))
    found = _read_off(spec, places, share, (count == 0, is_below(end, points)), columns)
    return xp.reshape(xp.where(xp.isnan(points[0]), points[0], found), tuple(x.shape))


def _among_integers(dtype: DType, spec: Spec, x: Array, knots: Array, *columns: Array) -> Array:
    """`looked_up` for points and knots of `dtype`, which the floats of `spec` would round."""
    xp, whole = spec.xp, spec.to(dtype)
    points = flat(whole, x)
    places = _neighbours(whole, whole.xp.searchsorted(knots, points, side="right"), knots.shape[0])
    start, end = (whole.xp.take(knots, place, axis=0) for place in places)
    run, width = (distances(whole, spec, x, start) for x in (points, end))
    share = xp.where(width > 0, run, spec.constant(0)) / xp.maximum(width, spec.constant(1))
    found = _read_off(spec, places, share, (points < knots[:1], points > knots[-1:]), columns)
    return xp.reshape(found, tuple(x.shape))


def _among_floats(spec: Spec, x: Array, knots: Array, *columns: Array) -> Array:
    return looked_up(spec, spec.cast(x), spec.cast(knots), *columns)


def _of_chunk(
    search: Callable[..., Array], spec: Spec, x: Array, knots: Array, *columns: Array
) -> Array:
    """`columns` are the values, and those to the left and the right of them."""
    real = spec.real.widest
    look_up = partial(search, real, x, knots)
    if spec.dtype.kind != "c":
        return spec.cast(look_up(*map(real.cast, columns)))
    parts = (
        spec.real.cast(look_up(*[real.cast(part(spec.cast(z))) for z in columns]))
        for part in (spec.xp.real, spec.xp.imag)
    )
    return from_parts(spec, *parts)


def _operands(given: dict[str, Any]) -> tuple[dict[str, RawTensor], Spec]:
    """Each as a tensor, with Python's numbers at full precision; and the spec of the result."""
    arrays = {name: x for name, x in given.items() if not isinstance(x, list | tuple)}
    values = given | dict(zip(arrays, in_one_place(_OP, list(arrays.values()))))
    found = {name: find_tensor(_OP, value) for name, value in values.items()}
    place = common_place(_OP, [t for t in found.values() if t is not None])
    dtypes, tensors, is_complex = [], {}, False
    for name, value in values.items():
        known = None if found[name] is not None else host_numbers(_OP, name, value)
        if known is None:
            t = tensor(_OP, parameter(_OP, name, value))
        else:
            wide = place.to(known._spec.widest.dtype)
            t = new(sent(_OP, wide, known._array), wide)
        if known is None and type(t) is not WeakTensor:
            dtypes.append(t.dtype)
        tensors[name], is_complex = t, is_complex or t.dtype.kind == "c"
    floats = [dtype for dtype in dtypes if dtype.kind in "fc"]
    floats = floats or [_dtypes.float_for(dtype) for dtype in dtypes] or [_dtypes.default_float()]
    result = place.to(reduce(partial(_dtypes.promote, _OP), floats))
    return tensors, result.to(_dtypes.complex_twin(result.dtype)) if is_complex else result


def _is_out_of_order(knots: RawTensor) -> RawTensor:
    spec, size = knots._spec.indices, knots.shape[0]
    if not is_symbolic(size):
        return (knots[1:] < knots[:-1]).any() | knots.isnan().any()
    # A symbolic size may be too short to slice.
    earlier = spec.xp.maximum(spec.arange(size) - 1, spec.constant(0))
    return ~(knots >= new(knots._spec.xp.take(knots._array, earlier, axis=0), knots._spec))


def _as_wide_integers(place: Spec, exact: list[RawTensor]) -> list[RawTensor] | None:
    """The points and the knots in one integer dtype, if one holds both and a float may not."""
    kinds, wide = {t.dtype.kind for t in exact}, place.widest
    if not kinds <= {"i", "u"} or all(_is_held(t, wide) for t in exact):
        return None
    spec = place.to(_dtypes.uint64 if kinds == {"u"} else _dtypes.int64)
    low, high = _dtypes.limits(spec.dtype)
    for t in exact:
        least, most = _dtypes.limits(t.dtype)
        if (least < low or most > high) and not known_between(t._spec, t._array, low - 1, high + 1):
            return None
    return [
        new(
            spec.cast(t._array) if t._spec.backend is spec.backend else sent(_OP, spec, t._array),
            spec,
        )
        for t in exact
    ]


def _is_held(t: RawTensor, wide: Spec) -> bool:
    reach = 2 ** float_range(wide)[0]
    return not is_rounded(t._spec, wide) or known_between(t._spec, t._array, -reach, reach)


def _lost_in(spec: Spec, t: RawTensor, known: RawTensor | None) -> Array:
    """What rounding to `spec` takes off `t`, or off the numbers on the host that it came from."""
    if known is None:
        return rounding_error(t, spec)
    exact = known.astype(_dtypes.float64)
    with exact._spec.quiet():
        lost = (exact - exact.astype(spec.dtype)).nan_to_num(nan=0, posinf=0, neginf=0)
    return sent(_OP, spec, lost._array)


def _interp(x: Any, xp: Any, fp: Any, left: Any, right: Any) -> RawTensor:
    ends = {name: end for name, end in (("left", left), ("right", right)) if end is not None}
    given, result = _operands({"x": x, "xp": xp, "fp": fp} | ends)
    points, knots, values = given["x"], given["xp"], given["fp"]
    for name in ("x", "xp"):
        _dtypes.require_kind(_OP, given[name].dtype, "biuf", name)
    if knots.ndim != 1 or knots.shape != values.shape or 0 in knots.shape:
        raise ShapeError(
            f"{_OP}: xp has shape {knots.shape} and fp {values.shape}; give two vectors of one "
            "length, 1 or more"
        )
    if any(given[name].ndim for name in ends):
        raise ShapeError(f"{_OP}: left and right must each be one number; index or reduce them")
    if 0 in points.shape:
        return blank(result, points.shape, points._array, values._array)
    is_bad = _is_out_of_order(knots) if settings().check_values else None
    numbers = [
        None if find_tensor(_OP, value) is not None else host_numbers(_OP, name, value)
        for name, value in (("x", x), ("xp", xp))
    ]
    exact = [t if known is None else known for t, known in zip((points, knots), numbers)]
    search: Callable[..., Array] = _among_floats
    if integers := _as_wide_integers(result, exact):
        (points, knots), search = integers, partial(_among_integers, integers[1].dtype)
    elif not has_double(result) and any(
        loses_digits(t) or known is not None for t, known in zip((points, knots), numbers)
    ):
        first, second = map(partial(_lost_in, result.real.widest), (points, knots), numbers)
        search = partial(_among_pairs, (first, second))
    table = knots._array
    if is_bad is not None:
        error = ValueError(f"{_OP}: xp must ascend, and hold no NaN; sort xp and fp by xp")
        table = result.tracing.guard(table, is_bad._array, error)
    outside = given.get("left", values[0]), given.get("right", values[-1])
    arrays = [points._array, table, values._array, *[end._array for end in outside]]
    with result.quiet():
        task = partial(_of_chunk, search)
        found = result.scheduler.map_batches(_OP, task, result, arrays, [0, 1, 1, 0, 0], ())
    return new(result.tracing.spoilt_with(found, table, _OP), result)


def interp(
    x: Operand | Sequence[float],
    /,
    xp: TensorLike | Sequence[float],
    fp: TensorLike | Sequence[complex],
    left: Operand | None = None,
    right: Operand | None = None,
) -> RawTensor:
    """The values at `x` of the straight lines through the points `(xp, fp)`.

    Any of the arguments may be Python's numbers, as long as one is a tensor.

    Args:
        x: real, of any shape. NaN gives NaN.
        xp: (n,), real and ascending.
        fp: (n,), real or complex.
        left, right: the value below `xp[0]` and above `xp[-1]`; by default `fp[0]` and `fp[-1]`.

    Returns:
        The shape of `x`, in the float that the tensors promote to; for integers, the default one.

    >>> rawt.asarray([-1, 1, 3]).interp([0, 2], [10, 20], right=rawt.nan).tolist()
    [10.0, 15.0, nan]
    """
    return with_double(_OP, _interp, x, xp, fp, left, right)
