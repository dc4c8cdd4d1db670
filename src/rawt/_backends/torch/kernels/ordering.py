"""PyTorch's kernels for ordering."""

from __future__ import annotations

import numpy as np
import torch

from rawt import _dtypes
from rawt._backends.torch.backend import TorchBackend
from rawt._backends.torch.layouts import borrowed
from rawt._backends.torch.reading import can_read
from rawt._backends.torch.unsigned import is_wide_unsigned
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops.reductions.sets import is_member
from rawt.ops.reductions.sorting import best_of_lanes, places_in_order
from rawt.shapes._sizes import exceeds, is_within


def _with_first_ties(cells: Array, cutoff: Array, places: Array) -> Array:
    """Of the cells that tie at the cutoff, the first take the places that `topk` gave to any."""
    ties = (cells == cutoff) | (cells.isnan() & cutoff.isnan())
    earliness = torch.arange(cells.shape[-1], 0, -1, dtype=torch.int32, device=cells.device)
    first_ties, is_tie = (ties * earliness).topk(places.shape[-1]).indices, ties.gather(-1, places)
    turn = (is_tie.cumsum(-1) - 1).clamp(min=0)
    return torch.where(is_tie, first_ties.gather(-1, turn), places)


@best_of_lanes.register(TorchBackend)
def _best_of_lanes(spec: Spec, x: Array, count: int, largest: bool) -> tuple[Array, Array] | None:
    """`topk` breaks ties as it likes."""
    length = x.shape[-1]
    if (
        is_wide_unsigned(spec.dtype)
        or not count
        or not exceeds(length, 2 * count - 1)
        or length >= 2**31
        or is_within(x.numel(), 2**9)
    ):
        return None
    cells = x.detach()
    best, places = cells.topk(count + 1, largest=largest)
    cutoff, places = best[..., count - 1, None], places[..., :count].contiguous()
    if not can_read(x):
        places = _with_first_ties(cells, cutoff, places)
    elif (has_tie := ~(best[..., -2] - best[..., -1]).abs().gt(0)).any():
        places[has_tie] = _with_first_ties(cells[has_tie], cutoff[has_tie], places[has_tie])
    places = places.sort().values
    order = spec.xp.argsort(cells.gather(-1, places), descending=largest)
    places = places.gather(-1, order)
    return x.gather(-1, places), places


@places_in_order.register(TorchBackend)
def _places_in_order(spec: Spec, ordered: Array, values: Array, side: str) -> Array | None:
    """The repair for NaN and for unsigned integers would read all of `ordered`."""
    if not (can_read(ordered) and can_read(values) and ordered.numel()):
        return None
    is_few = 0 < values.numel() < len(ordered) // 16
    if is_few and spec.dtype is not _dtypes.bfloat16:
        line, sought = (borrowed(x.resolve_neg(), spec.dtype) for x in (ordered, values))
        found = line.searchsorted(sought, side)
        return torch.from_numpy(np.asarray(found))
    if is_wide_unsigned(spec.dtype) or spec.dtype.kind == "b" or ordered[-1].isnan():
        return None
    return torch.searchsorted(
        ordered.detach().contiguous(), values.detach().contiguous(), side=side
    )


@is_member.register(TorchBackend)
def _is_member(spec: Spec, values: Array, members: Array) -> Array | None:
    """For few members it makes one pass."""
    if is_wide_unsigned(spec.dtype) or spec.dtype.kind == "c" or not can_read(values):
        return None
    return torch.isin(values.detach(), members.detach()) if len(members) <= 16 else None
