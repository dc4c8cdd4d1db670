"""Dask's dtypes and memory."""

from __future__ import annotations

from copy import copy
from functools import partial
from math import isnan
from typing import Any

import numpy as np

from rawt._backends.dask import repairs
from rawt._backends.dask.scheduler import ByChunk
from rawt._backends.dask.tasks import map_cells, without_empty_chunks
from rawt._backends.numpy.backend import NumPyLikeBackend
from rawt._core.backend import HostArray
from rawt._core.primitives import Primitives
from rawt._core.spec import Spec
from rawt._errors import BackendError, ShapeError
from rawt._typing import Array


def _unless(error: Exception, chunk: Array, failed: Array) -> Array:
    if failed:
        raise copy(error)
    return chunk


class DaskBackend(NumPyLikeBackend):
    scheduler = ByChunk()
    shares_memory = False
    is_lazy = True
    byte_limit = 2**50  # beyond this, the list of chunks alone exhausts memory

    def repair(self, library: Any) -> Primitives:
        return repairs.repaired(library)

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

    def adopted(self, array: Array) -> Array:
        """Dask's operators do not broadcast an axis of size 1 that also has empty chunks."""
        is_cut = any(sum(sizes) == 1 < len(sizes) for sizes in array.chunks)
        return without_empty_chunks(array) if is_cut else array

    def to_host(self, array: Array) -> HostArray:
        if not array.size:
            return np.empty(array.shape, array.dtype)
        # One chunk may come back as the very array that the graph holds.
        return np.array(array.compute(), array.dtype, copy=True if array.npartitions == 1 else None)

    def from_host(self, host: HostArray, spec: Spec) -> Array:
        return repairs.from_numpy(np.array(host, spec.native))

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

    def can_read(self, array: Array) -> bool:
        return False

    def has_values(self, array: Array) -> bool:
        return False

    def guard(self, array: Array, bad: Array, error: Exception) -> Array:
        return map_cells("check", partial(_unless, error), array.dtype, array, self.xp.any(bad))
