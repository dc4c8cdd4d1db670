"""The gamma function, its logarithm, the derivative of that, and the log of the beta function.

From 1/2 to 9, `lgamma` and `digamma` are their zeros times a Chebyshev fit in `log(x)`, so they
keep their digits beside those. Above that they are Stirling's series, and below it a reflection.
Coefficients come lowest first.
"""

from __future__ import annotations

from math import inf, log, nan, pi, sqrt
from typing import Any

from rawt import _dtypes
from rawt._core.iterating import iterate, wherever
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops._shared.series import polynomial
from rawt.ops.special.pieces import bernoulli, choose, is_double, roundoff

FAR = 9
MODERATE = 24
_BERNOULLI = [float(bernoulli(2 * k)) for k in range(1, 9)]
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
_RECIPROCAL = (  # (1 / gamma(1 + f) - 1) / f, in f from -1/2 to 1/2
    0.5772156649015329, -0.6558780715202536, -0.042002635034095515, 0.16653861138224893,
    -0.042197734555520845, -0.009621971526039002, 0.007218943245911219, -0.0011651676268418785,
    -0.0002152416622963602, 0.0001280506240578806, -2.0134955675158432e-05, -1.25227922343303e-06,
    1.1335045193083941e-06, -2.0088990388905633e-07, 4.939613004327888e-09,
)
# fmt: on


def _fitted(coefficients: tuple[float, ...], logarithm: Array) -> Array:
    return polynomial(coefficients, logarithm * (2 / 3) - 0.5)


def _from_zero(spec: Spec, x: Array, zero: tuple[float, float]) -> Array:
    head = _dtypes.rounded(zero[0], spec.dtype)
    gap = x - head
    return gap - (0 * gap + (zero[0] - head + zero[1]))  # XLA would add two bare constants first


def stirling_rest(x: Array) -> Array:
    """From 9 on, what `lgamma(x)` has over `(x - 1/2) * log(x) - x + log(2 * pi) / 2`."""
    inverse = 1 / x
    return polynomial(_LGAMMA_SERIES, inverse * inverse) * inverse


def digamma_rest(x: Array) -> Array:
    """From 9 on, `log(x) - digamma(x)`."""
    inverse = 1 / x
    return (polynomial(_DIGAMMA_SERIES, inverse * inverse) * inverse + 0.5) * inverse


def _lgamma_from_half(spec: Spec, x: Array) -> Array:
    logarithm = spec.xp.log(x)
    near = (x - 1) * (x - 2) * _fitted(_LGAMMA_RATIO, logarithm)
    far = (x - 0.5) * (logarithm - 1) + (stirling_rest(x) + (log(2 * pi) - 1) / 2)
    return spec.xp.where(x < FAR, choose(spec, x == 1, 0, near), far)


def _digamma_from_half(spec: Spec, x: Array) -> Array:
    logarithm = spec.xp.log(x)
    near = _from_zero(spec, x, _POSITIVE_ZERO) / x * _fitted(_DIGAMMA_RATIO, logarithm)
    return spec.xp.where(x < FAR, near, logarithm - digamma_rest(x))


def _angle(spec: Spec, x: Array) -> Array:
    """`pi * x` less whole half turns."""
    return (x - spec.xp.round(x)) * pi


def _mirrored_lgamma(spec: Spec, x: Array, values: Array) -> Array:
    xp, angle = spec.xp, _angle(spec, x)
    mirrored = log(pi) - xp.log(xp.abs(xp.sin(angle))) - values
    mirrored = xp.where(xp.abs(x) < roundoff(spec) / 16, -xp.log(xp.abs(x)), mirrored)
    return xp.where(x == -inf, x, choose(spec, angle == 0, inf, mirrored))


def lgamma(spec: Spec, x: Array) -> Array:
    values = _lgamma_from_half(spec, spec.xp.where(x < 0.5, 1 - x, x))
    return wherever(spec, x < 0.5, _mirrored_lgamma, [x, values], values)


def _mirrored_digamma(spec: Spec, x: Array, values: Array) -> Array:
    xp, angle, gap = spec.xp, _angle(spec, x), _from_zero(spec, x, _NEGATIVE_ZERO)
    at_pole = choose(spec, x == 0, -xp.copysign(spec.constant(inf), x), nan)
    mirrored = xp.where(angle == 0, at_pole, values - xp.divide(spec.constant(pi), xp.tan(angle)))
    beside = gap * polynomial(_NEGATIVE_RATIO, gap / _BESIDE)
    return xp.where(xp.abs(gap) < _BESIDE, beside, mirrored)


def digamma(spec: Spec, x: Array) -> Array:
    values = _digamma_from_half(spec, spec.xp.where(x < 0.5, 1 - x, x))
    return wherever(spec, x < 0.5, _mirrored_digamma, [x, values], values)


def _one_more_factor(spec: Spec, k: Array, product: Array, factor: Array, last: Array) -> Any:
    return factor > last, product * factor, factor + 1


def moderate_factorial(spec: Spec, x: Array) -> Array:
    """`gamma(x + 1)`, from -1/2 to `MODERATE`. It is exact for an integer."""
    fraction = x - spec.xp.round(x)
    state = spec.constant(1), fraction + 1
    is_open = (x - fraction > 0) & (x < MODERATE)
    product = iterate(spec, _one_more_factor, MODERATE, is_open, state, (x - 0.5,))
    return product / (polynomial(_RECIPROCAL, fraction) * fraction + 1)


