"""JAX's kernels for products with a matrix of halves or of 8-bit integers, on the CPU."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import jax.numpy as jnp
from jax import lax

from rawt._backends.jax.backend import JaxBackend
from rawt._backends.jax.gradients import with_derivative_of
from rawt._backends.numpy.lending import on_numpy
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops.linalg.products import narrow_map, narrow_product
from rawt.shapes._sizes import is_symbolic

_STRIP_ELEMENTS = 2**18


def _at_once(axis: int, x: Array, matrix: Array) -> Array:
    """The outputs lie along that axis of the matrix."""
    return jnp.tensordot(x, matrix.astype(x.dtype), (-1, 1 - axis), precision="highest")


def _in_strips(axis: int, x: Array, matrix: Array) -> Array:
    """They are cut from integers, as XLA widens all of a matrix of halves to cut it."""
    bits, width = matrix.view(f"int{8 * matrix.dtype.itemsize}"), matrix.shape[axis]
    size = min(max(_STRIP_ELEMENTS // x.shape[-1], 1), width)

    def fill(number: Array, result: Array) -> Array:  # the last strip is moved back to fit
        strip = lax.dynamic_slice_in_dim(bits, number * size, size, axis).view(matrix.dtype)
        return lax.dynamic_update_slice_in_dim(result, _at_once(axis, x, strip), number * size, -1)

    return lax.fori_loop(0, -(-width // size), fill, jnp.zeros((*x.shape[:-1], width), x.dtype))


@cache
def _traced(axis: int) -> Any:
    return with_derivative_of(partial(_at_once, axis), partial(_in_strips, axis))


def _native(borrowed: Callable[..., Array], axis: int, spec: Spec, x: Array, matrix: Array) -> Any:
    if spec.backend.device_type(spec.device) != "cpu" or any(map(is_symbolic, matrix.shape)):
        return None
    result = borrowed(spec, x, matrix)
    return _traced(axis)(x, matrix) if result is None else result


narrow_map.register(JaxBackend)(partial(_native, on_numpy(narrow_map), 0))
narrow_product.register(JaxBackend)(partial(_native, on_numpy(narrow_product), 1))
