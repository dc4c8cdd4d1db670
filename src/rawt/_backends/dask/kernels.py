"""Dask's kernels: ops that can go chunk by chunk where the generic definition cannot."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import dask.array as da
import numpy as np

from rawt._backends.dask.backend import DaskBackend
from rawt._backends.dask.tasks import OnChunks, as_counted, meta, without_empty_chunks
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops._shared.axes import flat
from rawt.ops.indexing.keys import Entries, plan_of
from rawt.ops.indexing.reading import read_cells
from rawt.ops.reductions.sorting import best_of_lanes
from rawt.shapes._basic import replaced

_CHUNKS_PER_MERGE = 8


def _selected(axis: int, chunk: Array, flags: Array) -> Array:
    return chunk.compress(flags, axis)


def _count_chunk(flags: Array) -> Array:
    return np.array([np.count_nonzero(flags)])


@read_cells.register(DaskBackend)
def _masked(spec: Spec, array: Array, entries: Entries) -> Array | None:
    """Indexing by positions would tie every chunk of them to every chunk of the array."""
    plan = plan_of("index", array, entries)
    if len(plan.picks) != 1:
        return None
    (pick,) = plan.picks
    axis, rank, mask = pick.axes[0], len(pick.axes), pick.array._array
    if not pick.is_mask or plan.flips or plan.position != axis:
        return None
    if 0 in plan.sliced or not mask.size:
        return None
    shape = (*plan.sliced[:axis], mask.size, *plan.sliced[axis + rank :])
    cells = without_empty_chunks(spec.xp.reshape(array[(*plan.key, ...)], shape))
    flags = flat(spec, mask).rechunk((cells.chunks[axis],))
    counts = flags.map_blocks(_count_chunk, chunks=(1,), meta=meta(1, np.int64)).compute()
    if not counts.any():
        return spec.zeros(replaced(shape, axis, 0))
    index = tuple(range(cells.ndim))
    selected = da.blockwise(
        partial(_selected, axis),
        *(index, cells, index, flags, (axis,)),
        adjust_chunks={axis: tuple(counts.tolist())},
        meta=meta(cells.ndim, spec.native),
        token="index",
    )
    return as_counted(selected)


def _best_of_chunk(count: int, largest: bool, spec: Spec, values: Array, places: Array) -> Array:
    """The values with their places, in one array, so that each chunk is read once."""
    values, chosen = best_of_lanes(spec, values, min(count, values.shape[-1]), largest)
    best = np.empty(values.shape, [("value", spec.native), ("place", np.int64)])
    best["value"] = values
    best["place"] = np.take_along_axis(
        np.broadcast_to(places, (*chosen.shape[:-1], places.shape[-1])), chosen, -1
    )
    return best


def _best_of_merged(count: int, largest: bool, spec: Spec, best: Array) -> Array:
    return _best_of_chunk(count, largest, spec, best["value"], best["place"])


@best_of_lanes.register(DaskBackend)
def _best_of_lanes(spec: Spec, x: Array, count: int, largest: bool) -> tuple[Array, Array] | None:
    """The best of each chunk, then of each few of those. Ties stay in the order of their places."""
    if not count or not x.size:
        return None
    x, pair = without_empty_chunks(x), [("value", spec.native), ("place", np.int64)]

    def step(function: Callable[..., Array], first: Array, *others: Array) -> Array:
        chunks = (*first.chunks[:-1], tuple(min(count, size) for size in first.chunks[-1]))
        task = OnChunks(partial(function, count, largest), spec.dtype)
        return da.map_blocks(
            task, first, *others, chunks=chunks, meta=meta(x.ndim, pair), token="top_k"
        )

    best = step(_best_of_chunk, x, da.arange(x.shape[-1], chunks=x.chunks[-1:], dtype=np.int64))
    while len(sizes := best.chunks[-1]) > 1:
        groups = range(0, len(sizes), _CHUNKS_PER_MERGE)
        merged = tuple(sum(sizes[first : first + _CHUNKS_PER_MERGE]) for first in groups)
        best = step(_best_of_merged, best.rechunk((*best.chunks[:-1], merged)))
    return best["value"], best["place"]
