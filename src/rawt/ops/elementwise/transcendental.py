"""Exponentials, logarithms, roots and trigonometry. Integers become floats."""

from __future__ import annotations

from rawt._core import extended
from rawt._core.base import Operand, RawTensor, TensorLike
from rawt._core.elementwise import FLOATING, REAL_FLOATING, Elementwise
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops._shared.scaling import with_gradient_of
from rawt.ops.elementwise import _complex


def _rsqrt(spec: Spec, x: Array) -> Array:
    return spec.xp.reciprocal(spec.xp.sqrt(x))


def _logaddexp(spec: Spec, x1: Array, x2: Array) -> Array:
    """Where the exponentials add up to nearly 1, the usual form cancels."""
    plain = spec.xp.logaddexp(x1, x2)
    if not spec.tracing.can_read(plain):
        return plain
    refined = extended.refined_logaddexp(*map(spec.memory.to_host, (plain, x1, x2)))
    if refined is None:
        return plain
    values = spec.memory.from_host(refined, spec)
    if not spec.tracing.may_need_gradient(plain):
        return values
    return spec.xp.where(spec.xp.isfinite(plain), with_gradient_of(spec, plain, values), plain)


EXP = Elementwise("exp", FLOATING)
EXPM1 = Elementwise("expm1", FLOATING, {"c": _complex.expm1})
LOG = Elementwise("log", FLOATING)
LOG1P = Elementwise("log1p", FLOATING, {"c": _complex.log1p})
LOG2 = Elementwise("log2", FLOATING)
LOG10 = Elementwise("log10", FLOATING)
SQRT = Elementwise("sqrt", FLOATING)
SIN = Elementwise("sin", FLOATING)
COS = Elementwise("cos", FLOATING)
TAN = Elementwise("tan", FLOATING)
ASIN = Elementwise("asin", FLOATING)
ACOS = Elementwise("acos", FLOATING)
ATAN = Elementwise("atan", FLOATING)
SINH = Elementwise("sinh", FLOATING)
COSH = Elementwise("cosh", FLOATING)
TANH = Elementwise("tanh", FLOATING, {"c": _complex.tanh})
ASINH = Elementwise("asinh", FLOATING)
ACOSH = Elementwise("acosh", FLOATING)
ATANH = Elementwise("atanh", FLOATING)
ATAN2 = Elementwise("atan2", REAL_FLOATING)
HYPOT = Elementwise("hypot", REAL_FLOATING)
LOGADDEXP = Elementwise("logaddexp", REAL_FLOATING, {"f": _logaddexp})
RSQRT = Elementwise("rsqrt", REAL_FLOATING, {"f": _rsqrt})


def exp(x: TensorLike, /) -> RawTensor:
    """e to the power of each element."""
    return EXP.unary(x)


def expm1(x: TensorLike, /) -> RawTensor:
    """`exp(x) - 1`, accurate near 0."""
    return EXPM1.unary(x)


def log(x: TensorLike, /) -> RawTensor:
    """The natural logarithm."""
    return LOG.unary(x)


def log1p(x: TensorLike, /) -> RawTensor:
    """`log(1 + x)`, accurate near 0."""
    return LOG1P.unary(x)


def log2(x: TensorLike, /) -> RawTensor:
    """The base-2 logarithm."""
    return LOG2.unary(x)


def log10(x: TensorLike, /) -> RawTensor:
    """The base-10 logarithm."""
    return LOG10.unary(x)


def sqrt(x: TensorLike, /) -> RawTensor:
    """The principal square root."""
    return SQRT.unary(x)


def sin(x: TensorLike, /) -> RawTensor:
    """The sine of angles in radians."""
    return SIN.unary(x)


def cos(x: TensorLike, /) -> RawTensor:
    """The cosine of angles in radians."""
    return COS.unary(x)


def tan(x: TensorLike, /) -> RawTensor:
    """The tangent of angles in radians."""
    return TAN.unary(x)


def asin(x: TensorLike, /) -> RawTensor:
    """The inverse sine, in radians."""
    return ASIN.unary(x)


def acos(x: TensorLike, /) -> RawTensor:
    """The inverse cosine, in radians."""
    return ACOS.unary(x)


def atan(x: TensorLike, /) -> RawTensor:
    """The inverse tangent, in radians."""
    return ATAN.unary(x)


def sinh(x: TensorLike, /) -> RawTensor:
    """The hyperbolic sine."""
    return SINH.unary(x)


def cosh(x: TensorLike, /) -> RawTensor:
    """The hyperbolic cosine."""
    return COSH.unary(x)


def tanh(x: TensorLike, /) -> RawTensor:
    """The hyperbolic tangent."""
    return TANH.unary(x)


def asinh(x: TensorLike, /) -> RawTensor:
    """The inverse hyperbolic sine."""
    return ASINH.unary(x)


def acosh(x: TensorLike, /) -> RawTensor:
    """The inverse hyperbolic cosine."""
    return ACOSH.unary(x)


def atanh(x: TensorLike, /) -> RawTensor:
    """The inverse hyperbolic tangent."""
    return ATANH.unary(x)


def atan2(x1: Operand, x2: Operand, /) -> RawTensor:
    """The angle of the point (x2, x1), from -pi to pi."""
    return ATAN2.binary(x1, x2)


def hypot(x1: Operand, x2: Operand, /) -> RawTensor:
    """`sqrt(x1**2 + x2**2)`, without overflow on the way."""
    return HYPOT.binary(x1, x2)


def logaddexp(x1: Operand, x2: Operand, /) -> RawTensor:
    """`log(exp(x1) + exp(x2))`, without overflow on the way."""
    return LOGADDEXP.binary(x1, x2)


def rsqrt(x: TensorLike, /) -> RawTensor:
    """`1 / sqrt(x)`, which is NaN below 0.

    Keeps the shape. Takes any real dtype; integers and bools give floats.

    >>> rawt.asarray([4, 0]).rsqrt().tolist()
    [0.5, inf]
    """
    return RSQRT.unary(x)
