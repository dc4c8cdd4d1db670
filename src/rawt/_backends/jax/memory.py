"""How JAX's arrays are made, copied, written and handed to others."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from rawt._core.memory import HostArray, Memory
from rawt._core.spec import Spec
from rawt._dtypes import SAFE_MAGNITUDE, rounded
from rawt._typing import Array, Device, Scalar


class JaxMemory(Memory):
    shares_memory = False

    def to_host(self, array: Array) -> HostArray:
        return np.asarray(array)

    def from_host(self, host: HostArray, spec: Spec) -> Array:
        # JAX may keep the buffer and assumes that it never changes, so it gets its own.
        return jax.device_put(np.array(host, spec.native, order="C"), spec.device)

    def as_input(self, spec: Spec, value: Scalar) -> Array:
        is_safe = spec.dtype.kind not in "fc" or (spec.is_plain and abs(value) < SAFE_MAGNITUDE)
        return np.array(value if is_safe else rounded(value, spec.dtype), spec.native)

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
