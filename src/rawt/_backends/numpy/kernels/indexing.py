"""NumPy's kernels for reading and writing by index. Its rules for keys are rawt's."""

from __future__ import annotations

import numpy as np

from rawt._backends.numpy.backend import NumPyBackend
from rawt._core.base import RawTensor
from rawt._core.spec import Spec
from rawt._core.strides import flat_positions
from rawt._typing import Array
from rawt.ops._shared.indices import known_in_range, unravelled
from rawt.ops._shared.scatter import count_bins, scatter_lanes, slices_added
from rawt.ops.indexing.assignment import put, write_cells
from rawt.ops.indexing.gathering import take_slices
from rawt.ops.indexing.keys import KEY_ERRORS, Entries, bare_key
from rawt.ops.indexing.reading import read_cells, take_cells
from rawt.ops.indexing.scattering import scatter_in_place
from rawt.shapes._basic import blocks, replaced
from rawt.shapes._index import is_basic

_FOLDS = {"add": np.add, "multiply": np.multiply, "min": np.minimum, "max": np.maximum}


def _in_order(spec: Spec, cells: Array) -> Array | None:
    """Where nothing is selected, NumPy may not have checked the indices."""
    return np.ascontiguousarray(cells, spec.native) if cells.size else None


def _leaves_cells(array: Array, key: Entries) -> bool:
    """Whether the key's slices leave any. If not, NumPy 2.0 only warns of a bad index."""
    if len(key) > 1:
        sliced: list[object] = []
        for entry in key:
            if isinstance(entry, np.ndarray):
                sliced += [slice(None)] * (entry.ndim if entry.dtype.kind == "b" else 1)
            else:
                sliced.append(entry)
        array = array[tuple(sliced)]
    return bool(array.size)


@read_cells.register(NumPyBackend)
def _read_cells(spec: Spec, array: Array, entries: Entries) -> Array | None:
    key = bare_key(entries)
    try:
        if key is not None:
            return _in_order(spec, array[key]) if _leaves_cells(array, key) else None
        return spec.memory.copy(array[entries]) if all(map(is_basic, entries)) else None
    except (*KEY_ERRORS, MemoryError):
        return None


@take_slices.register(NumPyBackend)
def _take_slices(spec: Spec, array: Array, indices: RawTensor, axis: int) -> Array | None:
    if indices._spec.dtype.kind != "i" or not indices._array.ndim:
        return None
    try:
        return _in_order(spec, spec.xp.take(array, indices._array, axis=axis))
    except (*KEY_ERRORS, MemoryError):
        return None


@take_cells.register(NumPyBackend)
def _take_cells(spec: Spec, array: Array, positions: Array, axis: int, rank: int) -> Array | None:
    """Merging the axes would copy all of a strided array."""
    if rank == 1 or not positions.ndim or array.flags.c_contiguous:
        return None
    coordinates = unravelled(positions, array.shape[axis : axis + rank])
    return np.ascontiguousarray(array[(*(slice(None),) * axis, *coordinates)])


def store(array: Array, key: Entries, source: Array) -> bool:
    """`array[key] = source`, unless that could fail to be rawt's write."""
    entries = list(key)
    for place, entry in enumerate(key):
        if isinstance(entry, np.ndarray):
            if not entry.size:
                return False  # NumPy may not check the other indices
            # It visits indices in the order of their memory.
            is_in_order = entry.flags.c_contiguous or entry.dtype.kind == "b"
            if not is_in_order or np.may_share_memory(entry, array):
                entries[place] = entry.copy()
    try:
        if not _leaves_cells(array, key):
            return False
        array[tuple(entries)] = (
            source.copy() if source.ndim and np.may_share_memory(source, array) else source
        )
    except KEY_ERRORS:
        return False
    return True


@write_cells.register(NumPyBackend)
def _write_cells(spec: Spec, array: Array, entries: Entries, source: Array) -> Array | None:
    key = bare_key(entries)
    return array if key is not None and store(array, key, source) else None


@put.register(NumPyBackend)
def _put(spec: Spec, target: Array, positions: Array, rank: int, values: Array) -> bool:
    return store(target, unravelled(positions, target.shape[:rank]), values)


@known_in_range.register(NumPyBackend)
def _known_in_range(spec: Spec, indices: Array, size: int) -> bool:
    """One pass in place of two: seen as unsigned, a negative index is huge."""
    return bool(spec.xp.max(indices.view(np.uint64)).item() < size)


@np.errstate(all="ignore")
def _send(
    spec: Spec, target: Array, indices: Array, values: Array, axis: int, reduce: str | None
) -> None:
    positions = flat_positions(spec, target.shape, indices, axis)
    if target.flags.c_contiguous:
        target = target.reshape(-1)
    key = unravelled(positions, target.shape)
    values = values.reshape(-1)
    if reduce is None:
        target[tuple(map(np.ascontiguousarray, key))] = values
        return
    for (part,) in blocks(values.shape, 2**16):  # `at` is slow when it has to cast
        _FOLDS[reduce].at(target, tuple([line[part] for line in key]), spec.cast(values[part]))


@scatter_lanes.register(NumPyBackend)
def _scatter_lanes(
    spec: Spec, axis: int, base: Array, indices: Array, values: Array, reduce: str | None
) -> Array:
    result = np.array(base, spec.native, order="C")
    _send(spec, result, indices, values, axis, reduce)
    return result


@scatter_in_place.register(NumPyBackend)
def _scatter_in_place(
    spec: Spec, target: Array, indices: Array, values: Array, axis: int, reduce: str | None
) -> bool:
    _send(spec, target, spec.fresh(indices, target), spec.fresh(values, target), axis, reduce)
    return True


@count_bins.register(NumPyBackend)
def _count_bins(spec: Spec, bins: Array, weights: Array | None, length: int) -> Array | None:
    return np.bincount(bins, weights, length) if weights is None or spec.is_plain else None


@slices_added.register(NumPyBackend)
def _slices_added(
    spec: Spec, base: Array, positions: Array, values: Array, axis: int
) -> Array | None:
    """Only the slices that are named are read and written."""
    if len(positions) >= base.shape[axis]:
        return None
    places, inverse = np.unique(positions, return_inverse=True)
    if len(places) < len(positions):
        blank = spec.zeros(replaced(base.shape, axis, len(places)))
        positions, values = places, slices_added.generic(spec, blank, inverse, values, axis)
    base[(*(slice(None),) * axis, positions)] += values
    return base
