"""Ordering. NaN is the largest value, and ties keep their order."""

from __future__ import annotations

from typing import Any, Literal

from rawt import _dtypes
from rawt._core.base import Operand, RawTensor, TensorLike, is_ready, new
from rawt._core.kernel import Kernel
from rawt._core.operands import compared_operands, tensor
from rawt._core.promotion import promoted_unrounded
from rawt._core.spec import Spec
from rawt._errors import ShapeError
from rawt._typing import Array
from rawt.ops._shared.indices import checked_indices
from rawt.ops._shared.ordering import in_dtype_of, sorted_order, sorted_values
from rawt.ops._shared.reducing import orderable
from rawt.ops._shared.results import ValuesIndices
from rawt.ops.elementwise.choosing import where
from rawt.shapes._arguments import as_axis, as_int, require_choice, require_rank


def sort(
    x: TensorLike, /, *, axis: int = -1, descending: bool = False, stable: bool = True
) -> RawTensor:
    """A copy sorted along an axis."""
    array, working, spec = orderable("sort", x)
    axis = as_axis("sort", axis, array.shape)
    return new(spec.cast(sorted_values(working, array, axis, bool(descending))), spec)


def argsort(
    x: TensorLike, /, *, axis: int = -1, descending: bool = False, stable: bool = True
) -> RawTensor:
    """The indices that sort `x` along an axis. Always stable, so that backends agree."""
    array, working, spec = orderable("argsort", x)
    axis = as_axis("argsort", axis, array.shape)
    return new(sorted_order(working, array, axis, bool(descending)), spec.indices)


@Kernel
def best_of_lanes(spec: Spec, x: Array, count: int, largest: bool) -> tuple[Array, Array]:
    """The first `count` values of a stable sort along the last axis, and their indices."""
    axis = x.ndim - 1
    indices = spec.memory.copy(sorted_order(spec, x, axis, largest)[..., :count])
    return spec.xp.take_along_axis(x, indices, axis=axis), indices


def top_k(
    x: TensorLike, /, k: int, *, axis: int = -1, mode: Literal["largest", "smallest"] = "largest"
) -> ValuesIndices:
    """The `k` best values along an axis, best first. NaN is the largest; ties keep their order.

    Args:
        x: a real tensor.
        k: from 0 to the size of the axis.
        axis: the one to search.
        mode: "largest" or "smallest".

    Returns:
        `(values, indices)`, both with the shape of `x` but `k` along `axis`. The indices are int64.

    >>> [part.tolist() for part in rawt.asarray([3, 9, 1, 9]).top_k(2)]
    [[9, 9], [1, 3]]
    """
    (array, working, spec), count = orderable("top_k", x), as_int("top_k", "k", k, 0)
    require_choice("top_k", "mode", mode, ("largest", "smallest"))
    xp, shape = working.xp, tuple(array.shape)
    place, last = as_axis("top_k", axis, shape), len(shape) - 1
    if count > shape[place]:
        raise ShapeError(f"top_k: k={count} exceeds axis {axis} of shape {shape}; ask for fewer")
    lanes = array if place == last else xp.moveaxis(array, place, last)
    values, indices = best_of_lanes(working, lanes, count, mode == "largest")
    if place != last:
        values, indices = (spec.memory.copy(xp.moveaxis(x, last, place)) for x in (values, indices))
    return ValuesIndices(new(spec.cast(values), spec), new(indices, spec.indices))


@Kernel
def places_in_order(spec: Spec, ordered: Array, values: Array, side: str) -> Array:
    working = spec.working
    return working.xp.searchsorted(working.cast(ordered), working.cast(values), side=side)


def _places_of_mixed(
    ordered: RawTensor, nearest: RawTensor, sought: Any, side: str, sorter: TensorLike | None
) -> RawTensor:
    """No element lies between a sought value and its nearest, so it goes on one side of that."""
    left = searchsorted(ordered, nearest, side="left", sorter=sorter)
    right = searchsorted(ordered, nearest, side="right", sorter=sorter)
    goes_left = nearest >= sought if side == "left" else nearest > sought
    is_nan = ~(nearest <= sought) & ~(nearest > sought)
    return where(goes_left, left, where(is_nan, ordered.shape[0], right))


def searchsorted(
    x1: TensorLike,
    x2: Operand,
    /,
    *,
    side: Literal["left", "right"] = "left",
    sorter: TensorLike | None = None,
) -> RawTensor:
    """Where each of `x2` would go in the ascending vector `x1`: "left" or "right" of its equals."""
    op = "searchsorted"
    require_choice(op, "side", side, ("left", "right"))
    if not (is_ready(x1) and is_ready(x2) and x1._spec is x2._spec):
        table, x2 = compared_operands(op, x1, x2)
        x1 = tensor(op, table)
        if mixed := in_dtype_of(op, x1, x2):
            return _places_of_mixed(x1, *mixed, side, sorter)
    _, spec, (ordered, values) = promoted_unrounded(op, x1, x2, numbers=True)
    _dtypes.require_kind(op, spec.dtype, "biuf")
    require_rank(op, ordered.shape, 1, 1)
    if sorter is not None:
        order = checked_indices(op, spec.indices, sorter, ordered.shape, 0)
        if order.shape != ordered.shape:
            raise ShapeError(
                f"{op}: sorter has shape {tuple(order.shape)}; give it x1's, {tuple(ordered.shape)}"
            )
        ordered = spec.xp.take(ordered, order, axis=0)
    return new(spec.indices.cast(places_in_order(spec, ordered, values, side)), spec.indices)
