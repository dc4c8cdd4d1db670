"""PyTorch, which is loaded when it is first used."""

import array_api_compat.torch

from rawt._backends.torch import kernels, programs, symbols  # noqa: F401 (importing registers the kernels)
from rawt._backends.torch.accuracy import warm_up
from rawt._backends.torch.backend import TorchBackend
from rawt._core.backend import Backend
from rawt._program.running.engines import ENGINES


def bind() -> Backend:
    warm_up()
    symbols.register()
    ENGINES["torch"] = programs.engine
    return TorchBackend("torch", array_api_compat.torch)
