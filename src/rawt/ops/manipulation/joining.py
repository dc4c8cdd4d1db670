"""Ops that copy cells into a new arrangement: joining, repeating, reversing, dilating."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import prod
from typing import Any

from rawt import _dtypes
from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.kernel import Kernel
from rawt._core.operands import in_one_place, unpack
from rawt._core.promotion import promoted, same_place
from rawt._core.spec import Spec
from rawt._errors import ShapeError, explaining
from rawt._typing import Array, Ints, Shape
from rawt.ops._shared.axes import along, flat
from rawt.shapes import _basic
from rawt.shapes._arguments import as_axes, as_axis, as_ints, as_size, as_sizes
from rawt.shapes._index import ascending_cells
from rawt.shapes._sizes import greater_of, is_symbolic, is_within


def _members(op: str, arrays: Any) -> tuple[Spec, list[Array]]:
    if type(arrays) not in (list, tuple):
        if not isinstance(arrays, Iterable):
            raise ValueError(
                f"{op}: expected a list or tuple of tensors, not {type(arrays).__name__}"
            )
        arrays = list(arrays)
    if not arrays:
        raise ValueError(f"{op}: there is nothing to join; pass at least one tensor")
    return promoted(op, *arrays)


def _joined_shape(spec: Spec, parts: list[Array], axis: int | None) -> Shape:
    shape = _basic.concatenated("concat", [part.shape for part in parts], axis)
    spec.require_room("concat", shape)
    return shape


def concat(arrays: Sequence[TensorLike], /, *, axis: int | None = 0) -> RawTensor:
    """Join tensors along an existing axis; `axis=None` flattens them first."""
    spec, parts = _members("concat", arrays)
    rank, refusals = parts[0].ndim, spec.backend.refusals
    if refusals and type(axis) is int and -rank <= axis < rank:
        for part in parts:
            if part.ndim != rank:  # PyTorch would pass over an empty vector
                break
        else:
            try:
                return new(spec.xp.concat(parts, axis=axis % rank), spec)
            except refusals:
                with explaining():
                    _joined_shape(spec, parts, axis)
                raise
    shape = _joined_shape(spec, parts, axis)
    if axis is None:
        parts, axis = [flat(spec, part) for part in parts], 0
    joined = spec.xp.concat(parts, axis=as_axis("concat", axis, shape))
    # A library may hand back the only part that has any cells.
    return new(spec.memory.copy(joined) if any(joined is part for part in parts) else joined, spec)


def stack(arrays: Sequence[TensorLike], /, *, axis: int = 0) -> RawTensor:
    """Join tensors of one shape along a new axis."""
    spec, parts = _members("stack", arrays)
    shape = tuple(parts[0].shape)
    for part in parts:
        if part.shape != shape:
            raise ShapeError(
                f"stack: shapes {shape} and {tuple(part.shape)} differ; broadcast or pad them"
            )
    axis = as_axis("stack", axis, shape, 1)
    spec.require_room("stack", (*shape[:axis], len(parts), *shape[axis:]))
    return new(spec.xp.stack(parts, axis=axis), spec)


def flip(x: TensorLike, /, *, axis: Ints | None = None) -> RawTensor:
    """A copy with the given axes reversed; all of them by default."""
    array, spec = unpack("flip", x)
    axes = as_axes("flip", axis, array.shape)
    return new(spec.fresh(spec.xp.flip(array, axis=axes) if axes else array, array), spec)


def roll(x: TensorLike, /, shift: Ints, *, axis: Ints | None = None) -> RawTensor:
    """Shift elements along axes, wrapping round; `axis=None` shifts the flattened tensor."""
    source, spec = unpack("roll", x)
    array = cells = flat(spec, source) if axis is None else source
    axes = [
        as_axis("roll", i, array.shape)
        for i in as_ints("roll", "axis", 0 if axis is None else axis)
    ]
    shifts = as_sizes("roll", "shift", shift)
    if len(shifts) not in (1, len(axes)):
        raise ValueError(f"roll: give one shift, or one for each axis, not {shift} for axis {axis}")
    for i, distance in zip(axes, shifts * len(axes)):
        size = array.shape[i]
        if is_symbolic(size) or is_symbolic(distance):  # so where the cut falls is not known
            places = spec.indices.arange(size) - spec.indices.count(distance)
            array = spec.xp.take(array, places % spec.indices.count(size), axis=i)
        elif size and (cut := -distance % size):
            ends = [along(array, i, slice(cut, size)), along(array, i, slice(0, cut))]
            array = spec.xp.concat(ends, axis=i)
    if array is cells:
        array = spec.memory.copy(array)
    return new(spec.xp.reshape(array, tuple(source.shape)) if axis is None else array, spec)


def _stretched(spec: Spec, array: Array, sizes: Shape, counts: Shape, shape: Shape) -> Array:
    """View `array` as `sizes`, broadcast that to `counts`, and copy it out as `shape`."""
    # Axes that stay at size 1 are left out, as libraries limit the rank.
    kept = [i for i, count in enumerate(counts) if count != 1]
    narrow = spec.xp.reshape(array, tuple([sizes[i] for i in kept]))
    wide = spec.xp.broadcast_to(narrow, tuple([counts[i] for i in kept]))
    return spec.xp.reshape(spec.memory.copy(wide), shape)


def tile(x: TensorLike, repetitions: Ints, /) -> RawTensor:
    """Repeat the whole tensor along each axis; the shorter of shape and counts is led by 1s."""
    array, spec = unpack("tile", x)
    factors = _basic.tile_factors("tile", tuple(array.shape), repetitions)
    sizes = tuple(n for _, size in factors for n in (1, size))
    counts = tuple(n for pair in factors for n in pair)
    shape = tuple(map(prod, factors))
    spec.require_room("tile", shape)
    return new(
        spec.zeros(shape) if 0 in shape else _stretched(spec, array, sizes, counts, shape), spec
    )


@Kernel
def repeat_cells(spec: Spec, array: Array, counts: int | Array, axis: int, total: int) -> Array:
    """By one count, or by a vector of them. `total` is the length that they give the axis."""
    xp, shape = spec.xp, tuple(array.shape)
    if not hasattr(counts, "ndim"):
        sizes, wide = (_basic.replaced(shape, axis, shape[axis], n) for n in (1, counts))
        return _stretched(spec, array, sizes, wide, _basic.replaced(shape, axis, total))
    ends = xp.cumulative_sum(counts, axis=0)
    sources = xp.searchsorted(ends, spec.indices.arange(total), side="right")
    return xp.take(array, spec.indices.cast(sources), axis=axis)


def _checked_counts(op: str, spec: Spec, repeats: Any, size: int) -> tuple[Array, int]:
    """A count for each cell, and their total."""
    given, kind = unpack(op, repeats)
    _dtypes.require_kind(op, kind.dtype, "iu", "repeats")
    same_place(op, spec, kind)
    _basic.require_broadcast(op, tuple(given.shape), (size,))
    xp, counts = spec.xp, spec.xp.broadcast_to(spec.indices.cast(given), (size,))
    if bool(xp.any(counts < 0)):
        raise ValueError(f"{op}: repeats has a negative count; counts must be 0 or more")
    # A float sum cannot wrap round, so it shows an absurd total.
    rough = int(xp.sum(spec.to(_dtypes.float32).cast(counts)))
    return counts, rough if rough > spec.memory.byte_limit else int(xp.sum(counts))


def repeat(x: TensorLike, repeats: int | TensorLike, /, *, axis: int | None = None) -> RawTensor:
    """Repeat each element along an axis, by one count or a count each; `axis=None` flattens first.

    >>> rawt.asarray([1, 2]).repeat(rawt.asarray([3, 1])).tolist()
    [1, 1, 1, 2]
    """
    op = "repeat"
    x, repeats = in_one_place(op, (x, repeats))
    array, spec = unpack(op, x)
    array = flat(spec, array) if axis is None else array
    shape = tuple(array.shape)
    axis = as_axis(op, 0 if axis is None else axis, shape)
    if _dtypes.as_scalar(repeats) is None and not is_symbolic(repeats):
        counts, total = _checked_counts(op, spec, repeats, shape[axis])
    else:
        counts = as_size(op, "repeats", repeats, 0)
        total = counts * shape[axis]
    shape = _basic.replaced(shape, axis, total)
    spec.require_room(op, shape)
    return new(
        spec.zeros(shape) if 0 in shape else repeat_cells(spec, array, counts, axis, total), spec
    )


def _steps(op: str, shape: Shape, factors: Sequence[int]) -> tuple[slice, ...]:
    steps = as_ints(op, "factors", factors, 1)
    if len(steps) != len(shape):
        raise ShapeError(f"{op}: {len(steps)} factors for shape {shape}; give one per axis")
    return tuple(
        slice(None, None, 1 if is_within(size, 1) else step) for size, step in zip(shape, steps)
    )


def dilate(x: TensorLike, /, factors: Sequence[int]) -> RawTensor:
    """Spread the elements apart, with zeros between neighbours.

    Args:
        x: any tensor.
        factors: the new step between elements for each axis, 1 or more.

    Returns:
        `(size - 1) * factor + 1` elements along each axis that has any.

    >>> rawt.asarray([1, 2, 3]).dilate([2]).tolist()
    [1, 0, 2, 0, 3]
    """
    array, spec = unpack("dilate", x)
    key = _steps("dilate", tuple(array.shape), factors)
    shape = tuple(greater_of((size - 1) * part.step + 1, 0) for size, part in zip(array.shape, key))
    spec.require_room("dilate", shape)
    return new(spec.memory.write(spec.zeros(shape), (*key, ...), array), spec)


def undilate(x: TensorLike, /, factors: Sequence[int]) -> RawTensor:
    """A copy of every `factor`-th element of each axis, starting with the first.

    Args:
        x: any tensor.
        factors: the step for each axis, 1 or more.

    Returns:
        `ceil(size / factor)` elements along each axis.

    >>> rawt.asarray([1, 0, 2, 0, 3]).undilate([2]).tolist()
    [1, 2, 3]
    """
    array, spec = unpack("undilate", x)
    steps = _steps("undilate", tuple(array.shape), factors)
    cells = [ascending_cells("undilate", step, size)[0] for size, step in zip(array.shape, steps)]
    return new(spec.memory.copy(array[(*cells, ...)]), spec)
