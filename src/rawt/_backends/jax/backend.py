"""JAX's dtypes and devices."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax

from rawt import _dtypes
from rawt._backends.jax import repairs, tracing
from rawt._backends.jax.memory import JaxMemory
from rawt._backends.jax.state import JaxTracing
from rawt._core.backend import Backend
from rawt._core.primitives import Primitives
from rawt._core.scheduling.scheduler import Scheduler
from rawt._core.spec import Spec
from rawt._dtypes import DType
from rawt._errors import BackendError
from rawt._typing import Array, Device


class _Untiled(Scheduler):
    def tile_bytes(self, spec: Spec) -> int | None:
        return None  # writing a tile would copy the whole result


class JaxBackend(Backend):
    memory_type, tracing_type = JaxMemory, JaxTracing
    scheduler = _Untiled()
    has_fixed_dtypes = False
    multiplies_vectors = True

    def repair(self, library: Any) -> Primitives:
        return repairs.repaired(library)

    def native_dtype(self, dtype: DType) -> Any:
        return dtype.dtype

    def supports(self, dtype: DType, device: Device) -> bool:
        return dtype not in _dtypes.STAND_INS or bool(jax.config.jax_enable_x64)

    def device_of(self, array: Array) -> Device:
        """Traced, uncommitted and sharded arrays are placed by JAX."""
        if tracing.is_concrete(array) and array.committed and isinstance(array.device, jax.Device):
            return array.device
        return None

    def device_holding(self, array: Array, device: Device) -> Device:
        """As in JAX, that is the sharding of an array that lies on several."""
        is_placed = device is None and isinstance(array, jax.Array) and tracing.is_concrete(array)
        return array.device if is_placed else device

    def public_device(self, device: Device) -> Device:
        device = device or jax.config.jax_default_device
        return jax.local_devices(backend=device)[0] if isinstance(device, str | None) else device

    def devices(self) -> Sequence[Device]:
        try:
            return tuple(dict.fromkeys([*jax.devices(), *jax.devices("cpu")]))
        except RuntimeError:  # the CPU's platform is turned off
            return tuple(jax.devices())

    def device(self, op: str, wanted: Device) -> Device:
        """A sharding suits one shape alone, so a tensor made to go with it is placed by JAX."""
        if not isinstance(wanted, jax.sharding.Sharding):
            return super().device(op, wanted)
        if op == "to_device":
            raise BackendError(f"{op}: a sharding is no device; use jax.device_put on the array")
        return None

    def default_device(self) -> Device:
        return None

    def device_type(self, device: Device) -> str:
        platform: str = self._members(device)[0].platform
        return "cuda" if platform == "gpu" else platform

    def device_name(self, device: Device) -> str:
        numbers = ",".join(str(member.id) for member in self._members(device))
        return f"{self.device_type(device)}:{numbers}"

    def _members(self, device: Device) -> list[Any]:
        if isinstance(device, jax.sharding.Sharding):
            return sorted(device.device_set, key=lambda member: member.id)
        return [self.public_device(device)]
