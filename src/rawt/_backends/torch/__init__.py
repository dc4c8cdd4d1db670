"""PyTorch, which is loaded when it is first used."""

import array_api_compat.torch

from rawt._backends.torch import kernels, symbols  # noqa: F401 (importing registers the kernels)
from rawt._backends.torch.accuracy import warm_up
from rawt._backends.torch.backend import TorchBackend
from rawt._core.backend import Backend


def bind() -> Backend:
    warm_up()
    symbols.register()
    return TorchBackend("torch", array_api_compat.torch)
