"""Walking a PyTorch tensor in the order of its memory."""

from __future__ import annotations

from typing import Any

from rawt._typing import Array


def memory_order(x: Array) -> list[int]:
    """The axes, outermost in memory first."""
    return sorted(range(x.ndim), key=x.stride, reverse=True)


def ends(x: Array) -> tuple[Any, Any]:
    """The least and greatest values. PyTorch's reduction is vectorised only without gaps."""
    least, greatest = (
        x if x.is_contiguous() else x.permute(memory_order(x)).contiguous()
    ).aminmax()
    return least.item(), greatest.item()
