"""Arithmetic, signs and the parts of complex numbers."""

from __future__ import annotations

from functools import partial
from math import inf
from typing import Any

from rawt import _dtypes
from rawt._config import settings
from rawt._core.base import Operand, RawTensor, TensorLike, new
from rawt._core.elementwise import (
    ANY,
    FLOATING,
    NUMERIC,
    REAL_FLOATING,
    REAL_NUMERIC,
    Elementwise,
)
from rawt._core.operands import in_one_place, operand_or_scalar, tensor, traced_number
from rawt._core.shortcuts import known_between, may_hold_true
from rawt._core.spec import Spec
from rawt._core.views import alias
from rawt._core.weak import WeakTensor
from rawt._typing import Array, Scalar
from rawt.ops._shared.cancelling import Cancelling
from rawt.ops._shared.viewing import complex_part
from rawt.ops.elementwise import _complex


def unchanged(spec: Spec, x: Array) -> Array:
    return spec.memory.copy_as_laid_out(x)


def _troublesome(spec: Spec, divisor: Array) -> Array:
    """Dividing by 0, or the least integer by -1, traps or differs from library to library."""
    zero = spec.xp.equal(divisor, spec.constant(0))
    return zero | spec.xp.equal(divisor, spec.constant(-1)) if spec.dtype.kind == "i" else zero


def _integer_floor_divide(spec: Spec, x1: Array, x2: Array) -> Array:
    if known_between(spec, x2, 0):
        return spec.xp.floor_divide(x1, x2)
    xp, trouble = spec.xp, _troublesome(spec, x2)
    quotient = xp.floor_divide(x1, xp.where(trouble, spec.constant(1), x2))
    return xp.where(trouble, xp.multiply(x1, x2), quotient)


def _integer_remainder(spec: Spec, x1: Array, x2: Array) -> Array:
    if not known_between(spec, x2, 0):
        x2 = spec.xp.where(_troublesome(spec, x2), spec.constant(1), x2)
    return spec.xp.remainder(x1, x2)


def _float_floor_divide(spec: Spec, x1: Array, x2: Array) -> Array:
    """Libraries follow Python where an operand is infinite; the standard follows division."""
    xp, quotient = spec.xp, spec.xp.floor_divide(x1, x2)
    if known_between(spec, x1, -inf, inf) and known_between(spec, x2, -inf, inf):
        return quotient
    return xp.where(xp.isinf(x1) | xp.isinf(x2), spec.tracing.detach(x1 / x2), quotient)


def _float_remainder(spec: Spec, x1: Array, x2: Array) -> Array:
    """Having a definition makes halves work in float32."""
    return spec.xp.remainder(x1, x2)


def checked_exponent(op: str, spec: Spec, exponent: Array) -> Array:
    if spec.dtype.kind != "i" or not settings().check_values or 0 in exponent.shape:
        return exponent
    if known_between(spec, exponent, -1):
        return exponent
    error = ValueError(f"{op}: an integer exponent is negative; cast the base to a float first")
    return spec.tracing.guard(exponent, exponent < 0, error)


def _integer_pow(spec: Spec, x1: Array, x2: Array) -> Array:
    exponent = x2 if 0 in x1.shape else checked_exponent("pow", spec, x2)
    if spec.dtype.kind == "i" and not settings().check_values:
        exponent = spec.xp.maximum(exponent, spec.constant(0))  # or NumPy would check all the same
    return spec.xp.pow(x1, exponent)


def _float_pow(spec: Spec, x1: Array, x2: Array) -> Array:
    """Libraries may take a square root for an exponent of 0.5, which is wrong for -0 and -inf."""
    xp, is_number = spec.xp, type(x2) is float
    if is_number and x2 == 2:
        return xp.square(x1)
    is_root = x2 == 0.5
    if (is_root if is_number else may_hold_true(spec, is_root)) and not known_between(spec, x1, 0):
        size = x1 * xp.copysign(spec.constant(1), spec.tracing.detach(x1))  # `abs` is flat at 0
        x1 = xp.where(is_root & ((x1 == 0) | xp.isinf(x1)), size, x1)
    return xp.sqrt(x1) if is_number and is_root else xp.pow(x1, x2)


