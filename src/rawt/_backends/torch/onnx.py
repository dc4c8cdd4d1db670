"""Primitives that `torch.onnx.export` does not translate, or not faithfully."""

from __future__ import annotations

from typing import Any

import torch

from rawt._backends.torch.reading import is_compiling
from rawt._typing import Array


def is_exporting() -> bool:
    return is_compiling() and bool(torch.onnx.is_in_onnx_export())


def copysign(x1: Array, x2: Array) -> Array:
    if not is_exporting():
        return torch.copysign(x1, x2)
    is_negative = (x2 < 0) | (x2.reciprocal() < 0)
    return x1.abs() * torch.where(is_negative, -1, 1).to(x1.dtype)


def nextafter(x1: Array, x2: Array) -> Array:
    if not is_exporting():
        return torch.nextafter(x1, x2)
    limits = torch.finfo(x1.dtype)
    size = x1.abs().clamp(limits.tiny, limits.max)
    binade = torch.pow(2, size.log2().round() - 1)  # too low by a factor of 2 at most
    binade = torch.where(size >= binade * 2, binade * 2, binade)
    is_inward = (x2 > x1) == (x1 < 0)
    is_edge = is_inward & (size == binade) & (size > limits.tiny)
    gap = torch.where(is_edge, binade * (limits.eps / 2), binade * limits.eps)
    moved = torch.where(x2 > x1, x1 + gap, x1 - gap)
    moved = torch.where(x1.abs() > limits.max, x1.clamp(-limits.max, limits.max), moved)
    return torch.where((x1 == x2) | x2.isnan(), x2, moved)


def keeping_nan(extremes: Array, x: Array, axis: Any, keepdims: bool) -> Array:
    """ONNX Runtime's `max` and `min` can skip a NaN."""
    if not (is_exporting() and x.is_floating_point()):
        return extremes
    return torch.where(x.isnan().to(x.dtype).amax(axis, keepdims) > 0, torch.nan, extremes)


def argsort(x: Array, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    """ONNX's sort is always stable, but has no place for NaN."""
    if not is_exporting():
        return x.argsort(dim=axis, descending=descending, stable=stable)
    if not x.is_floating_point():
        return x.sort(axis, descending)[1]
    order = torch.where(x.isnan(), 0, x).sort(axis, descending)[1]
    return order.gather(axis, x.isnan().to(x.dtype).gather(axis, order).sort(axis, descending)[1])


def sort(x: Array, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    if not is_exporting():
        return x.sort(dim=axis, descending=descending, stable=stable)[0]
    return x.gather(axis, argsort(x, axis, descending))
