"""JAX's kernels for linear algebra."""

from __future__ import annotations

from functools import partial

from rawt._backends.jax.backend import JaxBackend
from rawt._backends.jax.gradients import with_derivative_of
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops.linalg._determinants import determinant, determinant_alone


@determinant.register(JaxBackend)
def _determinant(spec: Spec, x: Array) -> Array | None:
    """Under `jit` the definition would prepare a gradient that may never be taken."""
    if not spec.tracing.is_compiling():
        return None
    whole, alone = partial(determinant.generic, spec), partial(determinant_alone, spec)
    return with_derivative_of(whole, alone)(x)
