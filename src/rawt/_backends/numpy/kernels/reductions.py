"""NumPy's kernels for reductions."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from rawt._backends.numpy.backend import NumPyBackend
from rawt._core.shortcuts import value_range
from rawt._core.spec import Spec
from rawt._core.summing import squares_of_rows
from rawt._typing import Array, Shape
from rawt.ops._shared.reducing import count_true
from rawt.ops.linalg.norms import sum_of_squares
from rawt.ops.reductions.losses import label_losses
from rawt.shapes._basic import blocks

_BLOCK_CELLS = 2**17


@sum_of_squares.register(NumPyBackend)
def _sum_of_squares(spec: Spec, x: Array, axes: Shape) -> Array | None:
    if len(axes) == x.ndim and x.flags.forc:
        x = x.ravel("K")
    elif axes != (x.ndim - 1,) or x.strides[-1] != x.itemsize or x.shape[-1] < 64:
        return None
    if x.dtype != spec.native or not x.flags.aligned:  # BLAS would not be used
        return None
    return squares_of_rows(x, lambda rows: np.vecdot(rows, rows), spec.xp.sum)


@count_true.register(NumPyBackend)
def _count_true(spec: Spec, flags: Array, axes: Shape | None, keepdims: bool) -> Array | None:
    return None if axes is not None or keepdims else np.array(np.count_nonzero(flags), np.int64)


@value_range.register(NumPyBackend)
def _value_range(spec: Spec, x: Array, needs_greatest: bool) -> tuple[Any, Any] | None:
    """Setting up a reduction takes longer than looking at a few values."""
    if x.size > 32:
        return None
    values = x.ravel().tolist()
    return None if math.isnan(sum(values)) else (min(values), max(values))


@label_losses.register(NumPyBackend)
def _label_losses(spec: Spec, logits: Array, labels: Array, axis: int) -> Array | None:
    """The definition, on as many lanes as stay in cache."""
    if logits.size <= 16 * _BLOCK_CELLS or logits.strides[axis] != logits.itemsize:
        return None
    losses = np.empty(labels.shape, spec.native)

    def fill(lanes: tuple[slice, ...]) -> None:
        key = (*lanes[:axis], slice(None), *lanes[axis + 1 :])
        losses[key] = label_losses.generic(spec, logits[key], labels[key], axis)

    spec.scheduler.run_all(fill, list(blocks(labels.shape, _BLOCK_CELLS // logits.shape[axis])))
    return losses
