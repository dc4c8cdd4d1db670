"""Integers as bins: counting how often each occurs, and marking it."""

from __future__ import annotations

from functools import partial

from rawt import _dtypes
from rawt._config import settings
from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.operands import in_one_place, tensor, unpack
from rawt._core.promotion import same_place
from rawt._core.recording import recorder
from rawt._core.spec import Spec
from rawt._errors import ShapeError
from rawt._typing import Array, DTypeLike
from rawt.ops._shared.indices import checked_indices
from rawt.ops._shared.scatter import count_bins
from rawt.shapes._arguments import as_axis, as_int, as_size, require_rank
from rawt.shapes._basic import replaced


def _of_chunk(length: int, spec: Spec, bins: Array, weights: Array | None = None) -> Array:
    return count_bins(spec, bins, weights, length)


def _within(op: str, spec: Spec, bins: Array, length: int) -> Array:
    """A recorded shape cannot depend on values."""
    error = ValueError(
        f"{op}: in a recorded function x must be from 0 to minlength - 1, which is {length - 1}; "
        "pass a larger minlength"
    )
    is_outside = (bins < 0) | (bins >= length)
    return spec.tracing.guard(bins, is_outside, error) if settings().check_values else bins


def bincount(x: TensorLike, /, weights: TensorLike | None = None, minlength: int = 0) -> RawTensor:
    """How often each non-negative integer occurs in a vector, or the sum of its weights.

    Args:
        x: (n,), integers or bools.
        weights: (n,), real. None counts each as 1.
        minlength: the least length of the result. Under `jit` it is the length, and a larger
            value in `x` is a ValueError.

    Returns:
        A vector of `max(x.max() + 1, minlength)` int64 counts, or float64 sums of weights.

    >>> rawt.asarray([1, 3, 1]).bincount().tolist()
    [0, 2, 0, 1]
    """
    op = "bincount"
    x, weights = in_one_place(op, (x, weights))
    t, length = tensor(op, x), as_int(op, "minlength", minlength, 0)
    _dtypes.require_kind(op, t.dtype, "biu")
    require_rank(op, t.shape, 1, 1)
    spec, values = t._spec.indices, None
    if weights is not None:
        values, given = unpack(op, weights)
        _dtypes.require_kind(op, given.dtype, "biuf", "weights")
        spec = same_place(op, spec, given).to(_dtypes.float64)
        if tuple(values.shape) != t.shape:
            raise ShapeError(
                f"{op}: weights have shape {tuple(values.shape)}; give them x's, {t.shape}"
            )
        values = spec.cast(values)
    bins = spec.indices.cast(t._array)
    if length and (scope := recorder.get()) and not scope.can_read:
        bins = _within(op, spec.indices, bins, length)
    elif t.size:
        if t.min().item() < 0:
            raise ValueError(f"{op}: x has a negative value; shift it so that the least is 0")
        length = max(length, t.max().item() + 1)
    spec.require_room(op, (length,))
    if not t.size:
        return new(spec.zeros((length,)), spec)
    arrays = [bins, *([] if values is None else [values])]
    task = partial(_of_chunk, length)
    return new(spec.scheduler.map_totals(op, task, spec, [], arrays, length), spec)


def one_hot(
    indices: TensorLike, /, num_classes: int, *, axis: int = -1, dtype: DTypeLike = None
) -> RawTensor:
    """Zeros along a new axis, with a 1 at each of the indices.

    Args:
        indices: integers of any shape. A negative one counts from the end.
        num_classes: the size of the new axis.
        axis: where the new axis stands in the result.
        dtype: None means the default float.

    Returns:
        The shape of `indices`, with `num_classes` inserted at `axis`.

    >>> rawt.asarray([2, 0]).one_hot(3).tolist()
    [[0.0, 0.0, 1.0], [1.0, 0.0, 0.0]]
    """
    op = "one_hot"
    t, count = tensor(op, indices), as_size(op, "num_classes", num_classes, 0)
    spec = t._spec.to(_dtypes.default_float()) if dtype is None else t._spec.request(op, dtype)
    axis = as_axis(op, axis, t.shape, 1)
    shape, whole = (*t.shape[:axis], count, *t.shape[axis:]), spec.indices
    spec.require_room(op, shape)
    hot = whole.xp.reshape(checked_indices(op, spec, t, shape, axis), replaced(shape, axis, 1))
    if 0 in shape:
        return new(spec.zeros(shape), spec)
    classes = whole.xp.reshape(whole.arange(count), (count, *(1,) * (t.ndim - axis)))
    return new(spec.tracing.spoilt_with(spec.cast(hot == classes), hot), spec)
