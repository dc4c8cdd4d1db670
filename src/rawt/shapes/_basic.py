"""Shape rules of the ops that have no window. Each takes the name of the op that asks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod
from typing import Any

from rawt._errors import ShapeError
from rawt._typing import Shape
from rawt.shapes._arguments import as_axis, as_pairs, as_sizes


def broadcast(op: str, *shapes: Shape) -> Shape:
    result: Shape = ()
    for shape in shapes:
        longer, shorter = (shape, result) if len(shape) > len(result) else (result, shape)
        lead = len(longer) - len(shorter)
        result = longer
        if not shorter or longer[lead:] == shorter:
            continue
        sizes = list(longer)
        for axis, size in enumerate(shorter, lead):
            if sizes[axis] == 1:
                sizes[axis] = size
            elif size != 1 and size != sizes[axis]:
                listed = " and ".join(str(tuple(shape)) for shape in shapes)
                raise ShapeError(
                    f"{op}: shapes {listed} do not broadcast; "
                    "counted from the right, sizes must be equal or 1"
                )
        result = tuple(sizes)
    return tuple(result)


def require_broadcast(op: str, shape: Shape, target: Shape) -> None:
    """`shape` must stretch to `target` and leave it unchanged."""
    rank = len(shape)
    if not rank or shape == (target if rank == len(target) else target[-rank:]):
        return
    if len(shape) > len(target) or any(
        size not in (1, wanted) for size, wanted in zip(shape[::-1], target[::-1])
    ):
        raise ShapeError(
            f"{op}: shape {tuple(shape)} does not broadcast to {tuple(target)}; "
            "counted from the right, each size must match or be 1"
        )


def replaced(shape: Shape, axis: int, *sizes: int) -> Shape:
    changed = list(shape)
    changed[axis : axis + 1] = sizes
    return tuple(changed)


def reduced(shape: Shape, axes: Sequence[int], keepdims: bool) -> Shape:
    sizes = []
    for axis, size in enumerate(shape):
        if axis not in axes:
            sizes.append(size)
        elif keepdims:
            sizes.append(1)
    return tuple(sizes)


def reshaped(op: str, shape: Shape, new: Any) -> Shape:
    sizes, count = as_sizes(op, "shape", new), prod(shape)
    known, unknown = 1, 0
    for size in sizes:
        if size >= 0:
            known *= size
        else:
            unknown += 1 if size == -1 else 2  # another negative size fails as two -1s do
    if not unknown and known == count:
        return sizes
    if unknown == 1 and known != 0 and count % known == 0:
        return tuple([size if size >= 0 else count // known for size in sizes])
    raise ShapeError(
        f"{op}: shape {tuple(shape)} has {count} elements, which cannot fill {sizes}; "
        "give sizes with that product, at most one of them -1"
    )


def concatenated(op: str, shapes: Sequence[Shape], axis: int | None) -> Shape:
    if not shapes:
        raise ValueError(f"{op}: there is nothing to join; pass at least one tensor")
    if axis is None:
        return (sum(map(prod, shapes)),)
    axis, joined = as_axis(op, axis, shapes[0]), list(shapes[0])
    for shape in shapes[1:]:
        sizes, length = list(shape), joined[axis]
        if len(sizes) == len(joined):
            joined[axis] = sizes[axis]
        if sizes != joined:
            raise ShapeError(
                f"{op}: shapes {tuple(shapes[0])} and {tuple(shape)} cannot be joined; "
                f"they must match on every axis but {axis}"
            )
        joined[axis] += length
    return tuple(joined)


def tile_factors(op: str, shape: Shape, repetitions: Any) -> list[tuple[int, int]]:
    """A (repetitions, size) pair for each axis of the result."""
    counts = as_sizes(op, "repetitions", repetitions, 0)
    rank = max(len(shape), len(counts))
    return list(zip(with_rank(counts, rank), with_rank(shape, rank)))


def with_rank(shape: Shape, rank: int) -> Shape:
    return (1,) * (rank - len(shape)) + tuple(shape)


def pad_widths(op: str, shape: Shape, widths: Any) -> tuple[list[tuple[int, int]], Shape]:
    """A (before, after) pair for every axis, and the padded shape."""
    given = as_pairs(op, "widths", widths)
    if len(given) > len(shape):
        raise ShapeError(
            f"{op}: {len(given)} pairs of widths for shape {shape}; give at most one per axis"
        )
    pairs = [(0, 0)] * (len(shape) - len(given)) + given
    result = tuple(size + before + after for size, (before, after) in zip(shape, pairs))
    if any(size < 0 for size in result):
        raise ShapeError(f"{op}: widths {given} crop more than shape {shape} holds; crop less")
    return pairs, result


def blocks(shape: Shape, limit: int) -> Iterator[tuple[slice, ...]]:
    """Row-major blocks of near-equal size that cover `shape`, of at most `limit` cells each."""
    cuts: list[list[slice]] = []
    room = max(limit, 1)
    for size in reversed(shape):
        pieces = -(-size // room)
        cuts.append([slice(size * i // pieces, size * (i + 1) // pieces) for i in range(pieces)])
        room = max(room // max(size, 1), 1)
    return product(*reversed(cuts))


def block_of(array: Any, key: tuple[slice, ...]) -> Any:
    """The part of an operand that broadcasts to one of `blocks`."""
    parts = key[len(key) - array.ndim :]
    return array[
        (*(slice(None) if size == 1 else part for size, part in zip(array.shape, parts)), ...)
    ]


def blocks_in_order(shape: Shape, limit: int, order: Sequence[int]) -> Iterator[tuple[slice, ...]]:
    """`blocks` for an array whose axes lie in memory in `order`, outermost first."""
    places = [order.index(axis) for axis in range(len(shape))]
    for key in blocks(tuple([shape[axis] for axis in order]), limit):
        yield tuple([key[place] for place in places])
