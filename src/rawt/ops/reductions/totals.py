"""Reductions and running totals."""

from __future__ import annotations

from functools import partial

from rawt import _dtypes
from rawt._core.base import RawTensor, TensorLike, is_ready, new
from rawt._core.casts import converted
from rawt._core.operands import in_one_place, tensor, unpack
from rawt._core.promotion import promoted_unrounded
from rawt._core.spec import Spec
from rawt._core.summing import axes_of, terms
from rawt._typing import Array, DTypeLike, Ints, Scalar, Shape
from rawt.ops._shared.axes import along
from rawt.ops._shared.framing import needs_copy, of_windows
from rawt.ops._shared.overflow import may_overflow, unwrapped_totals
from rawt.ops._shared.reducing import count_true, orderable, reduce_with, require_cells
from rawt.ops.manipulation.joining import concat
from rawt.shapes import _basic
from rawt.shapes._arguments import as_axes, as_axis, as_int, as_shape, require_rank
from rawt.shapes._index import span


def _accumulator(op: str, x: TensorLike, dtype: DTypeLike) -> tuple[Array, Spec, Spec]:
    """The input, the spec that sums and products work in, and the spec of the result."""
    t = tensor(op, x)
    result = t._spec
    if dtype is None and result.is_plain:
        return t._array, result, result
    if dtype is not None:
        result = result.request(op, dtype)
        t = converted(op, t, result)
    elif result.dtype.kind in "biu":
        result = result.to(_dtypes.uint64 if result.dtype.kind == "u" else _dtypes.int64)
    working = result.working
    # The repaired sums widen their input a little at a time.
    return t._array if op.endswith("sum") else working.cast(t._array), working, result


def _may_wrap(op: str, x: TensorLike, spec: Spec, axes: Shape | None) -> bool:
    if spec.dtype.itemsize == 8 or spec.dtype.kind not in "iu":
        return False
    t = tensor(op, x)
    count = terms(t.shape, axes_of(axes, t.ndim))
    return 0 not in t.shape and may_overflow(t._spec, spec, count, op.endswith("prod"))


def _total(
    op: str, x: TensorLike, axis: Ints | None, dtype: DTypeLike, keepdims: bool
) -> RawTensor:
    if axis is None and dtype is None and is_ready(x) and x._spec.is_plain:
        # Nothing is left to check or cast.
        return new(getattr(x._spec.xp, op)(x._array, keepdims=bool(keepdims)), x._spec)
    if needs_copy(x):
        return of_windows(op, partial(_total, op, dtype=dtype), x, axis, keepdims)
    array, spec, result = _accumulator(op, x, dtype)
    axes = None if axis is None else as_axes(op, axis, array.shape)
    totals = reduce_with(getattr(spec.xp, op), spec, array, axes, keepdims, spec.native)
    if dtype is None and not spec.is_plain and _may_wrap(op, x, spec, axes):
        totals = unwrapped_totals(
            op,
            spec,
            totals,
            lambda floats: reduce_with(
                getattr(floats.xp, op), floats, floats.cast(array), axes, keepdims
            ),
        )
    return new(totals if result is spec else result.cast(totals), result)


def sum(
    x: TensorLike, /, *, axis: Ints | None = None, dtype: DTypeLike = None, keepdims: bool = False
) -> RawTensor:
    """The sum. Bools and signed integers give int64, unsigned ones uint64; halves add in float32.

    >>> rawt.ones(3000, dtype=rawt.float16).sum().item()
    3000.0
    """
    return _total("sum", x, axis, dtype, keepdims)


def prod(
    x: TensorLike, /, *, axis: Ints | None = None, dtype: DTypeLike = None, keepdims: bool = False
) -> RawTensor:
    """The product, in the dtypes that `sum` uses."""
    return _total("prod", x, axis, dtype, keepdims)


def sum_to(x: TensorLike, /, shape: Ints) -> RawTensor:
    """Sum a tensor down to a shape, as the gradient of a broadcast does.

    Args:
        x: any tensor. Bools and signed integers give int64, and unsigned ones uint64.
        shape: of the result. It must broadcast to the shape of `x`.

    >>> rawt.ones((4, 2, 3)).sum_to((2, 1)).tolist()
    [[12.0], [12.0]]
    """
    t, sizes = tensor("sum_to", x), as_shape("sum_to", shape)
    _basic.require_broadcast("sum_to", sizes, t.shape)
    axes = [i for i, size in enumerate(_basic.with_rank(sizes, t.ndim)) if size != t.shape[i]]
    return sum(t, axis=axes).reshape(sizes)


def running_axis(op: str, shape: Shape, axis: int | None) -> int:
    require_rank(op, shape, 1)
    if axis is None and len(shape) > 1:
        raise ValueError(f"{op}: shape {shape} has several axes; name one with axis=")
    return as_axis(op, axis or 0, shape)


