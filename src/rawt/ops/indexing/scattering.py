"""Writing and accumulating by index arrays."""

from __future__ import annotations

from typing import NamedTuple

from rawt import _dtypes
from rawt._core.base import Operand, RawTensor, TensorLike, new
from rawt._core.kernel import Overwriting, Shortcut
from rawt._core.operands import find_tensor, in_one_place, tensor, unpack
from rawt._core.promotion import promoted_unrounded
from rawt._core.spec import Spec
from rawt._core.writing import assign, require_mutable, storable, store
from rawt._typing import Array, Ints, Reduce
from rawt.ops._shared.axes import stretched
from rawt.ops._shared.borders import pad_constant
from rawt.ops._shared.indices import checked_indices
from rawt.ops._shared.scatter import FOLDS, folding_spec, scattered
from rawt.ops.indexing.gathering import corner
from rawt.shapes._arguments import as_axis, as_shape, require_choice
from rawt.shapes._basic import broadcast, replaced, require_broadcast


def _require_reduce(op: str, spec: Spec, reduce: str | None) -> None:
    require_choice(op, "reduce", reduce, (None, *FOLDS))
    if reduce in ("min", "max"):
        _dtypes.require_kind(op, spec.dtype, "biuf")


def scatter(
    x: TensorLike,
    /,
    indices: TensorLike,
    shape: Ints,
    *,
    axis: int = 0,
    reduce: Reduce | None = None,
) -> RawTensor:
    """For axis 0, `result[indices[i, j], j] = x[i, j]` in a new tensor; the rest of it is 0.

    Args:
        x: the values to send, whose dtype the result has.
        indices: integers with the rank of `x`. They may be smaller, and do not broadcast.
        shape: of the result, and no smaller than `indices` on the other axes.
        axis: the one that is indexed.
        reduce: "add", "multiply", "min" or "max" folds the values sent to one element. With None
            the last wins.

    >>> rawt.asarray([1, 2, 3]).scatter(rawt.asarray([2, 0, 2]), (4,), reduce="add").tolist()
    [2, 0, 4, 0]
    """
    op = "scatter"
    x, indices = in_one_place(op, (x, indices))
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
    result = spec.zeros(reached)
    if reduce not in (None, "add"):  # the cells that are sent anything start from the identity
        identity = 1 if reduce == "multiply" else _dtypes.extremes(spec.dtype)[reduce == "min"]
        starts = spec.xp.broadcast_to(spec.full((), identity), sent)
        result = scattered(spec, result, positions, starts, axis, None)
    result = scattered(spec, result, positions, values, axis, reduce)
    margins = [(0, size - covered) for size, covered in zip(sizes, reached)]
    return new(pad_constant(spec, result, margins, spec.constant(0)), spec)


class _Writes(NamedTuple):
    spec: Spec  # to fold in: narrowing comes last
    base: Array
    positions: Array
    values: Array  # of the shape of `positions`
    axis: int


def _checked_writes(
    t: RawTensor, indices: TensorLike, values: Operand, axis: int, reduce: str | None
) -> _Writes:
    op, array, spec, shape = "scatter_into", t._array, t._spec, t.shape
    axis = as_axis(op, axis, shape)
    _require_reduce(op, spec, reduce)
    source = storable(op, values, spec)
    if reduce and (spec.dtype in _dtypes.HALVES or find_tensor(op, values) is not None):
        _, spec, (array, source) = promoted_unrounded(op, t, values, numbers=True)
    given = broadcast(op, tensor(op, indices).shape, tuple(source.shape), (1,) * len(shape))
    sent = replaced(shape, axis, given[axis])
    require_broadcast(op, given, sent)
    positions = stretched(spec, checked_indices(op, spec, indices, shape, axis), sent)
    source = stretched(spec, source, sent)
    return _Writes(spec, array, positions, source, axis)


def scatter_into(
    x: TensorLike,
    /,
    indices: TensorLike,
    values: Operand,
    *,
    axis: int = -1,
    reduce: Reduce | None = None,
) -> RawTensor:
    """A copy of `x` with `values` written at `indices` along an axis.

    Args:
        x: the tensor, whose shape and dtype the result has.
        indices: integer positions along `axis`. They broadcast with `values` and the tensor's other
            axes.
        values: a tensor or a number, of no higher kind than the tensor.
        axis: the one that is indexed.
        reduce: "add", "multiply", "min" or "max" folds the values into what is there. With None
            they replace it, and the last write to an element wins.

    >>> rawt.asarray([10, 20]).scatter_into(rawt.asarray([0, 0]), 1, reduce="add").tolist()
    [12, 20]
    """
    x, indices, values = in_one_place("scatter_into", (x, indices, values))
    t = tensor("scatter_into", x)
    result = scattered(*_checked_writes(t, indices, values, axis, reduce), reduce)
    return new(t._spec.cast(result), t._spec)


def scatter_into_(
    self: RawTensor,
    /,
    indices: TensorLike,
    values: Operand,
    *,
    axis: int = -1,
    reduce: Reduce | None = None,
) -> RawTensor:
    """Write `values` into the tensor at `indices` along an axis, and return it.

    Args:
        indices: integer positions along `axis`. They broadcast with `values` and the tensor's other
            axes.
        values: a tensor or a number, of no higher kind than the tensor.
        axis: the one that is indexed.
        reduce: "add", "multiply", "min" or "max" folds the values into what is there. With None
            they replace it, and the last write to an element wins.

    >>> rawt.asarray([10, 20]).scatter_into_(rawt.asarray([0, 0]), 1, reduce="add").tolist()
    [12, 20]
    """
    _, indices, values = in_one_place("scatter_into_", (self, indices, values))
    t = require_mutable("scatter_into_", self)
    spec, base, positions, source, axis = _checked_writes(t, indices, values, axis, reduce)
    if 0 in positions.shape:
        return self
    if spec is t._spec:
        store(t, scatter_over(spec, base, positions, source, axis, reduce))
    else:
        assign(t, ..., t._spec.cast(_scattered_apart(spec, base, positions, source, axis, reduce)))
    return self


def _scattered_apart(
    spec: Spec, base: Array, positions: Array, values: Array, axis: int, reduce: str | None
) -> Array:
    if any(map(spec.tracing.may_need_gradient, (base, values))):
        # Autograd keeps the operands, so they must not be the memory that is about to change.
        base, positions, values = map(spec.memory.copy, (base, positions, values))
    return scattered(spec, base, positions, values, axis, reduce)


@Overwriting
def scatter_over(
    spec: Spec, base: Array, positions: Array, values: Array, axis: int, reduce: str | None
) -> Array:
    """`scattered`, stored in `base`. Gives the array that holds the result."""
    is_direct = folding_spec(spec, base, positions, axis, reduce) is spec
    if is_direct and scatter_in_place(spec, base, positions, values, axis, reduce):
        return base
    result = _scattered_apart(spec, base, positions, values, axis, reduce)
    return spec.memory.write(base, ..., spec.cast(result))


@Shortcut
def scatter_in_place(
    spec: Spec, target: Array, indices: Array, values: Array, axis: int, reduce: str | None
) -> bool:
    """Whether `scatter_lanes` was done in `target` itself. The standard cannot."""
    return False
