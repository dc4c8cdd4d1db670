"""`t[key] = value`."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

from rawt._core.base import Operand, RawTensor
from rawt._core.kernel import Overwriting, Shortcut
from rawt._core.operands import tensor
from rawt._core.spec import Spec
from rawt._core.writing import require_mutable, storable, store
from rawt._errors import DTypeError
from rawt._typing import Array, Shape
from rawt.ops._shared.axes import flat
from rawt.ops._shared.nested import contents_of
from rawt.ops._shared.scatter import scattered
from rawt.ops._shared.viewing import written_at
from rawt.ops.creation.importing import asarray
from rawt.ops.indexing.keys import (
    KEY_ERRORS,
    Entries,
    entries_of,
    flipped,
    picked_positions,
    plan_of,
    view_key,
)
from rawt.shapes._basic import require_broadcast, with_rank
from rawt.shapes._index import IndexPlan

ASSIGNMENT = "assignment"
_LISTS = (list, tuple, range)


def fitted(value: Array, shape: Shape) -> Array:
    """`value`, which must broadcast to `shape`. As in NumPy, extra leading 1s are dropped."""
    while value.ndim > len(shape) and value.shape[0] == 1:
        value = value[0, ...]
    if value.ndim:
        require_broadcast(ASSIGNMENT, value.shape, shape)
    return value


def _with_rank(spec: Spec, value: Array, rank: int) -> Array:
    return spec.xp.reshape(value, with_rank(tuple(value.shape), rank))


def setitem(x: RawTensor, key: Any, value: Operand, /) -> None:
    """Assign as NumPy does. Where an index repeats, the last write wins."""
    t = require_mutable(ASSIGNMENT, x if type(x) is RawTensor else tensor(ASSIGNMENT, x))
    array, spec = t._array, t._spec
    plain = None
    if spec.backend.refusals:
        plain = key if type(key) is int and array.ndim > 1 else view_key(array, key)
    entries = entries_of(ASSIGNMENT, t, key) if plain is None else ()
    source = storable(
        ASSIGNMENT, _listed(ASSIGNMENT, spec, value) if isinstance(value, _LISTS) else value, spec
    )
    if plain is not None:
        try:
            values = fitted(source, array[plain].shape) if source.ndim else source
            t._array = spec.memory.write(array, plain, values)
            return
        except KEY_ERRORS:  # the plan says what is wrong
            entries = entries_of(ASSIGNMENT, t, key)
    store(t, write_cells(spec, array, entries, source))


@Overwriting
def write_cells(spec: Spec, array: Array, entries: Entries, source: Array) -> Array:
    """Store `source`, of the spec's dtype, at any key. Gives the array that holds the result."""
    plan = plan_of(ASSIGNMENT, array, entries)
    if plan.picks:
        source = _with_picks_written(spec, array[(*plan.key, ...)], plan, source)
    else:
        source = _with_rank(spec, fitted(source, plan.sliced), len(plan.sliced))
        source = flipped(spec, source, plan.flips)
    if source is None or 0 in plan.sliced:
        return array
    return written_at(spec, array, plan.key, source)


@Shortcut
def put(spec: Spec, target: Array, positions: Array, rank: int, values: Array) -> bool:
    """Whether `values` were stored at checked row-major `positions` of the first `rank` axes."""
    return False


def for_each_pick(spec: Spec, plan: IndexPlan, picked: Shape, source: Array) -> Array | None:
    """What index arrays of that shape write, with a first axis along them; None if nothing."""
    xp, shape = spec.xp, plan.result(picked)
    values = _with_rank(spec, fitted(source, shape), len(shape))
    values = xp.broadcast_to(flipped(spec, values, plan.flips_after(len(picked))), shape)
    if 0 in shape:
        return None
    return xp.moveaxis(xp.reshape(values, plan.result((prod(picked),))), plan.position, 0)


def _with_picks_written(spec: Spec, region: Array, plan: IndexPlan, source: Array) -> Array | None:
    """The sliced region with the picked cells replaced; None if nothing is left to write."""
    xp, first, kept, picked = spec.xp, plan.picks[0], plan.kept_axes, plan.picked_axes
    if len(plan.picks) == 1 and first.is_mask and prod(source.shape) == 1 and first.array.size != 0:
        # One value under one mask needs no positions, so it stays lazy and can be traced.
        sizes = tuple(size if axis in picked else 1 for axis, size in enumerate(plan.sliced))
        return xp.where(xp.reshape(first.array._array, sizes), xp.reshape(source, ()), region)
    positions = picked_positions(ASSIGNMENT, spec, plan)
    if (values := for_each_pick(spec, plan, tuple(positions.shape), source)) is None:
        return None
    positions, region = flat(spec, positions), xp.permute_dims(region, (*picked, *kept))
    if put(spec, region, positions, len(picked), values):
        return None
    cells = xp.reshape(region, (prod(region.shape[: len(picked)]), *values.shape[1:]))
    positions = xp.reshape(positions, (positions.shape[0], *(1,) * len(kept)))
    cells = scattered(spec, cells, xp.broadcast_to(positions, tuple(values.shape)), values, 0, None)
    order = [*picked, *kept]
    return xp.permute_dims(
        xp.reshape(cells, tuple(region.shape)), tuple(map(order.index, range(len(order))))
    )


def _listed(op: str, spec: Spec, values: Sequence[Any]) -> RawTensor:
    """Nested sequences as a tensor. Like one number, each must be held exactly by an integer."""
    if contents_of(op, values).has_arrays:
        return asarray(values, dtype=spec.dtype if spec.dtype.kind == "f" else None)
    if spec.dtype.kind in "biu":
        kept, given = (
            asarray(values, dtype=dtype, backend="numpy") for dtype in (spec.dtype, float)
        )
        if not given.equals(kept.astype(float)):
            raise DTypeError(f"{op}: {spec.dtype} cannot hold every value in the list; round them")
    return asarray(values, dtype=spec.dtype, backend=spec.backend.name, device=spec.device)
