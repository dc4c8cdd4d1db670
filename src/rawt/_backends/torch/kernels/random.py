"""PyTorch's kernel for Threefry: on the CPU, NumPy has the unsigned arithmetic."""

from __future__ import annotations

import torch

from rawt._backends.numpy.kernels.random import words_on_host
from rawt._backends.spec import Spec
from rawt._backends.torch.backend import TorchBackend
from rawt._backends.torch.reading import can_read
from rawt._typing import Array
from rawt.ops.random._threefry import Key, random_words


@random_words.register(TorchBackend)
def _random_words(spec: Spec, key: Key, start: int, stop: int) -> tuple[Array, Array] | None:
    words = words_on_host(spec, key, start, stop) if can_read(spec.empty((0,))) else None
    return None if words is None else (torch.from_numpy(words[0]), torch.from_numpy(words[1]))
