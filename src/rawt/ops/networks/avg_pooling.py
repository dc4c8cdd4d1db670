"""Average pooling and its reverse, in 1, 2 and 3 dimensions."""

from __future__ import annotations

from typing import Any

from rawt._core.base import RawTensor, TensorLike
from rawt._core.operands import unpack
from rawt._core.scheduling.tiling import WindowJob
from rawt._errors import ShapeError
from rawt._typing import Ints, Padding
from rawt.ops.networks._pool_definitions import avg_pool, avg_pool_reverse
from rawt.ops.networks._sliding import run
from rawt.shapes._windows import plan_pool, unpooled_shape


def _avg_pool(
    op: str, rank: int, x: TensorLike, count_include_pad: bool, *options: Any
) -> RawTensor:
    array, spec = unpack(op, x)
    plan = plan_pool(op, rank, tuple(array.shape), *options)
    counting = {"count_include_pad": bool(count_include_pad)}
    job = WindowJob("avg_pool", avg_pool, plan.window, (spec.floating.dtype,), counting)
    return run(op, job, spec, plan.shape, array)[0]


def _avg_pool_reverse(
    op: str, rank: int, x: TensorLike, input_shape: Ints, count_include_pad: bool, *options: Any
) -> RawTensor:
    array, spec = unpack(op, x)
    shape = unpooled_shape(op, rank, tuple(array.shape), "input_shape", input_shape)
    plan = plan_pool(op, rank, shape, *options)
    counting = {"count_include_pad": bool(count_include_pad)}
    if plan.shape != tuple(array.shape):
        raise ShapeError(
            f"{op}: pooling shape {shape} gives {plan.shape}, not {tuple(array.shape)}; "
            "pass the options that the pool was given"
        )
    job = WindowJob(
        "avg_pool_reverse",
        avg_pool_reverse,
        plan.window,
        (spec.floating.dtype,),
        counting,
        transposed=True,
    )
    return run(op, job, spec, shape, array)[0]


