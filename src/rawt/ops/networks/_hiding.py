"""Which keys a query of attention sees, and keeping the inf and NaN of the others from it.

The shapes are those of `attending.py`.
"""

from __future__ import annotations

from collections.abc import Callable
from math import inf, nan
from typing import Any

from rawt._core.base import new
from rawt._core.shortcuts import known_finite
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops._shared.axes import stretched
from rawt.ops.linalg.contraction import einsum
from rawt.shapes._sizes import is_within


def _column(spec: Spec, count: int) -> Array:
    return spec.xp.reshape(spec.indices.arange(count), (count, 1))


def causal_mask(spec: Spec, length: int, keys: int, lead: Any) -> Array:
    return spec.indices.arange(keys) <= _column(spec, length) + lead


def _in_sight(spec: Spec, flags: Array, length: int, mask: Any, lead: Any) -> Array:
    """For each query and each column of `flags`, whether it sees a key whose flag is set."""
    indices, keys = spec.indices, flags.shape[-2]
    if mask is not None:
        allowed = mask if mask.dtype == spec.mask.native else mask != -inf
        if not is_within(allowed.shape[-2], 1):
            allowed = allowed if lead is None else allowed & causal_mask(spec, length, keys, lead)
            allowed = stretched(spec, spec.cast(allowed), (*allowed.shape[:-1], keys))
            counts = einsum("...ls,...sc->...lc", new(allowed, spec), new(spec.cast(flags), spec))
            return counts._array > 0
        flags = flags & spec.xp.matrix_transpose(allowed)
    places = indices.xp.where(flags, _column(spec, keys), indices.count(keys))
    first = indices.xp.min(places, axis=places.ndim - 2, keepdims=True)
    is_seen = first < indices.count(keys)
    return is_seen if lead is None else is_seen & (first <= _column(spec, length) + lead)


def shielded(
    attend: Callable[..., Array],
    spec: Spec,
    query: Array,
    key: Array,
    value: Array,
    mask: Any,
    lead: Any,
    scale: Any,
) -> Array:
    """`attend` with these arguments, but a weight of 0 never meets a hidden inf or NaN."""
    if (mask is None and lead is None) or (known_finite(spec, key) and known_finite(spec, value)):
        return attend(spec, query, key, value, mask, lead, scale)
    xp, zero, last = spec.xp, spec.constant(0), key.ndim - 1
    odd_keys, odd_values = ~xp.isfinite(key), ~xp.isfinite(value)
    keys, values = xp.where(odd_keys, zero, key), xp.where(odd_values, zero, value)
    flags = xp.stack([xp.any(odd, axis=last) for odd in (odd_keys, odd_values)], axis=last)
    seen = _in_sight(spec, flags, query.shape[-2], mask, lead)
    left_out = xp.where(odd_values, spec.tracing.detach(value), zero)
    owed = xp.where(seen[..., 1:], xp.sum(left_out, axis=last - 1, keepdims=True), zero)
    owed = xp.where(seen[..., :1], spec.constant(nan), owed)
    return attend(spec, query, keys, values, mask, lead, scale) + owed
