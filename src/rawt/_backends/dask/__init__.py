"""Dask, which is loaded when it is first used."""

import array_api_compat.dask.array

from rawt._backends.dask import kernels  # noqa: F401 (importing registers them)
from rawt._backends.dask.backend import DaskBackend
from rawt._core.backend import Backend


def bind() -> Backend:
    return DaskBackend("dask", array_api_compat.dask.array)
