"""Poisson and binomial counts: by inversion below a mean of 10, and by rejection from there.

The rejection methods are Hörmann's (1993): PTRS, from "The transformed rejection method for
generating Poisson random variables", and BTRS, from "The generation of binomial random variates".
A count is worked out as its offset from the whole part of the mean, so that no digit is lost.
"""

from __future__ import annotations

import math
from typing import Any

from rawt._core.iterating import iterated
from rawt._core.spec import Spec
from rawt._typing import Array, Shape
from rawt.ops._shared.series import polynomial
from rawt.ops.random._distributions import Keys
from rawt.ops.random._variates import Cell, Sampler, block, fraction, sampled
from rawt.ops.special.gamma import stirling_rest
from rawt.ops.special.pieces import choose, roundoff

_LARGE_MEAN = 10
_MOST_ATTEMPTS = 36  # of which each fails with a chance below 0.3
_MOST_TERMS = 52  # of an inversion, whose terms are lost to rounding by then
_POISSON_ROOM = 1.01  # the published hat is up to 0.6% too low, near a mean of 13
_STIRLING_OF_FEW = {
    k: math.log(math.factorial(k) / math.sqrt(math.tau * k)) - k * math.log(k) + k
    for k in range(1, 9)
}
_DEVIANCE = [(-1) ** n / ((n + 1) * (n + 2)) for n in range(9)]  # of (1 + t) log1p(t) - t, over t²


def _as_count(spec: Spec, x: Array) -> Array:
    return spec.xp.astype(x, spec.native)


def _next_term(
    floats: Spec, k: Array, count: Array, term: Array, tail: Array, *others: Array
) -> tuple[Array, ...]:
    """`term` is the chance of k, and `tail` that of more. The next is in a ratio linear in k."""
    (unit, least, top, fall, odds), step = others, floats.cast(k)
    term = term * ((top - fall * step) * (odds * (1 / (step + 1))))
    return ~((unit < tail) & (term > least)), step, term, tail - term


def _by_inversion(floats: Spec, cell: Cell, log_of_none: Array, *ratio: Array) -> Array:
    """From the upper tail, where a fraction has the digits to tell a tiny chance from none."""
    xp, unit = floats.xp, fraction(floats, block(floats, cell))
    tail = -xp.expm1(log_of_none)
    others = [unit, tail * (roundoff(floats) / 2), *ratio]
    carries = [floats.constant(0), xp.exp(log_of_none), tail]
    return iterated(floats, _next_term, _MOST_TERMS, carries, others)


def _mass(floats: Spec, count: Array, excess: Array, mean: Array) -> tuple[Array, Array]:
    """The Poisson chance of `count`, which is `mean + excess`, is `exp(-first) / sqrt(second)`.

    This is the form of Loader, "Fast and accurate computation of binomial probabilities" (2000).
    """
    xp, t = floats.xp, excess * (1 / mean)
    deviance = xp.where(
        xp.abs(t) < 1 / 16, excess * t * polynomial(_DEVIANCE, t), count * xp.log(1 + t) - excess
    )
    correction = stirling_rest(count)
    for k, exact in _STIRLING_OF_FEW.items():
        correction = choose(floats, count == k, exact, correction)
    return (
        xp.where(count == 0, mean, deviance + correction),
        choose(floats, count == 0, 1, count * math.tau),
    )


def _proposal(
    floats: Spec, k: Array, cell: Cell, a: Array, b: Array, shift: Array
) -> tuple[Array, Array]:
    """An offset, and a uniform height under the hat there."""
    centred = fraction(floats, block(floats, cell, 0, k)) - 0.5
    inverse = 1 / (0.5 - floats.xp.abs(centred))
    offset = floats.xp.floor((2 * a * inverse + b) * centred + shift)
    return offset, fraction(floats, block(floats, cell, 1, k)) / (a * inverse * inverse + b)


def _poisson_attempt(floats: Spec, k: Array, offset: Array, *others: Array) -> tuple[Array, Array]:
    xp, (mean, whole, a, b, lift, *cell) = floats.xp, others
    offset, height = _proposal(floats, k, cell, a, b, (mean - whole) + 0.43)
    count = whole + offset
    exponent, spread = _mass(floats, count, offset - (mean - whole), mean)
    return (count >= 0) & (height * lift * xp.sqrt(spread) <= xp.exp(-exponent)), offset


def _poisson_of_many(spec: Spec, cell: Cell, lam: Array) -> Array:
    xp, floats = spec.widest.xp, spec.widest
    mean = xp.maximum(floats.cast(lam), floats.constant(_LARGE_MEAN))
    whole, b = xp.floor(mean), 0.931 + 2.53 * xp.sqrt(mean)
    lift = _POISSON_ROOM * (1.1239 + 1.1328 / (b - 3.4))
    others = [mean, whole, 0.02483 * b - 0.059, b, lift, *cell]
    offset = iterated(floats, _poisson_attempt, _MOST_ATTEMPTS, [floats.constant(0)], others)
    return _as_count(spec, whole) + _as_count(spec, offset)


