"""Convolution (as cross-correlation) and its transpose, in 1, 2 and 3 dimensions."""

from __future__ import annotations

from typing import Any

from rawt._core.base import RawTensor, TensorLike
from rawt._core.casts import converted
from rawt._core.scheduling.tiling import WindowJob
from rawt._errors import ShapeError
from rawt._typing import Ints, Padding
from rawt.ops._shared.factors import factors
from rawt.ops.networks._conv_definitions import convolve, convolve_transposed
from rawt.ops.networks._sliding import run
from rawt.shapes._windows import plan_conv, plan_conv_transpose


def _conv(
    op: str, rank: int, operands: tuple[Any, Any, Any], groups: int, *options: Any
) -> RawTensor:
    result, spec, arrays = factors(op, *operands[: 2 if operands[2] is None else 3])
    shape, kernel = tuple(arrays[0].shape), tuple(arrays[1].shape)
    if len(kernel) != rank + 2:
        raise ShapeError(
            f"{op}: kernel {kernel} for input {shape} must have {rank + 2} axes: two for channels, "
            "then the spatial ones"
        )
    transposed = op.startswith("conv_transpose")
    planner: Any = plan_conv_transpose if transposed else plan_conv
    plan = planner(op, shape, kernel, *options, groups)
    spans = tuple(axis.span for axis in plan.window)
    spec.require_room(op, spans, "that is the dilated kernel, so lower the dilation")
    channels = plan.shape[-rank - 1]
    if len(arrays) == 3 and tuple(arrays[2].shape) != (channels,):
        raise ShapeError(
            f"{op}: bias has shape {tuple(arrays[2].shape)}; give one value for each of the "
            f"{channels} output channels"
        )
    job = WindowJob(
        "conv_transpose" if transposed else "conv",
        convolve_transposed if transposed else convolve,
        plan.window,
        (spec.dtype,),
        {"groups": int(groups)},
        channels,
        transposed,
    )
    return converted(op, run(op, job, spec, plan.shape, *arrays)[0], result)


def conv1d(
    x: TensorLike,
    /,
    kernel: TensorLike,
    stride: Ints = 1,
    padding: Padding = 0,
    *,
    dilation: Ints = 1,
    groups: int = 1,
    bias: TensorLike | None = None,
) -> RawTensor:
    """Convolve sequences with a bank of kernels, which are not flipped. Integers stay exact.

    Args:
        x: (N, C, L), or (C, L).
        kernel: (out, C / groups, kL).
        stride: the step between windows: an int.
        padding: zeros at the ends: an int, `[(before, after)]`, "valid" (none), or "same" for
            `ceil(size / stride)` outputs. An odd element goes after, or before with "same_lower".
        dilation: the step between a window's elements: an int.
        groups: splits the input and output channels into this many runs, each convolved alone.
        bias: (out,), added to each output channel.

    Returns:
        (N, out, L'), with N only if `x` has it.
        `L' = (L + before + after - dilation * (kL - 1) - 1) // stride + 1`.

    >>> rawt.asarray([[1, 2, 3]]).conv1d(rawt.asarray([[[1, 10]]]), padding="same").tolist()
    [[21, 32, 3]]
    """
    return _conv("conv1d", 1, (x, kernel, bias), groups, stride, padding, dilation)


def conv_transpose1d(
    x: TensorLike,
    /,
    kernel: TensorLike,
    stride: Ints = 1,
    padding: Padding = 0,
    *,
    output_padding: Ints = 0,
    dilation: Ints = 1,
    groups: int = 1,
    bias: TensorLike | None = None,
) -> RawTensor:
    """Transposed convolution of sequences: each element adds a scaled kernel to the result.

    It is the gradient of a convolution with respect to its input. Integers stay exact.

    Args:
        x: (N, C, L), or (C, L).
        kernel: (C, out / groups, kL). The input channels come first.
        stride: the step between the kernel's copies: an int.
        padding: elements cropped from the result's ends: an int, `[(before, after)]`, "valid"
            (none), or "same" for `size * stride` outputs. An odd element comes off the end, or the
            start with "same_lower".
        output_padding: elements added at the end, fewer than the stride or the dilation: an int.
        dilation: the step between the kernel's elements: an int.
        groups: splits the input and output channels into this many runs, each convolved alone.
        bias: (out,), added to each output channel.

    Returns:
        (N, out, L'), with N only if `x` has it.
        `L' = (L - 1) * stride + dilation * (kL - 1) + 1 + output_padding - before - after`.

    >>> rawt.asarray([[1, 2]]).conv_transpose1d(rawt.asarray([[[1, 10]]]), 2).tolist()
    [[1, 10, 2, 20]]
    """
    options = (stride, padding, output_padding, dilation)
    return _conv("conv_transpose1d", 1, (x, kernel, bias), groups, *options)


def conv2d(
    x: TensorLike,
    /,
    kernel: TensorLike,
    stride: Ints = 1,
    padding: Padding = 0,
    *,
    dilation: Ints = 1,
    groups: int = 1,
    bias: TensorLike | None = None,
) -> RawTensor:
    """Convolve images with a bank of kernels, which are not flipped. Integers stay exact.

    Args:
        x: (N, C, H, W), or (C, H, W).
        kernel: (out, C / groups, kH, kW).
        stride: the step between windows: an int, or one for each axis.
        padding: zeros at the ends: an int, an int or a (before, after) pair for each axis, "valid"
            (none), or "same" for `ceil(size / stride)` outputs. An odd element goes after, or
            before with "same_lower".
        dilation: the step between a window's elements: an int, or one for each axis.
        groups: splits the input and output channels into this many runs, each convolved alone.
        bias: (out,), added to each output channel.

    Returns:
        (N, out, H', W'), with N only if `x` has it.
        `W' = (W + before + after - dilation * (kW - 1) - 1) // stride + 1`, and likewise for H.

    >>> image = rawt.asarray([[[1, 2, 3], [4, 5, 6]]])
    >>> image.conv2d(rawt.asarray([[[[1, 0], [0, 10]]]])).tolist()
    [[[51, 62]]]
    """
    return _conv("conv2d", 2, (x, kernel, bias), groups, stride, padding, dilation)


