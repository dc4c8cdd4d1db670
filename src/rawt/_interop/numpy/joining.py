"""Joining arrays and splitting them."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np

from rawt._core.base import RawTensor
from rawt._errors import ShapeError
from rawt._interop.numpy.arguments import (
    Out,
    Tensors,
    along_axis,
    as_tensor,
    cast,
    is_number,
    on_host,
    only,
)
from rawt._interop.numpy.functions import provides
from rawt._interop.numpy.shapes import at_least
from rawt._typing import DTypeLike
from rawt.ops.manipulation import joining
from rawt.shapes._arguments import as_axis, as_int, require_rank
from rawt.shapes._basic import replaced, with_rank


def _as_asked(arrays: Tensors, dtype: Any, casting: str) -> Tensors:
    if dtype is not None:
        return [cast(t, dtype, casting) for t in arrays]
    only("casting", casting, "safe", "same_kind", "unsafe")
    return arrays


@provides("concatenate", "concat")
def concatenate(
    arrays: Tensors,
    /,
    axis: int | None = 0,
    out: Out = None,
    *,
    dtype: DTypeLike = None,
    casting: str = "same_kind",
) -> RawTensor:
    if dtype is not None or casting != "same_kind":
        arrays = _as_asked(arrays, dtype, casting)
    return joining.concat(arrays, axis=axis)


@provides()
def stack(
    arrays: Tensors,
    axis: int = 0,
    out: Out = None,
    *,
    dtype: DTypeLike = None,
    casting: str = "same_kind",
) -> RawTensor:
    if dtype is not None or casting != "same_kind":
        arrays = _as_asked(arrays, dtype, casting)
    return joining.stack(arrays, axis=axis)


@provides()
def hstack(tup: Tensors, *, dtype: DTypeLike = None, casting: str = "same_kind") -> RawTensor:
    parts = [t if t._array.ndim else t[None] for t in tup]
    return concatenate(parts, int(parts[0]._array.ndim > 1), dtype=dtype, casting=casting)


@provides()
def vstack(tup: Tensors, *, dtype: DTypeLike = None, casting: str = "same_kind") -> RawTensor:
    return concatenate(
        [t if t._array.ndim > 1 else at_least(2, t) for t in tup], dtype=dtype, casting=casting
    )


@provides()
def dstack(tup: Tensors) -> RawTensor:
    return concatenate([at_least(3, t) for t in tup], 2)


@provides()
def column_stack(tup: Tensors) -> RawTensor:
    return concatenate([t if t.ndim > 1 else t.reshape((t.size, 1)) for t in tup], 1)


@provides()
def block(arrays: Any, *, like: RawTensor) -> RawTensor:
    def joined(part: Any) -> tuple[RawTensor, int]:
        """And how deep its lists go."""
        if isinstance(part, tuple):
            raise TypeError("block: a tuple cannot arrange blocks; use lists")
        if not isinstance(part, list):
            return as_tensor(part, like), 0
        found = list(map(joined, part))
        if len(depths := {depth + 1 for _, depth in found}) != 1:
            raise ShapeError("block: a list is empty, or nested unevenly; give each one depth")
        rank = max(*depths, *(t.ndim for t, _ in found))
        parts = [t.reshape(with_rank(t.shape, rank)) for t, _ in found]
        return concatenate(parts, -min(depths)), min(depths)

    result, depth = joined(arrays)
    return result if depth else result.clone()


@provides()
def append(arr: RawTensor, values: RawTensor, axis: int | None = None) -> RawTensor:
    return joining.concat([arr, values], axis=axis)


def _positions(obj: Any) -> Any:
    return obj if isinstance(obj, slice | int | list | tuple) else on_host(obj)


@provides()
def delete(arr: RawTensor, obj: Any, axis: int | None = None) -> RawTensor:
    t, axis = along_axis("delete", arr, axis)
    return t.take(np.delete(np.arange(t.shape[axis]), _positions(obj)), axis=axis)


@provides()
def insert(arr: RawTensor, obj: Any, values: RawTensor, axis: int | None = None) -> RawTensor:
    (t, axis), places = along_axis("insert", arr, axis), _positions(obj)
    size = t.shape[axis]
    old, values = np.arange(size), cast(values, t.dtype)
    values = values.reshape(with_rank(values.shape, t.ndim))
    if not isinstance(places, slice) and not np.ndim(places):
        values = values.moveaxis(0, axis)
    count = len(np.insert(old, places, 0)) - size
    count = values.shape[axis] if count == 1 else count
    both = joining.concat([t, values.broadcast_to(replaced(t.shape, axis, count))], axis=axis)
    return both.take(np.insert(old, places, size + np.arange(count)), axis=axis)


@provides()
def array_split(ary: RawTensor, indices_or_sections: Any, axis: int = 0) -> Tensors:
    axis = as_axis("split", axis, ary.shape)
    cuts = indices_or_sections
    cuts = cuts if type(cuts) in (int, list) else on_host(cuts).tolist()
    if is_number(cuts):
        count = as_int("split", "the number of sections", int(cuts), 1)
        size, longer = divmod(ary.shape[axis], count)
        cuts = [i * size + min(i, longer) for i in range(1, count)]
    lead = (slice(None),) * axis
    return [ary[*lead, start:stop] for start, stop in pairwise([0, *cuts, None])]


@provides()
def split(ary: RawTensor, indices_or_sections: Any, axis: int = 0) -> Tensors:
    pieces = array_split(ary, indices_or_sections, axis)
    is_count = is_number(indices_or_sections) or getattr(indices_or_sections, "shape", 0) == ()
    if is_count and ary.shape[axis] % len(pieces):
        raise ShapeError(
            f"split: axis {axis} of shape {ary.shape} does not divide into {len(pieces)} equal "
            "sections; use array_split"
        )
    return pieces


def _splitting(name: str, least_rank: int, axis: int) -> None:
    @provides(name)
    def split_along(ary: RawTensor, indices_or_sections: Any) -> Tensors:
        require_rank(name, ary.shape, least_rank)
        return split(ary, indices_or_sections, min(axis, ary.ndim - 1))


_splitting("hsplit", 1, 1)
_splitting("vsplit", 2, 0)
_splitting("dsplit", 3, 2)


@provides()
def trim_zeros(filt: RawTensor, trim: str = "fb") -> RawTensor:
    only("trim", trim, "fb", "bf", "f", "b")
    only("the number of axes", filt.ndim, 1)
    (places,) = filt.nonzero()
    if not places.size:
        return filt[:0]
    return filt[int(places[0]) if "f" in trim else 0 : int(places[-1]) + 1 if "b" in trim else None]
