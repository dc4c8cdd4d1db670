"""The derivatives of digamma, which are sums of `(x + k) ** -s` over every whole `k` from 0.

A sum takes a few terms, and then Euler and Maclaurin's series for the rest.
"""

from __future__ import annotations

from math import factorial, inf, nan, pi
from typing import Any

from rawt._core.iterating import iterate, wherever
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops._shared.series import polynomial
from rawt.ops.special.gamma import FAR, digamma, gamma, lgamma
from rawt.ops.special.pieces import bernoulli, choose

_BERNOULLI = [bernoulli(2 * k) for k in range(1, 11)]
_MOST_TERMS = 48  # if the series cannot start by then, what is left is too small to show


def _mirrored_trigamma(spec: Spec, x: Array, values: Array) -> Array:
    ratio = spec.xp.divide(spec.constant(pi), spec.xp.sin((x - spec.xp.round(x)) * pi))
    return ratio * ratio - values


def trigamma(spec: Spec, x: Array) -> Array:
    size = spec.xp.where(x < 0, 1 - x, x)
    inverse = 1 / (size + FAR)
    series = polynomial(list(map(float, _BERNOULLI)), inverse * inverse)
    values = ((series * inverse + 0.5) * inverse + 1) * inverse
    for k in range(FAR)[::-1]:
        values = values + spec.xp.square(1 / (size + k))
    return wherever(spec, x < 0, _mirrored_trigamma, [x, values], values)


def _term(spec: Spec, s: Array, x: Array, k: Array) -> Array:
    """Over the first."""
    return spec.xp.exp(spec.xp.log1p(k / x) * -s)


def _one_more_term(spec: Spec, step: Array, total: Array, k: Array, s: Array, x: Array) -> Any:
    return k < 1.5, total + _term(spec, s, x, k), k - 1


def _by_logarithms(spec: Spec, n: Array, x: Array, total: Array) -> Array:
    return spec.xp.exp(lgamma(spec, n + 1) - (n + 1) * spec.xp.log(x) + spec.xp.log(total))


def _sum_from(spec: Spec, n: Array, x: Array, factor: Array) -> Array:
    """For `x` from 0, and times `factor`, which is `n!`."""
    xp, s = spec.xp, n + 1
    count = xp.minimum(
        xp.maximum(xp.ceil(s + FAR - x), spec.constant(1)), spec.constant(_MOST_TERMS)
    )
    far, series = x + count, spec.constant(0)
    inverse = 1 / far
    for k, number in list(enumerate(_BERNOULLI, 1))[::-1]:
        growth = ((s + (2 * k - 1)) * inverse) * ((s + 2 * k) * inverse)
        series = series * growth + float(number / factorial(2 * k))
    rest = (series * s * inverse + 0.5 + far / n) * _term(spec, s, x, count)
    rest = choose(spec, far > s, rest, 0)
    total = iterate(spec, _one_more_term, _MOST_TERMS, count > 1, (rest, count - 1), (s, x)) + 1
    half = xp.pow(x, n * -0.5)  # the whole power may not fit, although the result does
    values = factor * half * (total / x) * half
    values = wherever(spec, factor == inf, _by_logarithms, [n, x, total], values)
    return choose(spec, x == inf, 0, values)


def _one_more_part(
    spec: Spec, k: Array, total: Array, n: Array, x: Array, factor: Array, sign: Array
) -> Any:
    """Below 0 the sum is all of the terms on either side of 0, less those before `x`."""
    xp = spec.xp
    start = xp.where(k == 0, x - xp.floor(x), xp.where(k == 1, xp.ceil(x) - x, 1 - x))
    weight = choose(spec, k == 0, 1, xp.where(k == 1, sign, -sign))
    part = _sum_from(spec, n, xp.where(x >= 0, xp.abs(x), start), factor)
    return ~(x < 0), total + weight * part


def _of_higher_order(spec: Spec, n: Array, x: Array) -> Array:
    xp = spec.xp
    sign = choose(spec, xp.floor(n * 0.5) * 2 == n, -1, 1)
    given = n, x, gamma(spec, n + 1), sign
    total = iterate(spec, _one_more_part, 3, n > 1, (spec.constant(0),), given)
    return choose(spec, (x <= 0) & (x == xp.floor(x)), inf, total) * sign


def polygamma(spec: Spec, n: Array, x: Array) -> Array:
    values = wherever(spec, n == 0, digamma, [x], spec.constant(nan))
    values = wherever(spec, n == 1, trigamma, [x], values)
    values = choose(spec, (n == 1) & (x == -inf), inf, values)
    is_higher = (n > 1) & (n == spec.xp.floor(n)) & (n < inf)
    return wherever(spec, is_higher, _of_higher_order, [n, x], values)
