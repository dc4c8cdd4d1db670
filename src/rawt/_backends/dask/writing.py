"""Writing to part of a Dask array.

Dask's own assignment copies the values' whole graph into its layer, once for each chunk. Tasks then
have two definitions, and the optimiser can leave unused ones, which run first and hold the input.
"""

from __future__ import annotations

from bisect import bisect_left
from functools import partial
from itertools import accumulate, pairwise, product
from typing import Any

import dask.array as da
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph

from rawt._backends.dask.tasks import meta
from rawt._typing import Array, Shape


def _by_chunk(cells: range, sizes: Shape) -> dict[int, range]:
    """For each chunk of an axis that has some of the cells, their places in it."""
    found = {}
    for chunk, (low, high) in enumerate(pairwise([0, *accumulate(sizes)])):
        if own := cells[bisect_left(cells, low) : bisect_left(cells, high)]:
            found[chunk] = range(own[0] - low, own[-1] - low + 1, own.step)
    return found


def _chunk_written(cells: tuple[range, ...], chunk: Array, values: Array) -> Array:
    result = chunk.copy()
    result[tuple(slice(part.start, part.stop, part.step) for part in cells)] = values
    return result


def written(array: Array, cells: list[range], values: Array) -> Array:
    """`cells` has an ascending range for each axis. `values` has as many axes, and broadcasts."""
    axes = list(map(_by_chunk, cells, array.chunks))
    sizes = [tuple(map(len, axis.values())) for axis in axes]
    values = values.rechunk(tuple((1,) if n == 1 else own for n, own in zip(values.shape, sizes)))
    name = f"write-{tokenize(array, cells, values)}"
    graph: dict[Any, Any] = {
        (name, *index): (array.name, *index) for index in product(*map(range, array.numblocks))
    }
    for block in product(*(enumerate(axis.items()) for axis in axes)):
        places, parts = zip(*block)
        index, own = zip(*parts)
        source = values.name, *(place % count for place, count in zip(places, values.numblocks))
        graph[name, *index] = (partial(_chunk_written, own), (array.name, *index), source)
    layers = HighLevelGraph.from_collections(name, graph, [array, values])
    return da.Array(layers, name, array.chunks, meta=meta(array.ndim, array.dtype))
