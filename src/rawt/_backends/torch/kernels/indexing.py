"""PyTorch's kernels for reading and writing by index."""

from __future__ import annotations

import torch

from rawt import _dtypes
from rawt._backends.numpy.kernels.indexing import store
from rawt._backends.torch.backend import TorchBackend
from rawt._backends.torch.layouts import borrowed
from rawt._backends.torch.private import may_have_tangents
from rawt._backends.torch.reading import can_read, has_memory, has_values, is_traced, is_untracked
from rawt._backends.torch.unsigned import is_wide_unsigned, same_bits
from rawt._core.base import RawTensor
from rawt._core.spec import Spec
from rawt._core.summing import SAFE_RUN
from rawt._typing import Array
from rawt.ops._shared.hosting import has_double
from rawt.ops._shared.indices import unravelled
from rawt.ops._shared.scatter import (
    MOST_PLAIN_ADDITIONS,
    count_bins,
    needs_ties_shared,
    scatter_lanes,
    shared_among_ties,
    slices_added,
)
from rawt.ops.indexing.assignment import put, write_cells
from rawt.ops.indexing.gathering import take_slices
from rawt.ops.indexing.keys import Entries, bare_key, view_key
from rawt.ops.indexing.reading import read_cells, take_cells
from rawt.ops.indexing.scattering import scatter_in_place
from rawt.shapes._arguments import MAX_AXES
from rawt.shapes._sizes import is_within

# It counted a mask as one axis when it applied what follows.
_MISCOUNTS_MASKS = torch.__version__ < "2.9"
_FOLDS = {"multiply": "prod", "min": "amin", "max": "amax"}
_INDEX_DTYPES = {getattr(torch, d.name): d for d in (_dtypes.bool_, *_dtypes.SIGNED.values())}


def _drifts(spec: Spec, indices: Array, axis: int) -> bool:
    """On a device without float64, long totals are left to the definition, which adds in pairs."""
    is_long = spec.dtype.kind in "fc" and not is_within(indices.shape[axis], SAFE_RUN)
    return is_long and not has_double(spec)


