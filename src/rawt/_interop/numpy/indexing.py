"""Choosing elements, and finding and converting indices."""

from __future__ import annotations

from math import prod
from typing import Any

import numpy as np

from rawt import _dtypes
from rawt._core.base import RawTensor
from rawt._errors import ShapeError
from rawt._interop.numpy.arguments import (
    IN_DOUBLE,
    Indices,
    Operand,
    Out,
    Tensors,
    along_axis,
    as_indices,
    as_operand,
    as_tensor,
    guarded,
    on_host,
    only,
    place_of,
)
from rawt._interop.numpy.functions import provides
from rawt.ops._shared.indices import unravelled
from rawt.ops.creation.filling import zeros
from rawt.ops.elementwise import choosing
from rawt.ops.elementwise.dtypes import result_type
from rawt.ops.indexing import gathering
from rawt.ops.manipulation.joining import stack
from rawt.ops.manipulation.reshaping import broadcast_arrays
from rawt.shapes._arguments import as_axis, as_shape, require_choice, require_rank


@provides()
def where(condition: RawTensor, x: Operand = None, y: Operand = None, /) -> Any:
    if x is None or y is None:
        only("a choice", x if y is None else y, None)
        return nonzero(condition)
    for one in (x, y):
        if type(one) is RawTensor and one._spec.dtype.kind in "fc":
            return choosing.where(condition, x, y)
    with IN_DOUBLE:
        return choosing.where(condition, x, y)


@provides()
def select(
    condlist: Tensors, choicelist: Any, default: Operand = 0, *, like: RawTensor
) -> RawTensor:
    if len(condlist) != len(choicelist) or not condlist:
        raise ValueError("select: give one choice for each condition, and at least one")
    only("a condition's dtype", {t.dtype.name for t in condlist}, {"bool"})
    choices = [as_operand(choice, like) for choice in choicelist]
    # Numbers must meet the tensors' dtype, or two of them would choose their own.
    tensors = [x for x in (*choices, default) if isinstance(x, RawTensor)]
    if tensors:
        none = zeros((), dtype=result_type(*tensors), **place_of(like))
        default = where(zeros((), dtype=bool, **place_of(like)), none, default)
    for condition, choice in zip(condlist[::-1], choices[::-1]):
        default = where(condition, choice, default)
    result: RawTensor = default
    return result


@provides()
def piecewise(x: RawTensor, condlist: Any, funclist: Any, *args: Any, **kw: Any) -> RawTensor:
    only("a 0-d array", x.ndim > 0, True)
    masks = as_tensor(condlist, x).astype(bool)
    masks = masks[None] if masks.ndim == x.ndim else masks
    if len(funclist) - len(masks) not in (0, 1):
        raise ValueError("piecewise: give a function for each condition, and at most one more")
    result = zeros(x.shape, dtype=x.dtype, like=x)
    for mask, piece in zip([*masks, ~masks.any(axis=0)], funclist):
        if not callable(piece) or (chosen := x[mask]).size:
            values = piece(chosen, *args, **kw) if callable(piece) else piece
            result[mask] = as_tensor(values, x).astype(x.dtype)
    return result


def within(op: str, indices: RawTensor, size: int, mode: str) -> RawTensor:
    """With mode "raise", the op that takes the indices checks them."""
    require_choice(op, "mode", mode, ("raise", "wrap", "clip"))
    if mode == "raise" or not size:
        return indices
    return indices.astype(int) % size if mode == "wrap" else indices.clip(0, size - 1)


def _checked(op: str, indices: RawTensor, size: int, mode: str) -> RawTensor:
    """`within`, where an index may not count from the end."""
    if mode != "raise":
        return within(op, indices, size, mode).astype(int)
    error = ValueError(f"{op}: an index is out of range; use 0 to {size - 1}")
    return guarded(indices, (indices < 0) | (indices >= size), error).astype(int)


@provides()
def choose(a: Indices, choices: Tensors, out: Out = None, mode: str = "raise") -> RawTensor:
    places, *others = broadcast_arrays(_checked("choose", a, len(choices), mode), *choices)
    return stack(others).take_along_axis(places[None], axis=0)[0]