def led_by(spec: Spec, totals: Array, axis: int, initial: Scalar | None) -> Array:
    if initial is None:
        return totals
    first = spec.full(_basic.replaced(tuple(totals.shape), axis, 1), initial)
    return spec.xp.concat([first, totals], axis=axis)


def _running(
    op: str, x: TensorLike, axis: int | None, dtype: DTypeLike, initial: int | None
) -> RawTensor:
    array, spec, result = _accumulator(op, x, dtype)
    axis = running_axis(op, tuple(array.shape), axis)
    totals = getattr(spec.xp, op)(array, axis=axis, dtype=spec.native)
    if dtype is None and not spec.is_plain and _may_wrap(op, x, spec, (axis,)):
        totals = unwrapped_totals(
            op, spec, totals, lambda floats: getattr(floats.xp, op)(floats.cast(array), axis=axis)
        )
    return new(result.cast(led_by(spec, totals, axis, initial)), result)


def cumulative_sum(
    x: TensorLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike = None,
    include_initial: bool = False,
) -> RawTensor:
    """Running sums along an axis, led by 0 if `include_initial`."""
    return _running("cumulative_sum", x, axis, dtype, 0 if include_initial else None)


def cumulative_prod(
    x: TensorLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike = None,
    include_initial: bool = False,
) -> RawTensor:
    """Running products along an axis, led by 1 if `include_initial`."""
    return _running("cumulative_prod", x, axis, dtype, 1 if include_initial else None)


def diff(
    x: TensorLike,
    /,
    *,
    axis: int = -1,
    n: int = 1,
    prepend: TensorLike | None = None,
    append: TensorLike | None = None,
) -> RawTensor:
    """The n-th differences of neighbours along an axis, after adding `prepend` and `append`."""
    x, prepend, append = in_one_place("diff", (x, prepend, append))
    t = tensor("diff", x)
    axis, order = as_axis("diff", axis, t.shape), as_int("diff", "n", n, 0)
    parts = [tensor("diff", part) for part in (prepend, t, append) if part is not None]
    array, spec, result = t._array, t._spec, t._spec
    if len(parts) > 1:
        _basic.concatenated("diff", [part.shape for part in parts], axis)
        result, spec, arrays = promoted_unrounded("diff", *parts)
        array = concat([new(part, spec) for part in arrays], axis=axis)._array
    subtract = spec.xp.not_equal if spec.dtype.kind == "b" else spec.xp.subtract
    for _ in range(order):
        if (size := array.shape[axis]) == 0:
            break
        later = along(array, axis, span(1, size))
        array = subtract(later, along(array, axis, slice(0, size - 1)))
    return new(spec.memory.copy(array) if array is t._array else result.cast(array), result)


def _extreme(op: str, x: TensorLike, axis: Ints | None, keepdims: bool) -> RawTensor:
    if needs_copy(x):
        return of_windows(op, partial(_extreme, op), x, axis, keepdims)
    array, working, spec = orderable(op, x)
    shape = array.shape
    axes = None if axis is None else as_axes(op, axis, shape)
    require_cells(op, shape, axes)
    found = reduce_with(getattr(working.xp, op), working, array, axes, keepdims)
    return new(found if working is spec else spec.cast(found), spec)


def max(x: TensorLike, /, *, axis: Ints | None = None, keepdims: bool = False) -> RawTensor:
    """The largest value; NaN if there is one."""
    return _extreme("max", x, axis, keepdims)


def min(x: TensorLike, /, *, axis: Ints | None = None, keepdims: bool = False) -> RawTensor:
    """The smallest value; NaN if there is one."""
    return _extreme("min", x, axis, keepdims)


def _test(op: str, x: TensorLike, axis: Ints | None, keepdims: bool) -> RawTensor:
    array, spec = unpack(op, x)
    mask, axes = spec.mask, None if axis is None else as_axes(op, axis, array.shape)
    return new(reduce_with(getattr(mask.xp, op), mask, mask.cast(array), axes, keepdims), mask)


def all(x: TensorLike, /, *, axis: Ints | None = None, keepdims: bool = False) -> RawTensor:
    """Whether every element is nonzero."""
    return _test("all", x, axis, keepdims)


def any(x: TensorLike, /, *, axis: Ints | None = None, keepdims: bool = False) -> RawTensor:
    """Whether some element is nonzero."""
    return _test("any", x, axis, keepdims)


def count_nonzero(
    x: TensorLike, /, *, axis: Ints | None = None, keepdims: bool = False
) -> RawTensor:
    """How many elements are nonzero."""
    array, spec = unpack("count_nonzero", x)
    axes = None if axis is None else as_axes("count_nonzero", axis, array.shape)
    return new(count_true(spec.indices, spec.mask.cast(array), axes, keepdims), spec.indices)
