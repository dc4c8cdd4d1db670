"""Changing an array's shape, and rearranging its elements."""

from __future__ import annotations

from math import prod
from typing import Any

import numpy as np

from rawt._core.base import RawTensor
from rawt._interop.numpy.arguments import along_axis, is_number, on_host, only, place_of, read_only
from rawt._interop.numpy.functions import provides
from rawt.ops._shared.viewing import is_row_major
from rawt.ops.creation.filling import zeros
from rawt.ops.manipulation import joining, reshaping, sliding
from rawt.shapes._arguments import as_axes, as_axis, as_ints, as_shape, as_sizes


@provides("matrix_transpose", "linalg.matrix_transpose")
def matrix_transpose(x: RawTensor, /) -> RawTensor:
    return reshaping.matrix_transpose(x)


@provides()
def unstack(x: RawTensor, /, *, axis: int = 0) -> tuple[RawTensor, ...]:
    return reshaping.unstack(x, axis=axis)


def _resolved(order: str, a: RawTensor) -> str:
    """ "A" and "K" go by the layout in memory."""
    if order in ("A", "K") and (a.ndim < 2 or is_row_major(a)):
        return "C"
    if order in ("A", "K") and is_row_major(a.transpose()):
        return "F"
    if order in ("A", "K") and not a._spec.shares_memory:
        raise ValueError(f"order={order!r}: this tensor has no layout to follow; pass 'C' or 'F'")
    only("order", order, "F")
    return order


@provides()
def reshape(
    a: RawTensor,
    shape: Any = None,
    order: str = "C",
    *,
    newshape: Any = None,
    copy: bool | None = None,
) -> RawTensor:
    if order == "C" and copy is newshape is None:
        return reshaping.reshape(a, shape)
    shape = newshape if shape is None else shape  # its name in NumPy 2.0
    if order == "C" or _resolved(order, a) == "C":
        return reshaping.reshape(a, shape, copy=copy)
    reversed_shape = as_sizes("reshape", "shape", shape)[::-1]
    return reshaping.reshape(a.transpose(), reversed_shape, copy=copy).transpose()


@provides()
def ravel(a: RawTensor, order: str = "C") -> RawTensor:
    """A view only of elements that lie side by side."""
    a = a if order == "C" or _resolved(order, a) == "C" else a.transpose()
    return reshaping.flatten(a if is_row_major(a) else a.clone())


@provides("transpose", "permute_dims")
def transpose(a: RawTensor, axes: Any = None) -> RawTensor:
    if axes is None and a._array.ndim == 2:
        return reshaping.matrix_transpose(a)
    return reshaping.permute_dims(a, tuple(range(a.ndim))[::-1] if axes is None else axes)


@provides()
def swapaxes(a: RawTensor, axis1: int, axis2: int) -> RawTensor:
    return reshaping.swapaxes(a, axis1, axis2)


@provides()
def moveaxis(a: RawTensor, source: Any, destination: Any) -> RawTensor:
    return reshaping.moveaxis(a, source, destination)


@provides()
def rollaxis(a: RawTensor, axis: int, start: int = 0) -> RawTensor:
    axis, start = as_axis("rollaxis", axis, a.shape), start + a.ndim if start < 0 else start
    as_axis("rollaxis", start if start >= 0 else -a.ndim - 2, a.shape, 1)
    return reshaping.moveaxis(a, axis, start - 1 if axis < start else start)


@provides()
def squeeze(a: RawTensor, axis: Any = None) -> RawTensor:
    return reshaping.squeeze(a, axis)


@provides()
def expand_dims(a: RawTensor, axis: Any) -> RawTensor:
    return reshaping.expand_dims(a, axis)


def at_least(rank: int, t: RawTensor) -> RawTensor:
    if t.ndim >= rank:
        return t
    return at_least(2, t)[..., None] if rank == 3 else t[(None,) * (rank - t.ndim)]


def _at_least(rank: int) -> None:
    @provides(f"atleast_{rank}d")
    def widened(*arys: RawTensor) -> Any:
        return at_least(rank, *arys) if len(arys) == 1 else tuple(at_least(rank, t) for t in arys)


for _rank in (1, 2, 3):
    _at_least(_rank)


@provides()
def broadcast_to(array: RawTensor, shape: Any, subok: bool = False) -> RawTensor:
    return reshaping.broadcast_to(array, shape)


@provides()
def broadcast_arrays(*args: RawTensor, subok: bool = False) -> tuple[RawTensor, ...]:
    """One that has the common shape comes back as it is, and can still be written."""
    stretched = reshaping.broadcast_arrays(*args)
    return tuple([t if t.shape == wide.shape else wide for t, wide in zip(args, stretched)])


@provides()
def flip(m: RawTensor, axis: Any = None) -> RawTensor:
    return read_only(joining.flip(m, axis=axis))


@provides()
def fliplr(m: RawTensor) -> RawTensor:
    return flip(m, 1)


@provides()
def flipud(m: RawTensor) -> RawTensor:
    return flip(m, 0)


@provides()
def rot90(m: RawTensor, k: int = 1, axes: Any = (0, 1)) -> RawTensor:
    first, second = as_axes("rot90", axes, m.shape)
    if k % 2 == 0:
        return flip(m, axes) if k % 4 else m[...]
    return flip(m, second if k % 4 == 1 else first).swapaxes(first, second)


@provides()
def roll(a: RawTensor, shift: Any, axis: Any = None) -> RawTensor:
    if type(shift) is not int:
        shift = as_ints("roll", "shift", on_host(shift))
        if axis is None or is_number(axis) or len(axis) == 1:
            shift = sum(shift)
    return joining.roll(a, shift, axis=axis)


@provides()
def tile(A: RawTensor, reps: Any) -> RawTensor:
    return joining.tile(A, reps)


@provides()
def repeat(a: RawTensor, repeats: Any, axis: int | None = None) -> RawTensor:
    if isinstance(repeats, RawTensor) or is_number(repeats):
        return joining.repeat(a, repeats, axis=axis)
    a, axis = along_axis("repeat", a, axis)
    return a.take(np.arange(a.shape[axis]).repeat(on_host(repeats)), axis=axis)


@provides()
def resize(a: RawTensor, new_shape: Any) -> RawTensor:
    shape = as_shape("resize", new_shape)
    if not a.size:
        return zeros(shape, dtype=a.dtype, **place_of(a))
    return a.flatten().tile(-(-prod(shape) // a.size))[: prod(shape)].reshape(shape)


@provides("lib.stride_tricks.sliding_window_view")
def sliding_window_view(
    x: RawTensor,
    window_shape: Any,
    axis: Any = None,
    *,
    subok: bool = False,
    writeable: bool = False,
) -> RawTensor:
    only("writeable", writeable, False)
    return sliding.sliding_window_view(x, window_shape, axis)