@provides()
def take(
    a: RawTensor, indices: RawTensor, axis: int | None = None, out: Out = None, mode: str = "raise"
) -> RawTensor:
    if axis is None:
        a, axis = a if a.ndim == 1 else a.flatten(), 0
    if mode != "raise" or indices._spec.dtype.kind not in "iu":
        size = a.shape[as_axis("take", axis, a.shape)]
        indices = within("take", as_indices(indices, a), size, mode)
    return gathering.take(a, indices, axis=axis)


@provides()
def take_along_axis(arr: RawTensor, indices: RawTensor, axis: int | None = -1) -> RawTensor:
    t, axis = along_axis("take_along_axis", arr, axis)
    return gathering.take_along_axis(t, indices, axis=axis)


def _true_places(mask: Any) -> Any:
    """Those of a constant are found on the host, so that a recorded function knows how many."""
    return flatnonzero(mask) if isinstance(mask, RawTensor) else np.flatnonzero(on_host(mask))


@provides()
def compress(condition: Any, a: RawTensor, axis: int | None = None, out: Out = None) -> RawTensor:
    require_rank("compress", np.shape(condition), 1, 1)
    t, axis = along_axis("compress", a, axis)
    return gathering.take(t, _true_places(condition), axis=axis)


@provides()
def extract(condition: Any, arr: RawTensor) -> RawTensor:
    return gathering.take(arr.flatten(), _true_places(condition))


@provides()
def nonzero(a: RawTensor) -> tuple[RawTensor, ...]:
    return a.nonzero()


@provides()
def flatnonzero(a: RawTensor) -> RawTensor:
    return a.flatten().nonzero()[0]


@provides()
def argwhere(a: RawTensor) -> RawTensor:
    return stack(a.nonzero(), axis=1) if a.ndim else argwhere(a[None])[:, :0]


@provides()
def ix_(*args: RawTensor) -> tuple[RawTensor, ...]:
    for t in args:
        require_rank("ix_", t.shape, 1, 1)
    lines = [flatnonzero(t) if t.dtype.kind == "b" else as_indices(t, t) for t in args]
    return tuple(
        t[(None,) * axis + (...,) + (None,) * (len(args) - axis - 1)]
        for axis, t in enumerate(lines)
    )


@provides()
def unravel_index(indices: Indices, shape: Any, order: str = "C") -> tuple[RawTensor, ...]:
    require_choice("unravel_index", "order", order, "CF")
    only("the kind of the indices", indices.dtype.kind, "i", "u")
    sizes, way = as_shape("unravel_index", shape), 1 if order == "C" else -1
    return unravelled(_checked("unravel_index", indices, prod(sizes), "raise"), sizes[::way])[::way]


@provides()
def ravel_multi_index(
    multi_index: Tensors, dims: Any, mode: Any = "raise", order: str = "C"
) -> RawTensor:
    op = "ravel_multi_index"
    require_choice(op, "order", order, "CF")
    only("the kind of the indices", all(t.dtype.kind in "iu" for t in multi_index), True)
    sizes = as_shape(op, dims)
    modes = [mode] * len(sizes) if isinstance(mode, str) else mode
    if not len(multi_index) == len(modes) == len(sizes):
        raise ShapeError(f"{op}: give an index, and a mode, for each axis of {sizes}")
    _dtypes.fit_scalar(op, prod(sizes), multi_index[0]._spec.indices.dtype)
    total: Any = 0
    for t, size, own in list(zip(multi_index, sizes, modes))[:: 1 if order == "C" else -1]:
        total = total * size + _checked(op, t, size, own)
    result: RawTensor = total
    return result


@provides()
def apply_along_axis(
    func1d: Any, axis: int, arr: RawTensor, *args: Any, **kwargs: Any
) -> RawTensor:
    axis = as_axis("apply_along_axis", axis, arr.shape)
    lanes = arr.moveaxis(axis, -1)
    if 0 in (others := lanes.shape[:-1]):
        raise ShapeError(f"apply_along_axis: shape {arr.shape} has no lane; check the size first")
    results = [
        as_tensor(func1d(lanes[place], *args, **kwargs), arr) for place in np.ndindex(others)
    ]
    shape = results[0].shape
    joined = stack(results).astype(results[0].dtype, copy=False).reshape(others + shape)
    return joined.moveaxis(range(len(others), joined.ndim), range(axis, axis + len(shape)))
