"""Ops that rearrange axes and give views."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from math import prod
from typing import Literal

from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.operands import in_one_place, tensor
from rawt._core.promotion import same_place
from rawt._errors import ShapeError, explaining
from rawt._typing import Ints, Shape
from rawt.ops._shared.viewing import broadcast, is_view_of, sliced, with_axes, with_shape
from rawt.shapes import _basic
from rawt.shapes._arguments import (
    MAX_AXES,
    as_axes,
    as_axis,
    as_ints,
    as_shape,
    require_choice,
    require_few_axes,
    require_rank,
)
from rawt.shapes._index import span


def reshape(x: TensorLike, /, shape: Ints, *, copy: bool | None = None) -> RawTensor:
    """The same values in row-major order under a new shape, in which one size may be -1.

    The result is a view if `x` is contiguous. `copy=False` raises where it cannot be one.
    """
    t = tensor("reshape", x)
    array, spec = t._array, t._spec
    if copy is None and type(shape) is tuple and len(shape) <= MAX_AXES and spec.backend.refusals:
        for size in shape:
            if type(size) is not int or (size < 1 and size != -1):
                break
        else:
            try:
                return new(spec.xp.reshape(array, shape), spec, t._access)
            except spec.backend.refusals:
                with explaining():
                    _basic.reshaped("reshape", t.shape, shape)
                raise
    sizes = _basic.reshaped("reshape", array.shape, shape)
    if 0 in sizes or len(sizes) > MAX_AXES:  # beside a 0, the other sizes could be anything
        spec.require_room("reshape", sizes)
    if copy:
        return new(spec.xp.reshape(spec.memory.copy(array), sizes), spec)
    result = with_shape(t, sizes)
    if copy is False and t.size and not is_view_of(result, t):
        raise ValueError(
            f"reshape: shape {t.shape} in this layout needs a copy to be {sizes}; pass copy=None"
        )
    return result


def flatten(
    x: TensorLike, /, start_axis: int = 0, end_axis: int = -1, *, order: Literal["C", "F"] = "C"
) -> RawTensor:
    """Merge a run of axes into one. In row-major order a contiguous tensor gives a view.

    Args:
        x: any tensor. A 0-d one gives shape (1,).
        start_axis, end_axis: the first and the last axis of the run.
        order: "C" reads the run's last axis fastest, and "F" its first.

    >>> rawt.asarray([[1, 2], [3, 4]]).flatten(order="F").tolist()
    [1, 3, 2, 4]
    """
    t = tensor("flatten", x)
    shape = tuple(t._array.shape)
    start = as_axis("flatten", start_axis, shape or (1,))
    stop = len(shape)
    if type(end_axis) is not int or end_axis != -1:
        stop = min(as_axis("flatten", end_axis, shape or (1,)) + 1, stop)
        if shape and stop <= start:
            raise ShapeError(
                f"flatten: end_axis {end_axis} is before start_axis {start_axis} in shape {shape}; "
                "exchange them"
            )
    if order != "C":
        require_choice("flatten", "order", order, ("C", "F"))
        t = with_axes(t, (*range(start), *range(start, stop)[::-1], *range(stop, t.ndim)))
    return with_shape(t, (*shape[:start], prod(shape[start:stop]), *shape[stop:]))


def squeeze(x: TensorLike, /, axis: Ints | None = None) -> RawTensor:
    """Drop axes of size 1: the named ones, or all of them."""
    t = tensor("squeeze", x)
    shape = t._array.shape
    if axis is None:
        return with_shape(t, tuple([size for size in shape if size != 1]))
    axes = as_axes("squeeze", axis, shape)
    for one in axes:
        if shape[one] != 1:
            raise ShapeError(
                f"squeeze: axis {axis} of shape {t.shape} must have size 1; name another"
            )
    return with_shape(t, _basic.reduced(shape, axes, False))


def expand_dims(x: TensorLike, /, axis: Ints = 0) -> RawTensor:
    """Insert axes of size 1 at the given positions of the result."""
    t = tensor("expand_dims", x)
    shape, wanted = t._array.shape, as_ints("expand_dims", "axis", axis)
    require_few_axes("expand_dims", len(shape) + len(wanted))
    sizes = list(shape)
    for one in sorted(
        as_axes("expand_dims", axis if type(axis) is int else wanted, shape, len(wanted))
    ):
        sizes.insert(one, 1)
    return with_shape(t, tuple(sizes))


def permute_dims(x: TensorLike, /, axes: Sequence[int]) -> RawTensor:
    """Reorder the axes: axis `i` of the result is axis `axes[i]` of `x`."""
    t = tensor("permute_dims", x)
    shape, order = t._array.shape, as_ints("permute_dims", "axes", axes)
    if tuple(sorted(order)) != as_axes("permute_dims", None, shape):
        order = as_axes("permute_dims", order, shape)
    if len(order) != len(shape):
        raise ShapeError(f"permute_dims: axes {axes} must name each axis of shape {t.shape} once")
    return with_axes(t, order)


def swapaxes(x: TensorLike, /, a: int, b: int) -> RawTensor:
    """A view with two axes exchanged.

    Args:
        x: any tensor.
        a, b: the axes. A negative one counts from the end.

    >>> rawt.zeros((2, 3, 4)).swapaxes(0, -1).shape
    (4, 3, 2)
    """
    t = tensor("swapaxes", x)
    shape = t._array.shape
    a, b = as_axis("swapaxes", a, shape), as_axis("swapaxes", b, shape)
    order = list(as_axes("swapaxes", None, shape))
    order[a], order[b] = b, a
    return with_axes(t, order)


def moveaxis(x: TensorLike, source: Ints, destination: Ints, /) -> RawTensor:
    """Move axes to new positions; the others keep their order."""
    t = tensor("moveaxis", x)
    sources, places = (
        as_axes("moveaxis", as_ints("moveaxis", "axis", axes), t.shape)
        for axes in (source, destination)
    )
    if len(sources) != len(places):
        raise ValueError(
            f"moveaxis: give one destination per source, not {source} and {destination}"
        )
    order = [axis for axis in range(t.ndim) if axis not in sources]
    for place, axis in sorted(zip(places, sources)):
        order.insert(place, axis)
    return with_axes(t, order)


def matrix_transpose(x: TensorLike, /) -> RawTensor:
    """Exchange the last two axes."""
    t = tensor("matrix_transpose", x)
    if t._array.ndim < 2:
        require_rank("matrix_transpose", t.shape, 2)
    if not t._spec.shares_memory:
        return swapaxes(t, -2, -1)
    return new(t._spec.xp.matrix_transpose(t._array), t._spec, t._access)


def broadcast_shapes(*shapes: Ints) -> Shape:
    """The shape that the given shapes broadcast to.

    >>> rawt.broadcast_shapes((2, 1, 4), (3, 1))
    (2, 3, 4)
    """
    op = "broadcast_shapes"
    return _basic.broadcast(op, *[as_shape(op, shape) for shape in shapes])


def broadcast_to(x: TensorLike, /, shape: Ints) -> RawTensor:
    """`x` stretched to `shape` without a copy. The result is immutable."""
    t, sizes = tensor("broadcast_to", x), as_shape("broadcast_to", shape)
    _basic.require_broadcast("broadcast_to", t.shape, sizes)
    t._spec.require_room("broadcast_to", sizes)
    return broadcast(t, sizes)


def broadcast_arrays(*arrays: TensorLike) -> tuple[RawTensor, ...]:
    """The tensors stretched to their common shape. The results are immutable."""
    op = "broadcast_arrays"
    tensors = [tensor(op, x) for x in in_one_place(op, arrays)]
    for t in tensors:
        same_place(op, tensors[0]._spec, t._spec)
    shape = _basic.broadcast(op, *[t.shape for t in tensors])
    return tuple(broadcast_to(t, shape) for t in tensors)


def unstack(x: TensorLike, /, *, axis: int = 0) -> tuple[RawTensor, ...]:
    """A view of each slice along an axis, without that axis."""
    t = tensor("unstack", x)
    spec, access = t._spec, t._access
    axis = as_axis("unstack", axis, t.shape)
    if not spec.shares_memory:
        return tuple([sliced(t, (*(slice(None),) * axis, i)) for i in range(t.shape[axis])])
    slices = spec.xp.moveaxis(t._array, axis, 0)
    return tuple([new(slices[i, ...], spec, access) for i in range(slices.shape[0])])


def split(x: TensorLike, /, sizes: Sequence[int], *, axis: int = 0) -> tuple[RawTensor, ...]:
    """Cut a tensor into consecutive pieces along an axis.

    Args:
        x: any tensor.
        sizes: of the pieces, adding up to the size of the axis. They are not cut points.
        axis: the one to cut.

    Returns:
        A tuple of views, each with the rank of `x`.

    >>> [piece.tolist() for piece in rawt.arange(5).split([2, 3])]
    [[0, 1], [2, 3, 4]]
    """
    t = tensor("split", x)
    axis, lengths = as_axis("split", axis, t.shape), as_shape("split", sizes, "sizes")
    if sum(lengths) != t.shape[axis]:
        raise ShapeError(
            f"split: sizes {lengths} must add up to {t.shape[axis]}, the size of axis {axis} "
            f"of shape {t.shape}; they are the sizes of the pieces, not cut points"
        )
    parts = [span(end - length, end) for length, end in zip(lengths, accumulate(lengths))]
    return tuple(sliced(t, (*(slice(None),) * axis, part)) for part in parts)
