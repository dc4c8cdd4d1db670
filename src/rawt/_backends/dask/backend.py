"""Dask's binding. Its repairs and its chunked windows are in files beside it."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from functools import partial
from math import isnan, prod
from typing import Any

import array_api_compat.dask.array
import dask.array as da
import numpy as np

from rawt._backends.base import Backend, HostArray
from rawt._backends.dask import reductions as dask_reductions
from rawt._backends.dask import repairs as dask_repairs
from rawt._backends.dask import windows as dask_windows
from rawt._backends.dask.tasks import OnChunks, map_batches, map_cells, meta, without_empty_chunks
from rawt._backends.numpy.backend import NumPyLikeBackend
from rawt._backends.scheduling.reducing import ReductionJob
from rawt._backends.scheduling.tiling import WindowJob
from rawt._backends.spec import Spec
from rawt._errors import BackendError, ShapeError
from rawt._typing import Array, Shape


def _unless(error: Exception, chunk: Array, failed: Array) -> Array:
    if failed:
        raise copy(error)
    return chunk


def _on_last_axis(function: Callable[..., Array], spec: Spec, *chunks: Array) -> Array:
    return function(spec, chunks[0].ndim - 1, *chunks)


def _positions(function: Callable[..., Array], spec: Spec, bounds: Array) -> Array:
    start, stop = bounds.tolist()

    def shifted(spec: Spec, first: int, end: int) -> Array:
        return function(spec, start + first, start + end)

    return spec.backend.map_positions(shifted, spec, (stop - start,))


class DaskBackend(NumPyLikeBackend):
    shares_memory = False
    is_lazy = True
    byte_limit = 2**50  # beyond this, the list of chunks alone exhausts memory

    def repair(self, library: Any) -> Any:
        return dask_repairs.repaired(library)

    def spec_of(self, op: str, array: Array) -> Spec:
        if type(array._meta) is not np.ndarray and not isinstance(array._meta, np.generic):
            raise BackendError(
                f"{op}: this Dask array holds {type(array._meta).__name__} chunks; "
                "convert them to NumPy arrays with map_blocks"
            )
        if isnan(array.size):
            raise ShapeError(
                f"{op}: the Dask array's shape {array.shape} is unknown; call compute_chunk_sizes()"
            )
        return super().spec_of(op, array)

    def to_host(self, array: Array) -> HostArray:
        if not array.size:
            return np.empty(array.shape, array.dtype)
        # One chunk may come back as the very array that the graph holds.
        return np.array(array.compute(), array.dtype, copy=True if array.npartitions == 1 else None)

    def from_host(self, host: HostArray, spec: Spec) -> Array:
        return dask_repairs.from_numpy(np.array(host, spec.native))

    def exportable(self, array: Array) -> Array:
        return self.to_host(array)

    def copy(self, array: Array) -> Array:
        return array.copy()

    def write(self, array: Array, key: Any, value: Array) -> Array:
        shape = np.broadcast_to(0, array.shape)[key].shape
        if 0 in shape:
            return array
        value = self.xp.broadcast_to(value, shape)
        if shape == array.shape:
            return value.rechunk(array.chunks)
        result = without_empty_chunks(array).copy()  # Dask's own assignment changes the object
        result[key] = value
        return result

    def is_writable(self, array: Array) -> bool:
        return True

    def is_concrete(self, array: Array) -> bool:
        return False

    def guard(self, array: Array, bad: Array, error: Exception) -> Array:
        return map_cells("check", partial(_unless, error), array.dtype, array, self.xp.any(bad))

    def pointwise(self, function: Callable[..., Array], spec: Spec, result: Spec) -> Any:
        def call(*operands: Any) -> Array:
            arrays = [spec.constant(x) if type(x) is float else x for x in operands]
            return map_cells("elementwise", OnChunks(function, spec.dtype), result.native, *arrays)

        return call

    def map_lanes(
        self, function: Callable[..., Array], spec: Spec, axis: int, *arrays: Array
    ) -> Array:
        lanes = [da.moveaxis(x, axis, -1) for x in arrays]
        task = OnChunks(partial(_on_last_axis, function), spec.dtype)
        (result,) = map_batches(
            "scatter", task, lanes, [1] * len(lanes), [(lanes[0].shape[-1:], spec.native)]
        )
        return da.moveaxis(result, -1, axis)

    def map_windows(self, job: WindowJob, spec: Spec, x: Array, *extras: Array) -> list[Array]:
        if 0 in (shape := job.result_shape(x.shape)):
            return [spec.to(dtype).zeros(shape) for dtype in job.dtypes]
        return dask_windows.map_windows(job, spec, x, extras)

    def map_reduction(self, job: ReductionJob, spec: Spec, x: Array) -> Array:
        return dask_reductions.map_reduction(job, spec, x)

    def map_positions(self, function: Callable[..., Array], spec: Spec, shape: Shape) -> Array:
        count = prod(shape)
        if not count:
            return spec.zeros(shape)
        # Whole rows where they fit, so that the reshape moves no data.
        step = da.core.normalize_chunks("auto", (count,), dtype=spec.native)[0][0]
        row = next(size for i in range(len(shape) + 1) if (size := prod(shape[i:])) <= step)
        starts = np.arange(0, count, step // row * row)
        stops = np.append(starts[1:], count)
        bounds = da.from_array(np.column_stack([starts, stops]).ravel(), chunks=2)
        task = OnChunks(partial(_positions, function), spec.dtype)
        flat = bounds.map_blocks(
            task,
            chunks=(tuple((stops - starts).tolist()),),
            meta=meta(1, spec.native),
            token="random",
        )
        return self.xp.reshape(flat, shape)


def bind() -> Backend:
    return DaskBackend("dask", array_api_compat.dask.array)
