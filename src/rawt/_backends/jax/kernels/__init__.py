"""JAX's native kernels, which importing registers."""

from rawt._backends.jax.kernels import general, linalg, networks, random, scattering, science  # noqa: F401
