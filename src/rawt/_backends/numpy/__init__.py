"""NumPy, which is loaded when it is first used."""

import array_api_compat.numpy

from rawt._backends.base import Backend
from rawt._backends.numpy import convolution, kernels  # noqa: F401 (they register their kernels)
from rawt._backends.numpy.backend import NumPyBackend


def bind() -> Backend:
    return NumPyBackend("numpy", array_api_compat.numpy)
