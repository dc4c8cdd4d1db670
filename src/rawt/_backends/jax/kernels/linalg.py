"""JAX's kernels for linear algebra."""

from __future__ import annotations

from functools import partial

import jax

from rawt._backends.jax.backend import JaxBackend
from rawt._backends.jax.gradients import with_derivative_of
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops.linalg._determinants import determinant, determinant_alone
from rawt.ops.linalg._elimination import lu_factors, row_order
from rawt.ops.linalg._exponential import exponential
from rawt.ops.linalg.distances import distances


@determinant.register(JaxBackend)
def _determinant(spec: Spec, x: Array) -> Array | None:
    """Under `jit` the definition would prepare a gradient that may never be taken."""
    if not spec.tracing.is_compiling():
        return None
    whole, alone = partial(determinant.generic, spec), partial(determinant_alone, spec)
    return with_derivative_of(whole, alone)(x)


@lu_factors.register(JaxBackend)
def _lu_factors(spec: Spec, a: Array) -> tuple[Array, Array]:
    lu, pivots, _ = jax.lax.linalg.lu(a)
    return lu, spec.indices.cast(pivots)


@row_order.register(JaxBackend)
def _row_order(spec: Spec, pivots: Array, count: int) -> Array:
    return spec.cast(jax.lax.linalg.lu_pivots_to_permutation(pivots.astype("int32"), count))


# Eagerly, each step of these loops would be a call, and a gradient would keep all that it made.
distances.register(JaxBackend)(jax.jit(distances.generic, static_argnums=(0, 3)))
exponential.register(JaxBackend)(jax.jit(exponential.generic, static_argnums=0))
