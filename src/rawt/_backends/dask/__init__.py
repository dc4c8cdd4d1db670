"""Dask, which is loaded when it is first used."""

import array_api_compat.dask.array

from rawt._backends.dask import kernels, linalg, window_gradients  # noqa: F401 (they register)
from rawt._backends.dask.backend import DaskBackend
from rawt._backends.dask.programs import DaskReplay
from rawt._core.backend import Backend
from rawt._program.running.engines import REPLAYS


def bind() -> Backend:
    REPLAYS["dask"] = DaskReplay
    return DaskBackend("dask", array_api_compat.dask.array)
