"""NumPy's kernels for quantiles, histograms, tables and the reductions that skip NaN."""

from __future__ import annotations

import cmath

import numpy as np

from rawt._backends.numpy.backend import NumPyBackend
from rawt._core.shortcuts import known_between
from rawt._core.spec import Spec
from rawt._typing import Array, Shape
from rawt.ops.statistics._gaps import zeroed
from rawt.ops.statistics._means import ends_of_lanes, few_means, has_equal_ends
from rawt.ops.statistics._ranks import ranked_cells
from rawt.ops.statistics.histograms import binned
from rawt.ops.statistics.interpolating import looked_up
from rawt.ops.statistics.skipping import extreme_number
from rawt.shapes._basic import blocks, blocks_in_order

_BLOCK_CELLS = 2**16
_MOST_SELECTIONS = 12  # beyond this, and in short lanes, one sort is quicker
_SHORT_LANE = 256


def _select(lanes: Array, ranks: list[int]) -> None:
    """Put the ascending `ranks` in their sorted places. NumPy is vectorised for one at a time."""
    if not ranks:
        return
    middle = len(ranks) // 2
    rank = ranks[middle]
    lanes.partition(rank, axis=1)
    _select(lanes[:, :rank], ranks[:middle])
    _select(lanes[:, rank + 1 :], [later - rank - 1 for later in ranks[middle + 1 :]])


@ranked_cells.register(NumPyBackend)
def _ranked_cells(spec: Spec, lanes: Array, ranks: Array) -> Array:
    wanted = sorted(set(ranks[0].tolist())) if len(ranks) == 1 else []
    selects = 0 < len(wanted) <= _MOST_SELECTIONS and lanes.shape[1] > _SHORT_LANE
    result = np.empty((len(lanes), ranks.shape[1]), spec.native)
    vectorised = np.int32 if spec.dtype.itemsize < 4 else spec.native

    def fill(rows: tuple[slice, ...]) -> None:
        part = np.array(lanes[rows], vectorised, order="C")
        if selects:
            _select(part, wanted)
        else:
            part.sort(axis=1)
        result[rows] = part[:, ranks[0]] if wanted else np.take_along_axis(part, ranks[rows], 1)

    if lanes.size <= _BLOCK_CELLS:
        fill((slice(None),))
    else:
        spec.scheduler.run_all(fill, list(blocks((len(lanes),), _BLOCK_CELLS // lanes.shape[1])))
    return result


def _by_sorting(cells: Array, edges: Array) -> Array:
    """Searching for a few edges among sorted cells is quicker than the other way round."""
    ordered = np.sort(cells)
    starts: Array = ordered.searchsorted(edges)
    starts[-1] = ordered.searchsorted(edges[-1], "right")
    return np.diff(starts)


def _slots(cells: Array, edges: Array) -> Array:
    """As the definition has them, guessed as if the bins were even and then put right."""
    count, low, high = len(edges) - 1, float(edges[0]), float(edges[-1])
    guesses = (cells - low) * (count / (high - low) if high > low else 0)
    slots = guesses.astype(np.intp).clip(0, count - 1)
    is_right = cells >= edges.take(slots)
    slots += 1
    is_right &= cells < edges.take(slots)
    others = np.flatnonzero(~is_right)
    missed = cells[others]
    slots[others] = np.where(missed == edges[-1], count, edges.searchsorted(missed, "right"))
    return slots


@binned.register(NumPyBackend)
@np.errstate(all="ignore")
def _binned(spec: Spec, x: Array, edges: Array, weights: Array | None) -> Array | None:
    if x.size < 2**9 or not (weights is None or spec.is_plain):
        return None
    totals, order = spec.zeros((len(edges) - 1,)), spec.memory.memory_order(x)
    for key in blocks_in_order(x.shape, max(_BLOCK_CELLS, 4 * len(edges)), order):
        cells = x[key].transpose(order).ravel()
        if weights is None and len(edges) <= _BLOCK_CELLS // 8:
            totals += _by_sorting(cells, edges)
        else:
            shares = None if weights is None else weights[key].transpose(order).ravel()
            totals += np.bincount(_slots(cells, edges), shares, len(edges) + 1)[1:-1]
    return totals


@looked_up.register(NumPyBackend)
def _looked_up(
    spec: Spec, x: Array, knots: Array, values: Array, left: Array, right: Array
) -> Array | None:
    """Its own takes slopes, which could overflow, and with one knot it loses a NaN."""
    if len(knots) < 2 or not known_between(spec, knots, -1e150, 1e150):
        return None
    found = np.asarray(np.interp(x, knots, values, left, right))
    is_sound = known_between(spec, values, -1e150, 1e150) and not np.isinf(found).any()
    return found if is_sound else None


@few_means.register(NumPyBackend)
def _few_means(spec: Spec, x: Array, axes: Shape, keepdims: bool, is_wider: bool) -> Array | None:
    totals = np.add.reduce(x, axes, spec.native, None, keepdims)  # type: ignore[call-overload]
    if not is_wider and (
        has_equal_ends_on_host(spec, x, axes) or not cmath.isfinite(np.add.reduce(totals, None))
    ):
        return None
    return totals / (x.size // totals.size)


@has_equal_ends.register(NumPyBackend)
def has_equal_ends_on_host(spec: Spec, x: Array, axes: Shape) -> bool:
    """Setting up a reduction takes longer than looking at a few values."""
    if len(axes) == x.ndim:
        return bool(x.item(0) == x.item(-1))
    first, last = ends_of_lanes(x, axes)
    return 1 in (first == last).tobytes()


@extreme_number.register(NumPyBackend)
def _extreme_number(spec: Spec, x: Array, axes: Shape, is_max: bool) -> Array:
    return (np.fmax if is_max else np.fmin).reduce(x, axes, keepdims=True)


@zeroed.register(NumPyBackend)
def _zeroed(spec: Spec, x: Array) -> tuple[Array, Array] | None:
    """`where` takes a branch at each cell, and clearing the bits does not."""
    if x.size < 2**10 or x.dtype != spec.native or not spec.is_plain:
        return None
    gaps, bits = np.isnan(x), f"i{x.itemsize}"
    kept = np.subtract(gaps.view(np.int8), 1, dtype=bits)
    return np.bitwise_and(x.view(bits), kept, kept).view(x.dtype), gaps
