"""JAX's native kernels, which importing registers."""

# ruff: noqa: F401
from rawt._backends.jax.kernels import (
    general,
    linalg,
    networks,
    products,
    random,
    scattering,
    science,
)
