"""Dask's kernels: ops that can go chunk by chunk where the generic definition cannot."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import accumulate
from math import prod

import dask.array as da
import numpy as np

from rawt._backends.dask.backend import DaskBackend
from rawt._backends.dask.tasks import (
    LEAST_CHUNK,
    OnChunks,
    as_counted,
    chunk_elements,
    cut_at,
    meta,
    without_empty_chunks,
)
from rawt._core.base import RawTensor, new
from rawt._core.spec import Spec
from rawt._typing import Array, Shape
from rawt.ops._shared.axes import flat
from rawt.ops._shared.indices import checked_indices
from rawt.ops._shared.scatter import scattered
from rawt.ops.indexing.gathering import take_flat, take_slices
from rawt.ops.indexing.keys import Entries, plan_of
from rawt.ops.indexing.reading import read_cells
from rawt.ops.reductions.losses import expected_losses, label_losses, smoothed_losses
from rawt.ops.reductions.sorting import best_of_lanes
from rawt.shapes._basic import replaced

_CHUNKS_PER_MERGE = 8


def _selected(axis: int, chunk: Array, flags: Array) -> Array:
    return chunk.compress(flags, axis)


def _count_chunk(flags: Array) -> Array:
    return np.array([np.count_nonzero(flags)])


def _taken_from_table(
    op: str, shape: Shape, axis: int, spec: Spec, table: Array, indices: Array
) -> Array:
    chosen = new(indices, spec.backend.spec_of(op, indices))
    return take_flat(spec, table, checked_indices(op, spec, chosen, shape, axis), axis)


def _taken(op: str, spec: Spec, x: Array, chosen: RawTensor, axis: int) -> Array | None:
    """Where the whole axis fits in a chunk, each chunk of indices is checked and used at once."""
    if chosen.dtype.kind not in "iu" or not (chosen.size and chosen.ndim and x.size):
        return None
    x, indices = without_empty_chunks(x), without_empty_chunks(chosen._array)
    if prod(replaced(x.chunksize, axis, x.shape[axis])) > chunk_elements(x):
        return None
    spec.require_room(op, replaced(x.shape, axis, *indices.shape))
    if x.numblocks[axis] > 1:  # the result's chunks are to be no larger than they were
        rows = max(max(x.chunksize[axis], LEAST_CHUNK) // prod(indices.chunksize[1:]), 1)
        indices = indices.rechunk({0: cut_at(accumulate(indices.chunks[0]), len(indices), rows)})
    own, picked = tuple(range(x.ndim)), tuple(range(x.ndim, x.ndim + indices.ndim))
    return da.blockwise(
        OnChunks(partial(_taken_from_table, op, x.shape, axis), spec.dtype),
        *(replaced(own, axis, *picked), x.rechunk({axis: -1}), own, indices, picked),
        concatenate=True,
        align_arrays=False,
        meta=meta(x.ndim - 1 + indices.ndim, spec.native),
        token=op,
    )


take_slices.register(DaskBackend)(partial(_taken, "take"))


@read_cells.register(DaskBackend)
def _picked(spec: Spec, array: Array, entries: Entries) -> Array | None:
    """A mask as positions would tie every chunk of them to every chunk of the array."""
    plan = plan_of("index", array, entries)
    if len(plan.picks) != 1:
        return None
    (pick,) = plan.picks
    axis, rank, mask = pick.axes[0], len(pick.axes), pick.array._array
    if plan.flips or plan.position != axis:
        return None
    if not pick.is_mask:
        return _taken("index", spec, array[(*plan.key, ...)], pick.array, axis)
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


def _totals_of_chunk(length: int, axis: int, spec: Spec, indices: Array, values: Array) -> Array:
    blank = spec.zeros(replaced(values.shape, axis, length))
    return scattered(spec, blank, indices, values, axis, "add")[None]


@scattered.register(DaskBackend)
def _scattered(
    spec: Spec, base: Array, indices: Array, values: Array, axis: int, reduce: str | None
) -> Array | None:
    """Each chunk adds into a result of its own, if that is small, and those are then summed."""
    length = base.shape[axis]
    if reduce != "add" or not (base.size and indices.size) or length >= indices.shape[axis]:
        return None
    own = tuple(range(base.ndim))
    _, (indices, values) = da.unify_chunks(
        without_empty_chunks(indices), own, without_empty_chunks(values), own
    )
    part = prod(replaced(values.chunksize, axis, length))
    if values.numblocks[axis] == 1 or part > max(
        prod(values.chunksize), chunk_elements(base) // _CHUNKS_PER_MERGE
    ):
        return None
    wide = spec.widest if spec.dtype.kind in "fc" else spec.working
    totals = da.blockwise(
        OnChunks(partial(_totals_of_chunk, length, axis), wide.dtype),
        *((axis, *replaced(own, axis, base.ndim)), indices, own, values, own),
        new_axes={base.ndim: length},
        adjust_chunks={axis: 1},
        meta=meta(base.ndim + 1, wide.native),
        token="scatter",
    )
    return spec.cast(wide.xp.add(wide.cast(base), wide.xp.sum(totals, axis=0)))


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


def _losses_of_chunk(
    kernel: Callable[..., Array], options: tuple[float, ...], spec: Spec, *chunks: Array
) -> Array:
    return kernel(spec, *chunks, chunks[0].ndim - 1, *options)


def _losses(
    kernel: Callable[..., Array], spec: Spec, x: Array, labels: Array, axis: int, *options: float
) -> Array | None:
    """One task for each chunk.

    Dask begins with the result that takes the most steps. If that is the loss and not its gradient,
    every chunk is held until the loss is done.
    """
    if x.numblocks[axis] > 1:
        return None
    lanes = [da.moveaxis(array, axis, -1) for array in (x, labels)]
    task = partial(_losses_of_chunk, kernel, options)
    losses = spec.scheduler.map_batches("cross_entropy", task, spec, lanes, [1, 1], (1,))
    return da.moveaxis(losses, -1, axis)


for _kernel in (label_losses, smoothed_losses, expected_losses):
    _kernel.register(DaskBackend)(partial(_losses, _kernel))
