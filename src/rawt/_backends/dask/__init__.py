"""Dask: loaded when it is first used."""

from rawt._backends.dask.backend import bind

__all__ = ["bind"]
