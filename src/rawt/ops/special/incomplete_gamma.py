"""The gamma distribution: the probabilities below and above `x`, and their slope in the shape `a`.

Below the mean it takes a power series, and above it a continued fraction. Beside the mean of a
large shape, where both would be slow, it takes an expansion in `1 / a`.
"""

from __future__ import annotations

from math import inf, nan, pi, sqrt
from typing import Any

from rawt._core.iterating import iterate, wherever
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops._shared.series import polynomial
from rawt.ops.special import expansions, gaussian
from rawt.ops.special.gamma import (
    FAR,
    MODERATE,
    digamma,
    log_factorial,
    moderate_factorial,
    stirling_rest,
)
from rawt.ops.special.pieces import choose, is_double, roundoff

MOST_STEPS = 256  # none of the sums needs so many
_SMALL = 1.1  # below it the continued fraction is slow
_ATANH = [2 / (2 * k + 3) for k in range(17)]


def least_large(spec: Spec) -> int:
    return MODERATE if is_double(spec) else FAR


def _deviance(spec: Spec, a: Array, x: Array, gap: Array) -> Array:
    """`m - log1p(m)`, where `m` is `gap / a` and `gap` is `x - a`."""
    xp, m = spec.xp, gap / a
    ratio = m / (m + 2)
    near = (m - polynomial(_ATANH, ratio * ratio) * (ratio * ratio)) * ratio
    return xp.where(xp.abs(ratio) < 1 / 3, near, m - xp.log(x / a))


def _far_tail(spec: Spec, a: Array, x: Array) -> Array:
    """`exp(-a * deviance)` with fewer digits lost. Its factors fit only as fourth roots."""
    xp = spec.xp
    return xp.square(xp.square(xp.pow(x / a, a * 0.25) * xp.exp((a - x) * 0.25)))


def _mass_of_large(spec: Spec, a: Array, x: Array, gap: Array) -> Array:
    xp = spec.xp
    decay = xp.exp(-a * _deviance(spec, a, x, gap))
    decay = wherever(spec, (decay > 0) & ((x < a * 0.5) | (x > a * 2)), _far_tail, [a, x], decay)
    return decay * (xp.exp(-stirling_rest(a)) / (xp.sqrt(a) * sqrt(2 * pi)))


def _mass_of_moderate(spec: Spec, a: Array, x: Array) -> Array:
    xp, x = spec.xp, spec.xp.minimum(x, spec.constant(2000 if is_double(spec) else 400))
    half = xp.exp(x * -0.5)
    return xp.pow(x, a) / moderate_factorial(spec, a) * half * half


def mass(spec: Spec, a: Array, x: Array, gap: Array) -> Array:
    """`x**a * exp(-x) / gamma(a + 1)`, given `x - a` with all its digits."""
    is_large = a >= least_large(spec)
    values = wherever(spec, is_large, _mass_of_large, [a, x, gap], spec.constant(nan))
    return wherever(spec, ~is_large, _mass_of_moderate, [a, x], values)


def density(spec: Spec, a: Array, x: Array) -> Array:
    is_lowered = a >= 1  # or `x**a` could underflow before the result does
    shape = spec.xp.where(is_lowered, a - 1, a)
    values = mass(spec, shape, x, spec.xp.where(is_lowered, x - a + 1, x - a))
    values = spec.xp.where(is_lowered, values, choose(spec, x == 0, inf, values * a / x))
    return choose(spec, (a < 0) | (x < 0), nan, choose(spec, (x == inf) | (a == inf), 0, values))


def _lower_step(spec: Spec, k: Array, total: Array, term: Array, a: Array, x: Array) -> Any:
    term = term * (x / (a + (spec.cast(k) + 1)))
    return ~(term > total * (roundoff(spec) / 2)), total + term, term


def fraction_step(spec: Spec, share: Array, ratio: Array, term: Array) -> tuple[Array, Array]:
    """A continued fraction as a series: the next ratio of its terms, and the next term.

    `share` is the next numerator over the denominators before and after it.
    """
    rise = share * (ratio + 1)
    ratio = -rise / (rise + 1)
    return ratio, term * ratio


def _upper_share(spec: Spec, k: Array, a: Array, x: Array) -> tuple[Array, Array]:
    """For Legendre's fraction; with the mean of the two denominators."""
    n = spec.cast(k) + 1
    middle = (x - a) + n * 2
    return (n / (middle - 1)) * ((a - n) / (middle + 1)), middle


def _upper_step(
    spec: Spec, k: Array, total: Array, term: Array, ratio: Array, a: Array, x: Array
) -> Any:
    ratio, term = fraction_step(spec, _upper_share(spec, k, a, x)[0], ratio, term)
    return ~(spec.xp.abs(term) > roundoff(spec) / 16), total + term, term, ratio


def _small_step(spec: Spec, k: Array, total: Array, power: Array, a: Array, x: Array) -> Any:
    n = spec.cast(k) + 1
    power = power * (-x / n)
    return ~(spec.xp.abs(power) > roundoff(spec) / 8), total + power / (a + n), power


