"""Integers on a device without float64, whose float32 cannot tell large neighbours apart."""

from __future__ import annotations

from math import inf

from rawt._core.base import RawTensor, new
from rawt._core.casts import caster
from rawt._core.spec import Spec
from rawt._dtypes import limits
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


def rounding_error(t: RawTensor, spec: Spec) -> Array:
    """What `t` has beyond its nearest floats of `spec`."""
    if not is_rounded(t._spec, spec):
        return spec.zeros(t.shape)
    nearest = spec.cast(t._array)
    held = caster(spec, t._spec)(nearest)  # the greatest integers round up, out of their dtype
    is_past = spec.cast(nearest > limits(t.dtype)[1] * (1 - 2.0**-24))
    return distances(t._spec, spec, t._array, held) - is_past
