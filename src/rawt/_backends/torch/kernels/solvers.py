"""PyTorch's kernels for systems of equations."""

from __future__ import annotations

import torch

from rawt._backends.torch.backend import TorchBackend
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops.linalg.solvers import substituted


@substituted.register(TorchBackend)
def _substituted(spec: Spec, a: Array, b: Array, upper: bool) -> Array:
    return torch.linalg.solve_triangular(a, b, upper=upper)
