"""The logarithm of the gamma function, and its derivative.

From 1/2 to 9 each is its zeros times a Chebyshev fit in `log(x)`, so it keeps its digits beside
them. Above that it is Stirling's series, and below it a reflection. Coefficients come lowest first.
"""

from __future__ import annotations

from math import inf, log, nan, pi

from rawt import _dtypes
from rawt._core.shortcuts import known_between, may_hold_true
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops._shared.series import polynomial

_FAR = 9.0
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)
_LGAMMA_SERIES = [b / (2 * k * (2 * k - 1)) for k, b in enumerate(_BERNOULLI, 1)]
_DIGAMMA_SERIES = [b / (2 * k) for k, b in enumerate(_BERNOULLI, 1)]
# The zeros of digamma on either side of 0, each as a float and what that leaves over.
_POSITIVE_ZERO = (1.4616321449683622, 9.549995429965697e-17)
_NEGATIVE_ZERO = (-0.5040830082644554, -8.15428206243813e-18)
_BESIDE = 1 / 8

# fmt: off
_LGAMMA_RATIO = (  # lgamma(x) / (x - 1) / (x - 2)
    0.4114795251682371, -0.29558160843846243, 0.07071719662163231, -0.002264887359567047,
    -0.00044971162819757305, -0.00041957334030962506, -7.470275059387729e-05,
    0.00011749914068345375, -8.446743113479348e-06, -1.7525903111776476e-05, 5.871090026873049e-06,
    1.3520754968769595e-06, -1.4864497308440802e-06, 1.86649148773067e-07, 2.537675862815344e-07,
    -1.1261127393109115e-07, -2.5687272826612205e-08, 3.0486384750983205e-08,
    -1.1778787979358499e-09, -5.464396951791876e-09, 1.0539570594747042e-09, 5.216101917805926e-10,
    -1.5527732384525776e-10,
)
_DIGAMMA_RATIO = (  # digamma(x) * x / (x - the positive zero)
    1.6009134632876265, 0.807271878494232, 0.20743176341067726, -0.014023104159389914,
    -0.007023463932230365, 0.002097695504036229, -0.00032377183343499836, -8.407875381757133e-05,
    0.0001581410398745352, -6.034098170990408e-05, -1.8343908181045738e-05, 2.3424241517153907e-05,
    -3.470005500621078e-06, -5.092415756136318e-06, 2.5614421086247842e-06, 5.974402027402883e-07,
    -8.582922615519151e-07, 6.040896481251635e-08, 2.1045479296188638e-07, -5.408753736553806e-08,
    -3.9760991824461427e-08, 1.4411977447666655e-08, 5.371467643708672e-09, -1.680327617939534e-09,
    -3.9227223799101324e-10,
)
_NEGATIVE_RATIO = (  # digamma(x) / d, in d / _BESIDE, where d is x less the negative zero
    8.939798558792134, -0.10116818281633184, 0.5040401885143055, -0.005392600876514149,
    0.03131675376726816, -0.00044881353006091357, 0.001957971432331016, -3.594255053626457e-05,
    0.00012251946983507262, -2.7461410071242094e-06, 7.669157616908195e-06, -2.0290827774906232e-07,
    4.801148265266539e-07, -1.4715830196459245e-08, 3.017327273540097e-08, -9.76438878965965e-10,
    1.7948484352284683e-09, -1.016441378100772e-10, 1.601475131158263e-10,
)
# fmt: on


def _fitted(spec: Spec, coefficients: tuple[float, ...], x: Array) -> Array:
    return polynomial(coefficients, spec.xp.log(x) * (2 / 3) - 0.5)


def _from_zero(spec: Spec, x: Array, zero: tuple[float, float]) -> Array:
    head = _dtypes.rounded(zero[0], spec.dtype)
    gap = x - head
    return gap - (0 * gap + (zero[0] - head + zero[1]))  # XLA would add two bare constants first


def _near_and_far(spec: Spec, x: Array) -> tuple[Array, Array, Array]:
    """Each way gets only input that suits it, or the one not taken would spoil the gradient."""
    xp, is_near, edge = spec.xp, x < _FAR, spec.constant(_FAR)
    return is_near, xp.where(is_near, x, edge), xp.where(is_near, edge, x)


def _lgamma_from_half(spec: Spec, x: Array) -> Array:
    xp, (is_near, near, far) = spec.xp, _near_and_far(spec, x)
    values = (near - 1) * (near - 2) * _fitted(spec, _LGAMMA_RATIO, near) + 0.0  # not -0 at 1
    if not may_hold_true(spec, ~is_near):
        return values
    inverse = 1 / far
    series = polynomial(_LGAMMA_SERIES, inverse * inverse) * inverse + (log(2 * pi) - 1) / 2
    return xp.where(is_near, values, (far - 0.5) * (xp.log(far) - 1) + series)


def _digamma_from_half(spec: Spec, x: Array) -> Array:
    xp, (is_near, near, far) = spec.xp, _near_and_far(spec, x)
    values = _from_zero(spec, near, _POSITIVE_ZERO) / near * _fitted(spec, _DIGAMMA_RATIO, near)
    if not may_hold_true(spec, ~is_near):
        return values
    inverse = 1 / far
    series = (polynomial(_DIGAMMA_SERIES, inverse * inverse) * inverse + 0.5) * inverse
    return xp.where(is_near, values, xp.log(far) - series)


def _reflected(spec: Spec, x: Array) -> tuple[Array, Array, Array]:
    """Where `x` is below 1/2; `1 - x` there, else `x`; and `pi * x` less whole half turns."""
    xp, is_low = spec.xp, x < 0.5
    turn = xp.where(is_low, x - xp.round(spec.tracing.detach(x)), spec.constant(0.5))
    return is_low, xp.where(is_low, 1 - x, x), turn * pi


def lgamma(spec: Spec, x: Array) -> Array:
    if known_between(spec, x, 0.5):
        return _lgamma_from_half(spec, x)
    xp, (is_low, high, angle) = spec.xp, _reflected(spec, x)
    values = _lgamma_from_half(spec, high)
    mirrored = log(pi) - xp.log(xp.abs(xp.sin(angle))) - values
    mirrored = xp.where(angle == 0, spec.constant(inf), mirrored)
    return xp.where(is_low, xp.where(x == -inf, x, mirrored), values)


def digamma(spec: Spec, x: Array) -> Array:
    if known_between(spec, x, 0.5):
        return _digamma_from_half(spec, x)
    xp, (is_low, high, angle) = spec.xp, _reflected(spec, x)
    values = _digamma_from_half(spec, high)
    at_pole = xp.where(x == 0, -xp.copysign(spec.constant(inf), x), spec.constant(nan))
    mirrored = xp.where(angle == 0, at_pole, values - xp.divide(spec.constant(pi), xp.tan(angle)))
    gap = _from_zero(spec, x, _NEGATIVE_ZERO)
    if may_hold_true(spec, is_beside := xp.abs(gap) < _BESIDE):
        gap = xp.where(is_beside, gap, spec.constant(0))
        mirrored = xp.where(is_beside, gap * polynomial(_NEGATIVE_RATIO, gap / _BESIDE), mirrored)
    return xp.where(is_low, mirrored, values)
