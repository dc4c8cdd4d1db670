"""Row-major position arithmetic that the generic scatter and its kernels share."""

from __future__ import annotations

from math import prod

from .._typing import Array, Shape
from .spec import Spec


def flat_positions(spec: Spec, shape: Shape, indices: Array, axis: int) -> Array:
    """Where in a flattened array of `shape` each of the indices along `axis` points."""
    xp, inner, outer = spec.xp, prod(shape[axis + 1 :]), prod(shape[:axis])
    positions = xp.reshape(indices, (outer, indices.shape[axis], inner))
    if inner > 1:
        positions = positions * inner + spec.indices.arange(inner)
    if outer > 1:
        starts = spec.indices.arange(outer) * (shape[axis] * inner)
        positions = positions + xp.reshape(starts, (outer, 1, 1))
    return xp.reshape(positions, (prod(indices.shape),))
