"""CuPy: loaded when it is first used."""

from rawt._backends.cupy.backend import bind

__all__ = ["bind"]
