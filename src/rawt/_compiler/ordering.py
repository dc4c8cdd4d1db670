"""Searches and short sorts in basic nodes, so that a loop that has them can be compiled."""

from __future__ import annotations

from collections.abc import Callable
from math import prod
from typing import Any

from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops._shared.axes import flat, places_along, stretched
from rawt.ops._shared.ordering import leading_count
from rawt.ops._shared.scatter import scatter_lanes
from rawt.ops.statistics._ranks import at_ranks

_SHORT_LANE = 12
_MOST_PAIRS = 2**12  # of longer lanes. Beyond it NumPy's sort is quicker
_MOST_QUANTILE_PAIRS = 2**18
_FEW_SOUGHT = 2**10


def _is_less(a: Array, b: Array) -> Array:
    """NaN is the largest."""
    return ~(a >= b) & (a == a) if a.type.is_float else a < b


def _places(spec: Spec, ordered: Array, values: Array, side: str) -> Array:
    sought = flat(spec, values)

    def goes_before(at: Array) -> Array:
        x = spec.xp.take(ordered, at, axis=0)
        return _is_less(x, sought) if side == "left" else ~_is_less(sought, x)

    found = leading_count(spec.indices, sought.shape, ordered.shape[0], goes_before)
    return spec.xp.reshape(found, values.shape)


def _few_places(spec: Spec, ordered: Array, values: Array, side: str = "left") -> Array | None:
    """In the definitions of `interp`, `histogram` and `isin`, whose kernels win on many values."""
    return _places(spec, ordered, values, side) if prod(values.shape) <= _FEW_SOUGHT else None


def _ranks(spec: Spec, x: Array, axis: int, descending: bool, most: int) -> Array | None:
    """Where a stable sort sends each element, by counting those that come before it."""
    if x.shape[axis] > _SHORT_LANE and prod(x.shape) * x.shape[axis] > most:
        return None
    other, own = ((*[slice(None)] * (axis + k), None) for k in (1, 0))
    a, b = (x[own], x[other]) if descending else (x[other], x[own])
    at = places_along(spec, x.ndim, axis, x.shape[axis])
    is_before = _is_less(a, b) | ((at[other] < at[own]) & ~_is_less(b, a))
    return spec.xp.sum(spec.indices.cast(is_before), axis=axis)


def _sorted(
    spec: Spec, x: Array, axis: int, descending: bool, most: int = _MOST_PAIRS
) -> Array | None:
    ranks = _ranks(spec, x, axis, descending, most)
    return None if ranks is None else scatter_lanes(spec, axis, x, ranks, x, None)


def _order(spec: Spec, x: Array, axis: int, descending: bool) -> Array | None:
    ranks, whole = _ranks(spec, x, axis, descending, _MOST_PAIRS), spec.indices
    at = stretched(whole, places_along(spec, x.ndim, axis, x.shape[axis]), x.shape)
    return None if ranks is None else scatter_lanes(whole, axis, ranks, ranks, at, None)


def _ranked_cells(spec: Spec, lanes: Array, ranks: Array) -> Array | None:
    """The rest of a quantile takes many small calls, so longer lanes gain too."""
    ordered = _sorted(spec, lanes, 1, False, _MOST_QUANTILE_PAIRS)
    return None if ordered is None else at_ranks(spec, ordered, ranks)


ORDERINGS: dict[str, Callable[..., Any]] = {
    "searchsorted": _few_places,
    "rawt.places_in_order": _places,
    "rawt.sorted_values": _sorted,
    "rawt.sorted_order": _order,
    "rawt.ranked_cells": _ranked_cells,
}
