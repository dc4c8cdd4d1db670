"""The public functions of `rawt.special`, but for those that `rawt` itself has."""

from __future__ import annotations

from rawt._core.base import RawTensor, TensorLike
from rawt._typing import Scalar
from rawt.ops.special import kernels


def erfcx(x: TensorLike, /) -> RawTensor:
    """`exp(x * x) * erfc(x)`, which does not underflow for large `x`.

    >>> print(rawt.special.erfcx(rawt.asarray([0, 1, 100])).to_string(precision=4))
    [1.    , 0.4276, 0.0056]
    """
    return kernels.ERFCX.unary(x)


def ndtr(x: TensorLike, /) -> RawTensor:
    """The probability that a standard normal variate is below `x`.

    >>> print(rawt.special.ndtr(rawt.asarray([-1.96, 0, 1.96])).to_string(precision=4))
    [0.025, 0.5  , 0.975]
    """
    return kernels.NDTR.unary(x)


def log_ndtr(x: TensorLike, /) -> RawTensor:
    """`log(ndtr(x))`, with all its digits in both tails.

    >>> print(rawt.special.log_ndtr(rawt.asarray([-40, 0])).to_string(precision=4))
    [-8.0461e+02, -6.9315e-01]
    """
    return kernels.LOG_NDTR.unary(x)


def ndtri(x: TensorLike, /) -> RawTensor:
    """The inverse of `ndtr`: infinite at 0 and 1, and NaN beyond.

    >>> print(rawt.special.ndtri(rawt.asarray([0, 0.025, 0.5])).to_string(precision=4))
    [ -inf, -1.96,  0.  ]
    """
    return kernels.NDTRI.unary(x)


def expit(x: TensorLike, /) -> RawTensor:
    """`1 / (1 + exp(-x))`, the inverse of `logit`. Its gradient keeps its digits in both tails.

    >>> print(rawt.special.expit(rawt.asarray([-1, 0, 1])).to_string(precision=4))
    [0.2689, 0.5   , 0.7311]
    """
    return kernels.EXPIT.unary(x)


def log_expit(x: TensorLike, /) -> RawTensor:
    """`log(expit(x))`, with all its digits in both tails.

    >>> print(rawt.special.log_expit(rawt.asarray([-200, 0])).to_string(precision=4))
    [-200.    ,   -0.6931]
    """
    return kernels.LOG_EXPIT.unary(x)


def logit(x: TensorLike, /) -> RawTensor:
    """`log(x / (1 - x))`: infinite at 0 and 1, and NaN beyond.

    >>> print(rawt.special.logit(rawt.asarray([0, 0.5, 0.75])).to_string(precision=4))
    [  -inf, 0.    , 1.0986]
    """
    return kernels.LOGIT.unary(x)


def xlogy(x: TensorLike | Scalar, y: TensorLike | Scalar, /) -> RawTensor:
    """`x * log(y)`, but 0 where `x` is 0, unless `y` is NaN.

    Args:
        x, y: real numbers, which broadcast.

    >>> print(rawt.special.xlogy(rawt.asarray([0, 2]), rawt.asarray([0, 3])).to_string(precision=4))
    [0.    , 2.1972]
    """
    return kernels.XLOGY.binary(x, y)


def xlog1py(x: TensorLike | Scalar, y: TensorLike | Scalar, /) -> RawTensor:
    """`x * log1p(y)`, but 0 where `x` is 0, unless `y` is NaN.

    Args:
        x, y: real numbers, which broadcast.

    >>> y = rawt.special.xlog1py(rawt.asarray([0, 2]), rawt.asarray([-1, 2]))
    >>> print(y.to_string(precision=4))
    [0.    , 2.1972]
    """
    return kernels.XLOG1PY.binary(x, y)


def entr(x: TensorLike, /) -> RawTensor:
    """`-x * log(x)`, a term of an entropy. It is 0 at 0, and -inf below.

    >>> print(rawt.special.entr(rawt.asarray([-1, 0, 0.5])).to_string(precision=4))
    [  -inf, 0.    , 0.3466]
    """
    return kernels.ENTR.unary(x)


def rel_entr(x: TensorLike | Scalar, y: TensorLike | Scalar, /) -> RawTensor:
    """`x * log(x / y)`, a term of a Kullback-Leibler divergence.

    Args:
        x, y: broadcast. An `x` of 0 gives 0 unless `y` is negative. Otherwise the result is inf
            unless both are positive.

    >>> y = rawt.special.rel_entr(rawt.asarray([0, 0.5, 1]), rawt.asarray([0, 0.25, 0]))
    >>> print(y.to_string(precision=4))
    [0.    , 0.3466,    inf]
    """
    return kernels.REL_ENTR.binary(x, y)


