"""Ordering. NaN is the largest value, and ties keep their order."""

from __future__ import annotations

from rawt import _dtypes
from rawt._core.base import Operand, RawTensor, TensorLike, new
from rawt._core.operands import tensor
from rawt._core.promotion import promoted
from rawt._errors import ShapeError
from rawt._typing import Array
from rawt.ops._shared.axes import along
from rawt.ops._shared.indices import checked_indices
from rawt.ops._shared.results import ValuesIndices
from rawt.ops.reductions.searching import orderable
from rawt.shapes._arguments import as_axis, as_int, require_choice, require_rank


def sort(
    x: TensorLike, /, *, axis: int = -1, descending: bool = False, stable: bool = True
) -> RawTensor:
    """A copy sorted along an axis."""
    array, spec = orderable("sort", x)
    axis = as_axis("sort", axis, array.shape)
    values = spec.xp.sort(array, axis=axis, descending=bool(descending), stable=bool(stable))
    return new(spec.cast(values), spec)


def _order(op: str, x: TensorLike, axis: int, descending: bool) -> tuple[Array, int]:
    array, spec = orderable(op, x)
    axis = as_axis(op, axis, array.shape)
    order = spec.xp.argsort(array, axis=axis, descending=bool(descending), stable=True)
    return spec.indices.cast(order), axis


def argsort(
    x: TensorLike, /, *, axis: int = -1, descending: bool = False, stable: bool = True
) -> RawTensor:
    """The indices that sort `x` along an axis. Always stable, so that backends agree."""
    t = tensor("argsort", x)
    return new(_order("argsort", t, axis, descending)[0], t._spec.indices)


def top_k(x: TensorLike, /, k: int, *, axis: int = -1, mode: str = "largest") -> ValuesIndices:
    """The `k` "largest" or "smallest" `values` along an axis, best first, and their `indices`.

    >>> [part.tolist() for part in rawt.asarray([3, 9, 1, 9]).top_k(2)]
    [[9, 9], [1, 3]]
    """
    t, count = tensor("top_k", x), as_int("top_k", "k", k, 0)
    require_choice("top_k", "mode", mode, ("largest", "smallest"))
    if count > t.shape[as_axis("top_k", axis, t.shape)]:
        raise ShapeError(f"top_k: k={count} exceeds axis {axis} of shape {t.shape}; ask for fewer")
    spec, (order, axis) = t._spec, _order("top_k", t, axis, mode == "largest")
    indices = spec.backend.copy(along(order, axis, slice(0, count)))
    values = spec.xp.take_along_axis(t._array, indices, axis=axis)
    return ValuesIndices(new(values, spec), new(indices, spec.indices))


def searchsorted(
    x1: TensorLike, x2: Operand, /, *, side: str = "left", sorter: TensorLike | None = None
) -> RawTensor:
    """Where each of `x2` would go in the ascending vector `x1`: "left" or "right" of its equals."""
    op = "searchsorted"
    require_choice(op, "side", side, ("left", "right"))
    spec, arrays = promoted(op, tensor(op, x1), x2, numbers=True)
    _dtypes.require_kind(op, spec.dtype, "biuf")
    ordered, values = map(spec.working.cast, arrays)
    require_rank(op, ordered.shape, 1, 1)
    if sorter is not None:
        order = checked_indices(op, spec, sorter, ordered.shape, 0)
        if order.shape != ordered.shape:
            raise ShapeError(
                f"{op}: sorter has shape {tuple(order.shape)}; give it x1's, {tuple(ordered.shape)}"
            )
        ordered = spec.xp.take(ordered, order, axis=0)
    return new(spec.indices.cast(spec.xp.searchsorted(ordered, values, side=side)), spec.indices)
