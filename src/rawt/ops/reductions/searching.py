"""Finding extremes and nonzero cells. A tie, or NaN, goes to the first position."""

from __future__ import annotations

from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.operands import tensor, unpack
from rawt.ops._shared.axes import flat
from rawt.ops._shared.indices import true_positions, unravelled
from rawt.ops._shared.reducing import orderable, require_cells
from rawt.ops._shared.results import ValuesIndices
from rawt.shapes._arguments import as_axis, require_rank
from rawt.shapes._basic import reduced


def _position(op: str, name: str, x: TensorLike, axis: int | None, keepdims: bool) -> RawTensor:
    array, spec, _ = orderable(op, x)
    shape, indices, find = array.shape, spec.indices, getattr(spec.xp, name)
    axes = None if axis is None else (as_axis(op, axis, shape),)
    if 0 in shape:
        require_cells(op, shape, axes)
    found = find(flat(spec, array), axis=0) if axes is None else find(array, axis=axes[0])
    if keepdims:
        found = spec.xp.reshape(found, reduced(shape, axes or range(len(shape)), True))
    return new(indices.cast(found), indices)


def argmax(x: TensorLike, /, *, axis: int | None = None, keepdims: bool = False) -> RawTensor:
    """Where the first largest value, or the first NaN, is; in the flattened tensor by default."""
    return _position("argmax", "argmax", x, axis, keepdims)


def argmin(x: TensorLike, /, *, axis: int | None = None, keepdims: bool = False) -> RawTensor:
    """Where the first smallest value, or the first NaN, is; in the flattened tensor by default."""
    return _position("argmin", "argmin", x, axis, keepdims)


def _value_and_position(
    op: str, name: str, x: TensorLike, axis: int, keepdims: bool
) -> ValuesIndices:
    t = tensor(op, x)
    spec, axis = t._spec, as_axis(op, axis, t.shape)
    indices = _position(op, name, t, axis, True)
    values = new(spec.xp.take_along_axis(t._array, indices._array, axis=axis), spec)
    shape = reduced(t.shape, (axis,), keepdims)
    return ValuesIndices(values.reshape(shape), indices.reshape(shape))


def max_reduce(x: TensorLike, /, axis: int, *, keepdims: bool = False) -> ValuesIndices:
    """The largest values along an axis, and where they are. A tie or NaN gives the first.

    Args:
        x: a real tensor.
        axis: the one to reduce, which must not be empty.
        keepdims: keep that axis, with size 1.

    Returns:
        `(values, indices)`, both with the shape of `x` less `axis`. The indices are int64.

    >>> [part.tolist() for part in rawt.asarray([[1, 5, 5]]).max_reduce(1)]
    [[5], [1]]
    """
    return _value_and_position("max_reduce", "argmax", x, axis, keepdims)


def min_reduce(x: TensorLike, /, axis: int, *, keepdims: bool = False) -> ValuesIndices:
    """The smallest values along an axis, and where they are. A tie or NaN gives the first.

    Args:
        x: a real tensor.
        axis: the one to reduce, which must not be empty.
        keepdims: keep that axis, with size 1.

    Returns:
        `(values, indices)`, both with the shape of `x` less `axis`. The indices are int64.

    >>> [part.tolist() for part in rawt.asarray([[1, 5, 5]]).min_reduce(1)]
    [[1], [0]]
    """
    return _value_and_position("min_reduce", "argmin", x, axis, keepdims)


def max_index(x: TensorLike, /) -> tuple[int, ...]:
    """The coordinates of the first largest value, or the first NaN, in row-major order.

    Args:
        x: a real tensor of any shape that has elements.

    Returns:
        A tuple with a Python int for each axis.

    >>> rawt.asarray([[2, 1], [9, 9]]).max_index()
    (1, 0)
    """
    return unravelled(_position("max_index", "argmax", x, None, False).item(), tuple(x.shape))


def min_index(x: TensorLike, /) -> tuple[int, ...]:
    """The coordinates of the first smallest value, or the first NaN, in row-major order.

    Args:
        x: a real tensor of any shape that has elements.

    Returns:
        A tuple with a Python int for each axis.

    >>> rawt.asarray([[2, 1], [9, 9]]).min_index()
    (0, 1)
    """
    return unravelled(_position("min_index", "argmin", x, None, False).item(), tuple(x.shape))


def nonzero(x: TensorLike, /) -> tuple[RawTensor, ...]:
    """The coordinates of the nonzero elements in row-major order, one tensor per axis."""
    array, spec = unpack("nonzero", x)
    require_rank("nonzero", array.shape, 1)
    coordinates = unravelled(true_positions(spec, spec.mask.cast(array)), tuple(array.shape))
    return tuple(new(part, spec.indices) for part in coordinates)
