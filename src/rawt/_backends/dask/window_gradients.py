"""Dask's kernels for the backward steps of convolution and max pooling, chunk by chunk."""

from __future__ import annotations

from functools import partial

import dask.array as da
import numpy as np

from rawt import _dtypes
from rawt._backends.dask.backend import DaskBackend
from rawt._backends.dask.tasks import OnChunks, map_batches, map_cells, without_empty_chunks
from rawt._backends.dask.windows import map_windows, result_chunks
from rawt._core.scheduling.tiling import WindowJob
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops.networks._window_backward import convolve_backward, kernel_shape, max_pool_backward


def _of_tile(job: WindowJob, spec: Spec, x: Array, g: Array) -> Array:
    return convolve_backward(spec, job, x, g)


@convolve_backward.register(DaskBackend)
def _convolve_backward(spec: Spec, job: WindowJob, x: Array, g: Array) -> Array | None:
    if not (x.size and g.size):
        return None
    x, result, parts = without_empty_chunks(x), [(kernel_shape(job, x, g), spec.native)], []
    g = g.rechunk(result_chunks(job, x))
    for key in da.core.slices_from_chunks(g.chunks):
        source, tile = job.tile(key)
        task = OnChunks(partial(_of_tile, tile), spec.dtype)
        parts += map_batches("conv", task, [x[source], g[key]], [x.ndim] * 2, result)
    return spec.xp.sum(da.stack(parts), axis=0)


def _paired(dtype: np.dtype[np.void], shares: Array, places: Array) -> Array:
    pairs = np.empty(shares.shape, dtype)
    pairs["share"], pairs["place"] = shares, places
    return pairs


def _sent_home(spec: Spec, job: WindowJob, pairs: Array) -> list[Array]:
    """Add each window's share at its place in the plane, if that lies in this tile."""
    result = spec.zeros(job.result_shape(pairs.shape))
    if pairs.size:
        places = pairs["place"]
        whole = np.unravel_index(places.clip(0), [axis.whole_size for axis in job.window])
        own = [line - axis.origin for line, axis in zip(whole, job.window)]
        inside = [(line >= 0) & (line < axis.size) for line, axis in zip(own, job.window)]
        kept = np.nonzero(np.logical_and.reduce([places >= 0, *inside]))
        np.add.at(result, (*kept[:2], *(line[kept] for line in own)), pairs["share"][kept])
    return [result]


@max_pool_backward.register(DaskBackend)
def _max_pool_backward(spec: Spec, job: WindowJob, x: Array, y: Array, g: Array) -> Array | None:
    """The definition needs each plane in one chunk."""
    if not g.size:
        return None
    places = map_windows(job._replace(dtypes=(spec.dtype, _dtypes.int64)), spec, x, ())[1]
    dtype = np.dtype([("share", spec.native), ("place", np.int64)])
    pairs = map_cells("pairs", partial(_paired, dtype), dtype, g.rechunk(places.chunks), places)
    return map_windows(job._replace(kernel=_sent_home, transposed=True), spec, pairs, ())[0]
