"""Reading by index arrays."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rawt import _dtypes
from rawt._backends import Spec
from rawt._config import settings
from rawt._core import base as _core
from rawt._core.base import new
from rawt._core.elementwise import may_hold_true
from rawt._errors import ShapeError
from rawt._typing import Array, Shape, TensorLike
from rawt.ops.manipulation.joining import flat
from rawt.shapes._arguments import as_axis
from rawt.shapes._basic import broadcast, replaced

if TYPE_CHECKING:
    from rawt._tensor.methods import RawTensor


def true_positions(spec: Spec, mask: Array) -> Array:
    return spec.indices.cast(spec.xp.nonzero(flat(spec, mask))[0])


def checked_indices(op: str, spec: Spec, indices: object, shape: Shape, axis: int) -> Array:
    """Indices into one axis of `shape`, in range, non-negative and of the index dtype."""
    array, given = _core.unpack(op, indices)
    _dtypes.require_kind(op, given.dtype, "iu", "indices")
    _core.same_place(op, spec, given)
    xp, size, array = spec.xp, shape[axis], spec.indices.cast(array)
    if 0 in array.shape or spec.kernel("in_range", array, size):
        return array
    error = IndexError(
        f"{op}: an index is out of range for axis {axis} of shape {tuple(shape)}; "
        + (f"use {-size} to {size - 1}" if size else "that axis is empty")
    )
    if size == 0:
        raise error
    least = xp.min(array)
    if settings().check_values:
        # An unsigned index that turned negative in the cast was far too large.
        lowest = 0 if given.dtype.kind == "u" else -size
        array = spec.backend.guard(array, (least < lowest) | (xp.max(array) >= size), error)
    return xp.where(array < 0, array + size, array) if may_hold_true(spec, least < 0) else array


def take_flat(spec: Spec, array: Array, positions: Array, axis: int) -> Array:
    """`array` with one axis replaced by the axes of checked `positions`."""
    shape = replaced(tuple(array.shape), axis, *positions.shape)
    return spec.xp.reshape(spec.xp.take(array, flat(spec, positions), axis=axis), shape)


def take(x: TensorLike, indices: TensorLike, /, *, axis: int | None = None) -> RawTensor:
    """The slices at `indices` along an axis, which may be left out for a vector."""
    array, spec = _core.unpack("take", x)
    if axis is None and array.ndim > 1:
        raise ValueError(f"take: shape {tuple(array.shape)} has several axes; name one with axis=")
    axis = as_axis("take", axis or 0, array.shape)
    positions = checked_indices("take", spec, indices, array.shape, axis)
    spec.require_room("take", replaced(tuple(array.shape), axis, *positions.shape))
    return new(take_flat(spec, array, positions, axis), spec)


def require_same_rank(op: str, shape: Shape, indices: Shape) -> None:
    if len(indices) != len(shape):
        raise ShapeError(
            f"{op}: indices of shape {tuple(indices)} must have as many axes as shape "
            f"{tuple(shape)}; add some with expand_dims"
        )


def take_along_axis(x: TensorLike, indices: TensorLike, /, *, axis: int = -1) -> RawTensor:
    """One element for each index along an axis. The other axes broadcast."""
    op = "take_along_axis"
    array, spec = _core.unpack(op, x)
    shape, wanted = tuple(array.shape), _core.tensor(op, indices).shape
    axis = as_axis(op, axis, shape)
    require_same_rank(op, shape, wanted)
    others = broadcast(op, replaced(shape, axis, 1), replaced(wanted, axis, 1))
    spec.require_room(op, replaced(others, axis, wanted[axis]))
    xp, positions = spec.xp, checked_indices(op, spec, indices, shape, axis)
    array = xp.broadcast_to(array, replaced(others, axis, shape[axis]))
    positions = xp.broadcast_to(positions, replaced(others, axis, wanted[axis]))
    return new(xp.take_along_axis(array, positions, axis=axis), spec)


def corner(op: str, shape: Shape, indices: Shape, axis: int | None) -> tuple[slice, ...]:
    """The part of `shape` that `indices` covers, on every axis but `axis`."""
    require_same_rank(op, shape, indices)
    if any(n > size for i, (n, size) in enumerate(zip(indices, shape)) if i != axis):
        raise ShapeError(
            f"{op}: indices of shape {tuple(indices)} do not fit within shape {tuple(shape)}; "
            "they do not broadcast, so expand the tensor or trim the indices"
        )
    return tuple(slice(None) if i == axis else slice(0, n) for i, n in enumerate(indices))


def gather(x: TensorLike, /, indices: TensorLike, *, axis: int = 0) -> RawTensor:
    """For axis 0, `result[i, j] = x[indices[i, j], j]`, and likewise for other axes and ranks.

    `indices` has the rank of `x`, may be smaller on the other axes, and does not broadcast.

    >>> rawt.asarray([[1, 2], [3, 4]]).gather(rawt.asarray([[1, 0]])).tolist()
    [[3, 2]]
    """
    array, spec = _core.unpack("gather", x)
    axis = as_axis("gather", axis, array.shape)
    part = corner("gather", array.shape, _core.tensor("gather", indices).shape, axis)
    positions = checked_indices("gather", spec, indices, array.shape, axis)
    return new(spec.xp.take_along_axis(array[part], positions, axis=axis), spec)
