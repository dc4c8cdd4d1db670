"""NumPy's indexing rules, as a plan that uses only what every backend can do."""

from __future__ import annotations

import operator
from typing import Any, NamedTuple

from rawt._errors import ShapeError, TraceError
from rawt._typing import Shape
from rawt.shapes._basic import broadcast
from rawt.shapes._sizes import (
    greater_of,
    is_symbolic,
    is_symbolic_int,
    is_within,
    lesser_of,
    steps_between,
)


class Pick(NamedTuple):
    """An index array or mask, and the axes of the sliced tensor that it selects from."""

    array: Any
    is_mask: bool
    axes: tuple[int, ...]


class IndexPlan(NamedTuple):
    """Apply `key`, reverse the axes in `flips`, then apply `picks`."""

    key: tuple[int | slice | None, ...]  # every step is positive and every bound in range
    sliced: Shape
    flips: tuple[int, ...]
    picks: tuple[Pick, ...]
    position: int  # where the picked axes stand in the result

    @property
    def picked_axes(self) -> list[int]:
        return [axis for pick in self.picks for axis in pick.axes]

    @property
    def kept_axes(self) -> list[int]:
        picked = self.picked_axes
        return [axis for axis in range(len(self.sliced)) if axis not in picked]

    def flips_after(self, picked_rank: int) -> tuple[int, ...]:
        """Where the axes in `flips` stand once the picks have been applied."""
        places = map(self.kept_axes.index, self.flips)
        return tuple([place + picked_rank * (place >= self.position) for place in places])

    def result(self, picked: Shape) -> Shape:
        kept = [self.sliced[axis] for axis in self.kept_axes]
        return (*kept[: self.position], *picked, *kept[self.position :])


def plan_index(op: str, shape: Shape, entries: tuple[Any, ...]) -> IndexPlan:
    """Plan a key whose entries are ints, slices, None, `...` and arrays."""
    spare = len(shape) - sum(map(_axes_consumed, entries))
    ellipses = sum(entry is Ellipsis for entry in entries)
    if spare < 0 or ellipses > 1:
        raise IndexError(
            f"{op}: too many indices for shape {shape}; give at most one per axis and one '...'"
        )
    key: list[int | slice | None] = []
    sliced: list[int] = []
    flips: list[int] = []
    picks: list[Pick] = []
    advanced: list[tuple[int, int]] = []  # (place in the key, result axes before it)
    axis = 0
    for place, entry in enumerate(entries if ellipses else (*entries, Ellipsis)):
        sizes = shape[axis : axis + (spare if entry is Ellipsis else _axes_consumed(entry))]
        if is_position(entry):
            advanced.append((place, len(sliced)))
            key.append(_position(op, entry, axis, shape))
        elif type(entry) is slice:
            cells, count, is_reversed = ascending_cells(op, entry, sizes[0])
            if is_reversed:
                flips.append(len(sliced))
            key.append(cells)
            sliced.append(count)
        else:
            adds_axis = not sizes and entry is not Ellipsis
            if entry is not None and entry is not Ellipsis:
                advanced.append((place, len(sliced)))
                picks.append(_pick(op, entry, sizes, len(sliced)))
            key += [None] if adds_axis else [slice(None)] * len(sizes)
            sliced += [1] if adds_axis else sizes
        axis += len(sizes)
    adjacent = picks and advanced[-1][0] - advanced[0][0] == len(advanced) - 1
    position = advanced[0][1] if adjacent else 0
    return IndexPlan(tuple(key), tuple(sliced), tuple(flips), tuple(picks), position)


def picked_shape(op: str, shapes: list[Shape]) -> Shape:
    try:
        return broadcast(op, *shapes)
    except ShapeError as error:
        raise IndexError(str(error).replace("shapes", "index shapes", 1)) from None


def span(start: int, stop: int) -> slice:
    """For `start <= stop`. Not every library takes an empty slice that starts at the end."""
    return slice(0, 0, 1) if is_within(stop - start, 0) else slice(start, stop, 1)


def ascending_cells(op: str, entry: slice, size: int) -> tuple[slice, int, bool]:
    """What `entry` selects as a slice in range with a positive step, how many cells that is, and
    whether they are then to be reversed."""
    start, stop, step = _bounds(op, entry, size)
    count = greater_of(steps_between(start, stop, step), 0)
    first = start if step > 0 else start + (count - 1) * step
    if is_within(count, 1) or abs(step) == 1:
        return span(first, first + count), count, step < 0
    return slice(first, first + (count - 1) * abs(step) + 1, abs(step)), count, step < 0


def is_mask(array: Any) -> bool:
    return str(array.dtype).endswith("bool")


def _axes_consumed(entry: Any) -> int:
    if entry is None or entry is Ellipsis:
        return 0
    return 1 if is_basic(entry) or not is_mask(entry) else len(entry.shape)


def _position(op: str, index: Any, axis: int, shape: Shape) -> int:
    size = shape[axis]
    if not -size <= index < size:
        remedy = f"use {-size} to {size - 1}" if size else "that axis is empty"
        raise IndexError(
            f"{op}: index {index} is out of range for axis {axis} of shape {shape}; {remedy}"
        )
    position: int = index + size if index < 0 else index
    return position


def _bounds(op: str, entry: slice, size: int) -> tuple[int, int, int]:
    """`entry.indices(size)`, which would tie a compiler's symbols to their present values."""
    try:
        if not any(map(is_symbolic, (size, entry.start, entry.stop))):
            return entry.indices(size)
        step = slice(None, None, entry.step).indices(0)[2]
        start, stop = (
            bound if bound is None or is_symbolic_int(bound) else operator.index(bound)
            for bound in (entry.start, entry.stop)
        )
    except TraceError:
        raise
    except TypeError:
        raise IndexError(f"{op}: the bounds of {entry} must be ints or None") from None
    except ValueError:
        raise ValueError(f"{op}: the step of {entry} is 0; use a nonzero step") from None
    low, high = (0, size) if step > 0 else (-1, size - 1)

    def placed(bound: int | None, default: int) -> int:
        if bound is None:
            return default
        return greater_of(bound + size, low) if bound < 0 else lesser_of(bound, high)

    return placed(start, low if step > 0 else high), placed(stop, high if step > 0 else low), step


def _pick(op: str, array: Any, sizes: Shape, first_axis: int) -> Pick:
    mask = is_mask(array)
    if not mask and "int" not in str(array.dtype):
        raise IndexError(f"{op}: an index array must be integer or bool, not {array.dtype}")
    # As in NumPy, an empty axis of a mask fits any size.
    if mask and any(given not in (0, size) for given, size in zip(array.shape, sizes)):
        raise IndexError(
            f"{op}: a mask of shape {tuple(array.shape)} cannot select from axes of sizes "
            f"{sizes}; make them equal"
        )
    return Pick(array, mask, tuple(range(first_axis, first_axis + max(len(sizes), 1))))


def is_position(entry: Any) -> bool:
    return type(entry) is int or is_symbolic_int(entry)


def is_basic(entry: Any) -> bool:
    return entry is None or entry is Ellipsis or type(entry) is slice or is_position(entry)


def as_position(op: str, entry: Any) -> int:
    try:
        return operator.index(entry)
    except TraceError:
        raise
    except TypeError:
        raise IndexError(
            f"{op}: {entry!r} is not an index; use ints, slices, None, '...', "
            "or integer or bool arrays"
        ) from None
