"""PyTorch's kernels for rearranging cells, and for the convolution of vectors."""

from __future__ import annotations

from itertools import dropwhile

import torch
import torch.nn.functional as F

from rawt._backends.numpy.lending import on_numpy
from rawt._backends.torch.backend import TorchBackend
from rawt._backends.torch.reading import is_transformed, is_untracked
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops._shared.borders import Pairs
from rawt.ops._shared.framing import window_view
from rawt.ops.manipulation.joining import repeat_cells
from rawt.ops.manipulation.padding import bordered
from rawt.ops.networks.filtering import SHORT_KERNEL, filtered
from rawt.shapes._sizes import is_within


@repeat_cells.register(TorchBackend)
def _repeat_cells(
    spec: Spec, array: Array, counts: int | Array, axis: int, total: int
) -> Array | None:
    if not isinstance(counts, torch.Tensor):
        return array.repeat_interleave(counts, axis)
    return spec.xp.take(
        array, torch.repeat_interleave(counts.contiguous(), output_size=total), axis=axis
    )


@bordered.register(TorchBackend)
def _bordered(spec: Spec, array: Array, pairs: Pairs, mode: str, fill: Array) -> Array | None:
    if mode == "constant":
        if (
            not (spec.is_plain and is_untracked(array, fill))
            or min(map(min, pairs), default=-1) < 0
        ):
            return None
        return F.pad(array, [width for pair in pairs[::-1] for width in pair], value=fill.item())
    rank = len(list(dropwhile(lambda pair: not any(pair), pairs)))
    if mode in ("symmetric", "wrap") or not spec.is_plain or not 0 < rank <= 3:
        return None
    sizes, pairs = array.shape[-rank:], pairs[-rank:]
    if not all(
        is_within(0, width) and is_within(width + 1, size)
        for size, pair in zip(sizes, pairs)
        for width in pair
    ):
        return None
    widths = [width for pair in pairs[::-1] for width in pair]
    planes = F.pad(array.reshape(-1, *sizes), widths, "replicate" if mode == "edge" else mode)
    return spec.cast(planes).reshape(array.shape[:-rank] + planes.shape[1:])


@window_view.register(TorchBackend)
def _window_view(spec: Spec, array: Array, size: int, axis: int, hop: int) -> Array | None:
    """The gradient of a slice of all windows would be as large as those."""
    return array.unfold(axis, size, hop) if hop > 1 and not is_transformed() else None


_filtered_on_numpy = on_numpy(filtered)


@filtered.register(TorchBackend)
def _filtered(spec: Spec, a: Array, v: Array, start: int, count: int) -> Array | None:
    """Its convolution is slow for one channel, and its transforms are quick."""
    is_short = is_within(min(a.shape[0], v.shape[0]), SHORT_KERNEL) or spec.dtype.kind in "iu"
    return _filtered_on_numpy(spec, a, v, start, count) if is_short else None
