"""PyTorch's matrix product, in the dtype of its operands whatever autocast asks."""

from __future__ import annotations

import torch
from torch import is_autocast_enabled

from rawt._backends.torch.autocast import without_autocast
from rawt._typing import Array


def matmul(left: Array, right: Array) -> Array:
    if left.is_cpu and not is_autocast_enabled("cpu"):
        return torch.matmul(left, right)
    if left.is_cpu or left.is_floating_point() or left.is_complex():
        return without_autocast(torch.matmul, left, right)
    rows, columns = (
        left[None] if left.ndim == 1 else left,
        right[:, None] if right.ndim == 1 else right,
    )
    # The library validates the shapes, on tensors that hold no data.
    shape = torch.matmul(*(torch.empty(x.shape, device="meta") for x in (left, right))).shape
    return _integer_matmul(rows, columns).reshape(shape)


def _integer_matmul(left: Array, right: Array) -> Array:
    """GPUs have no integer product: sum slices of the outer products, a bounded few at a time."""
    cells = max(left[..., :1].numel() * right.shape[-1], right[..., :1, :].numel() * left.shape[-2])
    step = max(2**22 // max(cells, 1), 1)
    return sum(
        (rows[..., None] * columns[..., None, :, :]).sum(-2, dtype=left.dtype)
        for rows, columns in zip(left.split(step, -1), right.split(step, -2))
    )
