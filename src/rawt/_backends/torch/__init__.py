"""PyTorch, which is loaded when it is first used."""

import array_api_compat.torch

from rawt._backends.base import Backend
from rawt._backends.torch import kernels  # noqa: F401 (importing registers them)
from rawt._backends.torch.accuracy import warm_up
from rawt._backends.torch.backend import TorchBackend


def bind() -> Backend:
    warm_up()
    return TorchBackend("torch", array_api_compat.torch)
