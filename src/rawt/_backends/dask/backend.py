"""Dask's dtypes and devices."""

from __future__ import annotations

from collections.abc import Hashable
from copy import copy
from functools import partial
from math import isnan
from typing import Any

import dask
import numpy as np

from rawt._backends.dask import repairs
from rawt._backends.dask.memory import DaskMemory
from rawt._backends.dask.scheduler import ByChunk
from rawt._backends.dask.tasks import map_cells
from rawt._backends.numpy.backend import NumPyLikeBackend
from rawt._core.primitives import Primitives
from rawt._core.spec import Spec
from rawt._core.tracing import Tracing
from rawt._errors import BackendError, ShapeError
from rawt._typing import Array


def _unless(error: Exception, chunk: Array, failed: Array) -> Array:
    if failed.any():
        raise copy(error)
    return chunk


class DaskTracing(Tracing):
    def can_read(self, array: Array) -> bool:
        return False

    def has_values(self, array: Array) -> bool:
        return False

    def mode(self) -> Hashable:
        """It decides which loops are one task."""
        return str(dask.config.get("array.chunk-size"))

    def guard(self, array: Array, bad: Array, error: Exception) -> Array:
        """Indices are checked chunk by chunk, so that none has to wait for all the others."""
        is_local = array.dtype.kind in "iu" and bad.shape == array.shape
        failed = bad.rechunk(array.chunks) if is_local and bad.size else self.backend.xp.any(bad)
        return map_cells("check", partial(_unless, error), array.dtype, array, failed)


class DaskBackend(NumPyLikeBackend):
    memory_type, tracing_type = DaskMemory, DaskTracing
    scheduler = ByChunk()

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
