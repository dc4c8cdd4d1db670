"""How CuPy's arrays are made, copied, written and handed to others."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import cupy
import numpy as np

from rawt._backends.cupy.arrays import GPUArray, copied, number, on_host, over, overlap
from rawt._backends.cupy.launching import on_gpu
from rawt._core.memory import HostArray, Memory
from rawt._core.spec import Spec
from rawt._core.strides import repeats_cells
from rawt._typing import Array, Device, Scalar


class CuPyMemory(Memory):
    def adopted(self, array: Array) -> Array:
        if type(array) is not GPUArray:
            return over(array)
        stored = array.stored()
        return array if stored is array.held else array.viewed(stored)

    def released(self, array: Array) -> Array:
        return array.stored()

    def to_host(self, array: Array) -> HostArray:
        return on_host(array)

    def from_host(self, host: HostArray, spec: Spec) -> Array:
        cells = np.asarray(host, spec.native).reshape(-1)  # CuPy would make a 0-d -0.0 positive
        with on_gpu(spec.device):
            return over(cupy.asarray(cells).reshape(host.shape))

    def from_dlpack(self, producer: Any) -> Array:
        return cupy.from_dlpack(producer)

    def from_cuda_interface(self, producer: Any) -> Array:
        address = producer.__cuda_array_interface__["data"][0]
        gpu = cupy.cuda.runtime.pointerGetAttributes(address).device if address else None
        with cupy.cuda.Device(gpu):  # or CuPy would copy it to the current one
            return cupy.asarray(producer)

    def move(self, array: Array, device: Device, stream: Any = None) -> Array:
        return over(super().move(array.stored(), device, stream))

    def exportable(self, array: Array) -> Array:
        return (array if self.exports_in_place(array) else copied(array)).stored()

    def exports_in_place(self, array: Array) -> bool:
        return bool(min(array.stored().strides, default=0) >= 0)

    def constant_maker(self, spec: Spec) -> Callable[[Scalar], Array]:
        return partial(number, dtype=spec.dtype, gpu=spec.device)

    def cast_maker(self, spec: Spec) -> Callable[[Array], Array]:
        return spec.cast

    def copy(self, array: Array) -> Array:
        return copied(array)

    def write(self, array: Array, key: Any, value: Array) -> Array:
        array[key] = value
        return array

    def windows(self, array: Array, size: int, axis: int) -> Array:
        return over(cupy.lib.stride_tricks.sliding_window_view(array.stored(), size, axis))

    def is_writable(self, array: Array) -> bool:
        stored = self.adopted(array).held
        return not repeats_cells(stored.shape, stored.strides, stored.itemsize)

    def may_overlap(self, first: Array, second: Array) -> bool:
        if not (first.is_stored and second.is_stored):
            return first is second
        return 0 in first.shape or overlap(first.held, second.held)
