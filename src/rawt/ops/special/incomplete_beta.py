"""The beta distribution: its density, and the probabilities below and above `x`.

The smaller tail is DiDonato and Morris's continued fraction (ACM TOMS 18, 1992). Beside the mean of
two large shapes that would be slow, so it is taken further out, and the density is integrated from
there.
"""

from __future__ import annotations

from math import inf, nan
from typing import Any

from rawt._core.iterating import iterate, wherever
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops.special.gamma import lgamma_rise, log_factorial
from rawt.ops.special.incomplete_gamma import MOST_STEPS, fraction_step, mass
from rawt.ops.special.pieces import choose, roundoff

_LARGE = 1000
_DEVIATIONS = 2  # from the mean, where the fraction takes under 100 steps


def _one_more_mass(spec: Spec, k: Array, product: Array, *given: Array) -> Any:
    """`x**a * y**b / (a * beta(a, b))` is made of three gamma masses, whose `exp`s cancel."""
    xp, (a, b, x, y, gap) = spec.xp, given
    total = a + b

    def own(whole: Array, first: Array, second: Array) -> Array:
        return xp.where(k == 0, whole, xp.where(k == 1, second, first))

    shape, share = own(total, a, b), own(spec.constant(1), x, y)
    place = share * xp.maximum(total, spec.constant(1))  # any factor cancels
    found = mass(spec, shape, place, own(spec.constant(0), -gap, gap))
    return k == 2, xp.where(k == 0, b / total / found, product * found)


def _leading(spec: Spec, is_open: Array, *given: Array) -> Array:
    """Of `a`, `b`, `x`, `y = 1 - x` and `gap = a * y - b * x`."""
    return iterate(spec, _one_more_mass, 3, is_open, (spec.constant(0),), given)


def density(spec: Spec, a: Array, b: Array, x: Array) -> Array:
    xp, y = spec.xp, 1 - x
    is_inside = (x > 0) & (x < 1)
    inner = _leading(spec, is_inside, a, b, x, y, a * y - b * x) * a / (x * y)
    near, other = xp.where(x < 0.5, a, b), xp.where(x < 0.5, b, a)
    end = choose(spec, near == 1, other, choose(spec, near < 1, inf, 0))
    is_defined = (a >= 0) & (b >= 0) & (x >= 0) & (x <= 1)
    return choose(spec, is_defined, xp.where(is_inside, inner, end), nan)


def _fraction_step(spec: Spec, k: Array, total: Array, *state: Array) -> Any:
    term, ratio, before, lower, a, b, x, gap = state
    n = spec.cast(k) + 1
    upper, inner = 1 / (a + (n * 2 + 1)), (b - n) * x * lower * n
    after = 1 / (n + inner + (a + n) * upper * (gap + 1 + n * (2 - x)))
    outer = choose(spec, k == 0, 1, a + (n - 1)) * lower * before * ((a + b + (n - 1)) * x)
    ratio, term = fraction_step(spec, outer * (inner * after), ratio, term)
    return ~(spec.xp.abs(term) > roundoff(spec) / 16), total + term, term, ratio, after, upper


def _fraction(spec: Spec, is_open: Array, a: Array, b: Array, x: Array, gap: Array) -> Array:
    """The probability below `x`, over `_leading`."""
    zero, first = spec.constant(0), (a + 1) / (gap + 1)
    state = zero, spec.constant(1), zero, first, 1 / (a + 1)
    return iterate(spec, _fraction_step, MOST_STEPS, is_open, state, (a, b, x, gap)) * first + first


def _taylor_step(spec: Spec, k: Array, total: Array, *state: Array) -> Any:
    now, before, width, beyond, rise, bend, fall, growth = state
    n = spec.cast(k)
    later = (now * (rise - n * bend) + before * (fall + (n - 1) * growth)) / (n + 1)
    goes_on = spec.xp.abs(later) + spec.xp.abs(now) > roundoff(spec) / 16
    return ~goes_on, total + later * (width / (n + 2) + beyond), later, now


def _from_further_out(spec: Spec, a: Array, b: Array, gap: Array, far: Array, tail: Array) -> Array:
    """Likewise, given that at the gap `far`. The terms are those of the density's Taylor series."""
    step = far - gap
    down, up = step / (a - gap), step / (b + gap)
    width, beyond = (down + up) * a, tail * (1 - down) * (1 + up)
    rise = down - up - gap * (down + up)
    factors = width, beyond, rise, up - down, down * up * 2 - step * (down + up), down * up
    state = width + beyond, spec.constant(1), spec.constant(0)
    return iterate(spec, _taylor_step, MOST_STEPS, step > 0, state, factors)


def _small_step(
    spec: Spec, k: Array, total: Array, power: Array, a: Array, b: Array, x: Array
) -> Any:
    n = spec.cast(k) + 1
    power = power * ((n - b) * x / n)
    return ~(spec.xp.abs(power) > roundoff(spec) / 8), total + power / (a + n), power


def _upper_of_small(spec: Spec, a: Array, b: Array, x: Array) -> Array:
    """Where the lower probability may be too near 1 to be subtracted."""
    zero, one = spec.constant(0), spec.constant(1)
    total = iterate(spec, _small_step, MOST_STEPS, a < 1, (zero, one), (a, b, x))
    rise = spec.xp.expm1(lgamma_rise(spec, b, a, x) - log_factorial(spec, a))
    return -(rise + (rise + 1) * a * total)


def lower(spec: Spec, a: Array, b: Array, x: Array, y: Array) -> Array:
    """`y` is `1 - x`, and the smaller of the two has all its digits."""
    xp = spec.xp
    gap = a * y - b * x
    is_turned = gap < (x - y) * 0.75
    p, q, t, u = (xp.where(is_turned, *pair) for pair in ((b, a), (a, b), (y, x), (x, y)))
    gap = xp.where(is_turned, -gap, gap)
    is_usual = (p > 0) & (q > 0) & (p < inf) & (q < inf) & (t > 0) & (u > 0)
    far = choose(spec, (p > _LARGE) & (q > _LARGE), xp.sqrt(p * (q / (p + q))) * _DEVIATIONS, -1)
    is_near = is_usual & (gap < far)
    moved = xp.where(is_near, (p - far) / (p + q), t), xp.where(is_near, far, gap)
    factor = _fraction(spec, is_usual, p, q, *moved)
    factor = wherever(spec, is_near, _from_further_out, [p, q, gap, far, factor], factor)
    tail = _leading(spec, is_usual, p, q, t, u, gap) * factor
    values = xp.minimum(xp.where(is_turned, 1 - tail, tail), spec.constant(1))
    is_small = is_usual & is_turned & (p < 1) & (tail > 0.6)
    values = wherever(spec, is_small, _upper_of_small, [p, q, t], values)
    is_at_zero, is_at_one = (a == 0) | (b == inf), (b == 0) | (a == inf)
    ends = spec.cast((y == 0) | (is_at_zero & (x > 0)))
    is_defined = (a >= 0) & (b >= 0) & (x >= 0) & (y >= 0) & ~(is_at_zero & is_at_one)
    return choose(spec, is_defined, xp.where(is_usual, values, ends), nan)
