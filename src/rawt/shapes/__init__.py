"""Result shapes without data. The ops validate through the same rules and raise the same errors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from rawt._typing import Ints, Padding, Shape
from rawt.shapes import _basic, _index, _windows
from rawt.shapes._arguments import as_axes, as_axis, as_int, as_shape, is_sequence

__all__ = [
    "concat",
    "conv",
    "conv_transpose",
    "index",
    "pad",
    "pool",
    "reduce",
    "reshape",
    "same_padding",
    "take",
    "tile",
    "wrap_index",
]


def conv(
    input: Ints,
    kernel: Ints,
    stride: Ints = 1,
    padding: Padding = 0,
    *,
    dilation: Ints = 1,
    groups: int = 1,
) -> Shape:
    """The shape of a convolution of any rank: (N, out, spatial...), with N if `input` has it.

    Args:
        input: (N, C, spatial...), or (C, spatial...).
        kernel: (out, C / groups, spatial...).
        stride, dilation: an int, or one for each spatial axis.
        padding: an int for all axes, an int or a (before, after) pair for each, "valid", "same" or
            "same_lower".
        groups: the runs that the channels are split into.

    >>> rawt.shapes.conv((1, 8, 5, 6), (16, 8, 3, 3), 2, "same")
    (1, 16, 3, 3)
    """
    op = "conv"
    input, kernel = as_shape(op, input, "input"), as_shape(op, kernel, "kernel")
    return _windows.plan_conv(op, input, kernel, stride, padding, dilation, groups).shape


def conv_transpose(
    input: Ints,
    kernel: Ints,
    stride: Ints = 1,
    padding: Padding = 0,
    *,
    output_padding: Ints = 0,
    dilation: Ints = 1,
    groups: int = 1,
) -> Shape:
    """The shape of a transposed convolution of any rank: (N, out, spatial...), N being optional.

    Args:
        input: (N, C, spatial...), or (C, spatial...).
        kernel: (C, out / groups, spatial...).
        stride, dilation: an int, or one for each spatial axis.
        padding: elements cropped from the result: an int for all axes, an int or a (before, after)
            pair for each, "valid", "same" or "same_lower".
        output_padding: elements added at the end: an int, or one for each spatial axis.
        groups: the runs that the channels are split into.

    >>> rawt.shapes.conv_transpose((1, 8, 4, 5), (8, 16, 3, 3), 2, 1, output_padding=(1, 0))
    (1, 16, 8, 9)
    """
    op = "conv_transpose"
    input, kernel = as_shape(op, input, "input"), as_shape(op, kernel, "kernel")
    return _windows.plan_conv_transpose(
        op, input, kernel, stride, padding, output_padding, dilation, groups
    ).shape


def pool(
    input: Ints,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    *,
    dilation: Ints = 1,
    ceil_mode: bool = False,
) -> Shape:
    """The shape of a max or average pool of any rank.

    Args:
        input: (N, C, spatial...), or (C, spatial...).
        kernel_size: an int, or one for each spatial axis. With an int, an input of three or more
            axes is read as having N.
        stride, dilation: an int, or one for each spatial axis. A stride of None means
            `kernel_size`.
        padding: an int for all axes, an int or a (before, after) pair for each, "valid", "same" or
            "same_lower".
        ceil_mode: keep a last, partial window, unless it starts in the trailing padding.

    >>> rawt.shapes.pool((1, 3, 5, 6), 2), rawt.shapes.pool((3, 5, 6), (2, 2))
    ((1, 3, 2, 3), (3, 2, 3))
    """
    input = as_shape("pool", input, "input")
    sizes: Any = kernel_size
    rank = len(sizes) if is_sequence(sizes) else max(len(input) - 2, 1)
    return _windows.plan_pool(
        "pool", rank, input, kernel_size, stride, padding, dilation, ceil_mode
    ).shape


def same_padding(
    sizes: Ints, kernel_size: Ints, stride: Ints = 1, *, dilation: Ints = 1, lower: bool = False
) -> tuple[tuple[int, int], ...]:
    """One (before, after) pair per spatial axis that gives `ceil(size / stride)` outputs.

    Args:
        sizes: of the spatial axes alone.
        kernel_size, stride, dilation: an int, or one for each spatial axis.
        lower: put an odd element before, and not after.

    >>> rawt.shapes.same_padding((5, 6), 3, 2)
    ((1, 1), (0, 1))
    """
    op = "same_padding"
    sizes = as_shape(op, sizes, "sizes")
    options = {"kernel_size": kernel_size, "stride": stride, "dilation": dilation}
    columns = [_windows.per_axis(op, name, value, len(sizes), 1) for name, value in options.items()]
    return tuple(
        _windows.same_pair(size, (taps - 1) * gap + 1, step, lower)
        for size, taps, step, gap in zip(sizes, *columns)
    )


def pad(shape: Ints, widths: Sequence[Sequence[int]]) -> Shape:
    """The shape after padding the trailing axes.

    Args:
        shape: the tensor's.
        widths: a (before, after) pair for each trailing axis, in axis order. A negative one crops.

    >>> rawt.shapes.pad((1, 3, 4, 5), [(2, 4), (-1, -1)])
    (1, 3, 10, 3)
    """
    return _basic.pad_widths("pad", as_shape("pad", shape), widths)[1]


def index(shape: Ints, key: Any) -> Shape:
    """The shape of `tensor[key]`, by NumPy's rules.

    Args:
        shape: the tensor's.
        key: an int, a slice, None, `...`, a list or an array, or a tuple of those. Masks are
            counted; the values of integer arrays are not read.

    >>> rawt.shapes.index((5, 10), (slice(0, 5, 2), None, [1, 1]))
    (3, 1, 2)
    """
    entries = tuple(map(_index_entry, key if isinstance(key, tuple) else (key,)))
    plan = _index.plan_index("index", as_shape("index", shape), entries)
    picked = [
        (int(pick.array.sum()),) if pick.is_mask else tuple(pick.array.shape) for pick in plan.picks
    ]
    return plan.result(_index.picked_shape("index", picked))


def _index_entry(entry: Any) -> Any:
    if _index.is_basic(entry) or hasattr(entry, "shape"):
        return entry
    if isinstance(entry, bool | list | tuple | range):
        return np.asarray(entry, dtype=None if np.size(entry) else int)
    return _index.as_position("index", entry)


def concat(shapes: Sequence[Ints], *, axis: int | None = 0) -> Shape:
    """The shape of tensors joined along an existing axis.

    Args:
        shapes: one or more, equal on every other axis.
        axis: the one to join. None flattens each first.

    >>> rawt.shapes.concat([(1, 2, 3), (1, 5, 3)], axis=-2)
    (1, 7, 3)
    """
    return _basic.concatenated("concat", [as_shape("concat", shape) for shape in shapes], axis)


def take(shape: Ints, count: int, *, axis: int) -> Shape:
    """The shape after taking a vector of indices along an axis.

    Args:
        shape: the tensor's.
        count: the number of indices.
        axis: the one that is indexed.

    >>> rawt.shapes.take((2, 3, 4), 6, axis=1)
    (2, 6, 4)
    """
    shape = as_shape("take", shape)
    return _basic.replaced(shape, as_axis("take", axis, shape), as_int("take", "count", count, 0))


def reduce(shape: Ints, *, axis: Ints | None, keepdims: bool = False) -> Shape:
    """The shape of a reduction, such as a sum.

    Args:
        shape: the tensor's.
        axis: one axis or several. None means all.
        keepdims: keep those axes, with size 1.

    >>> rawt.shapes.reduce((2, 3, 4), axis=-1, keepdims=True)
    (2, 3, 1)
    """
    shape = as_shape("reduce", shape)
    return _basic.reduced(shape, as_axes("reduce", axis, shape), keepdims)


def reshape(shape: Ints, new: Ints) -> Shape:
    """The shape after a reshape, with its -1 filled in.

    Args:
        shape: the tensor's.
        new: sizes with the same product, at most one of them -1. A 0 means an empty axis.

    >>> rawt.shapes.reshape((2, 3, 4), (2, -1))
    (2, 12)
    """
    return _basic.reshaped("reshape", as_shape("reshape", shape), new)


def tile(shape: Ints, repetitions: Ints) -> Shape:
    """The shape of a tensor repeated along each axis.

    Args:
        shape: the tensor's.
        repetitions: a count for each axis. The shorter of the two is led by ones.

    >>> rawt.shapes.tile((1, 2, 3), (1, 2, 2))
    (1, 4, 6)
    """
    factors = _basic.tile_factors("tile", as_shape("tile", shape), repetitions)
    return tuple(count * size for count, size in factors)


def wrap_index(i: int, length: int) -> int:
    """An index as a Python slice bound, from 0 to `length`.

    Args:
        i: counted from the end if negative, and then clamped.
        length: the size of the axis.

    >>> [rawt.shapes.wrap_index(i, 5) for i in (-9, -1, 2, 7)]
    [0, 4, 2, 5]
    """
    i, length = as_int("wrap_index", "i", i), as_int("wrap_index", "length", length, 0)
    return slice(i).indices(length)[1]
