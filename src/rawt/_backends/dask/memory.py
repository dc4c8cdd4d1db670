"""How Dask's arrays are made, copied, written and handed to others."""

from __future__ import annotations

from typing import Any, cast

import numpy as np

from rawt._backends.dask import repairs
from rawt._backends.dask.tasks import without_empty_chunks
from rawt._backends.dask.writing import written
from rawt._core.memory import HostArray, Memory
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.shapes._basic import with_rank
from rawt.shapes._index import plan_index


class DaskMemory(Memory):
    shares_memory = False
    is_lazy = True
    byte_limit = 2**50  # beyond this, the list of chunks alone exhausts memory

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
        plan = plan_index("assignment", array.shape, key if type(key) is tuple else (key,))
        if 0 in plan.sliced:
            return array
        xp = self.backend.xp
        if plan.sliced == array.shape:
            return xp.broadcast_to(value, array.shape).rechunk(array.chunks)
        parts = cast(tuple[slice, ...], plan.key)
        cells = [range(size)[part] for size, part in zip(array.shape, parts)]
        value = xp.reshape(value, with_rank(value.shape, array.ndim))
        return written(without_empty_chunks(array), cells, value)

    def is_writable(self, array: Array) -> bool:
        return True