def _poisson_of_few(spec: Spec, cell: Cell, lam: Array) -> Array:
    floats, zero = spec.widest, spec.widest.constant(0)
    mean = floats.xp.where(lam < _LARGE_MEAN, floats.cast(lam), zero)
    return _as_count(spec, _by_inversion(floats, cell, -mean, floats.constant(1), zero, mean))


def _poisson(spec: Spec, cell: Cell, lam: Array) -> Array:
    both = _poisson_of_few(spec, cell, lam), _poisson_of_many(spec, cell, lam)
    return spec.xp.where(lam < _LARGE_MEAN, *both)


def poisson(spec: Spec, shape: Shape, keys: Keys, lam: Any) -> Array:
    sampler = _poisson
    if type(lam) is float:
        sampler = _poisson_of_few if lam < _LARGE_MEAN else _poisson_of_many
    return sampled(spec, sampler, shape, keys, lam)


def _masses(
    floats: Spec, offset: Array, n: Array, mean: Array, whole: Array
) -> tuple[Array, Array]:
    """As `_mass`, of a binomial count, but for a factor that is the same for all counts."""
    excess = offset - (mean - whole)
    hits = _mass(floats, whole + offset, excess, mean)
    misses = _mass(floats, (n - whole) - offset, -excess, n - mean)
    return hits[0] + misses[0], hits[1] * misses[1]


def _binomial_attempt(floats: Spec, k: Array, offset: Array, *others: Array) -> tuple[Array, Array]:
    xp, (n, mean, whole, a, b, lift, peak, *cell) = floats.xp, others
    offset, height = _proposal(floats, k, cell, a, b, (mean - whole) + 0.5)
    exponent, spread = _masses(floats, offset, n, mean, whole)
    is_count = (offset >= -whole) & (offset <= n - whole)
    return is_count & (height * lift * xp.sqrt(spread) <= xp.exp(peak - exponent)), offset


def _rarer_of_many(spec: Spec, cell: Cell, n: Array, p: Array) -> Array:
    xp, floats = spec.widest.xp, spec.widest
    mean = floats.tracing.as_rounded(floats, n * p)
    whole, deviation = xp.floor(mean), xp.sqrt(mean * (1 - p))
    b = 1.15 + 2.53 * deviation
    peak, spread = _masses(floats, xp.floor((mean - whole) + p), n, mean, whole)  # at the mode
    lift = (2.83 + 5.1 / b) * deviation / xp.sqrt(spread)
    others = [n, mean, whole, 0.0248 * b + 0.01 * p - 0.0873, b, lift, peak, *cell]
    offset = iterated(floats, _binomial_attempt, _MOST_ATTEMPTS, [floats.constant(0)], others)
    return _as_count(spec, whole) + _as_count(spec, offset)


def _rarer_of_few(spec: Spec, cell: Cell, n: Array, p: Array) -> Array:
    floats = spec.widest
    ratio = n, floats.constant(1), p / (1 - p)
    return _as_count(spec, _by_inversion(floats, cell, n * floats.xp.log1p(-p), *ratio))


def _rarer(spec: Spec, cell: Cell, n: Array, p: Array) -> Array:
    """Each method gets easy parameters in the cells that it is not meant for."""
    floats, is_few = spec.widest, n * p < _LARGE_MEAN
    easy = choose(floats, is_few, 2**20, n), choose(floats, is_few, 0.5, p)
    few = _rarer_of_few(spec, cell, n, choose(floats, is_few, p, 0))
    return spec.xp.where(is_few, few, _rarer_of_many(spec, cell, *easy))


def _hits(rarer: Sampler, spec: Spec, cell: Cell, n: Array, p: Array, q: Array) -> Array:
    floats = spec.widest
    count = rarer(spec, cell, floats.cast(n), floats.cast(floats.xp.minimum(p, q)))
    return spec.xp.where(p > q, n - count, count)


def _binomial(spec: Spec, cell: Cell, n: Array, p: Array, q: Array) -> Array:
    return _hits(_rarer, spec, cell, n, p, q)


def _binomial_of_few(spec: Spec, cell: Cell, n: Array, p: Array, q: Array) -> Array:
    return _hits(_rarer_of_few, spec, cell, n, p, q)


def _binomial_of_many(spec: Spec, cell: Cell, n: Array, p: Array, q: Array) -> Array:
    return _hits(_rarer_of_many, spec, cell, n, p, q)


def binomial(spec: Spec, shape: Shape, keys: Keys, n: Any, p: Any, q: Any) -> Array:
    """`q` is 1 - p, from before a number `p` was rounded."""
    sampler = _binomial
    if type(n) is int:
        sampler = _binomial_of_few if n * min(p, q) < _LARGE_MEAN else _binomial_of_many
    return sampled(spec, sampler, shape, keys, n, p, q)
