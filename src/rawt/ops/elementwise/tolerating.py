"""Ops that make allowance for rounding, or for values that are not finite."""

from __future__ import annotations

from math import inf
from typing import Any

from rawt import _dtypes
from rawt._core.base import Operand, RawTensor, TensorLike, new
from rawt._core.composing import Reader
from rawt._core.elementwise import FLOATING, Elementwise, Rule
from rawt._core.operands import beside, compared_operands, parameter, tensor
from rawt._core.promotion import as_constant, common_place, common_spec
from rawt._core.spec import Spec
from rawt._typing import Array, Scalar
from rawt.ops._shared.cancelling import distance
from rawt.ops._shared.hosting import has_double
from rawt.ops._shared.offsets import is_rounded
from rawt.ops._shared.parts import from_parts
from rawt.ops.elementwise.casting import astype, clone
from rawt.shapes._arguments import as_flag
from rawt.shapes._sizes import is_symbolic


def _replaced(spec: Spec, x: Array, *stand_ins: Any) -> Array:
    for_nan, for_top, for_bottom = (spec.constant(v) if type(v) is float else v for v in stand_ins)
    xp = spec.xp
    finite = xp.where(x == inf, for_top, xp.where(x == -inf, for_bottom, x))
    return xp.where(xp.isnan(x), for_nan, finite)


def _replaced_in_parts(spec: Spec, z: Array, *stand_ins: Array) -> Array:
    xp, real = spec.xp, spec.real
    parts = (_replaced(real, part(z), *map(xp.real, stand_ins)) for part in (xp.real, xp.imag))
    return from_parts(spec, *parts)


def _is_close(spec: Spec, a: Array, b: Array, rtol: Array, atol: Array) -> Array:
    xp = spec.xp
    if spec.dtype.kind == "c":
        rtol, atol = xp.real(rtol), xp.real(atol)
    is_within = xp.abs(xp.subtract(a, b)) <= xp.abs(b) * rtol + atol
    return (is_within & xp.isfinite(a) & xp.isfinite(b)) | xp.equal(a, b)


def _is_close_or_nan(spec: Spec, a: Array, b: Array, rtol: Array, atol: Array) -> Array:
    return _is_close(spec, a, b, rtol, atol) | (spec.xp.isnan(a) & spec.xp.isnan(b))


def _are_close_integers(spec: Spec, a: Array, b: Array, rtol: Array, atol: Array) -> Array:
    """Their distance is taken exactly, before any float rounds it."""
    xp, wide = spec.xp, spec.widest
    if spec.dtype.kind == "b":
        distance = xp.not_equal(a, b)
    else:
        unsigned = spec.to(_dtypes.UNSIGNED[spec.dtype.itemsize])
        distance = unsigned.cast(xp.subtract(xp.maximum(a, b), xp.minimum(a, b)))
    return wide.cast(distance) <= wide.xp.abs(wide.cast(b)) * wide.cast(rtol) + wide.cast(atol)


class _IntegerCloseness(Elementwise):
    """The tolerances are floats, and have no say in the dtype."""

    __slots__ = ()

    def _spec_of_numbers(self, spec: Spec) -> Spec:
        return spec.widest

    def _promoted(self, operands: list[RawTensor | Scalar]) -> Spec:
        common_place(self.op, operands)
        return common_spec(self.op, operands[:2])

    def _reader(self, place: int, key: Spec | type, spec: Spec) -> Reader | None:
        return super()._reader(place, key, spec if place < 2 else spec.widest)


NAN_TO_NUM = Elementwise(
    "nan_to_num",
    FLOATING._replace(python_floats=True, on_halves=True),
    {"f": _replaced, "c": _replaced_in_parts},
)
_TEST = FLOATING._replace(result="bool")
_ARE_CLOSE_INTEGERS = _IntegerCloseness(
    "isclose", Rule("biu", on_bools=True, result="bool"), {"biu": _are_close_integers}, "integers"
)
_IS_CLOSE = Elementwise("isclose", _TEST, {"fc": _is_close})
_IS_CLOSE_OR_NAN = Elementwise("isclose", _TEST, {"fc": _is_close_or_nan}, "or NaN")


def _real_operand(op: str, name: str, value: object) -> Any:
    """`value` as it came, so that a 0-d NumPy array can still join the others."""
    found = parameter(op, name, value)
    if isinstance(found, RawTensor):
        _dtypes.require_kind(op, found.dtype, "biuf", name)
    elif type(found) is complex:
        raise ValueError(f"{op}: {name} must be a real number, not {value!r}")
    return value if isinstance(found, RawTensor) else found


def _stand_in(t: RawTensor, name: str, value: object) -> Any:
    if type(value) is float:
        return value
    found = _real_operand("nan_to_num", name, beside("nan_to_num", value, t._spec))
    return found if isinstance(found, int | float) or is_symbolic(found) else astype(found, t.dtype)


