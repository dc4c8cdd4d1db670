"""A ufunc's `reduce`, `accumulate` and `at`."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce as fold
from itertools import accumulate as running
from typing import Any

import numpy as np

from rawt._core.base import RawTensor
from rawt._core.summing import terms
from rawt._core.writing import require_mutable
from rawt._errors import ShapeError
from rawt._interop.numpy import reductions
from rawt._interop.numpy.arguments import (
    IN_DOUBLE,
    Operand,
    Out,
    Target,
    Unsupported,
    as_indices,
    as_tensor,
    cast,
    place_of,
)
from rawt._interop.numpy.ufunc_table import UFUNCS
from rawt._transforms.loops import scanned
from rawt._typing import DTypeLike, Reduce
from rawt.ops.creation.filling import full
from rawt.ops.creation.ranges import arange
from rawt.ops.elementwise.choosing import where as select
from rawt.ops.elementwise.dtypes import result_type
from rawt.ops.manipulation.joining import concat, stack
from rawt.ops.reductions.running import cumulative_logsumexp, cumulative_max, cumulative_min
from rawt.shapes._arguments import as_axes, as_axis
from rawt.shapes._basic import reduced

_OWN: dict[Any, Callable[..., RawTensor]] = {
    np.add: reductions.sum,
    np.multiply: reductions.prod,
    np.maximum: reductions.max,
    np.minimum: reductions.min,
}
_RUNNING: dict[Any, Callable[..., RawTensor]] = {
    np.maximum: cumulative_max,
    np.minimum: cumulative_min,
    np.logaddexp: cumulative_logsumexp,
}
_LOGICAL = (np.logical_and, np.logical_or, np.logical_xor)
_IN_ANY_ORDER = {
    *(*_OWN, *_LOGICAL, np.bitwise_and, np.bitwise_or, np.bitwise_xor),
    *(np.fmax, np.fmin, np.hypot, np.logaddexp, np.logaddexp2),
}
SCATTERS: dict[Any, Reduce] = {
    np.add: "add",
    np.subtract: "add",
    np.multiply: "multiply",
    np.maximum: "max",
    np.minimum: "min",
}


def _prepared(ufunc: Any, array: RawTensor, dtype: Any) -> RawTensor:
    """In the dtype that the ufunc gives, so that a lane of one element has it too."""
    array = cast(array, bool if ufunc in _LOGICAL else dtype)
    none = full(0, 0, dtype=array.dtype, **place_of(array))
    with IN_DOUBLE:
        return array.astype(UFUNCS[ufunc](none, none).dtype, copy=False)


def reduce(
    ufunc: Any,
    array: RawTensor,
    axis: Any = 0,
    dtype: DTypeLike = None,
    out: Out = None,
    keepdims: bool = False,
    initial: Operand = None,
    where: RawTensor | None = None,
) -> RawTensor:
    if ufunc in (np.add, np.multiply):
        return _OWN[ufunc](array, axis, dtype, None, keepdims, initial, where)
    array, op = _prepared(ufunc, array, dtype), UFUNCS[ufunc]
    if ufunc in _OWN:
        return _OWN[ufunc](array, axis, None, keepdims, initial, where)
    axes = as_axes("reduce", axis, array.shape)
    if ufunc not in _IN_ANY_ORDER and (len(axes) > 1 or where is not None):
        raise Unsupported("several axes, or a mask, for a ufunc whose order matters")

    def filled(value: Any, shape: tuple[int, ...]) -> RawTensor:
        is_all_ones = ufunc is np.bitwise_and and value == -1
        t = full(shape, 0 if is_all_ones else value, dtype=array.dtype, **place_of(array))
        return ~t if is_all_ones else t

    if where is not None:
        if ufunc.identity is None:
            raise Unsupported("a mask for a ufunc that has no identity")
        array = select(where, array, filled(ufunc.identity, ()))
    kept, count = reduced(array.shape, axes, False), terms(array.shape, axes)
    rows = array.moveaxis(axes, range(len(axes))).reshape((count, *kept))
    first = initial if initial is not None or (count and ufunc is not np.hypot) else ufunc.identity
    if first is not None:
        rows = concat([filled(first, (1, *kept)), rows])
    if not len(rows):
        raise ShapeError(f"{ufunc.__name__}.reduce: there is nothing to reduce; pass initial=")
    while ufunc in _IN_ANY_ORDER and (half := len(rows) // 2):
        rows = concat([op(rows[:half], rows[half : 2 * half]), rows[2 * half :]])
    result: RawTensor = fold(op, rows).clone()
    return result.reshape(reduced(array.shape, axes, keepdims))


def accumulate(
    ufunc: Any, array: RawTensor, axis: int = 0, dtype: DTypeLike = None, out: Out = None
) -> RawTensor:
    if ufunc in (np.add, np.multiply):
        total = reductions.cumsum if ufunc is np.add else reductions.cumprod
        return total(array, as_axis("accumulate", axis, array.shape), dtype)
    if ufunc in _RUNNING:
        return _RUNNING[ufunc](
            _prepared(ufunc, array, dtype), axis=as_axis("accumulate", axis, array.shape)
        )
    rows, op = _prepared(ufunc, array, dtype).moveaxis(axis, 0), UFUNCS[ufunc]
    if ufunc in _IN_ANY_ORDER or len(rows) < 2:
        (rows,) = scanned(lambda a, b: [op(a[0], b[0])], [rows])
    else:
        rows = stack(list(running(rows, op)))
    return rows.moveaxis(0, axis).clone()


def at(ufunc: Any, a: Target, indices: Any, b: Operand = None) -> None:
    require_mutable(f"{ufunc.__name__}.at", a)
    if ufunc not in SCATTERS:
        raise Unsupported("`at` of this ufunc")
    values, target = as_tensor(b, a), a
    if values.dtype.kind == a.dtype.kind and not values.ndim:
        values = values.astype(a.dtype)
    if ufunc is np.subtract:
        values = -cast(values, result_type(a, values))
    given = as_tensor(indices, a) if isinstance(indices, list | np.ndarray | RawTensor) else None
    if given is not None and given.dtype.kind != "b":
        places = as_indices(given, a)
    else:
        target = a.flatten().clone()
        places = arange(a.size, **place_of(a)).reshape(a.shape)[indices]
    rest = target.shape[1:]
    values = values.broadcast_to(places.shape + rest).reshape((places.size, *rest))
    places = places.reshape((places.size, *(1,) * len(rest)))
    target.scatter_into_(places, values, axis=0, reduce=SCATTERS[ufunc])
    if target is not a:
        a[...] = target.reshape(a.shape)
