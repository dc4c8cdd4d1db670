"""Slices given as numbers."""

from __future__ import annotations

from collections.abc import Sequence

from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.casts import converted
from rawt._core.operands import tensor
from rawt._core.promotion import promoted_unrounded
from rawt._errors import ShapeError
from rawt._typing import Shape
from rawt.ops._shared.viewing import sliced
from rawt.ops.indexing.assignment import setitem
from rawt.ops.indexing.reading import getitem
from rawt.shapes._arguments import as_sizes, is_sequence
from rawt.shapes._basic import with_rank
from rawt.shapes._index import span


def get_slice(x: TensorLike, /, bounds: Sequence[Sequence[int]]) -> RawTensor:
    """A view of a block whose bounds are given as numbers. The ends are inclusive.

    Args:
        x: any tensor.
        bounds: a (start, end, drop) triple for each axis. A negative bound counts from the end. A
            true `drop` removes the axis, whose start must then equal its end.

    Returns:
        `end - start + 1` elements along each axis that is not dropped.

    >>> rawt.asarray([[1, 2, 3], [4, 5, 6]]).get_slice([(1, 1, 1), (0, 1, 0)]).tolist()
    [4, 5]
    """
    op = "get_slice"
    t = tensor(op, x)
    triples = [as_sizes(op, "bounds", row) for row in bounds] if is_sequence(bounds) else [()]
    if len(triples) != t.ndim or any(len(triple) != 3 for triple in triples):
        raise ShapeError(
            f"{op}: bounds {bounds} for shape {t.shape}; give one (start, end, drop) per axis"
        )
    key: list[int | slice] = []
    for size, (start, end, drop) in zip(t.shape, triples):
        first, stop = start + size if start < 0 else start, (end + size if end < 0 else end) + 1
        if not 0 <= first <= stop <= size:
            raise IndexError(
                f"{op}: bounds {bounds} are out of range for shape {t.shape}; the end is inclusive"
            )
        if drop and stop - first != 1:
            raise ShapeError(
                f"{op}: bounds {bounds} drop an axis of size {stop - first}; make start equal end"
            )
        key.append(first if drop else span(first, stop))
    return sliced(t, tuple(key))


def slice_at(op: str, shape: Shape, location: Sequence[int], part: Shape) -> tuple[slice, ...]:
    starts = as_sizes(op, "location", location)
    if len(starts) != len(shape) or len(part) > len(shape):
        raise ShapeError(
            f"{op}: location {starts} and shape {part} for shape {shape}; give one start per axis"
        )
    key = []
    for size, start, length in zip(shape, starts, with_rank(part, len(shape))):
        first = start + size if start < 0 else start
        if not 0 <= first <= size - length:
            raise IndexError(
                f"{op}: shape {part} at {starts} runs outside shape {shape}; move or trim it"
            )
        key.append(slice(first, first + length))
    return tuple(key)


def add_slice(x: TensorLike, /, location: Sequence[int], y: TensorLike) -> RawTensor:
    """A copy of `x`, in the promoted dtype, with `y` added to one block.

    Args:
        x: any tensor, whose shape the result has.
        location: the block's first element, with an int for each axis. Negatives count from the
            end.
        y: gives the block its shape, and must fit. Leading axes that it lacks have size 1.

    >>> rawt.zeros(4).add_slice([1], rawt.ones(2)).tolist()
    [0.0, 1.0, 1.0, 0.0]
    """
    own, spec, (array, addend) = promoted_unrounded("add_slice", x, y)
    key = slice_at("add_slice", tuple(array.shape), location, tuple(addend.shape))
    result = new(spec.memory.copy_as_laid_out(array), spec)
    setitem(result, key, getitem(new(array, spec), key) + new(addend, spec))
    return converted("add_slice", result, own)
