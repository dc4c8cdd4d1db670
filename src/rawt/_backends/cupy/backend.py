"""CuPy's devices and memory."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from functools import partial
from typing import Any

import cupy
import numpy as np

from rawt._backends.base import HostArray
from rawt._backends.cupy import repairs
from rawt._backends.cupy.accuracy import BY_DTYPE
from rawt._backends.numpy.backend import NumPyLikeBackend
from rawt._backends.primitives import Primitives, primitives
from rawt._backends.spec import Spec
from rawt._backends.strides import repeats_cells
from rawt._dtypes import DType
from rawt._typing import Array, Device


def _on_device(functions: Any, index: int) -> Any:
    """CuPy computes on the current GPU, so each call first makes the operands' GPU current."""

    def call(function: Any, *args: Any, device: Device = None, **options: Any) -> Any:
        with cupy.cuda.Device(index):
            return function(*args, **options)

    placed = copy(functions)
    for name, member in vars(functions).items():
        inner = partial(call, member) if callable(member) else _on_device(member, index)
        setattr(placed, name, inner)
    return placed


def _address_range(array: Array) -> range:
    reaches = [(size - 1) * step for size, step in zip(array.shape, array.strides)]
    start = array.data.ptr + sum(min(reach, 0) for reach in reaches)
    return range(start, start + sum(map(abs, reaches)) + array.itemsize)


class CuPyBackend(NumPyLikeBackend):
    """Devices are held as their numbers, because CuPy's device objects cannot be hashed."""

    def repair(self, library: Any) -> Primitives:
        return repairs.repaired(library)

    def primitives_for(self, dtype: DType, device: Device) -> Primitives:
        xp: Primitives = _on_device(primitives(self.xp, **BY_DTYPE.get(dtype.name, {})), device)
        return xp

    def device_of(self, array: Array) -> Device:
        return array.device.id

    def public_device(self, device: Device) -> Device:
        return cupy.cuda.Device(device)

    def devices(self) -> Sequence[Device]:
        return range(cupy.cuda.runtime.getDeviceCount())

    def default_device(self) -> Device:
        return cupy.cuda.runtime.getDevice()

    def device_type(self, device: Device) -> str:
        return "cuda"

    def device_name(self, device: Device) -> str:
        return f"cuda:{device}"

    def find_device(self, wanted: Device) -> Device | None:
        if isinstance(wanted, cupy.cuda.Device):
            return wanted.id
        return self.default_device() if wanted == "cuda" else super().find_device(wanted)

    def to_host(self, array: Array) -> HostArray:
        return np.asarray(array.get())

    def from_host(self, host: HostArray, spec: Spec) -> Array:
        with cupy.cuda.Device(spec.device):
            return cupy.asarray(np.asarray(host, spec.native))

    def from_dlpack(self, producer: Any, spec: Spec) -> Array:
        with cupy.cuda.Device(spec.device):
            return cupy.from_dlpack(producer)

    def exportable(self, array: Array) -> Array:
        return array if self.exports_in_place(array) else self.copy(array)

    def exports_in_place(self, array: Array) -> bool:
        return bool(min(array.strides, default=0) >= 0)

    def copy(self, array: Array) -> Array:
        with array.device:
            return array.copy(order="C")

    def write(self, array: Array, key: Any, value: Array) -> Array:
        with array.device:
            return super().write(array, key, value)

    def is_writable(self, array: Array) -> bool:
        return not repeats_cells(array.shape, array.strides, array.itemsize)

    def may_overlap(self, first: Array, second: Array) -> bool:
        # CuPy's own test misses memory that came in through two DLPack imports.
        one, other = _address_range(first), _address_range(second)
        return not first.size or (one.start < other.stop and other.start < one.stop)
