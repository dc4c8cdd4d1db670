"""Matrix products on NumPy, arranged so that BLAS gets few, large and aligned operands."""

from __future__ import annotations

import cmath

import numpy as np

from rawt._typing import Array
from rawt.shapes._basic import blocks

_SMALL = 2**12  # cells of both operands, below which looking costs more than it saves
_THIN = 64  # rows; with so few, a product takes about as long as reading the other operand
_BLOCK_BYTES = 2**19


def matmul(left: Array, right: Array) -> Array:
    if left.size + right.size < _SMALL or left.dtype.char not in "fdFD" or not left.size:
        return np.matmul(left, right)
    if right.ndim > 2 or left.shape[-1] != len(right):
        return np.matmul(_aligned(left), _aligned(right))
    if left.ndim == 1 or right.ndim == 1:
        shape = left.shape[:-1] + right.shape[1:]
        return matmul(np.atleast_2d(left), right.reshape(len(right), -1)).reshape(shape)
    if left.ndim == 2:
        return _of_matrices(left, right)
    if not left.flags.c_contiguous and left.shape[-2] > _THIN:
        return np.matmul(left, _aligned(right))
    # NumPy would make a product for each matrix of the batch, and read `right` for each.
    rows = _of_matrices(left.reshape(-1, len(right)), right)
    return rows.reshape(*left.shape[:-1], right.shape[1])


def is_moderate(x: Array) -> bool:
    """Whether the sum of squares is finite, which BLAS finds much sooner than NumPy a sum."""
    return cmath.isfinite(np.vdot(x, x))


def _of_matrices(left: Array, right: Array) -> Array:
    if len(left) <= _THIN and right.shape[1] > 4 * _THIN and right.flags.f_contiguous:
        return np.ascontiguousarray(_by_thin(right.T, left.T).T)  # the quicker way round for BLAS
    if right.shape[1] <= _THIN and left.flags.c_contiguous:
        return _by_thin(left, right)
    return np.matmul(_aligned(left), _aligned(right))


def _by_thin(matrix: Array, thin: Array) -> Array:
    """A contiguous matrix that is not aligned is copied through the cache, a block at a time."""
    if matrix.flags.aligned:
        return np.matmul(matrix, thin)
    result = np.empty((len(matrix), thin.shape[1]), matrix.dtype.newbyteorder("="))
    for rows in blocks(matrix.shape[:1], _BLOCK_BYTES // matrix[0].nbytes):
        np.matmul(matrix[rows].copy(), thin, result[rows])
    return result


def _aligned(x: Array) -> Array:
    """NumPy's own way to align an operand takes several times as long as a plain copy."""
    return x if x.flags.aligned else x.copy("K")
