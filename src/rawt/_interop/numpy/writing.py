"""The functions that write to their first argument."""

from __future__ import annotations

from typing import Any

from rawt._core.base import RawTensor
from rawt._core.writing import require_mutable
from rawt._errors import ShapeError
from rawt._interop.numpy.arguments import (
    Indices,
    Operand,
    Target,
    as_kind,
    cast,
    only,
    place_of,
)
from rawt._interop.numpy.functions import provides
from rawt._interop.numpy.indexing import within
from rawt._interop.numpy.shapes import resize
from rawt.ops._shared.viewing import is_row_major
from rawt.ops.creation.ranges import arange
from rawt.ops.elementwise.choosing import where as select
from rawt.shapes._arguments import require_rank
from rawt.shapes._basic import require_broadcast


@provides()
def copyto(
    dst: Target, src: Operand, casting: str = "same_kind", where: RawTensor | None = None
) -> None:
    require_mutable("copyto", dst)
    values = as_kind(src, dst, dst.dtype, casting)
    if where is not None:
        only("the dtype of where", where.dtype.name, "bool")
        require_broadcast("copyto", where.shape, dst.shape)
        values = select(where, values, dst)
    dst[...] = values


def write_flat(t: RawTensor, key: Any, values: Any) -> None:
    """`t.flat[key] = values`, whatever the layout of `t`."""
    t = require_mutable("assignment", t)
    line = t.flatten()
    line[key] = values
    if not is_row_major(t):
        t[...] = line.reshape(t.shape)


@provides()
def put(a: Target, ind: Indices, v: RawTensor, mode: str = "raise") -> None:
    if v.size:
        places = within("put", ind.flatten(), a.size, mode)
        write_flat(a, places, resize(cast(v, a.dtype), places.shape))


@provides()
def put_along_axis(arr: Target, indices: RawTensor, values: RawTensor, axis: int | None) -> None:
    if axis is None:
        write_flat(arr, indices, cast(values, arr.dtype))
    else:
        require_rank("put_along_axis", indices.shape, arr.ndim, arr.ndim)
        arr.scatter_into_(indices, cast(values, arr.dtype), axis=axis)


def _mask_for(op: str, mask: RawTensor, target: RawTensor) -> RawTensor:
    if mask.size != require_mutable(op, target).size:
        raise ShapeError(f"{op}: mask has shape {mask.shape}; give it the array's, {target.shape}")
    return mask.reshape(target.shape).astype(bool, copy=False)


@provides()
def putmask(a: Target, /, mask: RawTensor, values: RawTensor) -> None:
    mask = _mask_for("putmask", mask, a)
    if values.size:
        values = cast(values, a.dtype)
        a[...] = select(mask, resize(values, a.shape if values.size > 1 else ()), a)


@provides()
def place(arr: Target, mask: RawTensor, vals: RawTensor) -> None:
    mask = _mask_for("place", mask, arr)
    if vals.size:
        turns = (mask.flatten().cumulative_sum() - 1) % vals.size
        arr[...] = select(mask, cast(vals, arr.dtype).flatten()[turns].reshape(arr.shape), arr)
    elif mask.any():
        raise ValueError("place: vals is empty; give at least one value")


@provides()
def fill_diagonal(a: Target, val: RawTensor, wrap: bool = False) -> None:
    require_rank("fill_diagonal", a.shape, 2)
    if a.ndim > 2 and len(set(a.shape)) > 1:
        raise ShapeError(f"fill_diagonal: shape {a.shape} has several sizes; give each axis one")
    if wrap and a.ndim == 2:
        put(a, arange(0, a.size, a.shape[1] + 1, **place_of(a)), val)
    elif val.size:
        places = arange(min(a.shape), **place_of(a))
        a[(places,) * a.ndim] = resize(cast(val, a.dtype), places.shape)
