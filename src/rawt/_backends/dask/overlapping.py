"""Dask's kernels for sliding windows, the convolution of vectors, and running results."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import accumulate
from math import inf, prod
from typing import Any

import numpy as np
from dask.array.reductions import cumreduction

from rawt import _dtypes
from rawt._backends.dask.backend import DaskBackend
from rawt._backends.dask.tasks import (
    LEAST_CHUNK,
    OnChunks,
    chunk_elements,
    cut_at,
    meta,
    without_empty_chunks,
)
from rawt._backends.dask.windows import Tile, map_tiles
from rawt._core.scheduling.tiling import Key
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops._shared.axes import along
from rawt.ops._shared.framing import framed_shape, overlap_added, window_view
from rawt.ops.networks.filtering import filtered
from rawt.ops.reductions.running import running_extremes, running_log_totals

_MOST_GROWTH = 64  # of a chunk's windows over the chunk, if they were copied


def _with(items: tuple[Any, ...], axis: int, item: Any) -> tuple[Any, ...]:
    return (*items[:axis], item, *items[axis + 1 :])


def _windows_of_tile(size: int, axis: int, hop: int, spec: Spec, tile: Array) -> Array:
    return window_view(spec, tile, size, axis, hop)


def _window_tile(size: int, axis: int, hop: int, key: Key) -> Tile:
    cells = slice(key[axis].start * hop, (key[axis].stop - 1) * hop + size)
    return _with(key[:-1], axis, cells), partial(_windows_of_tile, size, axis, hop)


@window_view.register(DaskBackend)
def _window_view(spec: Spec, x: Array, size: int, axis: int, hop: int) -> Array:
    """Each chunk is a view, and has few enough windows that a copy of it would fit too."""
    x, shape = without_empty_chunks(x), framed_shape(x.shape, size, axis, hop)
    if 0 in shape:
        return spec.zeros(shape)
    room = min(chunk_elements(x), _MOST_GROWTH * max(prod(x.chunksize), LEAST_CHUNK))
    most = max(room // (size * prod(_with(x.chunksize, axis, 1))), 1)
    starts = cut_at((-(-edge // hop) for edge in accumulate(x.chunks[axis])), shape[axis], most)
    chunks = (*_with(x.chunks, axis, starts), (size,))
    return map_tiles("windows", partial(_window_tile, size, axis, hop), spec, chunks, x)


def _added_over_tile(axis: int, hop: int, cells: slice, spec: Spec, frames: Array) -> Array:
    length = max((frames.shape[axis] - 1) * hop + frames.shape[-1], cells.stop)
    return along(overlap_added(spec, frames, length, axis, hop), axis, cells)


def _added_tile(size: int, count: int, axis: int, hop: int, key: Key) -> Tile:
    start, stop = key[axis].start, key[axis].stop
    first = min(max((start - size) // hop + 1, 0), start // hop, count - 1)
    source = (*_with(key, axis, slice(first, min((stop - 1) // hop + 1, count))), slice(0, size))
    return source, partial(
        _added_over_tile, axis, hop, slice(start - first * hop, stop - first * hop)
    )


@overlap_added.register(DaskBackend)
def _overlap_added(spec: Spec, frames: Array, length: int, axis: int, hop: int) -> Array | None:
    if not frames.size:
        return None
    frames, count, size = without_empty_chunks(frames), frames.shape[axis], frames.shape[-1]
    cells = cut_at((edge * hop for edge in accumulate(frames.chunks[axis][:-1])), length)
    tile = partial(_added_tile, size, count, axis, hop)
    return map_tiles("overlap_add", tile, spec, _with(frames.chunks[:-1], axis, cells), frames)


def _filtered_over_tile(start: int, count: int, spec: Spec, a: Array, v: Array) -> Array:
    return filtered(spec, a, v, start, count) if a.size else spec.zeros((count,))


def _filtered_tile(length: int, taps: int, start: int, key: Key) -> Tile:
    low, high = start + key[0].start, start + key[0].stop
    first, end = (min(max(place, 0), length) for place in (low - taps + 1, high))
    return (slice(first, end),), partial(_filtered_over_tile, low - first, high - low)


@filtered.register(DaskBackend)
def _filtered(spec: Spec, a: Array, v: Array, start: int, count: int) -> Array:
    """Each task has a part of the longer vector, and as much of the other as a chunk holds."""
    a, v = sorted(map(without_empty_chunks, (a, v)), key=len, reverse=True)
    most, parts = max(*a.chunksize, *v.chunksize, LEAST_CHUNK), []
    chunks = cut_at((edge - start for edge in accumulate(a.chunks[0][:-1])), count)
    for first in range(0, len(v), most):
        taps = v[first : first + most]
        tile = partial(_filtered_tile, len(a), len(taps), start - first)
        parts.append(map_tiles("convolve", tile, spec, (chunks,), a, (taps,)))
    if len(parts) == 1:
        return parts[0]
    return spec.xp.sum(spec.xp.stack(parts), axis=0, dtype=spec.native)


def _along_chunk(kernel: Any, options: tuple[Any, ...], spec: Spec, chunk: Array) -> Array:
    return kernel(spec, chunk, *options)


def _as_scanned(chunk: Array, axis: int) -> Array:
    return chunk


@np.errstate(all="ignore")
def _quietly(join: Any, earlier: Array, later: Array) -> Array:
    return join(earlier, later)


def _carried(
    spec: Spec, x: Array, scan: Callable[..., Array], axis: int, join: Any, first: Any
) -> Array:
    """Each chunk is scanned alone, and then joined with the last result of the chunk before."""
    if not x.size:
        return x
    x, task = without_empty_chunks(x), OnChunks(scan, spec.dtype)
    x = x.map_blocks(task, meta=meta(x.ndim, spec.native), token="cumulative")
    if x.numblocks[axis] == 1:
        return x
    wide = spec.widest if join is np.logaddexp else spec  # or each chunk would round it again
    quiet = partial(_quietly, join)
    return spec.cast(cumreduction(_as_scanned, quiet, first, wide.cast(x), axis, wide.native))


@running_extremes.register(DaskBackend)
def _running_extremes(spec: Spec, x: Array, axis: int, is_max: bool) -> Array:
    join, first = np.maximum if is_max else np.minimum, _dtypes.extremes(spec.dtype)[not is_max]
    return _carried(
        spec, x, partial(_along_chunk, running_extremes, (axis, is_max)), axis, join, first
    )


@running_log_totals.register(DaskBackend)
def _running_log_totals(spec: Spec, x: Array, axis: int) -> Array:
    return _carried(
        spec, x, partial(_along_chunk, running_log_totals, (axis,)), axis, np.logaddexp, -inf
    )
