"""Helpers for results that fit their dtype although a step on the way to them would not."""

from __future__ import annotations

from collections.abc import Callable

from rawt import _dtypes
from rawt._core.shortcuts import known_finite
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.shapes._sizes import is_symbolic


def float_range(spec: Spec) -> tuple[int, int]:
    """The significand's bits, and the largest exponent."""
    return _dtypes.FLOAT_FORMATS[_dtypes.real_twin(spec.dtype)]


def power_of_two_near(spec: Spec, size: Array) -> Array:
    """An exact scale for a real magnitude: it, and its reciprocal, are normal. 1 for inf or NaN."""
    xp, (digits, top) = spec.xp, float_range(spec)
    size = xp.where(xp.isfinite(size), spec.tracing.detach(size), spec.constant(1))
    size = xp.maximum(size, spec.constant(2.0 ** (digits + 1 - top)))
    size = xp.minimum(size, spec.constant(2.0 ** (top - 1)))
    return (xp.nextafter(size, spec.constant(float("inf"))) - size) * 2.0 ** (digits - 1)


def root(spec: Spec, x: Array, degree: float = 2) -> Array:
    """A root whose gradient at 0 is 0, as a norm's is."""
    xp, is_zero = spec.xp, x == 0
    safe = xp.where(is_zero, spec.constant(1), x)
    roots = xp.sqrt(safe) if degree == 2 else xp.pow(safe, spec.constant(1 / degree))
    return xp.where(is_zero, spec.constant(0 if degree > 0 else float("inf")), roots)


def with_gradient_of(spec: Spec, source: Array, values: Array) -> Array:
    """`values`, which are a better form of `source`, with the gradient that `source` has."""
    xp, detach = spec.xp, spec.tracing.detach
    nothing = xp.where(xp.isfinite(source), xp.subtract(detach(source), source), spec.constant(0))
    return xp.subtract(detach(values), nothing)


def headroom(count: int) -> float:
    """A power of two that shrinks any `count` floats until their sum fits."""
    return 0.5 ** ((63 if is_symbolic(count) else count.bit_length()) + 1)


def may_have_overflowed(spec: Spec, totals: Array) -> bool:
    return not known_finite(spec, totals)


def averaged(spec: Spec, average: Callable[[Array], Array], x: Array, count: int) -> Array:
    """A linear function of `x` that adds up to `count` cells, redone smaller where it overflows."""
    result = average(x)
    if not may_have_overflowed(spec, result):
        return result
    rescued = average(x * headroom(count)) * (1 / headroom(count))
    return spec.xp.where(spec.xp.isfinite(result), result, rescued)


def least_sound_total(spec: Spec, count: int) -> float:
    """Below this, the terms that underflowed could show."""
    digits, top = float_range(spec)
    return count * 2.0 ** (digits - top)
