"""Integers on a device without float64, whose float32 cannot tell large neighbours apart."""

from __future__ import annotations

from math import inf

from rawt._backends.spec import Spec
from rawt._core.base import RawTensor, new
from rawt._core.casts import caster
from rawt._typing import Array
from rawt.ops._shared.hosting import has_double
from rawt.ops._shared.offsets import distances, is_rounded


def loses_digits(t: RawTensor) -> bool:
    return not has_double(t._spec) and is_rounded(t._spec, t._spec.widest)


def rounded_towards(t: RawTensor, spec: Spec, is_up: bool) -> Array:
    """Integers as the nearest floats of `spec` that lie on one side of them."""
    nearest = new(spec.cast(t._array), spec)
    is_past = (nearest < t if is_up else nearest > t)._array
    moved = spec.xp.nextafter(nearest._array, spec.constant(inf if is_up else -inf))
    return spec.xp.where(is_past, moved, nearest._array)


def origin_within(spec: Spec, low: Array, high: Array) -> Array:
    """A whole float that lies no farther from 0 than anything between `low` and `high`."""
    xp, zero = spec.xp, spec.constant(0)
    nearest = spec.backend.detach(xp.minimum(xp.maximum(zero, low), high))
    return xp.trunc(xp.where(xp.isfinite(nearest), nearest, zero) * (1 - 2.0**-22))


def less_origin(t: RawTensor, spec: Spec, origin: Array) -> Array:
    """`t - origin` as floats of `spec`, rounded once."""
    if not is_rounded(t._spec, spec):
        return spec.cast(t._array) - origin
    held = caster(spec, t._spec)(origin)
    return distances(t._spec, spec, t._array, held) + (spec.cast(held) - origin)
