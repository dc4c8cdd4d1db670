"""Writing and accumulating by index arrays."""

from __future__ import annotations

from rawt import _dtypes
from rawt._backends import Spec
from rawt._core.base import Operand, RawTensor, TensorLike, new
from rawt._core.operands import find_tensor, tensor, unpack
from rawt._core.promotion import promoted, same_place
from rawt._core.writing import storable
from rawt._errors import ShapeError
from rawt._typing import Ints
from rawt.ops._shared.borders import pad_constant
from rawt.ops._shared.indices import checked_indices
from rawt.ops._shared.scatter import FOLDS, scattered
from rawt.ops.indexing.gathering import corner
from rawt.shapes._arguments import as_axis, as_int, as_shape, require_choice, require_rank
from rawt.shapes._basic import broadcast, replaced, require_broadcast


def _require_reduce(op: str, spec: Spec, reduce: str | None) -> None:
    require_choice(op, "reduce", reduce, (None, *FOLDS))
    if reduce in ("min", "max"):
        _dtypes.require_kind(op, spec.dtype, "biuf")


def scatter(
    x: TensorLike, /, indices: TensorLike, shape: Ints, *, axis: int = 0, reduce: str | None = None
) -> RawTensor:
    """For axis 0, `result[indices[i, j], j] = x[i, j]` in a new tensor; cells sent nothing are 0.

    Where an index repeats the last write wins, unless `reduce` is "add", "multiply", "min" or
    "max". `indices` has the rank of `x`, may be smaller, and does not broadcast.

    >>> rawt.asarray([1, 2, 3]).scatter(rawt.asarray([2, 0, 2]), (4,), reduce="add").tolist()
    [2, 0, 4, 0]
    """
    op = "scatter"
    (array, spec), sizes = unpack(op, x), as_shape(op, shape)
    axis, sent = as_axis(op, axis, array.shape), tensor(op, indices).shape
    _require_reduce(op, spec, reduce)
    values = array[corner(op, array.shape, sent, None)]
    corner(op, sizes, sent, axis)
    spec.require_room(op, sizes)
    positions, reached = (
        checked_indices(op, spec, indices, sizes, axis),
        replaced(sent, axis, sizes[axis]),
    )
    if reduce in (None, "add"):
        result = scattered(spec, spec.zeros(reached), positions, values, axis, reduce)
    else:
        identity = 1 if reduce == "multiply" else _dtypes.extremes(spec.dtype)[reduce == "min"]
        result = scattered(spec, spec.full(reached, identity), positions, values, axis, reduce)
        hit = scattered(
            spec.mask, spec.mask.zeros(reached), positions, spec.mask.full(sent, True), axis, None
        )
        result = spec.xp.where(hit, result, spec.constant(0))
    margins = [(0, size - covered) for size, covered in zip(sizes, reached)]
    return new(pad_constant(spec, result, margins, spec.constant(0)), spec)


def scatter_into(
    x: TensorLike,
    /,
    indices: TensorLike,
    values: Operand,
    *,
    axis: int = -1,
    reduce: str | None = None,
) -> RawTensor:
    """A copy of `x` with `values` written at `indices` along an axis.

    `indices` and `values` broadcast with each other and with the other axes of `x`. Where an
    index repeats the last write wins, unless `reduce` ("add", "multiply", "min" or "max") folds
    the values into what `x` holds. The result has the dtype of `x`.

    >>> rawt.asarray([10, 20]).scatter_into(rawt.asarray([0, 0]), 1, reduce="add").tolist()
    [12, 20]
    """
    op = "scatter_into"
    array, spec = unpack(op, x)
    shape, axis = tuple(array.shape), as_axis(op, axis, array.shape)
    _require_reduce(op, spec, reduce)
    source, working = storable(op, values, spec), spec
    if reduce and (sent_tensor := find_tensor(op, values)) is not None:
        working, (array, source) = promoted(op, x, sent_tensor)  # fold first, narrow last
    given = broadcast(op, tensor(op, indices).shape, tuple(source.shape), (1,) * len(shape))
    sent = replaced(shape, axis, given[axis])
    require_broadcast(op, given, sent)
    positions = spec.xp.broadcast_to(checked_indices(op, spec, indices, shape, axis), sent)
    result = scattered(working, array, positions, spec.xp.broadcast_to(source, sent), axis, reduce)
    return new(spec.cast(result), spec)


def bincount(x: TensorLike, /, weights: TensorLike | None = None, minlength: int = 0) -> RawTensor:
    """How often each non-negative integer occurs in a vector, or the sum of its `weights`.

    As in NumPy, counts are int64 and sums of weights are float64.

    >>> rawt.asarray([1, 3, 1]).bincount().tolist()
    [0, 2, 0, 1]
    """
    op = "bincount"
    t, length = tensor(op, x), as_int(op, "minlength", minlength, 0)
    _dtypes.require_kind(op, t.dtype, "biu")
    require_rank(op, t.shape, 1, 1)
    spec = t._spec.indices
    values = spec.xp.broadcast_to(spec.constant(1), t.shape)
    if weights is not None:
        values, given = unpack(op, weights)
        _dtypes.require_kind(op, given.dtype, "biuf", "weights")
        spec = same_place(op, spec, given).to(_dtypes.float64)
        if tuple(values.shape) != t.shape:
            raise ShapeError(
                f"{op}: weights have shape {tuple(values.shape)}; give them x's, {t.shape}"
            )
    if t.size:
        if t.min().item() < 0:
            raise ValueError(f"{op}: x has a negative value; shift it so that the least is 0")
        length = max(length, t.max().item() + 1)
    spec.require_room(op, (length,))
    bins = spec.indices.cast(t._array)
    return new(scattered(spec, spec.zeros((length,)), bins, spec.cast(values), 0, "add"), spec)
