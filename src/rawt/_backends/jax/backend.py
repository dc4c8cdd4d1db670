"""JAX's dtypes, devices and memory."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from rawt import _dtypes
from rawt._backends.jax import checks, repairs, repeating, tracing
from rawt._config import settings
from rawt._core.backend import Backend, HostArray
from rawt._core.primitives import Primitives
from rawt._core.scheduling.scheduler import Scheduler
from rawt._core.spec import Spec
from rawt._dtypes import DType
from rawt._errors import BackendError
from rawt._typing import Array, Device

_run_compiled = jax.jit(lambda program, *arrays: program(*arrays), static_argnums=0)


class _Compiling(Scheduler):
    def tile_bytes(self, spec: Spec) -> int | None:
        return None  # writing a tile would copy the whole result

    def run_fused(self, program: Any, arrays: list[Array]) -> list[Array]:
        return list(_run_compiled(program, *arrays))


class JaxBackend(Backend):
    scheduler = _Compiling()
    shares_memory = False
    has_fixed_dtypes = False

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

    def to_host(self, array: Array) -> HostArray:
        return np.asarray(array)

    def from_host(self, host: HostArray, spec: Spec) -> Array:
        # JAX may keep the buffer and assumes that it never changes, so it gets its own.
        return jax.device_put(np.array(host, spec.native, order="C"), spec.device)

    def move(self, array: Array, device: Device, stream: Any = None) -> Array:
        return jax.device_put(array, device)

    def copy(self, array: Array) -> Array:
        return jnp.array(array, copy=True)  # immutable, but its buffer can be donated or deleted

    def may_overlap(self, first: Array, second: Array) -> bool:
        return first is second

    def exportable(self, array: Array) -> Array:
        return self.copy(array)  # a consumer could write to what JAX holds constant

    def write(self, array: Array, key: Any, value: Array) -> Array:
        return array.at[key].set(value)

    def is_writable(self, array: Array) -> bool:
        return True

    def has_values(self, array: Array) -> bool:
        return tracing.is_concrete(array)

    def may_need_gradient(self, array: Array) -> bool:
        return not tracing.is_concrete(array)

    def detach(self, array: Array) -> Array:
        return tracing.detached(array)

    def can_read(self, array: Array) -> bool:
        return tracing.can_read(array)

    def is_weak(self, array: Array) -> bool:
        return not tracing.is_concrete(array) and not array.ndim and bool(array.weak_type)

    def is_opaque(self, array: Array) -> bool:
        return bool(jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key))

    def is_compiling(self) -> bool:
        return tracing.is_compiling()

    def repetition(self) -> Hashable:
        return repeating.repetition()

    def guard(self, array: Array, bad: Array, error: Exception) -> Array:
        return checks.guard(array, bad, error)

    def guard_indices(self, indices: Array, bad: Array, error: Exception) -> Array:
        return checks.guard(indices, bad, error, may_mark=True)

    def spoilt_with(self, result: Array, checked: Array, op: str | None = None) -> Array:
        return checks.spoilt_with(result, checked, op) if settings().check_values else result
