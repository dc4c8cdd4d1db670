"""Where an array's cells lie: in row-major order, and in memory."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

import numpy as np

from rawt._core.spec import Spec
from rawt._typing import Array, Shape


def flat_positions(spec: Spec, shape: Shape, indices: Array, axis: int) -> Array:
    """Where in a flattened array of `shape` each of the indices along `axis` points."""
    xp, inner, outer = spec.xp, prod(shape[axis + 1 :]), prod(shape[:axis])
    positions = xp.reshape(indices, (outer, indices.shape[axis], inner))
    if inner != 1:
        positions = positions * inner + spec.indices.arange(inner)
    if outer != 1:
        starts = spec.indices.arange(outer) * (shape[axis] * inner)
        positions = positions + xp.reshape(starts, (outer, 1, 1))
    return xp.reshape(positions, (prod(indices.shape),))


def repeats_cells(shape: Shape, strides: Sequence[int], itemsize: int) -> bool:
    """Whether two cells share memory, as in a broadcast or in overlapping windows."""
    if 0 in shape:
        return False
    axes = sorted([(abs(step), size) for size, step in zip(shape, strides) if size > 1])
    extent, is_nested = itemsize, True
    for step, size in axes:
        is_nested &= step >= extent
        extent += step * (size - 1)
    if is_nested:
        return False
    if not axes[0][0] or prod(shape) * itemsize > extent:
        return True
    offsets = np.zeros(1, np.int64)  # the axes interleave, so look at every cell
    for step, size in axes:
        offsets = np.add.outer(np.arange(size) * step, offsets).ravel()
    return bool(np.diff(np.sort(offsets)).min() < itemsize)
