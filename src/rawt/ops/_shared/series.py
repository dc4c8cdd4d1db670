"""Polynomials, and straight lines between values."""

from __future__ import annotations

from collections.abc import Sequence

from rawt._core.shortcuts import known_finite
from rawt._core.spec import Spec
from rawt._typing import Array


def polynomial(lowest_first: Sequence[float], x: Array) -> Array:
    """Of real floats, and of degree 1 or more."""
    lowest, *middle, highest = lowest_first
    total = x * highest
    for coefficient in reversed(middle):
        total = (total + coefficient) * x
    return total + lowest


def between(spec: Spec, start: Array, end: Array, share: Array) -> Array:
    """`share` of the way from `start` to `end`, of real floats. Share 0 ignores `end`."""
    xp, rise = spec.xp, end - start
    if known_finite(spec, rise):
        return _from_nearer_end(spec, start, end, rise, share)
    is_sound, zero = xp.isfinite(rise), spec.constant(0)
    usual = _from_nearer_end(spec, start, end, xp.where(is_sound, rise, zero), share)
    weighed = start * (1 - share) + xp.where(share == 0, zero, end) * share
    return xp.where(is_sound, usual, weighed)


def _from_nearer_end(spec: Spec, start: Array, end: Array, rise: Array, share: Array) -> Array:
    """So both ends are exact, and no result lies beyond them."""
    if spec.tracing.may_need_gradient(rise):  # an end with no share gets 0, even of inf
        rise = spec.xp.where((share == 0) | (share == 1), spec.tracing.detach(rise), rise)
    return spec.xp.where(share < 0.5, start + rise * share, end - rise * (1 - share))
