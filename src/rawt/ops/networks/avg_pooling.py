"""Average pooling and its reverse, in 1, 2 and 3 dimensions."""

from __future__ import annotations

from typing import Any

from rawt._backends.scheduling.tiling import WindowJob
from rawt._core.base import RawTensor, TensorLike
from rawt._core.operands import unpack
from rawt._errors import ShapeError
from rawt._typing import Ints, Padding
from rawt.ops.networks._pool_definitions import avg_pool, avg_pool_reverse
from rawt.ops.networks._sliding import run
from rawt.shapes._windows import plan_pool, unpooled_shape


def _avg_pool(
    op: str, rank: int, x: TensorLike, count_include_pad: bool, *options: Any
) -> RawTensor:
    array, spec = unpack(op, x)
    plan, counting = (
        plan_pool(op, rank, tuple(array.shape), *options),
        {"count_include_pad": bool(count_include_pad)},
    )
    job = WindowJob("avg_pool", avg_pool, plan.window, (spec.floating.dtype,), counting)
    return run(op, job, spec, plan.shape, array)[0]


def _avg_pool_reverse(
    op: str, rank: int, x: TensorLike, input_shape: Ints, count_include_pad: bool, *options: Any
) -> RawTensor:
    array, spec = unpack(op, x)
    shape = unpooled_shape(op, rank, tuple(array.shape), "input_shape", input_shape)
    plan, counting = (
        plan_pool(op, rank, shape, *options),
        {"count_include_pad": bool(count_include_pad)},
    )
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
    """The mean of each window of (N, C, L). The stride defaults to `kernel_size`.

    Padding counts as zeros if `count_include_pad`; what `ceil_mode` adds beyond it never counts.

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
    """The adjoint of `avg_pool1d` for an input of `input_shape`: overlapping windows add.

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
    """The mean of each window of (N, C, H, W); options as in `avg_pool1d`."""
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
    """The adjoint of `avg_pool2d` for an input of `input_shape`."""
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
    """The mean of each window of (N, C, D, H, W); options as in `avg_pool1d`."""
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
    """The adjoint of `avg_pool3d` for an input of `input_shape`."""
    options = (kernel_size, stride, padding, 1, ceil_mode)
    return _avg_pool_reverse("avg_pool_reverse3d", 3, x, input_shape, count_include_pad, *options)
