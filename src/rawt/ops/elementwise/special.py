"""Special functions of real numbers. Integers become floats."""

from __future__ import annotations

from rawt._core.base import RawTensor, TensorLike
from rawt.ops.special.kernels import DIGAMMA, ERF, ERFC, ERFINV, LGAMMA


def erf(x: TensorLike, /) -> RawTensor:
    """The error function of each real element. Integers give floats.

    >>> print(rawt.asarray([0, 1, -rawt.inf]).erf().to_string(precision=4))
    [ 0.    ,  0.8427, -1.    ]
    """
    return ERF.unary(x)


def erfc(x: TensorLike, /) -> RawTensor:
    """`1 - erf(x)` of each real element, with all its digits where `erf` is nearly 1.

    Integers give floats.

    >>> print(rawt.asarray([0, 9]).erfc().to_string(precision=3))
    [1.000e+00, 4.137e-37]
    """
    return ERFC.unary(x)


def erfinv(x: TensorLike, /) -> RawTensor:
    """The inverse error function of each real element: infinite at -1 and 1, and NaN beyond.

    Integers give floats.

    >>> print((rawt.asarray([0.95, -1]).erfinv() * 2**0.5).to_string(precision=2))
    [1.96, -inf]
    """
    return ERFINV.unary(x)


def lgamma(x: TensorLike, /) -> RawTensor:
    """`log(abs(gamma(x)))` of each real element; inf at 0 and the negative integers.

    This is SciPy's `gammaln`. Integers give floats.

    >>> rawt.asarray([1, 5, 0]).lgamma().exp().round().tolist()  # 0!, 4! and a pole
    [1.0, 24.0, inf]
    """
    return LGAMMA.unary(x)


def digamma(x: TensorLike, /) -> RawTensor:
    """The derivative of `log(abs(gamma(x)))`, of each real element.

    It is -inf at 0, inf at -0, and NaN at the negative integers. Integers give floats.

    >>> print(rawt.asarray([1, 0, -1]).digamma().to_string(precision=4))
    [-0.5772,    -inf,     nan]
    """
    return DIGAMMA.unary(x)