def gamma(x: TensorLike, /) -> RawTensor:
    """The gamma function, which is `(x - 1)!` for a positive integer.

    It is inf at 0, -inf at -0, and NaN at the negative integers.

    >>> print(rawt.special.gamma(rawt.asarray([5, 0.5, -1])).to_string(precision=4))
    [24.    ,  1.7725,     nan]
    """
    return kernels.GAMMA.unary(x)


def betaln(a: TensorLike | Scalar, b: TensorLike | Scalar, /) -> RawTensor:
    """`log(abs(gamma(a) * gamma(b) / gamma(a + b)))`, the logarithm of the beta function.

    Args:
        a, b: real numbers, which broadcast.

    >>> print(rawt.special.betaln(rawt.asarray([1, 2, 1e9]), 3).to_string(precision=4))
    [ -1.0986,  -2.4849, -61.4767]
    """
    return kernels.BETALN.binary(a, b)


def polygamma(n: TensorLike | Scalar, x: TensorLike | Scalar, /) -> RawTensor:
    """The `n`th derivative of `digamma` at `x`.

    Args:
        n: a whole number from 0, or a tensor of them; any other gives NaN. It has no gradient.
        x: broadcasts with `n`.

    >>> y = rawt.special.polygamma(rawt.asarray([0, 1, 2]), rawt.asarray(1.0))
    >>> print(y.to_string(precision=4))
    [-0.5772,  1.6449, -2.4041]
    """
    return kernels.POLYGAMMA.binary(n, x)


def gammainc(a: TensorLike | Scalar, x: TensorLike | Scalar, /) -> RawTensor:
    """The regularised lower incomplete gamma function: the chance of a gamma variate below `x`.

    Args:
        a: the shape of the distribution. A negative one gives NaN.
        x: broadcasts with `a`. A negative one gives NaN.

    >>> print(rawt.special.gammainc(2, rawt.asarray([0, 1, 10])).to_string(precision=4))
    [0.    , 0.2642, 0.9995]
    """
    return kernels.GAMMAINC.binary(a, x)


def gammaincc(a: TensorLike | Scalar, x: TensorLike | Scalar, /) -> RawTensor:
    """`1 - gammainc(a, x)`, with all its digits where `gammainc` is nearly 1.

    Args:
        a: the shape of the distribution. A negative one gives NaN.
        x: broadcasts with `a`. A negative one gives NaN.

    >>> print(rawt.special.gammaincc(2, rawt.asarray([0, 1, 50])).to_string(precision=4))
    [1.0000e+00, 7.3576e-01, 9.8366e-21]
    """
    return kernels.GAMMAINCC.binary(a, x)


def betainc(a: TensorLike | Scalar, b: TensorLike | Scalar, x: TensorLike | Scalar, /) -> RawTensor:
    """The regularised incomplete beta function: the chance of a beta variate below `x`.

    Args:
        a, b: the shapes of the distribution. A negative one gives NaN. They have no gradient.
        x: from 0 to 1, or else the result is NaN. All three broadcast.

    >>> print(rawt.special.betainc(2, 3, rawt.asarray([0, 0.5, 1])).to_string(precision=4))
    [0.    , 0.6875, 1.    ]
    """
    return kernels.BETAINC.apply(a, b, x)


def i0(x: TensorLike, /) -> RawTensor:
    """The modified Bessel function of the first kind, of order 0.

    >>> print(rawt.special.i0(rawt.asarray([0, 1])).to_string(precision=4))
    [1.    , 1.2661]
    """
    return kernels.I0.unary(x)


def i0e(x: TensorLike, /) -> RawTensor:
    """`exp(-abs(x)) * i0(x)`, which does not overflow.

    >>> print(rawt.special.i0e(rawt.asarray([0, 1000])).to_string(precision=4))
    [1.    , 0.0126]
    """
    return kernels.I0E.unary(x)


def i1(x: TensorLike, /) -> RawTensor:
    """The modified Bessel function of the first kind, of order 1.

    >>> print(rawt.special.i1(rawt.asarray([0, -1])).to_string(precision=4))
    [ 0.    , -0.5652]
    """
    return kernels.I1.unary(x)


def i1e(x: TensorLike, /) -> RawTensor:
    """`exp(-abs(x)) * i1(x)`, which does not overflow.

    >>> print(rawt.special.i1e(rawt.asarray([0, 1000])).to_string(precision=4))
    [0.    , 0.0126]
    """
    return kernels.I1E.unary(x)
