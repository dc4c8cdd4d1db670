"""Dask's kernels for linear algebra and distances."""

from __future__ import annotations

from functools import partial
from math import isqrt, prod

import dask
import dask.array as da
from dask.utils import parse_bytes

from rawt._backends.dask import tall
from rawt._backends.dask.backend import DaskBackend
from rawt._backends.dask.tasks import OnChunks, map_batches, meta, without_empty_chunks
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops.linalg._elimination import lu_factors, row_order
from rawt.ops.linalg._least_squares import least_squares
from rawt.ops.linalg.distances import all_pairs, distances

least_squares.register(DaskBackend)(tall.fitted)


@lu_factors.register(DaskBackend)
def _lu_factors(spec: Spec, a: Array) -> tuple[Array, Array]:
    results = [(a.shape[-2:], spec.native), ((min(a.shape[-2:]),), spec.indices.native)]
    lu, pivots = map_batches("lu_factor", OnChunks(lu_factors, spec.dtype), [a], [2], results)
    return lu, pivots


def _order_of_chunk(count: int, spec: Spec, pivots: Array) -> Array:
    return row_order(spec, pivots, count)


@row_order.register(DaskBackend)
def _row_order(spec: Spec, pivots: Array, count: int) -> Array:
    task = partial(_order_of_chunk, count)
    return spec.scheduler.map_batches("lu_solve", task, spec, [pivots], [1], (count,))


def _distances_of_chunks(p: float, spec: Spec, a: Array, b: Array) -> Array:
    return all_pairs(spec, a, b, p)


@distances.register(DaskBackend)
def _distances(spec: Spec, a: Array, b: Array, p: float) -> Array:
    """A task for each pair of chunks of points, which are cut until its result is of usual size."""
    a, b = (without_empty_chunks(x) for x in (a, b))
    a, b = (
        x.rechunk(("auto",) * (x.ndim - 1) + (-1,)) if x.numblocks[-1] > 1 else x for x in (a, b)
    )
    members = max(prod(x.chunksize[:-2]) for x in (a, b))
    room = max(
        parse_bytes(dask.config.get("array.chunk-size")) // (members * spec.dtype.itemsize), 1
    )
    sides = [max(isqrt(room), room // other.chunksize[-2]) for other in (b, a)]
    a, b = (x.rechunk({x.ndim - 2: n}) if x.chunksize[-2] > n else x for x, n in zip((a, b), sides))
    batch = tuple(map(str, range(max(a.ndim, b.ndim) - 2)))
    return da.blockwise(
        OnChunks(partial(_distances_of_chunks, p), spec.dtype),
        (*batch, "rows", "columns"),
        *(a, (*batch[len(batch) + 2 - a.ndim :], "rows", "coordinates")),
        *(b, (*batch[len(batch) + 2 - b.ndim :], "columns", "coordinates")),
        concatenate=True,
        meta=meta(len(batch) + 2, spec.native),
        token="cdist",
    )
