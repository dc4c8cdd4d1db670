"""Max pooling and its reverse, in 1, 2 and 3 dimensions."""

from __future__ import annotations

from math import prod
from typing import Any, Literal, overload

from rawt import _dtypes
from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.operands import in_one_place, tensor, unpack
from rawt._core.scheduling.tiling import WindowJob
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
    x, indices = in_one_place(op, (x, indices))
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
    """The maximum of each window of sequences, channel by channel. NaN propagates.

    Args:
        x: (N, C, L), or (C, L), of any real dtype, which the result keeps.
        kernel_size: the elements in a window: an int.
        stride: the step between windows: an int. None means `kernel_size`.
        padding: elements at the ends that never win, and must not fill a window: an int, `[(before,
            after)]`, "valid" (none), or "same" for `ceil(size / stride)` outputs. An odd element
            goes after, or before with "same_lower".
        dilation: the step between a window's elements: an int.
        ceil_mode: keep a last, partial window, unless it starts in the trailing padding. Named
            paddings ignore it.
        return_indices: also say where each window's first maximum, or first NaN, lies.

    Returns:
        (N, C, L'), with N only if `x` has it. Without `ceil_mode`,
        `L' = (L + before + after - dilation * (kernel_size - 1) - 1) // stride + 1`.
        With `return_indices`, `(values, indices)` of that shape. An index is an int64 position
        along the unpadded L.

    >>> [t.tolist() for t in rawt.asarray([[1, 5, 7, 7]]).max_pool1d(2, return_indices=True)]
    [[[5, 7]], [[1, 2]]]
    """
    options = (kernel_size, stride, padding, dilation, ceil_mode)
    return _max_pool("max_pool1d", 1, x, return_indices, *options)


def max_unpool1d(x: TensorLike, /, indices: TensorLike, output_size: Ints) -> RawTensor:
    """Put the maxima of pooled sequences back where they were found, among zeros.

    Args:
        x: (N, C, L'), or (C, L').
        indices: integers of the shape of `x`, each a position along L. Where one repeats, the last
            value wins.
        output_size: L, or the full shape of the result.

    Returns:
        (N, C, L) in the dtype of `x`, with N only if `x` has it.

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
    """The maximum of each window of images, channel by channel. NaN propagates.

    Args:
        x: (N, C, H, W), or (C, H, W), of any real dtype, which the result keeps.
        kernel_size: the elements in a window: an int, or one for each axis.
        stride: the step between windows: an int, or one for each axis. None means `kernel_size`.
        padding: elements at the ends that never win, and must not fill a window: an int, an int or
            a (before, after) pair for each axis, "valid" (none), or "same" for `ceil(size /
            stride)` outputs. An odd element goes after, or before with "same_lower".
        dilation: the step between a window's elements: an int, or one for each axis.
        ceil_mode: keep a last, partial window, unless it starts in the trailing padding. Named
            paddings ignore it.
        return_indices: also say where each window's first maximum, or first NaN, lies.

    Returns:
        (N, C, H', W'), with N only if `x` has it. Without `ceil_mode`,
        `W' = (W + before + after - dilation * (kernel_size - 1) - 1) // stride + 1`, and likewise
        for H.
        With `return_indices`, `(values, indices)` of that shape. An index is an int64 row-major
        offset in one channel's unpadded (H, W).

    >>> image = rawt.asarray([[[1, 2, 9, 4], [5, 6, 7, 8]]])
    >>> [t.tolist() for t in image.max_pool2d(2, return_indices=True)]
    [[[[6, 9]]], [[[5, 2]]]]
    """
    options = (kernel_size, stride, padding, dilation, ceil_mode)
    return _max_pool("max_pool2d", 2, x, return_indices, *options)


def max_unpool2d(x: TensorLike, /, indices: TensorLike, output_size: Ints) -> RawTensor:
    """Put the maxima of pooled images back where they were found, among zeros.

    Args:
        x: (N, C, H', W'), or (C, H', W').
        indices: integers of the shape of `x`, each a row-major offset in one channel's (H, W).
            Where one repeats, the last value wins.
        output_size: (H, W), or the full shape of the result.

    Returns:
        (N, C, H, W) in the dtype of `x`, with N only if `x` has it.

    >>> rawt.asarray([[[6, 9]]]).max_unpool2d(rawt.asarray([[[5, 2]]]), (2, 4)).tolist()
    [[[0, 0, 9, 0], [0, 6, 0, 0]]]
    """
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
    """The maximum of each window of volumes, channel by channel. NaN propagates.

    Args:
        x: (N, C, D, H, W), or (C, D, H, W), of any real dtype, which the result keeps.
        kernel_size: the elements in a window: an int, or one for each axis.
        stride: the step between windows: an int, or one for each axis. None means `kernel_size`.
        padding: elements at the ends that never win, and must not fill a window: an int, an int or
            a (before, after) pair for each axis, "valid" (none), or "same" for `ceil(size /
            stride)` outputs. An odd element goes after, or before with "same_lower".
        dilation: the step between a window's elements: an int, or one for each axis.
        ceil_mode: keep a last, partial window, unless it starts in the trailing padding. Named
            paddings ignore it.
        return_indices: also say where each window's first maximum, or first NaN, lies.

    Returns:
        (N, C, D', H', W'), with N only if `x` has it. Without `ceil_mode`,
        `W' = (W + before + after - dilation * (kernel_size - 1) - 1) // stride + 1`, and likewise
        for D and H.
        With `return_indices`, `(values, indices)` of that shape. An index is an int64 row-major
        offset in one channel's unpadded (D, H, W).

    >>> rawt.arange(8).reshape((1, 2, 2, 2)).max_pool3d((2, 2, 1)).tolist()
    [[[[6, 7]]]]
    """
    options = (kernel_size, stride, padding, dilation, ceil_mode)
    return _max_pool("max_pool3d", 3, x, return_indices, *options)


def max_unpool3d(x: TensorLike, /, indices: TensorLike, output_size: Ints) -> RawTensor:
    """Put the maxima of pooled volumes back where they were found, among zeros.

    Args:
        x: (N, C, D', H', W'), or (C, D', H', W').
        indices: integers of the shape of `x`, each a row-major offset in one channel's (D, H, W).
            Where one repeats, the last value wins.
        output_size: (D, H, W), or the full shape of the result.

    Returns:
        (N, C, D, H, W) in the dtype of `x`, with N only if `x` has it.

    >>> rawt.asarray([[[[9]]]]).max_unpool3d(rawt.asarray([[[[2]]]]), (2, 1, 2)).tolist()
    [[[[0, 0]], [[9, 0]]]]
    """
    return _max_unpool("max_unpool3d", 3, x, indices, output_size)
