"""Matrix products on NumPy, arranged so that BLAS gets few, large and aligned operands."""

from __future__ import annotations

from mmap import mmap
from weakref import finalize

import numpy as np

from rawt._backends.base import RAM_BYTES
from rawt._typing import Array
from rawt.shapes._basic import blocks

_SMALL = 2**12  # cells of both operands, below which looking costs more than it saves
_THIN = 64  # rows; with so few, a product takes about as long as reading the other operand
_BLOCK_BYTES = 2**19

# Aligned copies of read-only memory, by the id of the array that holds it and then by their
# address and length. None marks memory that has been met only once.
_copies: dict[int, dict[tuple[int, int], Array | None]] = {}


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
    return bool(np.isfinite(np.vdot(x, x)))


def _of_matrices(left: Array, right: Array) -> Array:
    if len(left) <= _THIN and right.shape[1] > 4 * _THIN and right.flags.f_contiguous:
        return np.ascontiguousarray(_by_thin(right.T, left.T).T)  # the quicker way round for BLAS
    if right.shape[1] <= _THIN and left.flags.c_contiguous:
        return _by_thin(left, right)
    return np.matmul(_aligned(left), _aligned(right))


def _by_thin(matrix: Array, thin: Array) -> Array:
    """A contiguous matrix that is not aligned is copied through the cache, a block at a time."""
    aligned = matrix if matrix.flags.aligned else _kept_copy(matrix)
    if aligned is not None:
        return np.matmul(aligned, thin)
    result = np.empty((len(matrix), thin.shape[1]), matrix.dtype.newbyteorder("="))
    for rows in blocks(matrix.shape[:1], _BLOCK_BYTES // matrix[0].nbytes):
        np.matmul(matrix[rows].copy(), thin, result[rows])
    return result


def _aligned(x: Array) -> Array:
    """NumPy's own way to align an operand takes several times as long as a plain copy."""
    if x.flags.aligned:
        return x
    kept = _kept_copy(x)
    return x.copy("K") if kept is None else kept


def _holder_of_constants(x: Array) -> Array | None:
    """The array that `x` is a view of, if that lies in `bytes` or in a read-only mapping."""
    while isinstance(x.base, np.ndarray):
        x = x.base
    owner = x.base.obj if isinstance(x.base, memoryview) else x.base
    return x if isinstance(owner, bytes | mmap) and memoryview(owner).readonly else None


def _kept_copy(x: Array) -> Array | None:
    """Weights come back, so from their second product they are copied once and for all."""
    holder = _holder_of_constants(x)
    if holder is None or not x.flags.forc:
        return None
    if id(holder) not in _copies:
        _copies[id(holder)] = {}
        finalize(holder, _copies.pop, id(holder), None)
    copies, place = _copies[id(holder)], (x.ctypes.data, x.nbytes)
    if place not in copies:
        copies[place] = None
    elif copies[place] is None and _kept_bytes() + x.nbytes <= RAM_BYTES // 4:
        copies[place] = x.ravel("K").view(np.uint8).copy()
    kept = copies[place]
    return None if kept is None else np.ndarray(x.shape, x.dtype, kept, 0, x.strides)


def _kept_bytes() -> int:
    kept = [copy for copies in list(_copies.values()) for copy in list(copies.values())]
    return sum(copy.nbytes for copy in kept if copy is not None)
