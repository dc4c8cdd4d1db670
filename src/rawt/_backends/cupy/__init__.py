"""CuPy, which is loaded when it is first used."""

import array_api_compat.cupy

from rawt._backends.cupy import kernels, programs  # noqa: F401 (importing registers them)
from rawt._backends.cupy.backend import CuPyBackend
from rawt._core.backend import Backend
from rawt._program.running.engines import ENGINES, REPLAYS


def bind() -> Backend:
    REPLAYS["cupy"], ENGINES["cupy"] = programs.CuPyReplay, programs.engine
    return CuPyBackend("cupy", array_api_compat.cupy)
