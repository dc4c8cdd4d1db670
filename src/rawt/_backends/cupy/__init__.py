"""CuPy, which is loaded when it is first used."""

import array_api_compat.cupy

from rawt._backends.cupy import kernels  # noqa: F401 (importing registers them)
from rawt._backends.cupy.backend import CuPyBackend
from rawt._core.backend import Backend


def bind() -> Backend:
    return CuPyBackend("cupy", array_api_compat.cupy)
