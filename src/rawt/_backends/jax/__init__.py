"""JAX: loaded when it is first used."""

from rawt._backends.jax.backend import bind

__all__ = ["bind"]
