"""Max and average pooling and their reverses, in 1, 2 and 3 dimensions."""

from __future__ import annotations

from math import prod
from typing import Any

from rawt import _dtypes
from rawt._backends.scheduling.tiling import WindowJob
from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.operands import tensor, unpack
from rawt._errors import ShapeError
from rawt._typing import Ints, Padding, Shape
from rawt.ops._shared.indices import checked_indices
from rawt.ops._shared.results import ValuesIndices
from rawt.ops._shared.scatter import scattered
from rawt.ops.networks._pool_definitions import avg_pool, avg_pool_reverse, max_pool
from rawt.ops.networks._sliding import run
from rawt.shapes._arguments import as_shape
from rawt.shapes._windows import plan_pool, require_layout


def _max_pool(op: str, rank: int, x: TensorLike, return_indices: bool, *options: Any) -> Any:
    array, spec = unpack(op, x)
    _dtypes.require_kind(op, spec.dtype, "biuf")
    plan = plan_pool(op, rank, tuple(array.shape), *options)
    dtypes = (spec.dtype, spec.indices.dtype) if return_indices else (spec.dtype,)
    job = WindowJob("max_pool", max_pool, plan.window, dtypes, {})
    results = run(op, job, spec, plan.shape, array)
    return ValuesIndices(*results) if return_indices else results[0]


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


def _unpooled_shape(op: str, rank: int, pooled: Shape, name: str, given: Ints) -> Shape:
    require_layout(op, pooled, rank)
    sizes = as_shape(op, given, name)
    shape = (*pooled[:-rank], *sizes[-rank:])
    if len(sizes) < rank or sizes not in (shape, shape[-rank:]):
        raise ShapeError(
            f"{op}: {name} {sizes} does not suit an input of shape {pooled}; give {rank} spatial "
            "sizes, or the full shape with the same batch and channels"
        )
    return shape


def _avg_pool_reverse(
    op: str, rank: int, x: TensorLike, input_shape: Ints, count_include_pad: bool, *options: Any
) -> RawTensor:
    array, spec = unpack(op, x)
    shape = _unpooled_shape(op, rank, tuple(array.shape), "input_shape", input_shape)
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


def _max_unpool(
    op: str, rank: int, x: TensorLike, indices: TensorLike, output_size: Ints
) -> RawTensor:
    t, given = tensor(op, x), tensor(op, indices)
    spec, xp, leading = t._spec, t._spec.xp, t.shape[:-rank]
    shape = _unpooled_shape(op, rank, t.shape, "output_size", output_size)
    if given.shape != t.shape:
        raise ShapeError(
            f"{op}: indices have shape {given.shape}; give them the input's, {t.shape}"
        )
    spec.require_room(op, shape)
    planes, pooled = (*leading, prod(shape[-rank:])), (*leading, prod(t.shape[-rank:]))
    positions = xp.reshape(checked_indices(op, spec, given, planes, len(leading)), pooled)
    result = scattered(
        spec, spec.zeros(planes), positions, xp.reshape(t._array, pooled), len(leading), None
    )
    return new(xp.reshape(result, shape), spec)


def max_pool1d(
    x: TensorLike,
    /,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    *,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The maximum of each window of (N, C, L). The stride defaults to `kernel_size`.

    `ceil_mode` keeps a last, partial window unless it starts in the trailing padding. With
    `return_indices` the result is `(values, indices)`: the row-major offset, within one unpadded
    plane, of the first maximum or first NaN.

    >>> [t.tolist() for t in rawt.asarray([[1, 5, 7, 7]]).max_pool1d(2, return_indices=True)]
    [[[5, 7]], [[1, 2]]]
    """
    options = (kernel_size, stride, padding, dilation, ceil_mode)
    return _max_pool("max_pool1d", 1, x, return_indices, *options)


def max_unpool1d(x: TensorLike, /, indices: TensorLike, output_size: Ints) -> RawTensor:
    """Put the values of `max_pool1d` back at their indices, among zeros.

    `output_size` is the spatial sizes or the full shape. Where an index repeats, the last wins.

    >>> rawt.asarray([[5, 7]]).max_unpool1d(rawt.asarray([[1, 2]]), (4,)).tolist()
    [[0, 5, 7, 0]]
    """
    return _max_unpool("max_unpool1d", 1, x, indices, output_size)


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


def max_pool2d(
    x: TensorLike,
    /,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    *,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The maximum of each window of (N, C, H, W); options as in `max_pool1d`."""
    options = (kernel_size, stride, padding, dilation, ceil_mode)
    return _max_pool("max_pool2d", 2, x, return_indices, *options)


def max_unpool2d(x: TensorLike, /, indices: TensorLike, output_size: Ints) -> RawTensor:
    """Put the values of `max_pool2d` back at their indices, among zeros."""
    return _max_unpool("max_unpool2d", 2, x, indices, output_size)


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


def max_pool3d(
    x: TensorLike,
    /,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    *,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The maximum of each window of (N, C, D, H, W); options as in `max_pool1d`."""
    options = (kernel_size, stride, padding, dilation, ceil_mode)
    return _max_pool("max_pool3d", 3, x, return_indices, *options)


def max_unpool3d(x: TensorLike, /, indices: TensorLike, output_size: Ints) -> RawTensor:
    """Put the values of `max_pool3d` back at their indices, among zeros."""
    return _max_unpool("max_unpool3d", 3, x, indices, output_size)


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
