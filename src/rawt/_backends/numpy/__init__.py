"""NumPy, which is loaded when it is first used."""

import array_api_compat.numpy

from rawt._backends.numpy import (
    kernels,  # noqa: F401 (importing registers them)
    programs,
)
from rawt._backends.numpy.backend import NumPyBackend
from rawt._core.backend import Backend
from rawt._program.running.engines import ENGINES, REPLAYS


def bind() -> Backend:
    REPLAYS["numpy"], ENGINES["numpy"] = programs.NumPyReplay, programs.engine
    return NumPyBackend("numpy", array_api_compat.numpy)
