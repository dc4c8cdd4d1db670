"""Padding and cropping."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rawt._backends import Spec
from rawt._core import base as _core
from rawt._errors import ShapeError
from rawt._typing import Array, Scalar, TensorLike
from rawt.ops.manipulation.reshaping import along
from rawt.shapes._arguments import require_choice
from rawt.shapes._basic import pad_widths, replaced
from rawt.shapes._index import ascending_slice

if TYPE_CHECKING:
    from rawt._tensor.methods import RawTensor

Pairs = Sequence[tuple[int, int]]


def _cropped(array: Array, pairs: Pairs) -> tuple[Array, Pairs]:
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
    array, pairs = _cropped(array, pairs)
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


def _border(spec: Spec, array: Array, axis: int, width: int, mode: str, leading: bool) -> Array:
    """The `width` cells that continue `array` before its start or after its end."""
    xp, size = spec.xp, array.shape[axis]
    if mode == "edge" or size == 1:
        period = along(array, axis, slice(0, 1) if leading else slice(size - 1, size))
    elif mode == "wrap":
        period = array
    else:
        inner, outer = slice(1, size), slice(0, size - 1)
        if width < size:
            near = slice(1, width + 1) if leading else slice(size - 1 - width, size - 1)
            return xp.flip(along(array, axis, near), axis=(axis,))
        mirrored = xp.flip(along(array, axis, inner if leading else outer), axis=(axis,))
        straight = along(array, axis, outer if leading else inner)
        period = xp.concat([straight, mirrored] if leading else [mirrored, straight], axis=axis)
    shape, length = tuple(period.shape), period.shape[axis]
    copies = -(-width // length)
    if copies > 1:
        period = xp.reshape(period, replaced(shape, axis, 1, length))
        period = xp.broadcast_to(period, replaced(shape, axis, copies, length))
        period = xp.reshape(period, replaced(shape, axis, copies * length))
    start = copies * length - width if leading else 0
    return along(period, axis, slice(start, start + width))


def pad(
    x: TensorLike, /, widths: Sequence[Sequence[int]], *, mode: str = "constant", value: Scalar = 0
) -> RawTensor:
    """Pad the trailing axes, with one (before, after) pair each in axis order.

    A negative width crops, before any padding. `mode` is "constant" (with `value`), "edge",
    "reflect" (which does not repeat the edge) or "wrap".

    >>> rawt.asarray([1, 2, 3]).pad([(2, -1)], value=9).tolist()
    [9, 9, 1, 2]
    >>> rawt.asarray([1, 2, 3]).pad([(2, 1)], mode="reflect").tolist()
    [3, 2, 1, 2, 3, 2]
    """
    source, spec = _core.unpack("pad", x)
    require_choice("pad", "mode", mode, ("constant", "edge", "reflect", "wrap"))
    pairs, shape = pad_widths("pad", tuple(source.shape), widths)
    spec.require_room("pad", shape)
    fill = _core.storable("pad", value, spec)
    if fill.ndim:
        raise ShapeError(f"pad: value has shape {tuple(fill.shape)}; pass one number")
    if mode == "constant" or 0 in shape:
        return _core.new(spec.fresh(pad_constant(spec, source, pairs, fill), source), spec)
    array, left = _cropped(source, pairs)
    if 0 in array.shape:
        raise ShapeError(
            f"pad: widths {widths} leave no cell of shape {tuple(source.shape)} for mode "
            f"{mode!r} to extend; use mode='constant'"
        )
    for axis, (before, after) in enumerate(left):
        parts = [_border(spec, array, axis, before, mode, True)] if before else []
        parts += [array, _border(spec, array, axis, after, mode, False)] if after else [array]
        array = spec.xp.concat(parts, axis=axis) if before or after else array
    return _core.new(spec.fresh(array, source), spec)