def _add_scaled(spec: Spec, x1: Array, x2: Array, alpha: Array) -> Array:
    return spec.xp.add(x1, spec.xp.multiply(x2, alpha))


def _add_scaled_floats(spec: Spec, x1: Array, x2: Any, alpha: Any) -> Array:
    """Operators, because these may be Python floats."""
    return x1 + x2 * alpha


def _zeros(spec: Spec, x: Array) -> Array:
    return spec.zeros(tuple(x.shape))


_SUM = ANY._replace(python_floats=True)
_DIFFERENCE = NUMERIC._replace(python_floats=True)
_PART = ANY._replace(result="real", on_bools=True, on_halves=True)

ADD = Cancelling("add", _SUM)
SUBTRACT = Cancelling("subtract", _DIFFERENCE)
MULTIPLY = Elementwise("multiply", _SUM)
DIVIDE = Elementwise("divide", FLOATING._replace(python_floats=True), {"c": _complex.divide})
FLOOR_DIVIDE = Cancelling(
    "floor_divide", REAL_NUMERIC, {"iu": _integer_floor_divide, "f": _float_floor_divide}
)
REMAINDER = Cancelling("remainder", REAL_NUMERIC, {"iu": _integer_remainder, "f": _float_remainder})
POW = Elementwise(
    "pow",
    _DIFFERENCE._replace(checked_kinds="i"),
    {"iu": _integer_pow, "f": _float_pow, "c": _complex.pow},
)
NEGATIVE = Elementwise("negative", NUMERIC)
POSITIVE = Elementwise("positive", NUMERIC._replace(on_halves=True), {"iufc": unchanged})
ABS = Elementwise("abs", NUMERIC._replace(result="real"))
SQUARE = Elementwise("square", NUMERIC)
RECIPROCAL = Elementwise("reciprocal", FLOATING)
SIGN = Elementwise("sign", NUMERIC, {"c": _complex.sign})
COPYSIGN = Elementwise("copysign", REAL_FLOATING)
NEXTAFTER = Elementwise("nextafter", REAL_FLOATING._replace(on_halves=True))
CONJ = Elementwise("conj", ANY._replace(on_bools=True, on_halves=True), {"biuf": unchanged})
_IMAGINARY_PART = Elementwise("imag", _PART, {"biuf": _zeros})
_ADD_SCALED = Elementwise("add", _SUM, {"f": _add_scaled_floats, "biuc": _add_scaled}, "scaled")
# Beyond these, multiplying would lose more than the general form does.
_WHOLE_POWERS: dict[object, Elementwise] = {
    count: Elementwise("pow", NUMERIC, {"c": partial(_complex.whole_power, count)}, str(count))
    for count in range(1, 9)
}
_UNSCALED = 1


def add(x1: Operand, x2: Operand, /, *, alpha: Scalar = _UNSCALED) -> RawTensor:
    """`x1 + alpha * x2`, all three promoted first. Between bools it is logical or.

    Args:
        x1, x2: tensors that broadcast, or one and a number.
        alpha: a number, not a tensor. If it is left out, nothing is multiplied.

    >>> rawt.asarray([1, 2]).add(10, alpha=2).tolist()
    [21, 22]
    """
    if alpha is _UNSCALED:
        return ADD.binary(x1, x2)
    scale = _dtypes.as_scalar(alpha)
    if scale is None and type(weak := traced_number("add", alpha)) is WeakTensor:
        return ADD.binary(x1, MULTIPLY.binary(x2, weak))
    if scale is None:
        raise ValueError(f"add: alpha must be a number, not {alpha!r}; use multiply for tensors")
    first, second = (operand_or_scalar("add", x) for x in in_one_place("add", (x1, x2)))
    if not isinstance(second, RawTensor):
        return ADD.binary(first, scale * second)
    return _ADD_SCALED.apply(first, second, scale)


