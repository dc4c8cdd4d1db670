"""The derivatives of the primitives that rearrange, read and write elements."""

from __future__ import annotations

from itertools import accumulate, pairwise
from typing import Any

from rawt._program.derivatives.cotangents import Update, masked
from rawt._program.derivatives.rules.table import Flow, rule, rules
from rawt._program.primitives import Key
from rawt._program.rewriting import Flags, Step, spec_of
from rawt._program.tracing.backend import xp
from rawt._program.tracing.indexing import written
from rawt._program.tracing.tracer import copied, indexed
from rawt._typing import Array, Shape
from rawt.ops._shared.axes import along, places_along
from rawt.ops._shared.borders import pad_constant
from rawt.ops._shared.framing import overlap_added, window_view
from rawt.ops._shared.ordering import sorted_order
from rawt.ops._shared.scatter import scattered, slices_added
from rawt.ops.creation.grids import diagonal_offsets


def inverse_order(axes: Shape) -> Shape:
    return tuple(sorted(range(len(axes)), key=lambda place: axes[place] % len(axes)))


def _concat(g: Array, y: Array, arrays: list[Array], axis: int = 0) -> Any:
    ends = list(accumulate([x.shape[axis] for x in arrays], initial=0))
    return ([along(g, axis % g.ndim, slice(start, stop)) for start, stop in pairwise(ends)],)


def _stack(g: Array, y: Array, arrays: list[Array], axis: int = 0) -> Any:
    return ([along(g, axis % g.ndim, place) for place in range(len(arrays))],)


def _diagonal(g: Array, y: Array, x: Array, offset: int) -> Any:
    spec, (rows, columns) = spec_of(g), x.shape[-2:]
    before = min(max(offset, 0), columns)
    pairs = [*[(0, 0)] * (g.ndim - 1), (before, columns - before - g.shape[-1])]
    row = pad_constant(spec, g, pairs, spec.constant(0))[..., None, :]
    return masked(xp.equal(*diagonal_offsets(spec, rows, columns, offset)), row)


def _index(g: Array, y: Array, x: Array, key: Key) -> Update:
    def add(total: Array, values: Array) -> Array:
        if total is None:
            return written(spec_of(values).zeros(x.shape), key, values)
        return written(total, key, indexed(total, key, y.shape) + values)

    return Update(g, add)


def _write(g: Array, y: Array, x: Array, key: Key, values: Array) -> Any:
    shape = tuple([len(range(n)[part]) for part, n in zip(key, x.shape) if type(part) is slice])
    zero = xp.reshape(spec_of(g).constant(0), (1,) * len(shape))
    taken = copied(indexed(g, key, shape))  # first, so that the write can reuse the memory
    return written(g, key, zero), None, taken


def _or_zeros(total: Array, x: Array) -> Array:
    return spec_of(x).zeros(x.shape) if total is None else total


def _take(g: Array, y: Array, x: Array, positions: Array, axis: int) -> Update:
    def add(total: Array, values: Array) -> Array:
        return slices_added(spec_of(x), _or_zeros(total, x), positions, values, axis % x.ndim)

    return Update(g, add)


def _take_along_axis(g: Array, y: Array, x: Array, positions: Array, axis: int) -> Update:
    def add(total: Array, values: Array) -> Array:
        return scattered(spec_of(x), _or_zeros(total, x), positions, values, axis % x.ndim, "add")

    return Update(g, add)


def _overlap_added(g: Array, y: Array, frames: Array, length: int, axis: int, hop: int) -> Array:
    return window_view(spec_of(g), g, frames.shape[-1], axis, hop)


def _sort(
    g: Array, y: Array, x: Array, axis: int = -1, descending: bool = False, stable: bool = True
) -> Array:
    spec, axis = spec_of(x), axis % x.ndim
    order = sorted_order(spec, x, axis, descending)
    return scattered(spec, spec.zeros(x.shape), order, g, axis, "add")


rules(
    Flow.MOVES,
    {
        "reshape": lambda g, y, x, shape: xp.reshape(g, x.shape),
        "permute_dims": lambda g, y, x, axes: xp.permute_dims(g, inverse_order(axes)),
        "moveaxis": lambda g, y, x, source, destination: xp.moveaxis(g, destination, source),
        "matrix_transpose": lambda g, y, x: xp.matrix_transpose(g),
        "flip": lambda g, y, x, axis: xp.flip(g, axis=axis),
        "concat": _concat,
        "stack": _stack,
        "linalg.diagonal": _diagonal,
        "index": _index,
        "write": _write,
        "take": _take,
        "take_along_axis": _take_along_axis,
        "sort rawt.sorted_values": _sort,
        "rawt.window_view": lambda g, y, x, size, axis, hop: overlap_added(
            spec_of(g), g, x.shape[axis], axis, hop
        ),
        "rawt.overlap_added": _overlap_added,
        "rawt.slices_added": lambda g, y, x, at, _, axis: (g, None, xp.take(g, at, axis=axis)),
    },
)


def _is_linear(step: Step, varied: Flags) -> bool:
    return step.named["reduce"] in (None, "add")


@rule("rawt.scattered", Flow.MOVES, _is_linear)
def _scattered(
    g: Array, y: Array, base: Array, indices: Array, values: Array, axis: int, reduce: str | None
) -> Any:
    """Of several values for one element, the last is stored."""
    taken = xp.take_along_axis(g, indices, axis=axis)
    if reduce:
        return g, None, taken
    whole, count = spec_of(g).indices, indices.shape[axis]
    turns = places_along(whole, g.ndim, axis, count)
    turns = xp.broadcast_to(turns, indices.shape)
    last = scattered(whole, whole.full(base.shape, -1), indices, turns, axis, None)
    return (
        masked(last < 0, g),
        None,
        masked(xp.take_along_axis(last, indices, axis=axis) == turns, taken),
    )


@rule("rawt.scatter_lanes", Flow.MOVES, _is_linear)
def _scatter_lanes(g: Array, y: Array, axis: int, *others: Any) -> Any:
    return None, *_scattered(g, y, others[0], others[1], others[2], axis, others[3])
