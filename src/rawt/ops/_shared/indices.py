"""Index arrays, checked and in the index dtype."""

from __future__ import annotations

from typing import Any

from rawt import _dtypes
from rawt._config import settings
from rawt._core.kernel import Kernel, Shortcut
from rawt._core.operands import unpack
from rawt._core.promotion import same_place
from rawt._core.shortcuts import known_between
from rawt._core.spec import Spec
from rawt._typing import Array, Shape
from rawt.ops._shared.axes import flat
from rawt.shapes._sizes import is_symbolic


def true_positions(spec: Spec, mask: Array) -> Array:
    return spec.indices.cast(spec.xp.nonzero(flat(spec, mask))[0])


@Shortcut
def known_in_range(spec: Spec, indices: Array, size: int) -> bool:
    """True only if every index is known to be from 0 to `size - 1`."""
    return known_between(spec.indices, indices, -1, size)


def checked_indices(op: str, spec: Spec, indices: object, shape: Shape, axis: int) -> Array:
    """Indices into one axis of `shape`, in range, non-negative and of the index dtype."""
    array, given = unpack(op, indices)
    _dtypes.require_kind(op, given.dtype, "iu", "indices")
    same_place(op, spec, given)
    array = spec.indices.cast(array)
    if 0 in array.shape or known_in_range(spec, array, shape[axis]):
        return array
    return checked_positions(spec, array, op, tuple(shape), axis, given.dtype.kind == "u")


@Kernel
def checked_positions(
    spec: Spec, array: Array, op: str, shape: Shape, axis: int, is_unsigned: bool
) -> Array:
    """`array` has the index dtype, and `spec` is that of the tensor that it indexes."""
    xp, size = spec.xp, shape[axis]
    problem = f"{op}: an index is out of range for axis {axis} of shape {shape}"
    if not is_symbolic(size) and size == 0:
        raise IndexError(f"{problem}; that axis is empty")
    count = spec.indices.count(size)
    # An unsigned index that turned negative in the cast was far too large.
    positions = array if is_unsigned else xp.where(array < 0, array + count, array)
    if not settings().check_values or known_in_range(spec, positions, size):
        return positions
    error = IndexError(f"{problem}; use {-size} to {size - 1}")
    guard = spec.tracing.guard_indices if spec.dtype.kind in "fc" else spec.tracing.guard
    return guard(positions, (positions < 0) | (positions >= count), error)


def unravelled(position: Any, shape: Shape) -> tuple[Any, ...]:
    """A row-major position, or an array of them, as one coordinate per axis."""
    coordinates = []
    for size in shape[:0:-1]:
        rest, position = position, position // (size if size != 0 else 1)
        coordinates.append(rest - position * size)  # `%` is several times slower
    return (position, *coordinates[::-1]) if shape else ()
