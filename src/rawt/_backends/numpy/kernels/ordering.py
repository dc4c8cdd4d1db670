"""NumPy's kernels for ordering. Its unstable sorts are ten times as fast as its stable ones.

So these use them, and then put ties back in their order.
"""

from __future__ import annotations

import numpy as np

from rawt import _dtypes
from rawt._backends.numpy.backend import NumPyBackend
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops._shared.ordering import sorted_order, sorted_values
from rawt.ops.reductions.sets import is_member
from rawt.ops.reductions.sorting import best_of_lanes, places_in_order
from rawt.shapes._basic import blocks

_FEW_CELLS = 2**9
_UNPACKED_LENGTHS = range(65, 2**12)  # of a vector for which packing keys costs more than sorting
_SORTED_CELLS = 2**16  # of a block of lanes, which stays in the cache


def _has_fast_sort(x: Array, axis: int) -> bool:
    """Narrow integers already have a stable radix sort."""
    return bool(x.size > _FEW_CELLS and x.shape[axis] > 16 and x.itemsize >= 4)


def _sort_lanes(source: Array, lanes: Array, descending: bool) -> None:
    lanes[...] = source
    lanes.sort()
    if descending:
        lanes[...] = lanes[..., ::-1]
    if source.dtype.kind not in "iu":  # only zeros and NaNs can tie and yet differ
        if np.count_nonzero(zeros := source == 0):
            lanes[lanes == 0] = source[zeros]
        if np.count_nonzero(np.isnan(lanes[..., 0 if descending else -1])):
            lanes[np.isnan(lanes)] = source[np.isnan(source)]


@sorted_values.register(NumPyBackend)
def _sorted_values(spec: Spec, x: Array, axis: int, descending: bool) -> Array | None:
    if x.size <= _FEW_CELLS // 4 or x.itemsize == 1:
        return None
    result = np.empty_like(x)
    source, lanes = x.swapaxes(axis, -1), result.swapaxes(axis, -1)
    if x.size <= _SORTED_CELLS:
        _sort_lanes(source, lanes, descending)
    else:
        keys = list(blocks(source.shape[:-1], _SORTED_CELLS // x.shape[axis]))
        spec.scheduler.run_all(lambda key: _sort_lanes(source[key], lanes[key], descending), keys)
    return result


def _ranks(x: Array) -> Array:
    """Values as int64 in the same order, with equal ones equal, in fresh row-major memory."""
    if x.dtype.kind != "f":
        ranks = x.astype(np.int64, order="C")
        return ranks ^ -(2**63) if x.dtype.kind == "u" else ranks
    bits = np.ascontiguousarray(x, x.dtype.type).view(f"i{x.itemsize}")
    greatest = np.iinfo(bits.dtype).max
    sign = bits >> (8 * x.itemsize - 1)
    ranks = ((bits & greatest) ^ sign) - sign
    ranks[np.isnan(x)] = greatest
    return ranks.astype(np.int64, copy=False)


@sorted_order.register(NumPyBackend)
def _sorted_order(spec: Spec, x: Array, axis: int, descending: bool) -> Array | None:
    if x.ndim == 1 and x.size in _UNPACKED_LENGTHS and x.dtype.kind == "f" and x.itemsize >= 4:
        ordered = x[order := x.argsort()]
        if np.count_nonzero(ordered[1:] > ordered[:-1]) == x.size - 1:  # nothing ties
            return order[::-1].copy() if descending else order
    if not _has_fast_sort(x, axis):
        return None
    lanes = np.moveaxis(x, axis, -1)
    falls = np.count_nonzero(lanes[..., 1:] < lanes[..., :-1])
    if not x.size // 64 < falls < x.size - x.size // 64:  # the stable sort merges long runs
        return None
    ranks = ~_ranks(lanes) if descending else _ranks(lanes)
    # With its position in the low bits, no key ties with another.
    least, place_bits = int(ranks.min()), x.shape[axis].bit_length()
    lost_bits = max((int(ranks.max()) - least).bit_length() + place_bits - 64, 0)
    keys = (ranks - least).view(np.uint64)
    keys >>= lost_bits
    keys <<= place_bits
    keys |= np.arange(x.shape[axis], dtype=np.uint64)
    keys.sort()
    keys &= 2**place_bits - 1
    order = keys.view(np.int64)
    if lost_bits:  # few can be out of order, and a stable sort is quick on that
        ranks = np.take_along_axis(ranks, order, -1)
        if (ranks[..., 1:] < ranks[..., :-1]).any():
            order = np.take_along_axis(order, ranks.argsort(kind="stable"), -1)
    return np.ascontiguousarray(np.moveaxis(order, -1, axis))


@best_of_lanes.register(NumPyBackend)
def _best_of_lanes(spec: Spec, x: Array, count: int, largest: bool) -> tuple[Array, Array] | None:
    length = x.shape[-1]
    if x.size <= _FEW_CELLS or not 0 < count <= length // 2:
        return None
    lanes, place = x.reshape(-1, length), length - count if largest else count - 1
    cutoff = np.partition(lanes, place)[:, place, None]
    if (cutoff != cutoff).any():
        return None
    chosen = ~(lanes < cutoff) if largest else lanes <= cutoff
    if np.count_nonzero(chosen) > count * len(lanes):  # of those that tie, keep the first
        ties = lanes == cutoff
        room = count - np.count_nonzero(chosen ^ ties, axis=1, keepdims=True)
        chosen &= ~ties | (np.cumsum(ties, 1, np.min_scalar_type(length)) <= room)
    places = (np.flatnonzero(chosen).reshape(-1, count)) % length
    order = sorted_order(spec, np.take_along_axis(lanes, places, 1), 1, largest)
    indices = np.take_along_axis(places, order, 1).reshape(*x.shape[:-1], count)
    return np.take_along_axis(x, indices, -1), indices


@places_in_order.register(NumPyBackend)
def _places_in_order(spec: Spec, ordered: Array, values: Array, side: str) -> Array | None:
    """Halves and bools need not be widened first."""
    return None if spec.dtype is _dtypes.bfloat16 else ordered.searchsorted(values, side)


@is_member.register(NumPyBackend)
def _is_member(spec: Spec, values: Array, members: Array) -> Array | None:
    """It has a table for integers, and a pass per member for few."""
    if spec.dtype.kind in "iu" or (spec.dtype.kind == "f" and members.size <= 64):
        return np.isin(values, members)
    if spec.dtype.kind == "c" or values.size <= _FEW_CELLS:
        return None
    order, members = values.argsort(), np.sort(members)  # searching in order stays in cache
    found, values = np.empty(values.shape, bool), values[order]
    found[order] = members.take(members.searchsorted(values), mode="clip") == values
    return found
