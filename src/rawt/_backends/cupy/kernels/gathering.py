"""CuPy's kernels for padding and for index keys: each cell works out where its value lies."""

from __future__ import annotations

from rawt._backends.cupy.backend import CuPyBackend
from rawt._backends.cupy.positions import cells_at, coordinates
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops._shared.borders import Pairs, cropped, pad_constant
from rawt.ops._shared.indices import checked_indices
from rawt.ops.indexing.keys import Entries, flipped, plan_of
from rawt.ops.indexing.reading import read_cells
from rawt.ops.manipulation.padding import bordered, repeated_cells
from rawt.shapes._index import picked_shape


def _before_axes(spec: Spec, x: Array, count: int) -> Array:
    return spec.xp.reshape(x, (*x.shape, *(1,) * count))


@pad_constant.register(CuPyBackend)
def _pad_constant(spec: Spec, array: Array, pairs: Pairs, fill: Array) -> Array:
    if not any(map(any, pairs)):
        return array
    shape = tuple(size + sum(pair) for size, pair in zip(array.shape, pairs))
    at = [place - before for place, (before, _) in zip(coordinates(shape, spec.device), pairs)]
    return cells_at(array, at, fill)


@bordered.register(CuPyBackend)
def _bordered(spec: Spec, array: Array, pairs: Pairs, mode: str, fill: Array) -> Array | None:
    if mode == "constant" or not array.ndim:
        return None
    array, pairs = cropped(array, pairs)
    lanes = [
        repeated_cells(spec.indices, size, *pair, mode) if any(pair) else spec.indices.arange(size)
        for size, pair in zip(array.shape, pairs)
    ]
    at = [_before_axes(spec, lane, array.ndim - axis) for axis, lane in enumerate(lanes, 1)]
    return cells_at(array, at)


@read_cells.register(CuPyBackend)
def _read_cells(spec: Spec, array: Array, entries: Entries) -> Array | None:
    op = "index"
    plan = plan_of(op, array, entries)
    if not plan.picks or any(pick.is_mask for pick in plan.picks):
        return None
    parts = [checked_indices(op, spec, x.array, plan.sliced, x.axes[0]) for x in plan.picks]
    picked = picked_shape(op, [part.shape for part in parts])
    shape = plan.result(picked)
    spec.require_room(op, shape)
    kept = coordinates(shape, spec.device)
    del kept[plan.position : plan.position + len(picked)]
    parts = [_before_axes(spec, part, len(kept) - plan.position) for part in parts]
    by_axis = dict(zip([*plan.kept_axes, *plan.picked_axes], [*kept, *parts]))
    cells = flipped(spec, array[(*plan.key, ...)], plan.flips)
    return spec.xp.broadcast_to(
        cells_at(cells, [by_axis[axis] for axis in range(cells.ndim)]), shape
    )
