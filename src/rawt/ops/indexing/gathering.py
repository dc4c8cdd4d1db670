"""Reading by index arrays."""

from __future__ import annotations

from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.kernel import Kernel
from rawt._core.operands import in_one_place, tensor, unpack
from rawt._core.promotion import same_place
from rawt._core.spec import Spec
from rawt._errors import ShapeError
from rawt._typing import Array, Shape
from rawt.ops._shared.axes import flat, stretched
from rawt.ops._shared.indices import checked_indices
from rawt.shapes._arguments import as_axis
from rawt.shapes._basic import broadcast, replaced


def take_flat(spec: Spec, array: Array, positions: Array, axis: int) -> Array:
    """`array` with one axis replaced by the axes of checked `positions`."""
    array = spec.tracing.spoilt_with(array, positions)
    if positions.ndim == 1:
        return spec.xp.take(array, positions, axis=axis)
    shape = replaced(tuple(array.shape), axis, *positions.shape)
    return spec.xp.reshape(spec.xp.take(array, flat(spec, positions), axis=axis), shape)


@Kernel
def take_slices(spec: Spec, array: Array, indices: RawTensor, axis: int) -> Array:
    """The indices are not checked yet, so that a library can check them as it goes."""
    positions = checked_indices("take", spec, indices, array.shape, axis)
    spec.require_room("take", replaced(array.shape, axis, *positions.shape))
    return take_flat(spec, array, positions, axis)


def take(x: TensorLike, indices: TensorLike, /, *, axis: int | None = None) -> RawTensor:
    """The slices at `indices` along an axis, which may be left out for a vector."""
    x, indices = in_one_place("take", (x, indices))
    array, spec = unpack("take", x)
    if axis is None and array.ndim > 1:
        raise ValueError(f"take: shape {tuple(array.shape)} has several axes; name one with axis=")
    axis = as_axis("take", axis or 0, array.shape)
    chosen = tensor("take", indices)
    same_place("take", spec, chosen._spec)
    return new(take_slices(spec, array, chosen, axis), spec)


def require_same_rank(op: str, shape: Shape, indices: Shape) -> None:
    if len(indices) != len(shape):
        raise ShapeError(
            f"{op}: indices of shape {tuple(indices)} must have as many axes as shape "
            f"{tuple(shape)}; add some with expand_dims"
        )


def take_along_axis(x: TensorLike, indices: TensorLike, /, *, axis: int = -1) -> RawTensor:
    """One element for each index along an axis. The other axes broadcast."""
    op = "take_along_axis"
    x, indices = in_one_place(op, (x, indices))
    array, spec = unpack(op, x)
    shape, wanted = tuple(array.shape), tensor(op, indices).shape
    axis = as_axis(op, axis, shape)
    require_same_rank(op, shape, wanted)
    others = broadcast(op, replaced(shape, axis, 1), replaced(wanted, axis, 1))
    spec.require_room(op, replaced(others, axis, wanted[axis]))
    xp, positions = spec.xp, checked_indices(op, spec, indices, shape, axis)
    array = spec.tracing.spoilt_with(array, positions)
    array = stretched(spec, array, replaced(others, axis, shape[axis]))
    positions = stretched(spec, positions, replaced(others, axis, wanted[axis]))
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

    Args:
        x: any tensor.
        indices: integers with the rank of `x`. They may be smaller on the other axes, and do not
            broadcast. A negative one counts from the end.
        axis: the one that is indexed.

    Returns:
        The shape of `indices`, and the dtype of `x`.

    >>> rawt.asarray([[1, 2], [3, 4]]).gather(rawt.asarray([[1, 0]])).tolist()
    [[3, 2]]
    """
    x, indices = in_one_place("gather", (x, indices))
    array, spec = unpack("gather", x)
    axis = as_axis("gather", axis, array.shape)
    part = corner("gather", array.shape, tensor("gather", indices).shape, axis)
    positions = checked_indices("gather", spec, indices, array.shape, axis)
    array = spec.tracing.spoilt_with(array[part], positions)
    return new(spec.xp.take_along_axis(array, positions, axis=axis), spec)
