"""Sliding windows, of which only those that are used take memory."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TypeGuard

from rawt._core.base import BROADCAST, RawTensor, new, renewed
from rawt._core.kernel import Kernel, Viewing
from rawt._core.operands import unpack
from rawt._core.spec import Spec
from rawt._core.summing import SAFE_RUN
from rawt._core.views import Framing, Link, Step, link_of, linked, outdate
from rawt._typing import Array, Ints, Shape
from rawt.ops._shared.axes import along
from rawt.ops._shared.borders import pad_constant
from rawt.ops._shared.viewing import Key, never_written, sliced
from rawt.shapes._arguments import as_axes
from rawt.shapes._basic import reduced, replaced
from rawt.shapes._index import span
from rawt.shapes._sizes import is_symbolic

_SHORT_WINDOW = 32  # up to here windows are joined from slices, which is quicker than a gather

Reduce = Callable[..., RawTensor]  # of a tensor, with `axis` and `keepdims`


def framed_shape(shape: Shape, size: int, axis: int, hop: int) -> Shape:
    return (*replaced(tuple(shape), axis, (shape[axis] - size) // hop + 1), size)


@Viewing
def window_view(spec: Spec, array: Array, size: int, axis: int, hop: int) -> Array:
    """Runs of `size` elements that start `hop` apart, on a new last axis. It may be a copy."""
    if (view := spec.memory.windows(array, size, axis)) is not None:
        return view if hop == 1 else along(view, axis, slice(None, None, hop))
    xp, shape = spec.xp, framed_shape(array.shape, size, axis, hop)
    count = shape[axis]
    if not spec.is_recorded:
        spec.require_room("sliding_window_view", shape, "slice the windows before you use them")
    if not is_symbolic(size) and 0 < size <= _SHORT_WINDOW:
        taps = (slice(tap, tap + (count - 1) * hop + 1, hop) for tap in range(size))
        return xp.stack([along(array, axis, part) for part in taps], axis=array.ndim)
    places = spec.indices.arange(count)[:, None] * hop + spec.indices.arange(size)
    taken = xp.take(array, xp.reshape(places, (count * size,)), axis=axis)
    taken = xp.reshape(taken, replaced(tuple(array.shape), axis, count, size))
    return xp.moveaxis(taken, axis + 1, array.ndim)


def _resized(spec: Spec, x: Array, axis: int, size: int) -> Array:
    """Cropped, or continued with zeros."""
    pairs = [(0, size - own if place == axis else 0) for place, own in enumerate(x.shape)]
    return pad_constant(spec, x, pairs, spec.constant(0))


def _added_in_place(spec: Spec, frames: Array, hop: int) -> Array:
    """A frame at a time, or else `hop` elements of every frame at a time."""
    *batch, count, size = frames.shape
    pieces = -(-size // hop)
    wide = spec.widest if min(count, pieces) > SAFE_RUN else spec
    rows = wide.zeros((*batch, count + pieces - 1, hop))
    shape = (*batch, rows.shape[-2] * hop)
    if count < pieces:
        total = wide.xp.reshape(rows, shape)
        for place in range(count):
            total[..., place * hop : place * hop + size] += wide.cast(frames[..., place, :])
        return spec.cast(total)
    for place in range(pieces):
        piece = frames[..., place * hop : min((place + 1) * hop, size)]
        rows[..., place : place + count, : piece.shape[-1]] += wide.cast(piece)
    return spec.cast(wide.xp.reshape(rows, shape))


def _added_at_once(spec: Spec, frames: Array, hop: int) -> Array:
    """Rows that are read back one element shorter each start one place later."""
    xp, (*batch, count, size), rank = spec.xp, frames.shape, frames.ndim - 2
    pieces = -(-size // hop)
    rows = _resized(spec, frames, rank + 1, pieces * hop)
    rows = xp.reshape(rows, (*batch, count, pieces, hop))
    rows = xp.moveaxis(rows, rank + 1, rank) if pieces < count else rows
    few, length = min(count, pieces), (count + pieces - 1) * hop
    rows = xp.reshape(
        _resized(spec, rows, rank + 1, count + pieces), (*batch, few * (length + hop))
    )
    return xp.sum(xp.reshape(rows[..., : few * length], (*batch, few, length)), axis=rank)


@Kernel
def overlap_added(spec: Spec, frames: Array, length: int, axis: int, hop: int) -> Array:
    """The adjoint of `window_view`: each of `length` elements is the sum of its copies."""
    xp, last = spec.xp, frames.ndim - 2
    add = _added_in_place if spec.memory.fills_in_pieces() else _added_at_once
    with spec.quiet():
        total = add(spec, xp.moveaxis(frames, axis, last), min(hop, length))
    return xp.moveaxis(_resized(spec, total, last, length), last, axis)


def windows(t: RawTensor, size: int, axis: int, hop: int = 1) -> RawTensor:
    """`window_view` as a tensor, which is never writable. A copy is put off until it is read."""
    spec = t._spec
    if spec.shares_memory:
        view = new(window_view(spec, t._array, size, axis, hop), spec, BROADCAST)
        if spec.tracing.records_history(view._array):  # the gradient of a slice would be whole
            view._link = Link(None, None, None, Framing(t, axis, hop, view.shape))
        return view
    read = partial(_read, spec, size, axis, hop)
    framing = Framing(t, axis, hop, framed_shape(t.shape, size, axis, hop))
    step = Step(read, never_written, partial(windows, size=size, axis=axis, hop=hop))
    if spec.is_recorded:  # a program drops what it does not use
        view = linked(new(read(t._array), spec, BROADCAST), t, step, None)
    else:
        outdate(view := linked(new(spec.empty(()), spec, BROADCAST), t, step, None))
    view._link = view._link._replace(framing=framing)
    return view


def _read(spec: Spec, size: int, axis: int, hop: int, array: Array) -> Array:
    return window_view(spec, array, size, axis, hop)


def framing_of(t: RawTensor) -> Framing | None:
    """For windows that have elements, and a shape with no symbols."""
    family, _, _, framing = link_of(t)
    if framing is None or any(map(is_symbolic, framing.shape)) or 0 in framing.shape:
        return None
    return framing if link_of(framing.source).family is family else None


def narrowed(t: RawTensor, key: Key) -> RawTensor:
    """`sliced`, for a key with an entry for each axis. Windows are taken of a slice instead."""
    if (framing := framing_of(t)) is None:
        return sliced(t, key)
    source, axis, hop, shape = framing
    entries = [entry for entry in key if entry is not None]
    wanted = [
        range(size)[entry] if type(entry) is slice else range(entry, entry + 1)
        for size, entry in zip(shape, entries)
    ]
    *cells, taps = [one or range(1) for one in wanted]
    starts, size = cells[axis], taps[-1] - taps[0] + 1
    cells[axis] = range(starts[0] * hop + taps[0], starts[-1] * hop + taps[-1] + 1)
    part = narrowed(source, tuple([slice(one[0], one[-1] + 1, one.step) for one in cells]))
    found = windows(part, size, axis, hop * starts.step)
    left = [span(0, len(one)) for one in wanted]
    left[-1] = slice(0, size if wanted[-1] else 0, taps.step)
    if taps.step == 1 and all(wanted) and all(type(entry) is slice for entry in key):
        return found
    rest = iter([own if type(entry) is slice else 0 for own, entry in zip(left, entries)])
    return sliced(found, tuple([None if entry is None else next(rest) for entry in key]))


@Kernel
def reduced_windows(
    spec: Spec, x: Array, size: int, axis: int, hop: int, reduce: Reduce, axes: Shape
) -> Array:
    """One step, so that a library that copies windows can take them a few at a time."""
    every = new(window_view(spec, x, size, axis, hop), spec, BROADCAST)
    return reduce(every, axis=axes, keepdims=True)._array


def needs_copy(x: object) -> TypeGuard[RawTensor]:
    """Whether it is windows, of a library that would copy them all for a reduction."""
    if not isinstance(x, RawTensor) or x._access != BROADCAST:
        return False
    return reduced_windows in x._spec.kernels and framing_of(renewed(x)) is not None


def of_windows(
    op: str, reduce: Reduce, t: RawTensor, axis: Ints | None, keepdims: bool
) -> RawTensor:
    """`reduce` of windows for which `needs_copy` holds."""
    framing = framing_of(renewed(t))
    assert framing is not None
    (array, spec), shape = unpack(op, framing.source), framing.shape
    axes = as_axes(op, axis, shape)
    found = reduced_windows(spec, array, shape[-1], framing.axis, framing.hop, reduce, axes)
    result = spec.to(spec.backend.spec_of(op, found).dtype)
    return new(result.xp.reshape(found, reduced(shape, axes, keepdims)), result)
