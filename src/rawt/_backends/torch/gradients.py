"""PyTorch's functions whose own gradient is NaN at a tie, or at an element that was not chosen."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from rawt._backends.torch.onnx import keeping_nan
from rawt._backends.torch.reading import can_read, has_memory, is_transformed
from rawt._typing import Array


def _is_tracked(x: Array) -> bool:
    return bool((x.requires_grad and torch.is_grad_enabled()) or is_transformed())


def _extreme(own: Callable[..., Array], loses: Callable[[Array, Array], Array]) -> Any:
    """PyTorch multiplies the gradient by a mask, which turns an infinite one into NaN."""

    def extreme(x: Array, axis: Any = None, keepdims: bool = False) -> Array:
        if not x.requires_grad and has_memory(x):  # neither tracked nor traced
            return own(x, () if axis is None else axis, keepdims)
        if axis is None:
            if not x.ndim:
                return x.clone()
            axis = tuple(range(x.ndim))  # ONNX's exporter needs them spelt out
        if _is_tracked(x) and x.is_floating_point():
            values = x.detach()
            x = torch.where(loses(values, own(values, axis, True)), values, x)
        return keeping_nan(own(x, axis, keepdims), x, axis, keepdims)

    return extreme


def _hypot(x1: Array, x2: Array) -> Array:
    """As for any norm, the gradient at the origin is 0."""
    length = torch.hypot(x1, x2)
    if not _is_tracked(length) or (can_read(length) and length.all()):
        return length
    is_origin = (x1 == 0) & (x2 == 0)
    return torch.where(is_origin, 0, torch.hypot(torch.where(is_origin, 1, x1), x2))


def _logaddexp(x1: Array, x2: Array) -> Array:
    """PyTorch subtracts equal infinities. As in `logsumexp`, nothing but -inf has gradient 0."""
    total = torch.logaddexp(x1, x2)
    if not _is_tracked(total) or (can_read(total) and total.detach().sum().isfinite()):
        return total
    is_tie = x1.isinf() & (x1 == x2)
    limit = torch.where(x1 > 0, (x1 + x2) * 0.5, -torch.inf)
    return torch.where(is_tie, limit, torch.logaddexp(torch.where(is_tie, 0, x1), x2))


FUNCTIONS = {
    "max": _extreme(torch.amax, torch.lt),
    "min": _extreme(torch.amin, torch.gt),
    "hypot": _hypot,
    "logaddexp": _logaddexp,
}
