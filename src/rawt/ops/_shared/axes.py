"""Views of bare arrays, and the places along their axes."""

from __future__ import annotations

from math import prod

from rawt._core.spec import Spec
from rawt._typing import Array, Shape
from rawt.shapes._basic import replaced


def flat(spec: Spec, array: Array) -> Array:
    return array if array.ndim == 1 else spec.xp.reshape(array, (prod(array.shape),))


def along(array: Array, axis: int, part: int | slice) -> Array:
    """`array` indexed on one axis. The trailing `...` keeps a 0-d result a view."""
    return array[(*(slice(None),) * axis, part, ...)]


def places_along(spec: Spec, rank: int, axis: int, count: int) -> Array:
    """The indices from 0 to `count - 1` along one axis. The other axes have size 1."""
    return spec.xp.reshape(spec.indices.arange(count), replaced((1,) * rank, axis, count))


def stretched(spec: Spec, array: Array, shape: Shape) -> Array:
    """`array` broadcast to `shape`, which it often has already."""
    is_whole = array.ndim == len(shape) and array.shape == shape
    return array if is_whole else spec.xp.broadcast_to(array, shape)
