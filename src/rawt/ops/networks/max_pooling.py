"""Max pooling and its reverse, in 1, 2 and 3 dimensions."""

from __future__ import annotations

from math import prod
from typing import Any, Literal, overload

from rawt import _dtypes
from rawt._backends.scheduling.tiling import WindowJob
from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.operands import tensor, unpack
from rawt._errors import ShapeError
from rawt._typing import Ints, Padding
from rawt.ops._shared.indices import checked_indices
from rawt.ops._shared.results import ValuesIndices
from rawt.ops._shared.scatter import scattered
from rawt.ops.networks._pool_definitions import max_pool
from rawt.ops.networks._sliding import run
from rawt.shapes._windows import plan_pool, unpooled_shape


def _max_pool(
    op: str, rank: int, x: TensorLike, return_indices: bool, *options: Any
) -> RawTensor | ValuesIndices:
    array, spec = unpack(op, x)
    _dtypes.require_kind(op, spec.dtype, "biuf")
    plan = plan_pool(op, rank, tuple(array.shape), *options)
    dtypes = (spec.dtype, spec.indices.dtype) if return_indices else (spec.dtype,)
    job = WindowJob("max_pool", max_pool, plan.window, dtypes, {})
    results = run(op, job, spec, plan.shape, array)
    return ValuesIndices(*results) if return_indices else results[0]


def _max_unpool(
    op: str, rank: int, x: TensorLike, indices: TensorLike, output_size: Ints
) -> RawTensor:
    t, given = tensor(op, x), tensor(op, indices)
    spec, xp, leading = t._spec, t._spec.xp, t.shape[:-rank]
    shape = unpooled_shape(op, rank, t.shape, "output_size", output_size)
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


@overload
def max_pool1d(
    x: TensorLike,
    /,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    *,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: Literal[False] = False,
) -> RawTensor: ...


@overload
def max_pool1d(
    x: TensorLike,
    /,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    *,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: Literal[True],
) -> ValuesIndices: ...


@overload
def max_pool1d(
    x: TensorLike,
    /,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    *,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool,
) -> RawTensor | ValuesIndices: ...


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
) -> RawTensor | ValuesIndices:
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


@overload
def max_pool2d(
    x: TensorLike,
    /,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    *,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: Literal[False] = False,
) -> RawTensor: ...


@overload
def max_pool2d(
    x: TensorLike,
    /,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    *,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: Literal[True],
) -> ValuesIndices: ...


@overload
def max_pool2d(
    x: TensorLike,
    /,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    *,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool,
) -> RawTensor | ValuesIndices: ...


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
) -> RawTensor | ValuesIndices:
    """The maximum of each window of (N, C, H, W); options as in `max_pool1d`."""
    options = (kernel_size, stride, padding, dilation, ceil_mode)
    return _max_pool("max_pool2d", 2, x, return_indices, *options)


def max_unpool2d(x: TensorLike, /, indices: TensorLike, output_size: Ints) -> RawTensor:
    """Put the values of `max_pool2d` back at their indices, among zeros."""
    return _max_unpool("max_unpool2d", 2, x, indices, output_size)


@overload
def max_pool3d(
    x: TensorLike,
    /,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    *,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: Literal[False] = False,
) -> RawTensor: ...


@overload
def max_pool3d(
    x: TensorLike,
    /,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    *,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: Literal[True],
) -> ValuesIndices: ...


@overload
def max_pool3d(
    x: TensorLike,
    /,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    *,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool,
) -> RawTensor | ValuesIndices: ...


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
) -> RawTensor | ValuesIndices:
    """The maximum of each window of (N, C, D, H, W); options as in `max_pool1d`."""
    options = (kernel_size, stride, padding, dilation, ceil_mode)
    return _max_pool("max_pool3d", 3, x, return_indices, *options)


def max_unpool3d(x: TensorLike, /, indices: TensorLike, output_size: Ints) -> RawTensor:
    """Put the values of `max_pool3d` back at their indices, among zeros."""
    return _max_unpool("max_unpool3d", 3, x, indices, output_size)
