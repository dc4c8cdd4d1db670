"""NumPy, which is loaded when it is first used."""

import array_api_compat.numpy

from rawt._backends.numpy import kernels  # noqa: F401 (importing registers them)
from rawt._backends.numpy.backend import NumPyBackend
from rawt._core.backend import Backend


def bind() -> Backend:
    return NumPyBackend("numpy", array_api_compat.numpy)
