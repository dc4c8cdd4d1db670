"""CuPy's devices and memory."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import cupy
import numpy as np

from rawt import _dtypes
from rawt._backends.cupy import repairs
from rawt._backends.cupy.arrays import GPUArray, copied, number, on_host, over, overlap
from rawt._backends.cupy.launching import WHOLE_TARGET, launch_over, on_gpu, passed
from rawt._backends.cupy.scheduler import InOneKernel
from rawt._backends.numpy.backend import NumPyLikeBackend
from rawt._core.backend import HostArray
from rawt._core.primitives import Primitives
from rawt._core.spec import Spec
from rawt._core.strides import repeats_cells
from rawt._dtypes import DType
from rawt._typing import Array, Device, Scalar

_TAKES_BFLOAT16 = np.lib.NumpyVersion(np.__version__) >= "2.1.2"  # or CuPy leaves it out


class CuPyBackend(NumPyLikeBackend):
    """Devices are held as their numbers, because CuPy's device objects cannot be hashed."""

    scheduler = InOneKernel()

    def repair(self, library: Any) -> Primitives:
        return repairs.repaired(library)

    def adopted(self, array: Array) -> Array:
        if type(array) is not GPUArray:
            return over(array)
        stored = array.stored()
        return array if stored is array.held else array.viewed(stored)

    def released(self, array: Array) -> Array:
        return array.stored()

    def supports(self, dtype: DType, device: Device) -> bool:
        is_left_out = dtype is _dtypes.bfloat16 and not _TAKES_BFLOAT16
        return super().supports(dtype, device) and not is_left_out

    def device_of(self, array: Array) -> Device:
        return array.gpu if type(array) is GPUArray else array.data.device_id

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
            wanted = wanted.id
        return self.default_device() if wanted == "cuda" else super().find_device(wanted)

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

    def made_current(self, device: Device) -> Any:
        return on_gpu(device)

    def constant_maker(self, spec: Spec) -> Callable[[Scalar], Array]:
        return partial(number, dtype=spec.dtype, gpu=spec.device)

    def cast_maker(self, spec: Spec) -> Callable[[Array], Array]:
        return spec.cast

    def copy(self, array: Array) -> Array:
        return copied(array)

    def write(self, array: Array, key: Any, value: Array) -> Array:
        array[key] = value
        return array

    def is_writable(self, array: Array) -> bool:
        stored = self.adopted(array).held
        return not repeats_cells(stored.shape, stored.strides, stored.itemsize)

    def may_overlap(self, first: Array, second: Array) -> bool:
        if not (first.is_stored and second.is_stored):
            return first is second
        return 0 in first.shape or overlap(first.held, second.held)

    def can_read(self, array: Array) -> bool:
        """Only a number, which is still on the host."""
        return type(array) is GPUArray and isinstance(array.held, np.generic)

    def guard(self, array: Array, bad: Array, error: Exception) -> Array:
        """One launch, where storing the flags and reducing them would take two."""
        flag = self.from_host(np.zeros(1, bool), self.spec(_dtypes.bool_, bad.gpu))
        launch_over(bad.shape, "if ({1}) {0}[0] = true", passed(WHOLE_TARGET, flag.held, flag), bad)
        if flag:
            raise error
        return array
