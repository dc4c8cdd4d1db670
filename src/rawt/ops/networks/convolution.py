"""Convolution (as cross-correlation) and its transpose, in 1, 2 and 3 dimensions."""

from __future__ import annotations

from typing import Any

from rawt._backends.scheduling.tiling import WindowJob
from rawt._core.base import RawTensor, TensorLike
from rawt._core.promotion import promoted
from rawt._errors import ShapeError
from rawt._typing import Ints, Padding
from rawt.ops.networks._conv_definitions import convolve, convolve_transposed
from rawt.ops.networks._sliding import run
from rawt.shapes._windows import plan_conv, plan_conv_transpose


def _conv(
    op: str, rank: int, operands: tuple[Any, Any, Any], groups: int, *options: Any
) -> RawTensor:
    spec, arrays = promoted(op, *operands[: 2 if operands[2] is None else 3])
    shape, kernel = tuple(arrays[0].shape), tuple(arrays[1].shape)
    if len(kernel) != rank + 2:
        raise ShapeError(
            f"{op}: kernel {kernel} for input {shape} must have {rank + 2} axes: two for channels, "
            "then the spatial ones"
        )
    name = op[:-2]
    planner: Any = plan_conv if name == "conv" else plan_conv_transpose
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
        name,
        convolve if name == "conv" else convolve_transposed,
        plan.window,
        (spec.dtype,),
        {"groups": int(groups)},
        channels,
        name != "conv",
    )
    return run(op, job, spec, plan.shape, *arrays)[0]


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
    """Cross-correlate (N, C, L) with kernels (out, C / groups, L). The batch axis is optional.

    `stride` and `dilation` are one int or one per spatial axis. `padding` is either of those,
    (before, after) pairs, "valid", "same" or "same_lower". Integers stay exact.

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
    """The transpose of `conv1d`, with kernels (C, out / groups, L).

    `padding` crops the result, and "same" makes it `stride` times as long as the input.
    `output_padding` lengthens its end, to choose among the sizes that a stride maps to one.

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
    """Cross-correlate (N, C, H, W) with kernels (out, C / groups, H, W), as `conv1d` does."""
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
    """The transpose of `conv2d`; options as in `conv_transpose1d`."""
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
    """Cross-correlate (N, C, D, H, W) with kernels (out, C / groups, D, H, W), as `conv1d` does."""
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
    """The transpose of `conv3d`; options as in `conv_transpose1d`."""
    options = (stride, padding, output_padding, dilation)
    return _conv("conv_transpose3d", 3, (x, kernel, bias), groups, *options)
