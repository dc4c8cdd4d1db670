"""Reading values off a table."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

from rawt import _dtypes
from rawt._backends.spec import Spec
from rawt._config import settings
from rawt._core.base import Operand, RawTensor, TensorLike, new
from rawt._core.kernel import Kernel
from rawt._core.operands import find_tensor, in_one_place, parameter, tensor
from rawt._core.promotion import common_place
from rawt._core.shortcuts import known_between
from rawt._core.weak import WeakTensor
from rawt._dtypes import DType
from rawt._errors import ShapeError
from rawt._typing import Array
from rawt.ops._shared.axes import flat
from rawt.ops._shared.blank import blank
from rawt.ops._shared.hosting import has_double, host_numbers, sent, with_double
from rawt.ops._shared.offsets import distances, is_rounded, less_offset
from rawt.ops._shared.parts import from_parts
from rawt.ops._shared.scaling import float_range
from rawt.ops._shared.series import between
from rawt.ops.statistics._narrow import less_origin, loses_digits, origin_within
from rawt.shapes._sizes import is_symbolic

_OP = "interp"
Pair = tuple[Array, Array]


def _neighbours(spec: Spec, knots: Array, points: Array) -> Pair:
    """The places of the knots on either side of each point, which are equal outside them."""
    whole = spec.indices
    after = whole.cast(spec.xp.searchsorted(knots, points, side="right"))
    before = whole.xp.maximum(after - 1, whole.constant(0))
    return before, whole.xp.minimum(after, whole.count(knots.shape[0] - 1))


def _read_off(
    spec: Spec, points: Array, knots: Array, places: Pair, share: Array, columns: tuple[Array, ...]
) -> Array:
    """The values `share` of the way between two places; outside the knots, the left or right."""
    xp, (values, left, right) = spec.xp, columns
    first, second = (xp.take(values, place, axis=0) for place in places)
    found = between(spec, first, second, share)
    return xp.where(points < knots[:1], left, xp.where(points > knots[-1:], right, found))


@Kernel
def looked_up(
    spec: Spec, x: Array, knots: Array, values: Array, left: Array, right: Array
) -> Array:
    """Of real floats. `x` has cells, and `left` and `right` are 0-d."""
    xp, points = spec.xp, flat(spec, x)
    before, after = _neighbours(spec, knots, points)
    start, end = xp.take(knots, before, axis=0) * 0.5, xp.take(knots, after, axis=0) * 0.5
    is_inside, zero, one = (end > start) & xp.isfinite(start), spec.constant(0), spec.constant(1)
    run, width = (
        xp.where(is_inside, points * 0.5 - start, zero),
        xp.where(is_inside, end - start, one),
    )
    share = xp.where(xp.isinf(start) & (points > start), one, run / width)
    found = _read_off(spec, points, knots, (before, after), share, (values, left, right))
    return xp.reshape(xp.where(xp.isnan(points), points, found), tuple(x.shape))


def _among_integers(
    whole: Spec, spec: Spec, x: Array, knots: Array, values: Array, left: Array, right: Array
) -> Array:
    """`looked_up` for points and knots of `whole`, which the floats of `spec` would round."""
    xp, points = spec.xp, flat(whole, x)
    before, after = _neighbours(whole, knots, points)
    start, end = (whole.xp.take(knots, places, axis=0) for places in (before, after))
    run, width = (distances(whole, spec, x, start) for x in (points, end))
    share = xp.where(width > 0, run, spec.constant(0)) / xp.maximum(width, spec.constant(1))
    found = _read_off(spec, points, knots, (before, after), share, (values, left, right))
    return xp.reshape(found, tuple(x.shape))


def _of_chunk(whole: DType | None, spec: Spec, x: Array, knots: Array, *columns: Array) -> Array:
    """`columns` are the values, and those to the left and the right of them.

    `whole` is the dtype of the points and the knots, if they are to stay integers.
    """
    real = spec.real.widest
    if whole is None:
        look_up = partial(looked_up, real, real.cast(x), real.cast(knots))
    else:
        look_up = partial(_among_integers, spec.to(whole), real, x, knots)
    if spec.dtype.kind != "c":
        return spec.cast(look_up(*map(real.cast, columns)))
    parts = (
        spec.real.cast(look_up(*[real.cast(part(spec.cast(z))) for z in columns]))
        for part in (spec.xp.real, spec.xp.imag)
    )
    return from_parts(spec, *parts)


def _operands(given: dict[str, Any]) -> tuple[dict[str, RawTensor], Spec]:
    """Each as a tensor, with Python's numbers at full precision; and the spec of the result."""
    values = dict(zip(given, in_one_place(_OP, list(given.values()))))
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
            spec.cast(t._array) if t.backend == spec.backend.name else sent(_OP, spec, t._array),
            spec,
        )
        for t in exact
    ]


def _is_held(t: RawTensor, wide: Spec) -> bool:
    reach = 2 ** float_range(wide)[0]
    return not is_rounded(t._spec, wide) or known_between(t._spec, t._array, -reach, reach)


def _less_common_offset(
    tensors: list[RawTensor], numbers: list[RawTensor | None]
) -> list[RawTensor]:
    """The points and the knots, for float32 to hold. `numbers` has those that came from Python."""
    if not any(map(loses_digits, tensors)) and all(known is None for known in numbers):
        return tensors
    knots, spec = tensors[1]._array, tensors[1]._spec.widest
    origin, shifted = origin_within(spec, spec.cast(knots[0]), spec.cast(knots[-1])), []
    for t, known in zip(tensors, numbers):
        array = less_origin(t, spec, origin)
        if known is not None:  # what rounding added to Python's numbers
            exact = known.astype(_dtypes.float64)
            gained = (exact.astype(spec.dtype) - exact).nan_to_num(nan=0, posinf=0, neginf=0)
            array = less_offset(spec, array, sent(_OP, spec, gained._array))
        shifted.append(new(array, spec))
    return shifted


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
    if integers := _as_wide_integers(result, exact):
        points, knots = integers
    elif not has_double(result):
        points, knots = _less_common_offset([points, knots], numbers)
    table = knots._array
    if is_bad is not None:
        error = ValueError(f"{_OP}: xp must ascend, and hold no NaN; sort xp and fp by xp")
        table = result.backend.guard(table, is_bad._array, error)
    outside = given.get("left", values[0]), given.get("right", values[-1])
    arrays = [points._array, table, values._array, *[end._array for end in outside]]
    with result.quiet():
        task = partial(_of_chunk, knots.dtype if integers else None)
        found = result.scheduler.map_batches(_OP, task, result, arrays, [0, 1, 1, 0, 0], ())
    return new(result.backend.spoilt_with(found, table, _OP), result)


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
