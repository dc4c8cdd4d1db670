"""`t[key]` and `t[key] = value`."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

from rawt import _dtypes
from rawt._backends import Spec
from rawt._core.base import Operand, RawTensor, new, view
from rawt._core.kernel import Kernel
from rawt._core.operands import find_tensor, tensor
from rawt._core.promotion import same_place
from rawt._core.writing import assign, require_mutable, storable
from rawt._errors import DTypeError
from rawt._typing import Array, Shape
from rawt.ops._shared.axes import flat
from rawt.ops._shared.indices import checked_indices, true_positions
from rawt.ops._shared.nested import contents_of
from rawt.ops._shared.scatter import scattered
from rawt.ops.creation.importing import asarray
from rawt.ops.indexing.gathering import take_flat
from rawt.shapes._arguments import require_few_axes
from rawt.shapes._basic import require_broadcast, with_rank
from rawt.shapes._index import (
    IndexPlan,
    as_position,
    is_basic,
    picked_shape,
    plan_index,
)

_BLANK = slice(None)


def _entry(op: str, t: RawTensor, entry: Any) -> Any:
    if is_basic(entry):
        return entry
    scalar = _dtypes.as_scalar(entry)
    if type(scalar) is bool or isinstance(entry, list | tuple | range):
        place = {"backend": t.backend, "device": t._spec.device}
        if scalar is None and contents_of(op, entry).are_host_integers:
            place["dtype"] = t._spec.indices.dtype  # a narrow NumPy scalar must not set the range
        try:
            listed = asarray(entry if scalar is None else scalar, **place)
        except OverflowError:
            raise IndexError(f"{op}: an index is far out of range for shape {t.shape}") from None
        entry = listed if listed.size else listed.astype(t._spec.indices.dtype)
    elif scalar is not None or find_tensor(op, entry) is None:
        return as_position(op, entry)
    index = tensor(op, entry)
    same_place(op, t._spec, index._spec)
    return index


def _plan(op: str, t: RawTensor, key: Any) -> IndexPlan:
    entries = key if isinstance(key, tuple) else (key,)
    plan = plan_index(op, t.shape, tuple([_entry(op, t, entry) for entry in entries]))
    require_few_axes(op, len(plan.sliced))
    return plan


def _flipped(spec: Spec, array: Array, axes: Shape) -> Array:
    return spec.xp.flip(array, axis=axes) if axes else array


def _positions(op: str, spec: Spec, plan: IndexPlan) -> Array:
    """What the index arrays select, as row-major positions within the axes they index."""
    parts = [
        true_positions(spec, pick.array._array)
        if pick.is_mask
        else checked_indices(op, spec, pick.array, plan.sliced, pick.axes[0])
        for pick in plan.picks
    ]
    spec.require_room(op, plan.result(picked_shape(op, [tuple(part.shape) for part in parts])))
    positions = parts[0]
    for pick, part in zip(plan.picks[1:], parts[1:]):
        positions = positions * prod(plan.sliced[axis] for axis in pick.axes) + part
    return positions


def _picked_axes(plan: IndexPlan) -> list[int]:
    return [axis for pick in plan.picks for axis in pick.axes]


def getitem(x: RawTensor, key: Any, /) -> RawTensor:
    """Index as NumPy does. Ints and positive-step slices give views; all else is copied."""
    op = "index"
    t = tensor(op, x)
    spec, plan = t._spec, _plan(op, t, key)
    array = t._array[(*plan.key, ...)]
    if not plan.picks and not plan.flips:
        return view(t, array)
    array = _flipped(spec, array, plan.flips)
    if plan.picks:
        kept, picked = plan.kept_axes, _picked_axes(plan)
        array = spec.xp.permute_dims(
            array, (*kept[: plan.position], *picked, *kept[plan.position :])
        )
        array = spec.xp.reshape(array, plan.result((prod(plan.sliced[axis] for axis in picked),)))
        array = take_flat(spec, array, _positions(op, spec, plan), plan.position)
    return new(spec.fresh(array, t._array), spec)


def _fitted(op: str, spec: Spec, value: Array, shape: Shape) -> Array:
    """`value` with the rank of `shape`. As in NumPy, extra leading axes of size 1 are dropped."""
    sizes = tuple(value.shape)
    while len(sizes) > len(shape) and sizes[0] == 1:
        sizes = sizes[1:]
    require_broadcast(op, sizes, shape)
    return spec.xp.reshape(value, with_rank(sizes, len(shape)))


def setitem(x: RawTensor, key: Any, value: Operand, /) -> None:
    """Assign as NumPy does. Where an index repeats, the last write wins."""
    op = "assignment"
    t = tensor(op, x)
    require_mutable(op, t)
    spec, plan = t._spec, _plan(op, t, key)
    if isinstance(value, list | tuple):
        value = _listed(op, spec, value)
    source = storable(op, value, spec)
    if plan.picks:
        source = _with_picks_written(op, t, plan, source)
        if source is None:
            return
    else:
        source = _fitted(op, spec, source, plan.sliced)
    if 0 in plan.sliced:
        return
    sizes, shape, region = iter(source.shape), [], []
    for entry in plan.key:  # backends are given slices alone
        size = 1 if type(entry) is int else next(sizes)
        if entry is not None:
            shape.append(size)
            region.append(entry if isinstance(entry, slice) else slice(entry, entry + 1))
    assign(t, (*region, ...), spec.xp.reshape(_flipped(spec, source, plan.flips), tuple(shape)))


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


@Kernel
def put(spec: Spec, target: Array, positions: Array, rank: int, values: Array) -> bool:
    """Whether `values` were stored at row-major `positions` of the first `rank` axes."""
    return False


def _with_picks_written(op: str, t: RawTensor, plan: IndexPlan, source: Array) -> Array | None:
    """The sliced region with the picked cells replaced; None if nothing is left to write."""
    spec, xp, first = t._spec, t._spec.xp, plan.picks[0]
    kept, picked = plan.kept_axes, _picked_axes(plan)
    region = _flipped(spec, t._array[(*plan.key, ...)], plan.flips)
    if len(plan.picks) == 1 and first.is_mask and prod(source.shape) == 1 and first.array.size:
        # One value under one mask needs no positions, so it stays lazy and can be traced.
        sizes = tuple(size if axis in picked else 1 for axis, size in enumerate(plan.sliced))
        return xp.where(xp.reshape(first.array._array, sizes), xp.reshape(source, ()), region)
    positions = _positions(op, spec, plan)
    shape = plan.result(tuple(positions.shape))
    values = xp.broadcast_to(_fitted(op, spec, source, shape), shape)
    if 0 in shape:
        return None
    positions = flat(spec, positions)
    values = xp.moveaxis(xp.reshape(values, plan.result(positions.shape)), plan.position, 0)
    region = xp.permute_dims(region, (*picked, *kept))
    if not plan.flips and put(spec, region, positions, len(picked), values):
        return None
    cells = xp.reshape(region, (prod(region.shape[: len(picked)]), *values.shape[1:]))
    positions = xp.reshape(positions, (-1, *(1,) * len(kept)))
    cells = scattered(spec, cells, xp.broadcast_to(positions, tuple(values.shape)), values, 0, None)
    order = [*picked, *kept]
    return xp.permute_dims(
        xp.reshape(cells, tuple(region.shape)), tuple(map(order.index, range(len(order))))
    )
