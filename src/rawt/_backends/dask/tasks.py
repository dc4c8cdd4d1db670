"""Running rawt's NumPy code on a Dask array's chunks, so that answers do not depend on chunking."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from operator import getitem
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.utils import parse_bytes

from rawt._config import overridden, snapshot
from rawt._core.host import host_spec
from rawt._dtypes import DType
from rawt._typing import Array, Shape
from rawt.shapes._basic import broadcast

LEAST_CHUNK = 2**16  # elements that any task may hold


class OnChunks:
    """`function(NumPy's spec, *chunks)` as a picklable task, under the settings of its maker."""

    def __init__(self, function: Callable[..., Any], dtype: DType) -> None:
        self.function = function
        self.dtype = dtype
        self.settings = snapshot()

    def __call__(self, *chunks: Any) -> Any:
        arrays = [np.asarray(chunk) if isinstance(chunk, np.generic) else chunk for chunk in chunks]
        with overridden(self.settings), np.errstate(all="ignore"):
            return self.function(host_spec(self.dtype), *arrays)


def meta(rank: int, dtype: Any) -> Array:
    return np.empty((0,) * rank, dtype)


def chunk_elements(array: Array) -> int:
    """How many of its elements fit in a chunk of the size that Dask is set to choose."""
    return int(parse_bytes(dask.config.get("array.chunk-size")) // array.itemsize)


def cut_at(places: Iterable[int], length: int, most: int | None = None) -> Shape:
    """The sizes of the chunks between those places, split again where they exceed `most`."""
    edges = sorted({0, length, *(place for place in places if 0 < place < length)})
    if most is not None:
        edges = [*(at for low, high in pairwise(edges) for at in range(low, high, most)), length]
    return tuple(high - low for low, high in pairwise(edges))


def without_empty_chunks(array: Array) -> Array:
    """Slicing can leave chunks with no cells, on which Dask's reductions and broadcasts fail."""
    if array.size and any(0 in sizes for sizes in array.chunks):
        return array.rechunk(tuple(tuple(filter(None, sizes)) for sizes in array.chunks))
    return array


def map_batches(
    name: str,
    task: Callable[..., Any],
    arrays: Sequence[Array],
    core_ranks: Sequence[int],
    results: Sequence[tuple[Shape, Any]],
) -> list[Array]:
    """Run `task` with each array's last `core_ranks` axes whole; the axes before them broadcast.

    `results` gives the core shape and dtype of each result. If there are several, `task` returns
    a sequence.
    """
    batch = broadcast(name, *[x.shape[: x.ndim - rank] for x, rank in zip(arrays, core_ranks)])
    if 0 in batch:
        return [da.empty(batch + shape, dtype=dtype) for shape, dtype in results]
    outer, operands = tuple(f"batch{i}" for i in range(len(batch))), []
    for number, (array, rank) in enumerate(zip(arrays, core_ranks)):
        array, lead = without_empty_chunks(array), array.ndim - rank
        if any(count > 1 for count in array.numblocks[lead:]):
            array = array.rechunk(("auto",) * lead + (-1,) * rank)
        operands += [
            array,
            (*outer[len(outer) - lead :], *(f"core{number}.{i}" for i in range(rank))),
        ]

    def layer(function: Any, shape: Shape, dtype: Any, *args: Any) -> Array:
        new_axes = {f"new{i}": size for i, size in enumerate(shape)}
        index = (*outer, *new_axes)
        return da.blockwise(
            function,
            index,
            *args,
            new_axes=new_axes,
            concatenate=True,
            meta=meta(len(index), dtype),
            token=name,
        )

    if len(results) == 1:
        return [layer(task, *results[0], *operands)]
    bundles = layer(task, (), object, *operands)
    return [layer(getitem, *result, bundles, outer, i, None) for i, result in enumerate(results)]


def map_cells(name: str, task: Callable[..., Array], dtype: Any, *arrays: Array) -> Array:
    return map_batches(name, task, arrays, [0] * len(arrays), [((), dtype)])[0]


def _of_promised_shape(chunk: Array, block_info: Any) -> Array:
    if chunk.shape != block_info[None]["chunk-shape"]:
        raise ValueError(
            "index: the Dask array gave other values than when its selection was counted; "
            "persist it first"
        )
    return chunk


def as_counted(array: Array) -> Array:
    """A selection whose chunks were counted earlier, which raises if they have since changed."""
    checked = array.map_blocks(_of_promised_shape, meta=meta(array.ndim, array.dtype))
    return without_empty_chunks(checked)
