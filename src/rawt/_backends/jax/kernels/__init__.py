"""JAX's native kernels, which importing registers."""

from rawt._backends.jax.kernels import general, linalg, networks, scattering, science  # noqa: F401