def conv_transpose2d(
    x: TensorLike,
    /,
    kernel: TensorLike,
    stride: Ints = 1,
    padding: Padding = 0,
    *,
    output_padding: Ints = 0,
    dilation: Ints = 1,
    groups: int = 1,
    bias: TensorLike | None = None,
) -> RawTensor:
    """Transposed convolution of images: each element adds a scaled kernel to the result.

    It is the gradient of a convolution with respect to its input. Integers stay exact.

    Args:
        x: (N, C, H, W), or (C, H, W).
        kernel: (C, out / groups, kH, kW). The input channels come first.
        stride: the step between the kernel's copies: an int, or one for each axis.
        padding: elements cropped from the result's ends: an int, an int or a (before, after) pair
            for each axis, "valid" (none), or "same" for `size * stride` outputs. An odd element
            comes off the end, or the start with "same_lower".
        output_padding: elements added at the end, fewer than the stride or the dilation: an int, or
            one for each axis.
        dilation: the step between the kernel's elements: an int, or one for each axis.
        groups: splits the input and output channels into this many runs, each convolved alone.
        bias: (out,), added to each output channel.

    Returns:
        (N, out, H', W'), with N only if `x` has it.
        `W' = (W - 1) * stride + dilation * (kW - 1) + 1 + output_padding - before - after`, and
        likewise for H.

    >>> kernel = rawt.asarray([[[[1, 10], [0, 1]]]])
    >>> rawt.asarray([[[1, 2]]]).conv_transpose2d(kernel, 2).tolist()
    [[[1, 10, 2, 20], [0, 1, 0, 2]]]
    """
    options = (stride, padding, output_padding, dilation)
    return _conv("conv_transpose2d", 2, (x, kernel, bias), groups, *options)


def conv3d(
    x: TensorLike,
    /,
    kernel: TensorLike,
    stride: Ints = 1,
    padding: Padding = 0,
    *,
    dilation: Ints = 1,
    groups: int = 1,
    bias: TensorLike | None = None,
) -> RawTensor:
    """Convolve volumes with a bank of kernels, which are not flipped. Integers stay exact.

    Args:
        x: (N, C, D, H, W), or (C, D, H, W).
        kernel: (out, C / groups, kD, kH, kW).
        stride: the step between windows: an int, or one for each axis.
        padding: zeros at the ends: an int, an int or a (before, after) pair for each axis, "valid"
            (none), or "same" for `ceil(size / stride)` outputs. An odd element goes after, or
            before with "same_lower".
        dilation: the step between a window's elements: an int, or one for each axis.
        groups: splits the input and output channels into this many runs, each convolved alone.
        bias: (out,), added to each output channel.

    Returns:
        (N, out, D', H', W'), with N only if `x` has it.
        `W' = (W + before + after - dilation * (kW - 1) - 1) // stride + 1`, and likewise for D and
        H.

    >>> volume = rawt.arange(8).reshape((1, 2, 2, 2))
    >>> volume.conv3d(rawt.ones((1, 1, 2, 2, 1))).tolist()
    [[[[12.0, 16.0]]]]
    """
    return _conv("conv3d", 3, (x, kernel, bias), groups, stride, padding, dilation)


def conv_transpose3d(
    x: TensorLike,
    /,
    kernel: TensorLike,
    stride: Ints = 1,
    padding: Padding = 0,
    *,
    output_padding: Ints = 0,
    dilation: Ints = 1,
    groups: int = 1,
    bias: TensorLike | None = None,
) -> RawTensor:
    """Transposed convolution of volumes: each element adds a scaled kernel to the result.

    It is the gradient of a convolution with respect to its input. Integers stay exact.

    Args:
        x: (N, C, D, H, W), or (C, D, H, W).
        kernel: (C, out / groups, kD, kH, kW). The input channels come first.
        stride: the step between the kernel's copies: an int, or one for each axis.
        padding: elements cropped from the result's ends: an int, an int or a (before, after) pair
            for each axis, "valid" (none), or "same" for `size * stride` outputs. An odd element
            comes off the end, or the start with "same_lower".
        output_padding: elements added at the end, fewer than the stride or the dilation: an int, or
            one for each axis.
        dilation: the step between the kernel's elements: an int, or one for each axis.
        groups: splits the input and output channels into this many runs, each convolved alone.
        bias: (out,), added to each output channel.

    Returns:
        (N, out, D', H', W'), with N only if `x` has it.
        `W' = (W - 1) * stride + dilation * (kW - 1) + 1 + output_padding - before - after`, and
        likewise for D and H.

    >>> rawt.asarray([[[[1, 2]]]]).conv_transpose3d(rawt.ones((1, 1, 2, 1, 2))).tolist()
    [[[[1.0, 3.0, 2.0]], [[1.0, 3.0, 2.0]]]]
    """
    options = (stride, padding, output_padding, dilation)
    return _conv("conv_transpose3d", 3, (x, kernel, bias), groups, *options)