def avg_pool1d(
    x: TensorLike,
    /,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    *,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> RawTensor:
    """The mean of each window of sequences, channel by channel. Integers give floats.

    Args:
        x: (N, C, L), or (C, L).
        kernel_size: the elements in a window: an int.
        stride: the step between windows: an int. None means `kernel_size`.
        padding: zeros at the ends, which must not fill a window: an int, `[(before, after)]`,
            "valid" (none), or "same" for `ceil(size / stride)` outputs. An odd element goes after,
            or before with "same_lower".
        ceil_mode: keep a last, partial window, unless it starts in the trailing padding. Named
            paddings ignore it.
        count_include_pad: whether the padding counts in a window's divisor. What `ceil_mode` adds
            beyond the padding never does.

    Returns:
        (N, C, L'), with N only if `x` has it. Without `ceil_mode`,
        `L' = (L + before + after - kernel_size) // stride + 1`.

    >>> rawt.asarray([[1, 2, 3, 4, 5]]).avg_pool1d(2, ceil_mode=True).tolist()
    [[1.5, 3.5, 5.0]]
    """
    options = (kernel_size, stride, padding, 1, ceil_mode)
    return _avg_pool("avg_pool1d", 1, x, count_include_pad, *options)


def avg_pool_reverse1d(
    x: TensorLike,
    /,
    input_shape: Ints,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    *,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> RawTensor:
    """Share each value out over its window: the adjoint of an average pool of sequences.

    Overlapping windows add, and an element in no window is 0. Give the options that the pool had.

    Args:
        x: (N, C, L'), or (C, L'): the shape that the pool gave.
        input_shape: what was pooled: L, or the full shape.
        kernel_size: the elements in a window: an int.
        stride: the step between windows: an int. None means `kernel_size`.
        padding: an int, `[(before, after)]`, "valid" (none), or "same" for `ceil(size / stride)`
            outputs. An odd element goes after, or before with "same_lower".
        ceil_mode: whether the pool kept a last, partial window.
        count_include_pad: whether the padding counts in a window's divisor.

    Returns:
        (N, C, L), with N only if `x` has it. Integers give floats.

    >>> rawt.asarray([[2, 2]]).avg_pool_reverse1d((1, 3), 2, 1).tolist()
    [[1.0, 2.0, 1.0]]
    """
    options = (kernel_size, stride, padding, 1, ceil_mode)
    return _avg_pool_reverse("avg_pool_reverse1d", 1, x, input_shape, count_include_pad, *options)


def avg_pool2d(
    x: TensorLike,
    /,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    *,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> RawTensor:
    """The mean of each window of images, channel by channel. Integers give floats.

    Args:
        x: (N, C, H, W), or (C, H, W).
        kernel_size: the elements in a window: an int, or one for each axis.
        stride: the step between windows: an int, or one for each axis. None means `kernel_size`.
        padding: zeros at the ends, which must not fill a window: an int, an int or a (before,
            after) pair for each axis, "valid" (none), or "same" for `ceil(size / stride)` outputs.
            An odd element goes after, or before with "same_lower".
        ceil_mode: keep a last, partial window, unless it starts in the trailing padding. Named
            paddings ignore it.
        count_include_pad: whether the padding counts in a window's divisor. What `ceil_mode` adds
            beyond the padding never does.

    Returns:
        (N, C, H', W'), with N only if `x` has it. Without `ceil_mode`,
        `W' = (W + before + after - kernel_size) // stride + 1`, and likewise for H.

    >>> rawt.asarray([[[1, 2, 3, 4], [5, 6, 7, 8]]]).avg_pool2d(2).tolist()
    [[[3.5, 5.5]]]
    """
    options = (kernel_size, stride, padding, 1, ceil_mode)
    return _avg_pool("avg_pool2d", 2, x, count_include_pad, *options)


def avg_pool_reverse2d(
    x: TensorLike,
    /,
    input_shape: Ints,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    *,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> RawTensor:
    """Share each value out over its window: the adjoint of an average pool of images.

    Overlapping windows add, and an element in no window is 0. Give the options that the pool had.

    Args:
        x: (N, C, H', W'), or (C, H', W'): the shape that the pool gave.
        input_shape: what was pooled: (H, W), or the full shape.
        kernel_size: the elements in a window: an int, or one for each axis.
        stride: the step between windows: an int, or one for each axis. None means `kernel_size`.
        padding: an int, an int or a (before, after) pair for each axis, "valid" (none), or "same"
            for `ceil(size / stride)` outputs. An odd element goes after, or before with
            "same_lower".
        ceil_mode: whether the pool kept a last, partial window.
        count_include_pad: whether the padding counts in a window's divisor.

    Returns:
        (N, C, H, W), with N only if `x` has it. Integers give floats.

    >>> rawt.asarray([[[4, 8]]]).avg_pool_reverse2d((2, 4), 2).tolist()
    [[[1.0, 1.0, 2.0, 2.0], [1.0, 1.0, 2.0, 2.0]]]
    """
    options = (kernel_size, stride, padding, 1, ceil_mode)
    return _avg_pool_reverse("avg_pool_reverse2d", 2, x, input_shape, count_include_pad, *options)


def avg_pool3d(
    x: TensorLike,
    /,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    *,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> RawTensor:
    """The mean of each window of volumes, channel by channel. Integers give floats.

    Args:
        x: (N, C, D, H, W), or (C, D, H, W).
        kernel_size: the elements in a window: an int, or one for each axis.
        stride: the step between windows: an int, or one for each axis. None means `kernel_size`.
        padding: zeros at the ends, which must not fill a window: an int, an int or a (before,
            after) pair for each axis, "valid" (none), or "same" for `ceil(size / stride)` outputs.
            An odd element goes after, or before with "same_lower".
        ceil_mode: keep a last, partial window, unless it starts in the trailing padding. Named
            paddings ignore it.
        count_include_pad: whether the padding counts in a window's divisor. What `ceil_mode` adds
            beyond the padding never does.

    Returns:
        (N, C, D', H', W'), with N only if `x` has it. Without `ceil_mode`,
        `W' = (W + before + after - kernel_size) // stride + 1`, and likewise for D and H.

    >>> rawt.arange(8).reshape((1, 2, 2, 2)).avg_pool3d((2, 2, 1)).tolist()
    [[[[3.0, 4.0]]]]
    """
    options = (kernel_size, stride, padding, 1, ceil_mode)
    return _avg_pool("avg_pool3d", 3, x, count_include_pad, *options)


def avg_pool_reverse3d(
    x: TensorLike,
    /,
    input_shape: Ints,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    *,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> RawTensor:
    """Share each value out over its window: the adjoint of an average pool of volumes.

    Overlapping windows add, and an element in no window is 0. Give the options that the pool had.

    Args:
        x: (N, C, D', H', W'), or (C, D', H', W'): the shape that the pool gave.
        input_shape: what was pooled: (D, H, W), or the full shape.
        kernel_size: the elements in a window: an int, or one for each axis.
        stride: the step between windows: an int, or one for each axis. None means `kernel_size`.
        padding: an int, an int or a (before, after) pair for each axis, "valid" (none), or "same"
            for `ceil(size / stride)` outputs. An odd element goes after, or before with
            "same_lower".
        ceil_mode: whether the pool kept a last, partial window.
        count_include_pad: whether the padding counts in a window's divisor.

    Returns:
        (N, C, D, H, W), with N only if `x` has it. Integers give floats.

    >>> rawt.asarray([[[[8]]]]).avg_pool_reverse3d((2, 1, 2), (2, 1, 2)).tolist()
    [[[[2.0, 2.0]], [[2.0, 2.0]]]]
    """
    options = (kernel_size, stride, padding, 1, ceil_mode)
    return _avg_pool_reverse("avg_pool_reverse3d", 3, x, input_shape, count_include_pad, *options)
