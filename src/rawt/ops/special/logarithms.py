"""Logarithms of probabilities, and their products."""

from __future__ import annotations

from math import inf, log, nan

from rawt._core.iterating import wherever
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops.special.pieces import choose, least_normal


def expit(spec: Spec, x: Array) -> Array:
    decay = spec.xp.exp(-spec.xp.abs(x))
    return choose(spec, x >= 0, 1, decay) / (decay + 1)


def log_expit(spec: Spec, x: Array) -> Array:
    xp = spec.xp
    return choose(spec, x >= 0, -0.0, x) - xp.log1p(xp.exp(-xp.abs(x)))


def _log_of_ratio(spec: Spec, x: Array, y: Array) -> Array:
    return spec.xp.log(x) - spec.xp.log(y)


def log_ratio(spec: Spec, x: Array, y: Array, gap: Array) -> Array:
    """`log(x / y)` of positive numbers, given `x - y`. The ratio may be near 1, or not fit."""
    xp = spec.xp
    rise = xp.abs(gap) / xp.minimum(x, y)
    values = xp.copysign(xp.log1p(rise), gap)
    return wherever(spec, ~(xp.abs(rise) < 1 / least_normal(spec)), _log_of_ratio, [x, y], values)


def logit(spec: Spec, p: Array) -> Array:
    """As `log_ratio`, but with no branch. Where the ratio would not fit, it is scaled."""
    xp, gap = spec.xp, p * 2 - 1
    least = choose(spec, p == 0, 0, xp.minimum(p, 1 - p))
    is_tiny = xp.abs(p) < 4 * least_normal(spec)
    rise = xp.abs(gap) / (least * choose(spec, is_tiny, 2.0**64, 1))
    return xp.copysign(xp.log1p(rise) + choose(spec, is_tiny, 64 * log(2), 0), gap)


def times_unless_zero(spec: Spec, x: Array, y: Array, factor: Array) -> Array:
    """`x * factor`, but 0 where `x` is, unless `y` is NaN."""
    return choose(spec, (x == 0) & (y == y), 0, x * factor)


def xlogy(spec: Spec, x: Array, y: Array) -> Array:
    return times_unless_zero(spec, x, y, spec.xp.log(y))


def xlog1py(spec: Spec, x: Array, y: Array) -> Array:
    return times_unless_zero(spec, x, y, spec.xp.log1p(y))


def entr(spec: Spec, x: Array) -> Array:
    return choose(spec, x < 0, -inf, xlogy(spec, -x, x))


def rel_entr(spec: Spec, x: Array, y: Array) -> Array:
    odd = choose(spec, (x == 0) & (y >= 0), 0, choose(spec, (x == x) & (y == y), inf, nan))
    is_usual = (x > 0) & (y > 0)
    x, y = (choose(spec, is_usual, one, 1) for one in (x, y))
    return spec.xp.where(is_usual, x * log_ratio(spec, x, y, x - y), odd)
