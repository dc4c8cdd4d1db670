"""What the definitions of the special functions share."""

from __future__ import annotations

from fractions import Fraction
from functools import cache
from math import comb

from rawt import _dtypes
from rawt._core.spec import Spec
from rawt._typing import Array


def choose(spec: Spec, flag: Array, first: Array | float, second: Array | float) -> Array:
    """`where`, of arrays or numbers."""
    choices = (spec.constant(x) if isinstance(x, int | float) else x for x in (first, second))
    return spec.xp.where(flag, *choices)


def is_double(spec: Spec) -> bool:
    """The definitions work in float32 only where there is no float64."""
    return spec.dtype is _dtypes.float64


def roundoff(spec: Spec) -> float:
    return 0.5 ** _dtypes.FLOAT_FORMATS[spec.dtype][0]


def least_normal(spec: Spec) -> float:
    return 2.0 ** (1 - _dtypes.FLOAT_FORMATS[spec.dtype][1])


@cache
def bernoulli(n: int) -> Fraction:
    lower = sum(comb(n + 1, k) * bernoulli(k) for k in range(n))
    return Fraction(-lower, n + 1) if n else Fraction(1)
