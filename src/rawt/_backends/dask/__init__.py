"""Dask, which is loaded when it is first used."""

import array_api_compat.dask.array

from rawt._backends.dask import (  # noqa: F401 (importing registers them)
    kernels,
    linalg,
    overlapping,
    window_gradients,
)
from rawt._backends.dask.backend import DaskBackend
from rawt._backends.dask.programs import DaskReplay
from rawt._core.backend import Backend
from rawt._program.running.engines import REPLAYS


def bind() -> Backend:
    REPLAYS["dask"] = DaskReplay
    return DaskBackend("dask", array_api_compat.dask.array)
