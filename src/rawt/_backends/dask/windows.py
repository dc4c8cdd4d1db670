"""Windows by chunk: one task for each, fed with halos from its neighbours."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from functools import partial
from itertools import accumulate, pairwise, product
from math import prod
from operator import getitem
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph

from rawt._backends.dask.tasks import OnChunks, meta, without_empty_chunks
from rawt._core.scheduling.tiling import Key, WindowJob
from rawt._core.spec import Spec
from rawt._dtypes import DType
from rawt._typing import Array, Shape
from rawt.shapes._windows import Axis

# The part of the input that a chunk of the result needs, and `(spec, that part, *extras)` for it.
Tile = tuple[Key, Callable[..., Any]]


def _result_edges(axis: Axis, edges: list[int], transposed: bool) -> list[int]:
    """Cut the result where the input is cut, so that each task reads mainly one chunk."""
    if transposed:
        length, cuts = axis.size, [edge * axis.stride for edge in edges[1:-1]]
    else:
        lead = axis.span // 2 - axis.before
        length, cuts = axis.windows, [-((lead - edge) // axis.stride) for edge in edges[1:-1]]
    return sorted({0, length, *(cut for cut in cuts if 0 < cut < length)})


def _edges(chunks: tuple[Shape, ...]) -> list[list[int]]:
    return [[0, *accumulate(sizes)] for sizes in chunks]


def result_chunks(job: WindowJob, x: Array) -> tuple[Shape, ...]:
    edges = _edges(x.chunks)
    cuts = [edges[0], edges[1] if job.channels is None else [0, job.channels]]
    cuts += [_result_edges(axis, own, job.transposed) for axis, own in zip(job.window, edges[2:])]
    return tuple(tuple(high - low for low, high in pairwise(axis_cuts)) for axis_cuts in cuts)


def _overlaps(edges: list[int], part: slice) -> list[tuple[int, slice, slice]]:
    """Each chunk that `part` touches: its number, the cells in it, and their place in `part`."""
    start, stop, _ = part.indices(edges[-1])
    found = []
    for chunk in range(bisect_right(edges, start) - 1, bisect_left(edges, stop)):
        low, high = max(start, edges[chunk]), min(stop, edges[chunk + 1])
        found.append(
            (
                chunk,
                slice(low - edges[chunk], high - edges[chunk]),
                slice(low - start, high - start),
            )
        )
    return found


def _halo(cells: Key, chunk: Array) -> Array:
    return chunk[cells].copy()  # a view would keep the whole chunk in memory


def _run_tile(
    function: Callable[..., Any],
    shape: Shape,
    places: list[tuple[Key, Key]],
    spec: Spec,
    pieces: list[Array],
    *extras: Array,
) -> Any:
    if len(pieces) == 1:
        tile = pieces[0][places[0][0]]
    else:
        tile = np.empty(shape, pieces[0].dtype if pieces else spec.native)
        for (cells, place), piece in zip(places, pieces):
            tile[place] = piece[cells]
    return function(spec, tile, *extras)


def map_tiles(
    label: str,
    tile_for: Callable[[Key], Tile],
    spec: Spec,
    chunks: tuple[Shape, ...],
    x: Array,
    extras: tuple[Array, ...] = (),
    dtype: DType | None = None,
) -> Array:
    """An array with those chunks, each of which is made from a part of `x` and all of `extras`."""
    extras, edges = tuple(extra.rechunk(-1) for extra in extras), _edges(x.chunks)
    name = f"{label}-{tokenize(OnChunks(tile_for, spec.dtype), chunks, x, extras)}"
    graph: dict[Any, Any] = {}
    for block in product(*(enumerate(pairwise(axis_cuts)) for axis_cuts in _edges(chunks))):
        index = tuple(number for number, _ in block)
        source, function = tile_for(tuple(slice(*ends) for _, ends in block))
        keys, places = [], []
        for number, overlap in enumerate(product(*map(_overlaps, edges, source))):
            chunk, cells, place = zip(*overlap)
            keys.append((x.name, *chunk))
            whole = prod(sizes[i] for sizes, i in zip(x.chunks, chunk))
            if 2 * prod(part.stop - part.start for part in cells) < whole:
                # Cut a thin border where its chunk lives, so that only the border travels.
                graph[f"halo-{name}", *index, number] = (partial(_halo, cells), keys[-1])
                keys[-1], cells = (f"halo-{name}", *index, number), (slice(None),)
            places.append((cells, place))
        sizes = tuple(len(range(size)[part]) for size, part in zip(x.shape, source))
        task = OnChunks(partial(_run_tile, function, sizes, places), spec.dtype)
        graph[name, *index] = (task, keys, *((extra.name, *(0,) * extra.ndim) for extra in extras))
    layers = HighLevelGraph.from_collections(name, graph, [x, *extras])
    return da.Array(layers, name, chunks, meta=meta(len(chunks), (dtype or spec.dtype).dtype))


def _run_job(job: WindowJob, spec: Spec, *arrays: Array) -> Any:
    results = job.run(spec, *arrays)
    return results if len(results) > 1 else results[0]


def _job_tile(job: WindowJob, key: Key) -> Tile:
    source, tile = job.tile(key)
    return source, partial(_run_job, tile)


def map_windows(job: WindowJob, spec: Spec, x: Array, extras: tuple[Array, ...]) -> list[Array]:
    x = without_empty_chunks(x)
    chunks = result_chunks(job, x)
    result = map_tiles(job.name, partial(_job_tile, job), spec, chunks, x, extras, job.dtypes[0])
    if len(job.dtypes) == 1:
        return [result]
    metas = [meta(result.ndim, dtype.dtype) for dtype in job.dtypes]
    return [result.map_blocks(getitem, i, meta=part) for i, part in enumerate(metas)]
