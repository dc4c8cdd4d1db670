"""JAX, which is loaded when it is first used."""

import jax.numpy

from rawt._backends.jax import (
    kernels,  # noqa: F401 (importing registers them)
    programs,
)
from rawt._backends.jax.backend import JaxBackend
from rawt._backends.jax.caching import watch_settings
from rawt._backends.jax.tracing import register_symbols
from rawt._core.backend import Backend
from rawt._program.running.engines import ENGINES


def bind() -> Backend:
    ENGINES["jax"] = programs.engine
    register_symbols()
    watch_settings()
    return JaxBackend("jax", jax.numpy)
