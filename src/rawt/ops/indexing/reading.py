"""`t[key]`."""

from __future__ import annotations

from math import prod
from typing import Any

from rawt._core.base import BROADCAST, RawTensor, new, renewed
from rawt._core.kernel import Kernel
from rawt._core.operands import tensor
from rawt._core.recording import RECORDINGS
from rawt._core.spec import Spec
from rawt._core.views import Step, linked
from rawt._core.weak import WeakTensor, weakened
from rawt._typing import Array
from rawt.ops._shared.framing import framing_of, narrowed
from rawt.ops._shared.indices import checked_indices
from rawt.ops._shared.viewing import sliced
from rawt.ops.indexing.assignment import write_cells
from rawt.ops.indexing.gathering import take_flat
from rawt.ops.indexing.keys import (
    KEY_ERRORS,
    Entries,
    entries_of,
    flipped,
    is_reversing,
    picked_positions,
    plan_of,
    view_key,
)


@Kernel
def take_cells(spec: Spec, array: Array, positions: Array, axis: int, rank: int) -> Array:
    """The cells at checked row-major `positions` of `rank` axes, of which the first is `axis`."""
    shape = tuple(array.shape)
    merged = (*shape[:axis], prod(shape[axis : axis + rank]), *shape[axis + rank :])
    return take_flat(spec, spec.xp.reshape(array, merged), positions, axis)


@Kernel
def read_cells(spec: Spec, array: Array, entries: Entries) -> Array:
    """In fresh memory, what a key with index arrays, masks or negative steps selects."""
    op = "index"
    plan = plan_of(op, array, entries)
    if not plan.picks:
        return spec.fresh(flipped(spec, array[(*plan.key, ...)], plan.flips), array)
    positions, kept, picked = picked_positions(op, spec, plan), plan.kept_axes, plan.picked_axes
    order = (*kept[: plan.position], *picked, *kept[plan.position :])
    cells = spec.xp.permute_dims(array[(*plan.key, ...)], order)
    cells = take_cells(spec, cells, positions, plan.position, len(picked))
    if plan.flips:
        cells = spec.fresh(flipped(spec, cells, plan.flips_after(positions.ndim)), cells)
    return spec.fresh(cells, array)


def _stand_for_ints(entries: Entries) -> bool:
    tensors = [entry for entry in entries if isinstance(entry, RawTensor)]
    are_numbers = all(type(t) is WeakTensor and t.dtype.kind in "iu" for t in tensors)
    return bool(tensors) and are_numbers and not any(map(is_reversing, entries))


def _at_traced_ints(x: RawTensor, entries: Entries) -> RawTensor:
    """A loop's index gives a view, as a Python int does."""
    spec, plan = x._spec, plan_of("index", x._array, entries)
    checked = (
        weakened(new(checked_indices("index", spec, index, plan.sliced, axis), spec.indices))
        for index, _, (axis,) in plan.picks
    )
    entries = tuple([next(checked) if type(entry) is WeakTensor else entry for entry in entries])
    step = Step(
        lambda array: read_cells(spec, array, entries),
        lambda array, values: write_cells(spec, array, entries, values),
        lambda t: getitem(t, entries),
        is_fixed=False,
    )
    return linked(new(step.read(x._array), spec, x._access), x, step, None)


def getitem(x: RawTensor, key: Any, /) -> RawTensor:
    """Index as NumPy does. Ints and positive-step slices give views; all else is copied."""
    if type(x) is not RawTensor or RECORDINGS or x._access == BROADCAST:
        if framing_of(x := renewed(x)) and (plain := view_key(x, key)) is not None:
            return narrowed(x, plan_of("index", x, plain).key)
        x = tensor("index", x)
    array, spec = x._array, x._spec
    if spec.backend.refusals:
        plain = key if type(key) is int and array.ndim > 1 else view_key(array, key)
        if plain is not None:
            try:
                return new(array[plain], spec, x._access)
            except KEY_ERRORS:
                pass  # the plan says what is wrong with the key
    entries, spec = entries_of("index", renewed(x), key), x._spec
    if spec.is_recorded and _stand_for_ints(entries):
        return _at_traced_ints(x, entries)
    for entry in entries:
        if isinstance(entry, RawTensor) or is_reversing(entry):
            return new(read_cells(spec, array, entries), spec)
    plan = plan_of("index", array, entries)
    if plan.flips:  # by a step that is not a Python int
        return new(read_cells(spec, array, entries), spec)
    return sliced(x, plan.key)
