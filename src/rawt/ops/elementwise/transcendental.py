"""Exponentials, logarithms, trigonometry and activations. Integers become the default float."""

from __future__ import annotations

from rawt._backends import Spec, extended
from rawt._core.base import Operand, RawTensor, TensorLike
from rawt._core.elementwise import FLOATING, REAL_FLOATING, REAL_NUMERIC, binary, unary
from rawt._typing import Array
from rawt.ops._shared.scaling import with_gradient_of
from rawt.ops.elementwise import _complex


def _relu(spec: Spec, x: Array) -> Array:
    return spec.xp.maximum(x, spec.constant(0))


def _decay(spec: Spec, x: Array) -> Array:
    """exp(-|x|), which cannot overflow. `abs` would lose the gradient at 0."""
    return spec.xp.exp(spec.xp.where(x >= 0, -x, x))


def _sigmoid(spec: Spec, x: Array) -> Array:
    decay = _decay(spec, x)
    return spec.xp.where(x >= 0, spec.constant(1), decay) / (1 + decay)


def _softplus(spec: Spec, x: Array) -> Array:
    return spec.xp.where(x >= 0, x, spec.constant(0)) + spec.xp.log1p(_decay(spec, x))


def _logaddexp(spec: Spec, x1: Array, x2: Array) -> Array:
    """Where the exponentials add up to nearly 1, the usual form cancels."""
    backend, plain = spec.backend, spec.xp.logaddexp(x1, x2)
    if not backend.can_read(plain, spec.device):
        return plain
    refined = extended.refined_logaddexp(*map(backend.to_host, (plain, x1, x2)))
    if refined is None:
        return plain
    values = backend.from_host(refined, spec)
    return with_gradient_of(spec, plain, values) if backend.records_history(plain) else values


_LOGADDEXP = REAL_FLOATING.defined("f", _logaddexp)
_EXPM1 = FLOATING.defined("c", _complex.expm1)
_LOG1P = FLOATING.defined("c", _complex.log1p)
_TANH = FLOATING.defined("c", _complex.tanh)
_RELU = REAL_NUMERIC.defined("iuf", _relu)
_SIGMOID = REAL_FLOATING.defined("f", _sigmoid)
_SOFTPLUS = REAL_FLOATING.defined("f", _softplus)


def exp(x: TensorLike, /) -> RawTensor:
    """e to the power of each element."""
    return unary("exp", x, FLOATING)


def expm1(x: TensorLike, /) -> RawTensor:
    """`exp(x) - 1`, accurate near 0."""
    return unary("expm1", x, _EXPM1)


def log(x: TensorLike, /) -> RawTensor:
    """The natural logarithm."""
    return unary("log", x, FLOATING)


def log1p(x: TensorLike, /) -> RawTensor:
    """`log(1 + x)`, accurate near 0."""
    return unary("log1p", x, _LOG1P)


def log2(x: TensorLike, /) -> RawTensor:
    """The base-2 logarithm."""
    return unary("log2", x, FLOATING)


def log10(x: TensorLike, /) -> RawTensor:
    """The base-10 logarithm."""
    return unary("log10", x, FLOATING)


def sqrt(x: TensorLike, /) -> RawTensor:
    """The principal square root."""
    return unary("sqrt", x, FLOATING)


def sin(x: TensorLike, /) -> RawTensor:
    """The sine of angles in radians."""
    return unary("sin", x, FLOATING)


def cos(x: TensorLike, /) -> RawTensor:
    """The cosine of angles in radians."""
    return unary("cos", x, FLOATING)


def tan(x: TensorLike, /) -> RawTensor:
    """The tangent of angles in radians."""
    return unary("tan", x, FLOATING)


def asin(x: TensorLike, /) -> RawTensor:
    """The inverse sine, in radians."""
    return unary("asin", x, FLOATING)


def acos(x: TensorLike, /) -> RawTensor:
    """The inverse cosine, in radians."""
    return unary("acos", x, FLOATING)


def atan(x: TensorLike, /) -> RawTensor:
    """The inverse tangent, in radians."""
    return unary("atan", x, FLOATING)


def sinh(x: TensorLike, /) -> RawTensor:
    """The hyperbolic sine."""
    return unary("sinh", x, FLOATING)


def cosh(x: TensorLike, /) -> RawTensor:
    """The hyperbolic cosine."""
    return unary("cosh", x, FLOATING)


def tanh(x: TensorLike, /) -> RawTensor:
    """The hyperbolic tangent."""
    return unary("tanh", x, _TANH)


def asinh(x: TensorLike, /) -> RawTensor:
    """The inverse hyperbolic sine."""
    return unary("asinh", x, FLOATING)


def acosh(x: TensorLike, /) -> RawTensor:
    """The inverse hyperbolic cosine."""
    return unary("acosh", x, FLOATING)


def atanh(x: TensorLike, /) -> RawTensor:
    """The inverse hyperbolic tangent."""
    return unary("atanh", x, FLOATING)


def atan2(x1: Operand, x2: Operand, /) -> RawTensor:
    """The angle of the point (x2, x1), from -pi to pi."""
    return binary("atan2", x1, x2, REAL_FLOATING)


def hypot(x1: Operand, x2: Operand, /) -> RawTensor:
    """`sqrt(x1**2 + x2**2)`, without overflow on the way."""
    return binary("hypot", x1, x2, REAL_FLOATING)


def logaddexp(x1: Operand, x2: Operand, /) -> RawTensor:
    """`log(exp(x1) + exp(x2))`, without overflow on the way."""
    return binary("logaddexp", x1, x2, _LOGADDEXP)


def relu(x: TensorLike, /) -> RawTensor:
    """`maximum(x, 0)`. Integers keep their dtype and NaN stays NaN.

    >>> rawt.asarray([-2, 3]).relu().tolist()
    [0, 3]
    """
    return unary("relu", x, _RELU)


def sigmoid(x: TensorLike, /) -> RawTensor:
    """`1 / (1 + exp(-x))`, accurate over the whole range.

    >>> rawt.asarray([-1000.0, 0.0, 1000.0]).sigmoid().tolist()
    [0.0, 0.5, 1.0]
    """
    return unary("sigmoid", x, _SIGMOID)


def softplus(x: TensorLike, /) -> RawTensor:
    """`log(1 + exp(x))`, accurate over the whole range.

    >>> print(rawt.asarray([-30.0, 100.0]).softplus().to_string(precision=2))
    [9.36e-14, 1.00e+02]
    """
    return unary("softplus", x, _SOFTPLUS)