def _upper_of_small(spec: Spec, a: Array, x: Array) -> Array:
    """Where the lower probability may be too near 1 to be subtracted."""
    xp, zero, one = spec.xp, spec.constant(0), spec.constant(1)
    # It is proportional to a tiny shape, whose products could be flushed.
    shape = xp.maximum(a, spec.constant(roundoff(spec) ** 2))
    total = iterate(spec, _small_step, MOST_STEPS, x < _SMALL, (zero, one), (shape, x))
    rise = xp.expm1(shape * xp.log(x) - log_factorial(spec, shape))
    return -(rise + (rise + 1) * shape * total) * (a / shape)


def _beyond_near_mean(spec: Spec, a: Array, x: Array, sign: Array) -> Array:
    """The probability above `x` if `sign` is 1, and else that below it."""
    xp, deviance = spec.xp, _deviance(spec, a, x, x - a)
    rows = expansions.uniform_rows(least_large(spec), roundoff(spec) / 2)
    series = expansions.summed(rows, a, xp.copysign(xp.sqrt(deviance * 2), sign))
    scaled = gaussian.scaled_tail(spec, xp.sqrt(a * deviance)) * 0.5
    return xp.exp(-a * deviance) * (scaled + sign * series / (xp.sqrt(a) * sqrt(2 * pi)))


def _ranges(spec: Spec, a: Array, x: Array) -> tuple[Array, Array, Array]:
    """For the expansion, the series and the fraction."""
    is_usual = (a > 0) & (a < inf) & (x > 0) & (x < inf)
    is_near = is_usual & (a >= least_large(spec)) & (spec.xp.abs(x - a) < a * expansions.REACH)
    is_low = (x < a) | (x < _SMALL)
    return is_near, is_usual & ~is_near & is_low, is_usual & ~is_near & ~is_low


def probability(is_upper: bool, spec: Spec, a: Array, x: Array) -> Array:
    xp, zero, one = spec.xp, spec.constant(0), spec.constant(1)
    is_near, is_low, is_high = _ranges(spec, a, x)
    series = iterate(spec, _lower_step, MOST_STEPS, is_low, (one, one), (a, x))
    fraction = iterate(spec, _upper_step, MOST_STEPS, is_high, (zero, one, zero), (a, x))
    factor = xp.where(is_low, series, (fraction + 1) * (a / (x - a + 1)))
    tail = wherever(spec, is_low | is_high, mass, [a, x, x - a], zero) * factor
    is_above = xp.where(is_low, is_high, x >= a)
    given = [a, x, choose(spec, is_above, 1, -1)]
    tail = wherever(
        spec, is_near, _beyond_near_mean, given, choose(spec, is_low | is_high, tail, 0)
    )
    values = xp.minimum(xp.where(is_above == is_upper, tail, 1 - tail), one)
    if is_upper:
        values = wherever(
            spec, is_low & (tail > 0.6) & (x < _SMALL), _upper_of_small, [a, x], values
        )
    is_defined = (a >= 0) & (x >= 0) & ~((a == x) & ((a == 0) | (a == inf)))
    return choose(spec, is_defined, values, nan)


def _lower_slope_step(
    spec: Spec, k: Array, total: Array, term: Array, weight: Array, a: Array, x: Array
) -> Any:
    inverse = 1 / (a + (spec.cast(k) + 1))
    term, weight = term * (x * inverse), weight + inverse
    return ~(term > roundoff(spec) / 2), total + term * weight, term, weight


def _upper_slope_step(spec: Spec, k: Array, total: Array, *state: Array) -> Any:
    """`_upper_step`, with the derivative of each of its values in `a`."""
    term, ratio, term_slope, ratio_slope, weight, a, x = state
    (share, middle), n = _upper_share(spec, k, a, x), spec.cast(k) + 1
    share_slope = (n + share * middle * 2) / (middle - 1) / (middle + 1)
    rise_slope = share_slope * (ratio + 1) + share * ratio_slope
    ratio, later = fraction_step(spec, share, ratio, term)
    ratio_slope = -rise_slope * (ratio + 1) * (ratio + 1)
    term_slope = term_slope * ratio + term * ratio_slope
    goes_on = spec.xp.abs(later * weight) + spec.xp.abs(term_slope) > total * (roundoff(spec) / 2)
    return ~goes_on, total + (later * weight + term_slope), later, ratio, term_slope, ratio_slope


def _slope_near_mean(spec: Spec, a: Array, x: Array) -> Array:
    return expansions.summed(
        expansions.slope_rows(least_large(spec), roundoff(spec) * 16), a, (x - a) / a
    )


def quantile_slope(spec: Spec, a: Array, x: Array) -> Array:
    """How fast `x` must grow with `a`, for the probability below it to stay the same."""
    xp, zero, one = spec.xp, spec.constant(0), spec.constant(1)
    is_near, is_low, is_high = _ranges(spec, a, x)
    weight, first = digamma(spec, xp.where(is_low, a + 1, a)) - xp.log(x), 1 / (x - a + 1)
    series = iterate(spec, _lower_slope_step, MOST_STEPS, is_low, (weight, one, weight), (a, x))
    state = first - weight, one, zero, zero, zero
    fraction = iterate(spec, _upper_slope_step, MOST_STEPS, is_high, state, (state[0], a, x))
    values = xp.where(is_low, series * (x / a), fraction * (x * first))
    values = choose(spec, is_low | is_high, values, choose(spec, (x == 0) & (a >= 0), 0, nan))
    return wherever(spec, is_near, _slope_near_mean, [a, x], values)
