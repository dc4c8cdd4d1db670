"""PyTorch's kernels for new tensors."""

from __future__ import annotations

import torch

from rawt._backends.torch.backend import TorchBackend
from rawt._backends.torch.reading import can_read
from rawt._backends.torch.unsigned import is_wide_unsigned
from rawt._core.host import host_spec
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops.creation.grids import diagonal_ones, triangle
from rawt.ops.creation.ranges import Progression, progression_terms
from rawt.shapes._sizes import is_within


@progression_terms.register(TorchBackend)
def _few_terms(spec: Spec, progression: Progression, start: int, stop: int) -> Array | None:
    """NumPy's steps round the same, and cost less on a short vector."""
    if not is_within(stop - start, 2**12) or not spec.is_plain or not can_read(spec.empty((0,))):
        return None
    return torch.from_numpy(progression_terms(host_spec(spec.dtype), progression, start, stop))


@diagonal_ones.register(TorchBackend)
def _identity(spec: Spec, height: int, width: int, k: int) -> Array | None:
    if k != 0 or not spec.is_plain:
        return None
    return torch.eye(height, width, dtype=spec.native, device=spec.device)


@triangle.register(TorchBackend)
def _triangle(spec: Spec, x: Array, k: int, is_lower: bool) -> Array | None:
    if is_wide_unsigned(spec.dtype):
        return None
    return x.tril(k) if is_lower else x.triu(k)
