"""The strides, in elements, that views would have in memory."""

from __future__ import annotations

from math import prod
from typing import Any

from rawt._typing import Shape


def row_major(shape: Shape) -> Shape:
    return tuple([prod(shape[axis + 1 :]) for axis in range(len(shape))])


def sliced(strides: Shape, key: tuple[Any, ...]) -> Shape:
    """For a key of positions, ascending slices and None."""
    remaining, found = iter(strides), []
    for entry in key:
        stride = 0 if entry is None else next(remaining)
        if entry is None or isinstance(entry, slice):
            found.append(stride * (getattr(entry, "step", 1) or 1))
    return (*found, *remaining)


def broadcast(shape: Shape, strides: Shape, target: Shape) -> Shape:
    kept = [0 if size == 1 else stride for size, stride in zip(shape, strides)]
    return (*(0,) * (len(target) - len(shape)), *kept)


def reshaped(shape: Shape, strides: Shape, target: Shape) -> Shape | None:
    """None if the elements are not evenly spaced along each new axis, so that they need a copy."""
    if 0 in shape:
        return row_major(target)
    runs: list[list[int]] = []  # of evenly spaced elements: how many, and how far apart
    for size, stride in zip(shape, strides):
        if runs and size != 1 and runs[-1][1] == size * stride:
            runs[-1] = [runs[-1][0] * size, stride]
        elif size != 1:
            runs.append([size, stride])
    found = []
    for size in reversed(target):
        if size == 1:
            found.append(0)
            continue
        count, stride = runs.pop()
        if count % size:
            return None
        found.append(stride)
        if count > size:
            runs.append([count // size, stride * size])
    return tuple(found[::-1])