def subtract(x1: Operand, x2: Operand, /) -> RawTensor:
    """`x1 - x2`."""
    return SUBTRACT.binary(x1, x2)


def multiply(x1: Operand, x2: Operand, /) -> RawTensor:
    """`x1 * x2`. Between bools it is logical and."""
    return MULTIPLY.binary(x1, x2)


def divide(x1: Operand, x2: Operand, /) -> RawTensor:
    """`x1 / x2`. Integers become floats.

    >>> rawt.asarray([1, 2]) / 4
    RawTensor([0.25, 0.5 ], dtype=float64, backend='numpy')
    """
    return DIVIDE.binary(x1, x2)


def floor_divide(x1: Operand, x2: Operand, /) -> RawTensor:
    """`x1 // x2`, rounded toward -inf. An integer divided by 0 gives 0.

    >>> (rawt.asarray([7, -7, 7]) // rawt.asarray([2, 2, 0])).tolist()
    [3, -4, 0]
    """
    return FLOOR_DIVIDE.binary(x1, x2)


def remainder(x1: Operand, x2: Operand, /) -> RawTensor:
    """`x1 % x2`, with the sign of `x2`. An integer modulo 0 gives 0."""
    return REMAINDER.binary(x1, x2)


def pow(x1: Operand, x2: Operand, /) -> RawTensor:
    """`x1 ** x2`. A negative exponent of an integer is a ValueError."""
    if type(x1) is not RawTensor or x1._spec.dtype.kind == "c":
        whole = _WHOLE_POWERS.get(_dtypes.as_scalar(x2))
        if (
            whole
            and isinstance(base := operand_or_scalar("pow", x1), RawTensor)
            and base.dtype.kind == "c"
        ):
            return whole.unary(base)
    return POW.binary(x1, x2)


def negative(x: TensorLike, /) -> RawTensor:
    """`-x`. Unsigned integers wrap."""
    return NEGATIVE.unary(x)


def positive(x: TensorLike, /) -> RawTensor:
    """`+x`: a copy."""
    return POSITIVE.unary(x)


def abs(x: TensorLike, /) -> RawTensor:
    """The magnitude; real for complex input."""
    return ABS.unary(x)


def square(x: TensorLike, /) -> RawTensor:
    """`x * x`."""
    return SQUARE.unary(x)


def reciprocal(x: TensorLike, /) -> RawTensor:
    """`1 / x`. Integers become floats."""
    return RECIPROCAL.unary(x)


def sign(x: TensorLike, /) -> RawTensor:
    """-1, 0 or 1, and NaN for NaN; `x / abs(x)` for complex input."""
    return SIGN.unary(x)


def copysign(x1: Operand, x2: Operand, /) -> RawTensor:
    """The magnitude of `x1` with the sign bit of `x2`."""
    return COPYSIGN.binary(x1, x2)


def nextafter(x1: Operand, x2: Operand, /) -> RawTensor:
    """The float next to `x1` in the direction of `x2`."""
    return NEXTAFTER.binary(x1, x2)


def conj(x: TensorLike, /) -> RawTensor:
    """The complex conjugate; a copy for real input."""
    return CONJ.unary(x)


def real(x: TensorLike, /) -> RawTensor:
    """The real part, as a view."""
    t = tensor("real", x)
    if t.dtype.kind != "c":
        return alias(new(t._array, t._spec, t._access), t)
    return complex_part(t, "real")


def imag(x: TensorLike, /) -> RawTensor:
    """The imaginary part, as a view; new zeros for real input."""
    t = tensor("imag", x)
    if t.dtype.kind != "c":
        return _IMAGINARY_PART.unary(t)
    return complex_part(t, "imag")


def quotient_and_remainder(x1: Operand, x2: Operand, /) -> tuple[RawTensor, RawTensor]:
    return floor_divide(x1, x2), remainder(x1, x2)