def _scatter_add(spec: Spec, axis: int, base: Array, indices: Array, values: Array) -> Array:
    if values.dtype == base.dtype or values.requires_grad or not can_read(values):
        return base.scatter_add(axis, indices, spec.cast(values))
    result, pieces = base.clone(), -(-values.numel() // 2**17)  # widened in cache
    for places, part in zip(indices.chunk(pieces, axis), values.chunk(pieces, axis)):
        result.scatter_add_(axis, places, spec.cast(part))
    return result


@scatter_lanes.register(TorchBackend)
def _scatter(
    spec: Spec, axis: int, base: Array, indices: Array, values: Array, reduce: str | None
) -> Array | None:
    if is_wide_unsigned(spec.dtype) and reduce not in ("min", "max"):
        signed = spec.to(_dtypes.SIGNED[spec.dtype.itemsize])
        base, values = (same_bits(x, signed.native) for x in (base, spec.cast(values)))
        return same_bits(scatter_lanes(signed, axis, base, indices, values, reduce), spec.native)
    if is_wide_unsigned(spec.dtype) or (spec.dtype.kind == "c" and reduce == "multiply"):
        return None
    if reduce == "multiply" and may_have_tangents():  # its own gives tangents of 0
        return None
    if reduce == "add":
        return (
            None
            if _drifts(spec, indices, axis)
            else _scatter_add(spec, axis, base, indices, values)
        )
    values = spec.cast(values)
    if needs_ties_shared(spec, base, values, reduce):  # its own gives the others 0 times inf
        extremes = base.detach().scatter_reduce(axis, indices, values.detach(), _FOLDS[str(reduce)])
        return shared_among_ties(spec, axis, base, indices, values, extremes)
    if reduce is not None:
        return base.scatter_reduce(axis, indices, values, _FOLDS[reduce])
    if is_untracked(base, values):  # the CPU walks each lane in order
        return base.scatter(axis, indices, values)
    # Elsewhere any of several writers may win, and all get the gradient, so elect the last.
    order = spec.indices.arange(indices.shape[axis]).reshape([-1] + [1] * (base.ndim - axis - 1))
    nobody = spec.indices.full(base.shape, -1)
    last = nobody.scatter_reduce(axis, indices, order.expand_as(indices), "amax")
    return torch.where(last >= 0, values.gather(axis, last.clamp(min=0)), base)


@scatter_in_place.register(TorchBackend)
def _scatter_in_place(
    spec: Spec, target: Array, indices: Array, values: Array, axis: int, reduce: str | None
) -> bool | None:
    if not is_untracked(target, indices, values) or (
        spec.dtype.kind == "c" and reduce == "multiply"
    ):
        return None
    if reduce == "add" and _drifts(spec, indices, axis):
        return None
    indices, values = spec.fresh(indices, target), spec.fresh(values, target)
    if is_wide_unsigned(spec.dtype):
        if reduce in ("min", "max"):
            return None
        signed = spec.to(_dtypes.SIGNED[spec.dtype.itemsize]).native
        target, values = target.view(signed), values.view(signed)
    if reduce is None:
        target.scatter_(axis, indices, values)
    elif reduce == "add":
        target.scatter_add_(axis, indices, values)
    else:
        target.scatter_reduce_(axis, indices, values, _FOLDS[reduce])
    return True


def _stored_on_host(spec: Spec, target: Array, key: Entries, values: Array) -> bool:
    """PyTorch's own write may stop half way at a bad index, and lets any writer win."""
    memory, indices = spec.memory, [x for x in key if isinstance(x, torch.Tensor)]
    if not is_untracked(target, values, *indices):
        return False
    if target.is_inference() and not torch.is_inference_mode_enabled():
        return False
    if not all(x.numel() and memory.is_in_memory(x) for x in (target, values, *indices)):
        return False
    key = tuple(
        [borrowed(x, _INDEX_DTYPES[x.dtype]) if isinstance(x, torch.Tensor) else x for x in key]
    )
    if not store(borrowed(target, spec.dtype), key, borrowed(values, spec.dtype)):
        return False
    torch.autograd.graph.increment_version(target)  # so that autograd sees the write
    return True


@write_cells.register(TorchBackend)
def _write_cells(spec: Spec, array: Array, entries: Entries, source: Array) -> Array | None:
    key = bare_key(entries)
    if key is None:
        return None
    mask = key[0]
    is_fill = len(key) == 1 and mask.dtype == torch.bool and not source.ndim
    if is_fill and spec.is_plain and mask.shape == array.shape and is_untracked(array, source):
        return array.masked_fill_(mask, source.item())
    return array if _stored_on_host(spec, array, key, source) else None


@put.register(TorchBackend)
def _put(spec: Spec, target: Array, positions: Array, rank: int, values: Array) -> bool | None:
    if _stored_on_host(spec, target, unravelled(positions, target.shape[:rank]), values):
        return True
    if is_wide_unsigned(spec.dtype) or not (has_values(positions) and has_values(values)):
        return None
    cells, writer = torch.unique(positions, return_inverse=True)
    order = spec.indices.arange(len(positions))
    last = torch.zeros_like(cells).scatter_reduce_(0, writer, order, "amax")
    target[unravelled(cells, target.shape[:rank])] = values[last]
    return True


def _picked(spec: Spec, array: Array, key: Entries) -> Array:
    if not is_wide_unsigned(spec.dtype):
        return array[key].contiguous()
    signed = spec.to(_dtypes.SIGNED[spec.dtype.itemsize])
    return same_bits(same_bits(array, signed.native)[key].contiguous(), spec.native)


def _is_mask_of_several_axes(entry: object) -> bool:
    return isinstance(entry, torch.Tensor) and entry.dtype == torch.bool and entry.ndim > 1


@read_cells.register(TorchBackend)
def _read_cells(spec: Spec, array: Array, entries: Entries) -> Array | None:
    key = bare_key(entries)
    if key is None or not can_read(array):  # on a GPU, a bad index is fatal
        return None
    basic = [entry for entry in entries if type(entry) is not RawTensor]
    if (
        basic
        and (
            view_key(array, tuple(basic)) is None
            # PyTorch applies ints first, which moves the picked axes if anything lies between.
            or 0 < sum(type(entry) is int for entry in basic) < len(basic)
            # Nor does it count an ellipsis of no axes as lying between.
            or any(entry is ... for entry in entries[1:-1])
            or (_MISCOUNTS_MASKS and any(_is_mask_of_several_axes(entry) for entry in key))
        )
    ):
        return None
    try:
        cells = _picked(spec, array, key)
    except spec.backend.refusals:
        return None
    return cells if cells.numel() and cells.ndim <= MAX_AXES else None  # or none was checked


@take_slices.register(TorchBackend)
def _take_slices(spec: Spec, array: Array, indices: RawTensor, axis: int) -> Array | None:
    chosen = indices._array
    if chosen.dtype != torch.int64 or chosen.ndim != 1 or not can_read(array) or not array.numel():
        return None
    try:
        return spec.xp.take(array, chosen, axis=axis)
    except (IndexError, RuntimeError):  # as it reports a negative index too
        return None


@take_cells.register(TorchBackend)
def _take_cells(spec: Spec, array: Array, positions: Array, axis: int, rank: int) -> Array | None:
    """Merging the axes would copy all of a strided array."""
    if rank == 1 or not positions.ndim or array.is_contiguous():
        return None
    coordinates = unravelled(positions, array.shape[axis : axis + rank])
    return _picked(spec, array, (*(slice(None),) * axis, *coordinates))


@count_bins.register(TorchBackend)
def _count_bins(spec: Spec, bins: Array, weights: Array | None, length: int) -> Array | None:
    if not is_untracked(bins, bins if weights is None else weights) or _drifts(spec, bins, 0):
        return None
    return torch.bincount(bins, weights, length) if weights is None or spec.is_plain else None


@slices_added.register(TorchBackend)
def _slices_added(
    spec: Spec, base: Array, positions: Array, values: Array, axis: int
) -> Array | None:
    if is_traced() or not has_memory(base) or len(positions) > MOST_PLAIN_ADDITIONS:
        return None
    return base.index_add_(axis, positions, values)
