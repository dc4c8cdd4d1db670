"""CuPy's elementwise functions that miss rawt's bounds, repaired, for each dtype that needs it."""

from __future__ import annotations

import math
from collections.abc import Callable

import cupy

from rawt._typing import Array

_Repairs = dict[str, Callable[[Array], Array]]


def _log2(x: Array) -> Array:
    fraction, exponent = cupy.frexp(x)
    return cupy.where(fraction == 0.5, exponent - 1, cupy.log2(x))


def _complex_log(base: float) -> Callable[[Array], Array]:
    """CuPy's modulus overflows at the top of the range."""

    def logarithm(z: Array) -> Array:
        is_huge = (cupy.abs(z) > cupy.finfo(z.dtype).max / 4) & cupy.isfinite(z)
        result = cupy.log(cupy.where(is_huge, z * 0.25, z))
        result.real = cupy.where(is_huge, result.real + math.log(4), result.real) / math.log(base)
        result.imag /= math.log(base)
        return result

    return logarithm


def _complex_reciprocal(z: Array) -> Array:
    """CuPy's squares the modulus, and its division inverts it, which may flush."""
    is_huge = (cupy.abs(z) > cupy.finfo(z.dtype).max / 16) & cupy.isfinite(z)
    return cupy.where(is_huge, 0.0625 / (z * 0.0625), 1 / z)


_FOR_COMPLEX: _Repairs = {
    "log": _complex_log(math.e),
    "log2": _complex_log(2),
    "log10": _complex_log(10),
    "reciprocal": _complex_reciprocal,
}
BY_DTYPE: dict[str, _Repairs] = {
    "float64": {"log2": _log2},
    "complex64": _FOR_COMPLEX,
    "complex128": _FOR_COMPLEX,
}
