"""JAX, which is loaded when it is first used."""

import jax.numpy

from rawt._backends.base import Backend
from rawt._backends.jax import kernels  # noqa: F401 (importing registers them)
from rawt._backends.jax.backend import JaxBackend


def bind() -> Backend:
    return JaxBackend("jax", jax.numpy)
