"""Accurate sums on PyTorch, which adds in a cascade only along what it can walk in one loop."""

from __future__ import annotations

from typing import Any

import torch

from rawt._backends.torch.layouts import memory_order
from rawt._backends.torch.reading import is_compiling
from rawt._core.summing import SAFE_RUN, axes_of, memory_runs, terms
from rawt._typing import Array, Shape
from rawt.shapes._basic import reduced
from rawt.shapes._sizes import exceeds, is_within

_CAST_CELLS = 2**19


def total(x: Array, axis: Any = None, dtype: Any = None, keepdims: bool = False) -> Array:
    if axis is None and not keepdims and (dtype is None or dtype == x.dtype) and x.is_contiguous():
        return x.sum() if dtype is None else x.sum(dtype=dtype)
    if not exceeds(x.numel(), SAFE_RUN) or is_compiling():  # which lays it out as it likes
        return x.sum(axis, keepdims, dtype=dtype)
    axes = axes_of(axis, x.ndim)
    totals = _total(x, axes, dtype or x.dtype)
    return totals if keepdims else totals.reshape(reduced(x.shape, axes, False))


def _total(x: Array, axes: Shape, dtype: Any) -> Array:
    if dtype == x.dtype or not x.is_cpu or x.numel() <= _CAST_CELLS or x.requires_grad:
        return _whole(x, axes, dtype)
    # PyTorch would cast all of the input first.
    axis = max(range(x.ndim), key=x.shape.__getitem__)
    pieces = x.chunk(-(-x.numel() // _CAST_CELLS), axis)
    totals = torch.cat([_whole(piece, axes, dtype) for piece in pieces], axis)
    return _whole(totals, axes, dtype) if axis in axes else totals


def _whole(x: Array, axes: Shape, dtype: Any) -> Array:
    runs = [run for run in memory_runs(x.shape, x.stride(), axes) if run[0] in axes]
    if len(runs) > 1 and terms(x.shape, axes) > SAFE_RUN // 2 * terms(x.shape, runs[-1]):
        longest, order = max(runs, key=lambda run: terms(x.shape, run)), memory_order(x)
        totals = x.permute(order).sum([order.index(axis) for axis in longest], True, dtype=dtype)
        return _whole(totals.permute([order.index(axis) for axis in range(x.ndim)]), axes, dtype)
    return x.sum(axes, True, dtype=dtype)


def running_total(x: Array, axis: int = 0, dtype: Any = None) -> Array:
    """The CPU keeps a 64-bit total already; CUDA does not."""
    dtype = dtype or x.dtype
    if (
        x.is_cuda
        and dtype in (torch.float32, torch.complex64)
        and not is_within(x.shape[axis], SAFE_RUN)
    ):
        return x.cumsum(axis, dtype=torch.promote_types(dtype, torch.float64)).to(dtype)
    return x.cumsum(axis, dtype=dtype)
