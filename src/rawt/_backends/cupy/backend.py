"""CuPy's dtypes and devices."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import cupy
import numpy as np

from rawt import _dtypes
from rawt._backends.cupy import repairs
from rawt._backends.cupy.arrays import GPUArray
from rawt._backends.cupy.doubts import has_failed
from rawt._backends.cupy.launching import on_gpu
from rawt._backends.cupy.memory import CuPyMemory
from rawt._backends.cupy.scheduler import InOneKernel
from rawt._backends.numpy.backend import NumPyLikeBackend
from rawt._backends.pivots import with_checked_pivots
from rawt._core.primitives import Primitives
from rawt._core.tracing import Tracing
from rawt._dtypes import DType
from rawt._typing import Array, Device

_TAKES_BFLOAT16 = np.lib.NumpyVersion(np.__version__) >= "2.1.2"  # or CuPy leaves it out


class CuPyTracing(Tracing):
    def can_read(self, array: Array) -> bool:
        """Only a number, which is still on the host."""
        return type(array) is GPUArray and isinstance(array.held, np.generic)

    def guard(self, array: Array, bad: Array, error: Exception) -> Array:
        if has_failed(bad):
            raise error
        return array


class CuPyBackend(NumPyLikeBackend):
    """Devices are held as their numbers, because CuPy's device objects cannot be hashed."""

    memory_type, tracing_type = CuPyMemory, CuPyTracing
    scheduler = InOneKernel()

    def repair(self, library: Any) -> Primitives:
        return with_checked_pivots(self, repairs.repaired(library))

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

    def made_current(self, device: Device) -> Any:
        return on_gpu(device)
