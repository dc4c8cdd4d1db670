"""Resampling one axis: which cells each output is made of, and with what weights."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops._shared.hosting import double_on_host, has_double, sent
from rawt.shapes._sizes import greater_of, is_symbolic, lesser_of


class Taps(NamedTuple):
    """Both are (taps, outputs). The indices are in range, and ascend along both axes."""

    indices: Array
    weights: Array  # None if the only tap is a copy


# Of the widest floats, the old size, the new size, and the numbers of the outputs that are wanted.
Rule = Callable[[Spec, int, int, Array], Taps]


def taps_for(spec: Spec, rule: Rule, size: int, count: int, outputs: slice | None = None) -> Taps:
    """Positions on a long axis need 64 bits, so the host works them out where `spec` has none."""
    on_host = not (has_double(spec) or is_symbolic(size) or is_symbolic(count))
    wide = double_on_host() if on_host else spec.widest
    if outputs is None:
        numbers = wide.indices.arange(count)
    else:
        numbers = wide.indices.arange(outputs.stop - outputs.start) + outputs.start
    indices, weights = rule(wide, size, count, numbers)
    if not on_host:
        return Taps(indices, None if weights is None else spec.cast(weights))
    placed = partial(sent, "interpolate")
    return Taps(placed(spec.indices, indices), None if weights is None else placed(spec, weights))


def _column(spec: Spec, count: int) -> Array:
    return spec.xp.reshape(spec.arange(count), (count, 1))


def _in_range(spec: Spec, cells: Array, size: int) -> Array:
    indices, xp = spec.indices, spec.indices.xp
    return xp.minimum(xp.maximum(indices.cast(cells), indices.constant(0)), indices.count(size - 1))


def _ratio(spec: Spec, size: int, count: int, align_corners: bool) -> Array:
    """The old cells that one step among the new ones covers."""
    if not align_corners:
        return spec.count(size) / spec.count(count)
    steps = spec.count(count - 1)
    return spec.count(size - 1) * spec.xp.sign(steps) / spec.xp.maximum(steps, spec.constant(1))


def _triangle(spec: Spec, distance: Array) -> Array:
    return spec.xp.maximum(1 - distance, spec.constant(0))


def _cubic(spec: Spec, distance: Array, a: float) -> Array:
    """Keys's kernel, whose slope at 1 is `a`."""
    near = ((a + 2) * distance - (a + 3)) * distance * distance + 1
    far = (((distance - 5) * distance + 8) * distance - 4) * a
    return spec.xp.where(distance < 1, near, spec.xp.where(distance < 2, far, spec.constant(0)))


def nearest(spec: Spec, size: int, count: int, outputs: Array) -> Taps:
    """In integers, so that a centre on the edge between two cells always takes the later."""
    whole = spec.indices
    return Taps((outputs[None, :] * 2 + 1) * whole.count(size) // whole.count(2 * count), None)


def interpolating(
    is_cubic: bool, align_corners: bool, spec: Spec, size: int, count: int, outputs: Array
) -> Taps:
    """Beyond its ends, the axis repeats its first and last cells."""
    xp, outputs = spec.xp, spec.cast(outputs)
    if align_corners:  # dividing last keeps a whole position whole
        steps = xp.maximum(spec.count(count - 1), spec.constant(1))
        positions = outputs * spec.count(size - 1) / steps
    else:
        positions = (outputs + 0.5) * spec.count(size) / spec.count(count) - 0.5
    below, whole = xp.floor(positions), spec.indices
    steps = _column(whole, 4) - 1 if is_cubic else _column(whole, 2)
    distance = xp.abs(spec.cast(steps) - (positions - below))
    weights = _cubic(spec, distance, -0.75) if is_cubic else 1 - distance
    return Taps(_in_range(spec, whole.cast(below) + steps, size), weights)


def antialiasing(
    is_cubic: bool, align_corners: bool, spec: Spec, size: int, count: int, outputs: Array
) -> Taps:
    """Pillow's filters: stretched to the new cells' size, and rescaled where an end cuts them."""
    xp, radius, ratio = spec.xp, 2 if is_cubic else 1, _ratio(spec, size, count, align_corners)
    stretch = xp.maximum(ratio, spec.constant(1))
    centres = (spec.cast(outputs) + 0.5) * ratio
    first = xp.maximum(xp.floor(centres - stretch * radius + 0.5), spec.constant(0))
    spans = (size - 1, count - 1) if align_corners else (size, count)
    widest = (2 * radius * spans[0] + spans[1] - 1) // spans[1] if spans[1] != 0 else 0
    cells = first + _column(spec, lesser_of(greater_of(widest, 2 * radius), size))
    distance = xp.abs(cells + 0.5 - centres) / stretch
    weights = _cubic(spec, distance, -0.5) if is_cubic else _triangle(spec, distance)
    weights = xp.where(cells < spec.count(size), weights, spec.constant(0))
    return Taps(_in_range(spec, cells, size), weights / xp.sum(weights, axis=0, keepdims=True))


def averaging(spec: Spec, size: int, count: int, outputs: Array) -> Taps:
    """Window i reaches from floor(i * size / count) to ceil((i + 1) * size / count)."""
    whole = spec.indices
    old, new = whole.count(size), whole.count(count)
    first, end = outputs * old // new, ((outputs + 1) * old + (new - 1)) // new
    cells = first + _column(whole, (size + 2 * count - 2) // count)
    return Taps(_in_range(spec, cells, size), spec.cast(cells < end) / spec.cast(end - first))
