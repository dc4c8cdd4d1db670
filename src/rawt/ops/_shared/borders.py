"""Cropping bare arrays, and bordering them with a constant."""

from __future__ import annotations

from collections.abc import Sequence

from rawt._backends.spec import Spec
from rawt._typing import Array
from rawt.shapes._basic import replaced
from rawt.shapes._index import ascending_slice

Pairs = Sequence[tuple[int, int]]


def cropped(array: Array, pairs: Pairs) -> tuple[Array, Pairs]:
    """Apply the negative widths, and give what is left to add."""
    key, left = [], []
    for size, (before, after) in zip(array.shape, pairs):
        cells = range(max(-before, 0), min(size + after, size))
        total = size + before + after
        lead = min(max(before, 0), total)
        key.append(ascending_slice(cells))
        left.append((lead, total - lead - len(cells)))
    return array[(*key, ...)], left


def pad_constant(spec: Spec, array: Array, pairs: Pairs, fill: Array) -> Array:
    """One pair per axis, and a 0-d `fill`. The result is a view if nothing is added."""
    array, pairs = cropped(array, pairs)
    xp, backend = spec.xp, spec.backend
    if not any(map(any, pairs)):
        return array
    if backend.shares_memory:  # one pass, where joining takes one per axis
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
        if any(pair):
            before, after = (
                xp.broadcast_to(fill, replaced(tuple(array.shape), axis, n)) for n in pair
            )
            array = xp.concat([before, array, after], axis=axis)
    return array
