"""Sliding windows."""

from __future__ import annotations

from rawt._core.base import RawTensor, TensorLike
from rawt._core.operands import tensor
from rawt._errors import ShapeError
from rawt._typing import Ints
from rawt.ops._shared.framing import windows
from rawt.ops._shared.viewing import broadcast
from rawt.shapes._arguments import as_axis, as_ints, as_shape, require_few_axes


def sliding_window_view(
    x: TensorLike, /, window_shape: Ints, axis: Ints | None = None
) -> RawTensor:
    """Every window of neighbouring elements, as a read-only view that sees later writes to `x`.

    For frames that start `hop` apart, slice the result with `[::hop]`. Only those take memory,
    even on a backend that has to copy them.

    Args:
        x: any tensor.
        window_shape: the size of a window along each of the axes.
        axis: one axis for each size, which may repeat. None means all axes of `x`.

    Returns:
        The shape of `x`, in which each such axis has `length - size + 1` windows, and then
        `window_shape`.

    >>> rawt.arange(5).sliding_window_view(3)[::2].tolist()
    [[0, 1, 2], [2, 3, 4]]
    """
    op = "sliding_window_view"
    t, sizes = tensor(op, x), as_shape(op, window_shape, "window_shape")
    shape = t.shape
    axes = range(len(shape)) if axis is None else as_ints(op, "axis", axis)
    if len(sizes) != len(axes):
        raise ShapeError(
            f"{op}: window_shape {sizes} does not suit axes {tuple(axes)} of shape {shape}; give "
            "one size for each axis, or name the axes with axis="
        )
    require_few_axes(op, len(shape) + len(sizes))
    for size, place in zip(sizes, [as_axis(op, one, shape) for one in axes]):
        if size > t.shape[place]:
            raise ShapeError(
                f"{op}: window_shape {sizes} does not fit shape {shape}; shorten it, or pad first"
            )
        t = windows(t, size, place)
    return t if sizes else broadcast(t, shape)
