"""What reading and writing share: from a key to what it selects."""

from __future__ import annotations

from math import prod
from typing import Any

from rawt import _dtypes
from rawt._core import host
from rawt._core.base import RawTensor, is_ready, new
from rawt._core.operands import find_tensor, tensor
from rawt._core.promotion import same_place
from rawt._core.recording import recorder
from rawt._core.spec import Spec
from rawt._typing import Array, Shape
from rawt.ops._shared.indices import checked_indices, true_positions
from rawt.ops._shared.nested import contents_of
from rawt.ops.creation.importing import asarray
from rawt.shapes._arguments import MAX_AXES, require_few_axes
from rawt.shapes._index import (
    IndexPlan,
    as_position,
    is_basic,
    picked_shape,
    plan_index,
)


def _too_far(op: str, t: RawTensor) -> IndexError:
    return IndexError(f"{op}: an index is far out of range for shape {t.shape}")


def _brought(op: str, t: RawTensor, index: RawTensor) -> RawTensor:
    try:
        return asarray(index, backend=t.backend, device=t._spec.device)
    except OverflowError:
        raise _too_far(op, t) from None


def _entry(op: str, t: RawTensor, entry: Any) -> Any:
    if is_ready(entry):
        if entry._spec.backend is not t._spec.backend or entry._spec.device is not t._spec.device:
            same_place(op, t._spec, entry._spec)
        return entry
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
            raise _too_far(op, t) from None
        entry = listed if listed.size else listed.astype(t._spec.indices.dtype)
    elif host.is_host_array(entry) and entry.dtype == bool and (scope := recorder.get()):
        scope.pin_array(entry)  # its values decide a shape
        return new(t._spec.memory.from_host(entry, t._spec.mask), t._spec.mask)
    elif host.is_host_array(entry) and t.backend != "numpy":
        entry = _brought(op, t, tensor(op, entry))
    elif scalar is not None or find_tensor(op, entry) is None:
        return as_position(op, entry)
    index = tensor(op, entry)
    same_place(op, t._spec, index._spec)
    return index


# What libraries raise for a key or a value that does not fit, before they write anything.
KEY_ERRORS = (IndexError, TypeError, ValueError, OverflowError)

_FAR = 2**29

Entries = tuple[Any, ...]  # ints, slices, None, `...` and tensors


def entries_of(op: str, t: RawTensor, key: Any) -> Entries:
    if not isinstance(key, tuple):
        return (_entry(op, t, key),)
    return tuple([_entry(op, t, entry) for entry in key])


def view_key(array: Array, key: Any) -> Any:
    """`key` for the library, if it selects a view in a way that every library reads alike.

    None otherwise. The library checks the bounds. A `...` keeps a 0-d result a view.
    """
    entries, has_ellipsis, keeps_axis = key if type(key) is tuple else (key,), False, False
    for entry in entries:
        kind = type(entry)
        if kind is int:
            continue
        if kind is slice:
            start, stop, step = entry.start, entry.stop, entry.step
            if not (  # PyTorch warns of absurd bounds
                (start is None or (type(start) is int and start > -_FAR))
                and (stop is None or (type(stop) is int and stop > -_FAR))
                and (step is None or (type(step) is int and 0 < step < _FAR))
            ):
                return None
            keeps_axis = True
        elif entry is Ellipsis and not has_ellipsis:
            has_ellipsis = True
        elif entry is None and array.ndim + len(entries) <= MAX_AXES:
            keeps_axis = True
        else:
            return None
    return entries if keeps_axis or has_ellipsis else (*entries, ...)


def is_reversing(entry: Any) -> bool:
    return type(entry) is slice and type(entry.step) is int and entry.step < 0


def bare_key(entries: Entries) -> Entries | None:
    """For kernels: entries that pick cells by masks or signed indices, with bare arrays."""
    key, picks = [], False
    for entry in entries:
        if type(entry) is RawTensor:
            if entry._spec.dtype.kind not in "bi" or not entry._array.ndim:
                return None
            entry, picks = entry._array, True
        elif not is_basic(entry):
            return None
        key.append(entry)
    return tuple(key) if picks else None


def plan_of(op: str, array: Array, entries: Entries) -> IndexPlan:
    plan = plan_index(op, tuple(array.shape), entries)
    require_few_axes(op, len(plan.sliced))
    return plan


def picked_positions(op: str, spec: Spec, plan: IndexPlan) -> Array:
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
    for part in parts if len(parts) > 1 else ():
        positions = spec.tracing.spoilt_with(positions, part)
    return positions


def flipped(spec: Spec, array: Array, axes: Shape) -> Array:
    return spec.xp.flip(array, axis=axes) if axes else array
