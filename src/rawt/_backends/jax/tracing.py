"""When the values of a JAX array may be looked at."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np

from rawt._typing import Array


def is_concrete(array: Array) -> bool:
    return not isinstance(array, jax.core.Tracer)


def is_compiling() -> bool:
    return not is_concrete(jnp.negative(np.float32(0)))  # `jit` stages even constants


def can_read(array: Array) -> bool:
    return (
        is_concrete(array)
        and all(device.platform == "cpu" for device in array.devices())
        and not is_compiling()
    )
