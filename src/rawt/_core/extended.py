"""Functions that cancel or magnify errors, worked on the host in more than their dtype's precision.

A pair of float64 arrays stands for their unevaluated sum, which has about 106 bits.
"""

from __future__ import annotations

from fractions import Fraction
from functools import reduce
from math import factorial
from typing import Any

import numpy as np

from rawt._typing import Array

Pair = tuple[Array, Array]


def _as_pair(value: Fraction) -> Pair:
    return float(value), float(value - Fraction(float(value)))


LOG_2 = Fraction("0.69314718055994530941723212145817656807550013436025525412068")
# In three parts, the first two short enough to be multiplied exactly by any exponent.
_LOG_2_HEAD = Fraction(round(LOG_2 * 2**40), 2**40)
_LOG_2_MIDDLE = Fraction(round((LOG_2 - _LOG_2_HEAD) * 2**80), 2**80)
_LOG_2_TAIL = LOG_2 - _LOG_2_HEAD - _LOG_2_MIDDLE
_SERIES = [_as_pair(Fraction(1, factorial(n))) for n in range(1, 24)]
_PAIRED_TERMS = 13  # the later terms are too small for their rounding to show


def _exact_sum(a: Array, b: Array) -> Pair:
    total = a + b
    share = total - a
    return total, (a - (total - share)) + (b - share)


def _halves(a: Array) -> Pair:
    spread = a * (2**27 + 1)
    high = spread - (spread - a)
    return high, a - high


def _add(a: Pair, b: Pair) -> Pair:
    total, error = _exact_sum(a[0], b[0])
    return _exact_sum(total, error + (a[1] + b[1]))


def _multiply(a: Pair, b: Pair) -> Pair:
    product, (a_high, a_low), (b_high, b_low) = a[0] * b[0], _halves(a[0]), _halves(b[0])
    error = ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low
    return product, error + (a[0] * b[1] + a[1] * b[0])


def _exp_parts(x: Array, xp: Any) -> tuple[Array, Pair]:
    """A power of two `scale` and a pair `rest`, with exp(x) = scale + rest."""
    exponent = xp.rint(x / float(LOG_2))
    high, low = _exact_sum(x - exponent * float(_LOG_2_HEAD), -exponent * float(_LOG_2_MIDDLE))
    reduced = (high, low - exponent * float(_LOG_2_TAIL))
    series = (
        reduce(lambda total, term: total * high + term[0], _SERIES[: _PAIRED_TERMS - 1 : -1], 0.0),
        0.0,
    )
    for term in _SERIES[_PAIRED_TERMS - 1 :: -1]:
        series = _add(_multiply(series, reduced), term)
    scale, (high, low) = xp.exp2(exponent), _multiply(series, reduced)
    return scale, (high * scale, low * scale)


def logaddexp_in_pairs(a: Array, b: Array, xp: Any = np) -> Array:
    """For a result near 0. The compiler takes these steps too, with functions of its own."""
    (first, first_rest), (second, second_rest) = _exp_parts(a, xp), _exp_parts(b, xp)
    return xp.log1p(_add(_add(_exact_sum(first - 1, second), first_rest), second_rest)[0])


@np.errstate(all="ignore")
def refined_logaddexp(plain: Array, x1: Array, x2: Array) -> Array | None:
    """`plain` with the cells near 0 redone; None if it has none that could be wrong."""
    places = np.flatnonzero(np.abs(plain) < 0.25)
    if not places.size:
        return None
    a, b = (
        np.broadcast_to(x, plain.shape).reshape(-1)[places].astype(np.float64) for x in (x1, x2)
    )
    larger, smaller = np.maximum(a, b), np.maximum(np.minimum(a, b), -800)
    # Unlike the usual form, this one has no difference of the operands to round.
    values = np.log1p(np.expm1(larger) + np.exp(smaller))
    bits_to_spare = 53 - np.finfo(plain.dtype).nmant
    cancels = np.flatnonzero(np.abs(values) < -larger * 0.5**bits_to_spare)
    for start in range(0, cancels.size, 2**13):  # in cache
        part = cancels[start : start + 2**13]
        values[part] = logaddexp_in_pairs(larger[part], smaller[part])
    result = plain.copy()
    result.reshape(-1)[places] = values
    return result


@np.errstate(all="ignore")
def complex_power(base: Array, exponent: Array) -> Array:
    """`pow` magnifies the rounding of the base's logarithm by the exponent."""
    wider = np.complex128 if base.itemsize == 8 else np.clongdouble
    return np.asarray(np.power(base, exponent, dtype=wider), base.dtype.type)