def nan_to_num(
    x: TensorLike,
    /,
    *,
    nan: Operand = 0.0,
    posinf: Operand | None = None,
    neginf: Operand | None = None,
) -> RawTensor:
    """A copy with NaN and the infinities replaced, in each part of a complex number.

    Args:
        x: any shape and dtype, which the result keeps. Integers and bools are just copied.
        nan: what takes the place of NaN: a real number, or a tensor that broadcasts.
        posinf, neginf: the same for inf and -inf; by default the ends of the dtype's range.

    >>> rawt.asarray([1, rawt.nan, -rawt.inf]).nan_to_num(neginf=-9).tolist()
    [1.0, 0.0, -9.0]
    """
    op = "nan_to_num"
    t = tensor(op, x)
    least, greatest = _dtypes.limits(t.dtype)
    stand_ins = (
        _stand_in(t, "nan", nan),
        greatest if posinf is None else _stand_in(t, "posinf", posinf),
        least if neginf is None else _stand_in(t, "neginf", neginf),
    )
    return NAN_TO_NUM.apply(t, *stand_ins) if t.dtype.kind in "fc" else clone(t)


def _tolerance(name: str, value: object) -> Any:
    found = value if type(value) is float else _real_operand("isclose", name, value)
    if isinstance(found, int | float) and not found >= 0:
        raise ValueError(f"isclose: {name} must be 0 or more, not {value!r}")
    return found


def _as_compared(spec: Spec, number: Any) -> Any:
    """Held exactly by an integer dtype. As in NumPy, a half is close to what rounds to it."""
    if type(number) is float and spec.dtype in _dtypes.HALVES:
        nearest = _dtypes.rounded(number, spec.dtype)
        return nearest if 0 < abs(nearest) < inf else number
    low, high = _dtypes.limits(spec.dtype)
    if type(number) is int and spec.dtype.kind in "iu" and low <= number <= high:
        return new(spec.constant(number), spec)
    return number


def _is_close_to_wide_integers(wide: Spec, a: Any, b: Any, rtol: Any, atol: Any) -> RawTensor:
    """The other operand is of another kind, and no float holds both."""
    size = _as_wide(wide, b)
    if float in (type(a), type(b)) and not has_double(wide):
        gap = abs(a - b)  # which does not round the number first
    else:
        gap = distance("isclose", _as_wide(wide, a), size)
    is_near = gap <= abs(astype(size, size._spec.widest.dtype)) * rtol + atol
    result: RawTensor = (is_near & gap.isfinite()) | (gap == 0)
    return result


def _as_wide(wide: Spec, x: RawTensor | Scalar) -> RawTensor:
    if isinstance(x, RawTensor):
        return x
    spec = wide.to(_dtypes.promote_scalar(wide.dtype, x))
    return new(as_constant("isclose", spec, x), spec)


def isclose(
    a: Operand,
    b: Operand,
    /,
    rtol: Operand = 1e-5,
    atol: Operand = 1e-8,
    equal_nan: bool = False,
) -> RawTensor:
    """Whether `abs(a - b) <= atol + rtol * abs(b)`, for each element. An infinity must be equal.

    Args:
        a, b: tensors that broadcast, or a tensor and a number. `b` is the reference.
        rtol, atol: the relative and the absolute tolerance, 0 or more.
        equal_nan: whether NaN is close to NaN.

    Returns:
        Bools, in the shape that the operands broadcast to.

    >>> rawt.isclose(rawt.asarray([1.0, 1.001, rawt.nan]), 1).tolist()
    [True, False, False]
    """
    op = "isclose"
    tolerances = _tolerance("rtol", rtol), _tolerance("atol", atol)
    test = _IS_CLOSE_OR_NAN if as_flag(op, "equal_nan", equal_nan) else _IS_CLOSE
    pair: list[Any] = compared_operands(op, a, b)
    place = common_place(op, pair)
    pair = [x if isinstance(x, RawTensor) else _as_compared(place, x) for x in pair]
    kinds = [x.dtype.kind for x in pair if isinstance(x, RawTensor)]
    if kinds in (["b", "b"], ["i", "i"], ["u", "u"]):
        return _ARE_CLOSE_INTEGERS.apply(*pair, *tolerances)
    if any(isinstance(x, RawTensor) and is_rounded(x._spec, place.widest) for x in pair):
        with place.quiet():
            return _is_close_to_wide_integers(place.widest, pair[0], pair[1], rtol, atol)
    if not set(kinds) <= set("fc"):  # a narrower float would round the integers
        pair = [astype(x, x._spec.widest.dtype) if isinstance(x, RawTensor) else x for x in pair]
    return test.apply(*pair, *tolerances)
