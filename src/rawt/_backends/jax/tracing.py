"""What may be looked at while JAX traces: values and sizes."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import export

from rawt._typing import Array
from rawt.shapes._sizes import SYMBOLS, Symbols

# Older versions have it only in `jax.core`.
_ERRORS = jax.errors if hasattr(jax.errors, "InconclusiveDimensionOperation") else jax.core


def is_concrete(array: Array) -> bool:
    return not isinstance(array, jax.core.Tracer)


def detached(array: Array) -> Array:
    """Under `grad` of a NumPy array, JAX would hand that array back."""
    values = jax.lax.stop_gradient(array)
    return values if isinstance(values, jax.Array) else jnp.asarray(values)


def is_compiling() -> bool:
    return not is_concrete(jnp.negative(np.float32(0)))  # `jit` stages even constants


def can_read(array: Array) -> bool:
    return (
        is_concrete(array)
        and all(device.platform == "cpu" for device in array.devices())
        and not is_compiling()
    )


def _is_at_most(first: Any, second: Any) -> bool:
    try:
        return bool(first <= second)
    except _ERRORS.InconclusiveDimensionOperation:
        return False


def register_symbols() -> None:
    (size,) = export.symbolic_shape("size")
    SYMBOLS[type(size)] = Symbols(int, _is_at_most, jax.core.min_dim, jnp.asarray)
