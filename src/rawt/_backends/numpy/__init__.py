"""NumPy: loaded when it is first used."""

from rawt._backends.numpy.backend import bind

__all__ = ["bind"]
