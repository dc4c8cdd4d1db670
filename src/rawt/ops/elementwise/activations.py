"""The activation functions of networks."""

from __future__ import annotations

from math import exp, pi, sqrt
from typing import Any

from rawt._core.base import RawTensor, TensorLike
from rawt._core.elementwise import REAL_FLOATING, REAL_NUMERIC, Elementwise, WithParameters
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops.special import gaussian
from rawt.shapes._arguments import as_flag

# The tanh form of GELU is `x * sigmoid(x * (GELU_LINEAR + GELU_CUBIC * x**2))`.
GELU_LINEAR = sqrt(8 / pi)
GELU_CUBIC = 0.044715 * GELU_LINEAR
GELU_REACH = 40.0  # beyond it GELU is x or 0
_SILU_REACH = 1000.0
SILU_TAIL = -80.0  # below it exp(x) is soon subnormal, although x times that is not


def _relu(spec: Spec, x: Array) -> Array:
    zero = spec.constant(0)
    if spec.dtype.kind == "f" and spec.tracing.may_need_gradient(x):
        return spec.xp.where(x <= 0, zero, x)  # `maximum` would pass on half the gradient at 0
    return spec.xp.maximum(x, zero)


def _decay(spec: Spec, x: Array) -> Array:
    """exp(-|x|), which cannot overflow. `abs` would lose the gradient at 0."""
    return spec.xp.exp(spec.xp.where(x >= 0, -x, x))


def _sigmoid(spec: Spec, x: Array) -> Array:
    decay = _decay(spec, x)
    return spec.xp.where(x >= 0, spec.constant(1), decay) / (1 + decay)


def _softplus(spec: Spec, x: Array) -> Array:
    return spec.xp.where(x >= 0, x, spec.constant(0)) + spec.xp.log1p(_decay(spec, x))


def _silu(spec: Spec, x: Array) -> Array:
    xp, x = spec.xp, spec.xp.maximum(x, spec.constant(-_SILU_REACH))
    is_far = x < SILU_TAIL
    lifted = x * _sigmoid(spec, xp.where(is_far, x + 40, x))
    return xp.where(is_far, lifted * exp(-40), lifted)


def _gelu(spec: Spec, x: Array) -> Array:
    xp, is_positive, zero = spec.xp, x > 0, spec.constant(0)
    size = xp.where(is_positive, x, -x)
    size = xp.where(size > gaussian.REACH * sqrt(2), zero, size)
    tail = size * xp.exp(gaussian.log_erfc(spec, size * sqrt(0.5))) * 0.5
    return xp.where(is_positive, x, zero) - tail


def _tanh_gelu(spec: Spec, x: Array) -> Array:
    xp, x = spec.xp, spec.xp.maximum(x, spec.constant(-GELU_REACH))
    near = xp.minimum(x, spec.constant(GELU_REACH))
    return x * _sigmoid(spec, near * (near * near * GELU_CUBIC + GELU_LINEAR))


def _elu(spec: Spec, x: Array, alpha: Any) -> Array:
    xp, is_positive = spec.xp, x > 0
    return xp.where(is_positive, x, xp.expm1(xp.where(is_positive, spec.constant(0), x)) * alpha)


def _leaky_relu(spec: Spec, x: Array, slope: Any) -> Array:
    xp, is_positive = spec.xp, x > 0
    if type(slope) is not float and spec.tracing.may_need_gradient(slope):
        return xp.where(is_positive, x, xp.where(is_positive, spec.constant(0), x) * slope)
    return xp.where(is_positive, x, x * slope)


_PARAMETRIC = REAL_FLOATING._replace(python_floats=True)

RELU = Elementwise("relu", REAL_NUMERIC._replace(on_halves=True), {"iuf": _relu})
SIGMOID = Elementwise("sigmoid", REAL_FLOATING, {"f": _sigmoid})
SOFTPLUS = Elementwise("softplus", REAL_FLOATING, {"f": _softplus})
SILU = Elementwise("silu", REAL_FLOATING, {"f": _silu})
GELU = Elementwise("gelu", REAL_FLOATING, {"f": _gelu})
TANH_GELU = Elementwise("gelu", REAL_FLOATING, {"f": _tanh_gelu}, "tanh")
ELU = WithParameters("elu", _PARAMETRIC, {"f": _elu})
LEAKY_RELU = WithParameters("leaky_relu", _PARAMETRIC, {"f": _leaky_relu})


def relu(x: TensorLike, /) -> RawTensor:
    """`maximum(x, 0)`. Keeps the shape and the dtype, an integer or a real float. NaN stays NaN.

    >>> rawt.asarray([-2, 3]).relu().tolist()
    [0, 3]
    """
    return RELU.unary(x)


def sigmoid(x: TensorLike, /) -> RawTensor:
    """`1 / (1 + exp(-x))`, accurate over the whole range.

    Keeps the shape. Takes any real dtype; integers and bools give floats.

    >>> rawt.asarray([-1000.0, 0.0, 1000.0]).sigmoid().tolist()
    [0.0, 0.5, 1.0]
    """
    return SIGMOID.unary(x)


def softplus(x: TensorLike, /) -> RawTensor:
    """`log(1 + exp(x))`, accurate over the whole range.

    Keeps the shape. Takes any real dtype; integers and bools give floats.

    >>> print(rawt.asarray([-30.0, 100.0]).softplus().to_string(precision=2))
    [9.36e-14, 1.00e+02]
    """
    return SOFTPLUS.unary(x)


def silu(x: TensorLike, /) -> RawTensor:
    """`x * sigmoid(x)`, also called swish.

    Keeps the shape. Takes any real dtype; integers and bools give floats.

    >>> rawt.asarray([-rawt.inf, 0.0, 100.0]).silu().tolist()
    [-0.0, 0.0, 100.0]
    """
    return SILU.unary(x)


def gelu(x: TensorLike, /, *, approximate: bool = False) -> RawTensor:
    """`x` times the normal distribution function of `x`.

    Below 0 the error is a few roundings of `x`, as in PyTorch, and not of the much smaller result.

    Args:
        x: a real tensor.
        approximate: use the tanh form, which GPT-2 was trained with.

    Returns:
        The shape of `x`. Integers give floats.

    >>> print(rawt.asarray([-1.0, 1.0]).gelu().to_string(precision=4))
    [-0.1587,  0.8413]
    """
    return (TANH_GELU if as_flag("gelu", "approximate", approximate) else GELU).unary(x)


def elu(x: TensorLike, /, alpha: float | TensorLike = 1.0) -> RawTensor:
    """`x` where it is positive, and `alpha * expm1(x)` elsewhere.

    Args:
        x: a real tensor. Integers give floats.
        alpha: a number, or a tensor that broadcasts with `x`.

    >>> rawt.asarray([-rawt.inf, 2.0]).elu(0.5).tolist()
    [-0.5, 2.0]
    """
    return ELU.binary(x, alpha)


def leaky_relu(x: TensorLike, /, slope: float | TensorLike = 0.01) -> RawTensor:
    """`x` where it is positive, and `slope * x` elsewhere.

    Args:
        x: a real tensor. Integers give floats.
        slope: a number, or as in PReLU a tensor that broadcasts with `x`.

    >>> rawt.asarray([-4, 2]).leaky_relu(0.25).tolist()
    [-1.0, 2.0]
    """
    return LEAKY_RELU.binary(x, slope)
