"""Series for the gamma distribution near the mean of a large shape `a`, worked out exactly.

Each has a row for every power of `1 / a`, and that is a polynomial, lowest first.
"""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from functools import cache

from rawt._typing import Array
from rawt.ops._shared.series import polynomial
from rawt.ops.special.pieces import bernoulli

REACH = 0.4  # of `x / a - 1`
_TERMS, _ROWS = 48, 12
Rows = list[list[float]]


def _needed(rows: list[list[Fraction]], least: float, reach: float, tolerance: float) -> Rows:
    kept = []
    for power, row in enumerate(rows):
        counts = [n + 1 for n, c in enumerate(row) if abs(c) * reach**n > tolerance * least**power]
        kept.append([float(c) for c in row[: max([2, *counts])]])
    return kept


@cache
def uniform_rows(least: float, tolerance: float) -> Rows:
    """Temme's (SIAM J. Math. Anal. 10, 1979), in `t`, where `t * t / 2` is `m - log1p(m)`."""
    m = [Fraction(0), Fraction(1)]  # from `m * m' = t * (1 + m)`
    for n in range(2, _TERMS + 2):
        m.append(m[-1] / (n + 1) - sum(m[k] * m[n + 1 - k] for k in range(2, n)) / Fraction(2))
    inverse = [Fraction(1)]  # of `m / t`
    for n in range(1, _TERMS):
        inverse.append(-sum((m[k + 1] * inverse[n - k] for k in range(1, n + 1)), Fraction(0)))
    rows = [inverse[1:]]
    for _ in range(_ROWS - 1):
        last = rows[-1]
        rows.append([(n + 2) * last[n + 2] - last[1] * rows[0][n] for n in range(len(last) - 2)])
    return _needed(rows, least, 0.48, tolerance)


@cache
def slope_rows(least: float, tolerance: float) -> Rows:
    """For the slope `S` of a quantile, in `m = x / a - 1`.

    They solve `dS/dx + S * ((a - 1) / x - 1) = digamma(a) - log(x)`, one power at a time.
    """
    rows = [[Fraction(1), *(Fraction((-1) ** (n + 1), n * (n + 1)) for n in range(1, _TERMS + 12))]]
    for power in range(1, _ROWS):
        last, own = rows[-1], Fraction(1, 2) if power == 1 else bernoulli(power) / power
        rows.append([(n + 1) * last[n + 1] + (n - 1) * last[n] for n in range(1, len(last) - 1)])
        rows[-1][0] += own
    return _needed(rows, least, REACH, tolerance)


def summed(rows: Sequence[Sequence[float]], a: Array, x: Array) -> Array:
    inverse, total = 1 / a, polynomial(rows[-1], x)
    for row in rows[-2::-1]:
        total = total * inverse + polynomial(row, x)
    return total
