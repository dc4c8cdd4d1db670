"""Finding and ordering. NaN is the largest value in a sort, and ties go to the first position."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from rawt import _dtypes
from rawt._backends import Spec
from rawt._core import base as _core
from rawt._core.base import new
from rawt._errors import ShapeError
from rawt._typing import Array, Operand, Shape, TensorLike
from rawt.ops._shared.results import ValuesIndices
from rawt.ops.indexing.gathering import checked_indices, true_positions
from rawt.ops.manipulation.joining import flat
from rawt.ops.manipulation.reshaping import along
from rawt.ops.reductions.totals import require_cells
from rawt.shapes._arguments import as_axis, as_int, require_choice, require_rank
from rawt.shapes._basic import reduced

if TYPE_CHECKING:
    from rawt._tensor.methods import RawTensor


def _orderable(op: str, x: TensorLike) -> tuple[Array, Spec]:
    array, spec = _core.unpack(op, x)
    _dtypes.require_kind(op, spec.dtype, "biuf")
    return spec.working.cast(array), spec


def _position(op: str, name: str, x: TensorLike, axis: int | None, keepdims: bool) -> RawTensor:
    array, spec = _orderable(op, x)
    shape = tuple(array.shape)
    axes = tuple(range(len(shape))) if axis is None else (as_axis(op, axis, shape),)
    require_cells(op, shape, axes)
    lanes, lane_axis = (flat(spec, array), 0) if axis is None else (array, axes[0])
    found = spec.indices.cast(getattr(spec.xp, name)(lanes, axis=lane_axis))
    return new(spec.xp.reshape(found, reduced(shape, axes, keepdims)), spec.indices)


def argmax(x: TensorLike, /, *, axis: int | None = None, keepdims: bool = False) -> RawTensor:
    """Where the first largest value, or the first NaN, is; in the flattened tensor by default."""
    return _position("argmax", "argmax", x, axis, keepdims)


def argmin(x: TensorLike, /, *, axis: int | None = None, keepdims: bool = False) -> RawTensor:
    """Where the first smallest value, or the first NaN, is; in the flattened tensor by default."""
    return _position("argmin", "argmin", x, axis, keepdims)


def _value_and_position(
    op: str, name: str, x: TensorLike, axis: int, keepdims: bool
) -> ValuesIndices:
    t = _core.tensor(op, x)
    spec, axis = t._spec, as_axis(op, axis, t.shape)
    indices = _position(op, name, t, axis, True)
    values = new(spec.xp.take_along_axis(t._array, indices._array, axis=axis), spec)
    shape = reduced(t.shape, (axis,), keepdims)
    return ValuesIndices(values.reshape(shape), indices.reshape(shape))


def max_reduce(x: TensorLike, /, axis: int, *, keepdims: bool = False) -> ValuesIndices:
    """The largest `values` along an axis, and their `indices`.

    >>> [part.tolist() for part in rawt.asarray([[1, 5, 5]]).max_reduce(1)]
    [[5], [1]]
    """
    return _value_and_position("max_reduce", "argmax", x, axis, keepdims)


def min_reduce(x: TensorLike, /, axis: int, *, keepdims: bool = False) -> ValuesIndices:
    """The smallest `values` along an axis, and their `indices`."""
    return _value_and_position("min_reduce", "argmin", x, axis, keepdims)


def unravelled(position: Any, shape: Shape) -> tuple[Any, ...]:
    """A row-major position, or an array of them, as one coordinate per axis."""
    coordinates = []
    for size in shape[:0:-1]:
        coordinates.append(position % (size or 1))
        position = position // (size or 1)
    return (position, *coordinates[::-1]) if shape else ()


def max_index(x: TensorLike, /) -> tuple[int, ...]:
    """The coordinates of the first largest value, as Python ints.

    >>> rawt.asarray([[1, 2], [9, 9]]).max_index()
    (1, 0)
    """
    return unravelled(_position("max_index", "argmax", x, None, False).item(), tuple(x.shape))


def min_index(x: TensorLike, /) -> tuple[int, ...]:
    """The coordinates of the first smallest value, as Python ints."""
    return unravelled(_position("min_index", "argmin", x, None, False).item(), tuple(x.shape))


def nonzero(x: TensorLike, /) -> tuple[RawTensor, ...]:
    """The coordinates of the nonzero elements in row-major order, one tensor per axis."""
    array, spec = _core.unpack("nonzero", x)
    require_rank("nonzero", array.shape, 1)
    coordinates = unravelled(true_positions(spec, spec.mask.cast(array)), tuple(array.shape))
    return tuple(new(part, spec.indices) for part in coordinates)


def sort(
    x: TensorLike, /, *, axis: int = -1, descending: bool = False, stable: bool = True
) -> RawTensor:
    """A copy sorted along an axis."""
    array, spec = _orderable("sort", x)
    axis = as_axis("sort", axis, array.shape)
    values = spec.xp.sort(array, axis=axis, descending=bool(descending), stable=bool(stable))
    return new(spec.cast(values), spec)


def _order(op: str, x: TensorLike, axis: int, descending: bool) -> tuple[Array, int]:
    array, spec = _orderable(op, x)
    axis = as_axis(op, axis, array.shape)
    order = spec.xp.argsort(array, axis=axis, descending=bool(descending), stable=True)
    return spec.indices.cast(order), axis


def argsort(
    x: TensorLike, /, *, axis: int = -1, descending: bool = False, stable: bool = True
) -> RawTensor:
    """The indices that sort `x` along an axis. Always stable, so that backends agree."""
    t = _core.tensor("argsort", x)
    return new(_order("argsort", t, axis, descending)[0], t._spec.indices)


def top_k(x: TensorLike, /, k: int, *, axis: int = -1, mode: str = "largest") -> ValuesIndices:
    """The `k` "largest" or "smallest" `values` along an axis, best first, and their `indices`.

    >>> [part.tolist() for part in rawt.asarray([3, 9, 1, 9]).top_k(2)]
    [[9, 9], [1, 3]]
    """
    t, count = _core.tensor("top_k", x), as_int("top_k", "k", k, 0)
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
    operands = [_core.tensor(op, x1), _core.tensor_or_scalar(op, x2)]
    spec = _core.common_spec(op, operands)
    _dtypes.require_kind(op, spec.dtype, "biuf")
    ordered, values = (spec.working.cast(_core.as_array(op, item, spec)) for item in operands)
    require_rank(op, ordered.shape, 1, 1)
    if sorter is not None:
        order = checked_indices(op, spec, sorter, ordered.shape, 0)
        if order.shape != ordered.shape:
            raise ShapeError(
                f"{op}: sorter has shape {tuple(order.shape)}; give it x1's, {tuple(ordered.shape)}"
            )
        ordered = spec.xp.take(ordered, order, axis=0)
    return new(spec.indices.cast(spec.xp.searchsorted(ordered, values, side=side)), spec.indices)
