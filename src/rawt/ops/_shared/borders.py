"""Cropping bare arrays, and bordering them with a constant."""

from __future__ import annotations

from collections.abc import Sequence

from rawt._core.kernel import Kernel
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.shapes._basic import replaced
from rawt.shapes._index import span
from rawt.shapes._sizes import clamped, greater_of, is_within, lesser_of

Pairs = Sequence[tuple[int, int]]


def cropped(array: Array, pairs: Pairs) -> tuple[Array, Pairs]:
    """Apply the negative widths, and give what is left to add."""
    key, left = [], []
    for size, (before, after) in zip(array.shape, pairs):
        if before >= 0 and after >= 0:
            key.append(slice(None))
            left.append((before, after))
            continue
        start, total = lesser_of(greater_of(-before, 0), size), size + before + after
        stop, lead = clamped(size + after, start, size), clamped(before, 0, total)
        key.append(span(start, stop))
        left.append((lead, total - lead - (stop - start)))
    return array[(*key, ...)], left


@Kernel
def pad_constant(spec: Spec, array: Array, pairs: Pairs, fill: Array) -> Array:
    """One pair per axis, and a 0-d `fill`. The result is a view if nothing is added."""
    array, pairs = cropped(array, pairs)
    xp = spec.xp
    if all(is_within(before + after, 0) for before, after in pairs):
        return array
    if spec.memory.fills_in_pieces():  # joining takes a pass for each axis
        shape = tuple(size + sum(pair) for size, pair in zip(array.shape, pairs))
        result = spec.empty(shape)
        for axis, (size, (before, after)) in enumerate(zip(shape, pairs)):
            for border in (slice(0, before), slice(size - after, size)):
                if border.start < border.stop:
                    result[(*(slice(None),) * axis, border, ...)] = fill
        if 0 not in array.shape:
            result[
                tuple(slice(lead, lead + size) for size, (lead, _) in zip(array.shape, pairs))
            ] = array
        return result
    for axis, pair in enumerate(pairs):
        if not is_within(sum(pair), 0):
            before, after = (
                xp.broadcast_to(fill, replaced(tuple(array.shape), axis, n)) for n in pair
            )
            array = xp.concat([before, array, after], axis=axis)
    return array
