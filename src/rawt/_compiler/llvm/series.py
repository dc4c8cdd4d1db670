"""Polynomials for the elementary functions, made from their Taylor series when first needed."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from math import comb, factorial, log, pi, tan

from numpy.polynomial import polynomial

from rawt._compiler.llvm.code import Value

_HALF_LOG_2 = log(2) / 2 * 1.01
_TERMS = 30

# The term of each series, its range, and the size of the factor that its value is multiplied by.
_SERIES: dict[str, tuple[Callable[[int], float], float, float, float]] = {
    "exp": (lambda n: 1 / factorial(n + 2), -_HALF_LOG_2, _HALF_LOG_2, 0.35),  # (e^x - 1 - x) / x^2
    "exp tail": (lambda n: 1 / factorial(n + 3), -_HALF_LOG_2, _HALF_LOG_2, 1),  # less 1/2, over x
    # These are in z, which is x^2.
    "log": (lambda n: 2 / (2 * n + 3), 0, 0.0295, 0.015),  # (2 atanh(x) / x - 2) / z
    "log tail": (lambda n: 2 / (2 * n + 5), 0, 0.0295, 1),  # the same less 2/3, over z
    "sin": (lambda n: (-1) ** (n + 1) / factorial(2 * n + 3), 0, 0.64, 0.7),  # (sin(x) / x - 1) / z
    "cos": (lambda n: (-1) ** (n + 1) / factorial(2 * n + 2), 0, 0.64, 0.9),  # (cos(x) - 1) / z
    "sinh": (lambda n: 1 / factorial(2 * n + 3), 0, 1, 1),
    "asin": (lambda n: comb(2 * n + 2, n + 1) / 4 ** (n + 1) / (2 * n + 3), 0, 0.25, 0.25),
    "atan": (lambda n: (-1) ** (n + 1) / (2 * n + 3), 0, tan(pi / 8) ** 2 * 1.01, 0.18),
}


@cache
def _coefficients(name: str, digits: int) -> list[float]:
    """Lowest first. Chebyshev's economisation drops the highest terms while the error allows."""
    term, low, high, weight = _SERIES[name]
    terms, line = [term(n) for n in range(_TERMS)], [(low + high) / (low - high), 2 / (high - low)]
    waves = [[1.0], line]  # the Chebyshev polynomials of the range
    while len(waves) < _TERMS:
        waves.append(
            polynomial.polysub(2 * polynomial.polymul(line, waves[-1]), waves[-2]).tolist()
        )
    allowed = 0.4 * 2.0**-digits / weight
    while (allowed := allowed - abs(share := terms[-1] / waves[len(terms) - 1][-1])) > 0:
        terms = [own - share * other for own, other in zip(terms[:-1], waves[len(terms) - 1])]
    return terms


def series(name: str, x: Value, digits: int = 0) -> Value:
    """To so many binary digits of the whole function, or else to those of the dtype."""
    *lower, highest = _coefficients(name, digits or (24 if x.dtype.itemsize == 4 else 53))
    total = x.like(highest)
    for coefficient in reversed(lower):
        total = total.fused(x, coefficient)
    return total