def log_factorial(spec: Spec, x: Array) -> Array:
    """`lgamma(x + 1)` from 0 to 3/2, with all its digits beside 0."""
    fraction = spec.xp.where(x > 0.5, x - 1, x)
    inverse = polynomial(_RECIPROCAL, fraction) * fraction
    return spec.xp.log(choose(spec, x > 0.5, x, 1)) - spec.xp.log1p(inverse)


def _sine(spec: Spec, x: Array) -> Array:
    """`sin(pi * x) / pi`."""
    half, sine = spec.xp.round(x) * 0.5, spec.xp.sin(_angle(spec, x)) * (1 / pi)
    return spec.xp.where(spec.xp.floor(half) == half, sine, -sine)


def _far_gamma(spec: Spec, x: Array) -> Array:
    """The power comes in two halves, as the whole may overflow before the result does."""
    xp = spec.xp
    size = xp.minimum(xp.abs(x), spec.constant(200 if is_double(spec) else 45))
    half = xp.pow(size, size * 0.5 - 0.25)
    rest = half * xp.exp(-size) * (xp.expm1(stirling_rest(size)) * sqrt(2 * pi) + sqrt(2 * pi))
    return xp.where(x > 0, rest * half, 1 / (size * _sine(spec, x) * rest) / half)


def _mirrored_gamma(spec: Spec, x: Array, factorial: Array) -> Array:
    return 1 / (_sine(spec, x) * factorial)


def gamma(spec: Spec, x: Array) -> Array:
    xp = spec.xp
    factorial = moderate_factorial(spec, xp.where(x < -0.5, -x, xp.where(x > 0.5, x - 1, x)))
    values = xp.where(x > 0.5, factorial, factorial / x)
    values = wherever(spec, x < -0.5, _mirrored_gamma, [x, factorial], values)
    values = wherever(spec, xp.abs(x) >= MODERATE, _far_gamma, [x], values)
    return choose(spec, (x < 0) & (x == xp.floor(x)), nan, values)


def lgamma_rise(spec: Spec, start: Array, rise: Array, scale: Array) -> Array:
    """`lgamma(start + rise) - lgamma(start) + rise * log(scale)`, of positive numbers.

    It keeps its digits however small `rise` is.
    """
    xp, excess = spec.xp, rise / start
    for k in range(1, FAR):
        excess = excess + (excess + 1) * (rise / (start + k))
    far = start + FAR
    low, high = 1 / (far + rise), 1 / far
    # The difference of Stirling's series at the two ends, over that of their arguments.
    value, slope = spec.constant(0), spec.constant(0)
    for coefficient in reversed(_LGAMMA_SERIES):
        slope = (slope * high + value) * high + value * low
        value = value * low * low + coefficient
    series = (slope * high + value) * low * high
    powers = (far - 0.5) * xp.log1p(rise * high) - rise
    return powers - rise * series - xp.log1p(excess) + rise * xp.log((far + rise) * scale)


def _betaln_of_far(spec: Spec, less: Array, more: Array, lgamma_of_less: Array) -> Array:
    xp, ratio = spec.xp, less / more
    growth, rest = xp.log1p(ratio), stirling_rest(more) - stirling_rest(less + more)
    one = lgamma_of_less + (less - (more + (less - 0.5)) * growth) - less * xp.log(more)
    both = (less - 0.5) * (xp.log(ratio) - growth) - more * growth - xp.log(more) * 0.5
    return xp.where(less < FAR, one, both + (stirling_rest(less) + log(2 * pi) / 2)) + rest


def _betaln_of_near(spec: Spec, less: Array, more: Array, lgamma_of_less: Array) -> Array:
    return lgamma_of_less + (lgamma(spec, more) - lgamma(spec, less + more))


def betaln(spec: Spec, a: Array, b: Array) -> Array:
    xp = spec.xp
    less, more = xp.minimum(a, b), xp.maximum(a, b)
    # Where the sum is at a pole too, the limit is that of positive numbers.
    has_poles = (less <= 0) & (less == xp.floor(less)) & (more == xp.floor(more))
    is_mirrored = (more > 0) & (less + more < 0.5) & (has_poles | (less + more < -FAR))
    other = xp.where(is_mirrored, 1 - (less + more), less)
    first, second = xp.minimum(other, more), xp.maximum(other, more)
    given = [first, second, lgamma(spec, first)]
    is_far = (second >= FAR) & (first + second >= FAR)
    values = wherever(spec, is_far, _betaln_of_far, given, spec.constant(nan))
    values = wherever(spec, ~is_far, _betaln_of_near, given, values)
    values = wherever(spec, is_mirrored & ~has_poles, _with_sines, [less, more, values], values)
    values = xp.where(more == inf, less * -inf, values)
    return choose(
        spec, (less <= 0) & (less == xp.floor(less)) & ~is_mirrored & (more == more), inf, values
    )


def _with_sines(spec: Spec, less: Array, more: Array, values: Array) -> Array:
    xp = spec.xp
    turns = (less - xp.round(less)) + (more - xp.round(more))
    return values + xp.log(xp.abs(_sine(spec, turns) / _sine(spec, less)))
