"""NumPy's kernel for resizing. Its gathers are slow, and its matrix products are not."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from math import prod

import numpy as np

from rawt._backends.numpy.backend import NumPyBackend
from rawt._backends.numpy.products import is_moderate
from rawt._backends.spec import Spec
from rawt._typing import Array, Shape
from rawt.ops.networks._taps import Taps, taps_for
from rawt.ops.networks.resizing import Method, changing_axes, combined, resized
from rawt.shapes._basic import blocks, replaced

_BAND_CELLS = 24  # how far the outputs of one product move along the input
_FEWEST_LANES = 16
_MOST_TAPS = 512  # a longer running total would lose too much
_BLOCK_CELLS = 2**20
_SPARSE = 3  # cells for each one that is read
_WIDTHS = {"nearest": 1, "linear": 2, "cubic": 4}
_BLOCK_OUTPUTS = 2**13


Band = tuple[slice, slice, Array]  # inputs, the run of outputs that they make, and dense weights


def _bands(taps: Taps, outputs: int) -> list[Band]:
    indices, weights = taps
    count, starts = indices.shape[1], indices[0, ::outputs]
    columns = indices - starts.repeat(outputs)[:count]
    width = int(columns.max()) + 1
    cells = (columns + np.arange(count) * width).ravel()
    dense = np.bincount(cells, weights.ravel(), count * width).astype(weights.dtype)
    ends = np.maximum.reduceat(indices[-1], np.arange(0, count, outputs)) + 1
    rows = dense.reshape(count, width)
    return [
        (slice(start, end), slice(at, at + outputs), rows[at : at + outputs, : end - start])
        for start, end, at in zip(starts.tolist(), ends.tolist(), range(0, count, outputs))
    ]


@lru_cache(32)
def _bands_for(
    spec: Spec, method: Method, size: int, count: int, is_last: bool
) -> list[Band] | None:
    """None where products do not suit. Images come in few sizes, so this is seldom worked out."""
    taps = taps_for(spec, method.rule, size, count)
    if size > 4 * taps.indices.size or len(taps.indices) > _MOST_TAPS:
        return None
    fewest, most = (16, 64) if is_last else (4, 8)
    bands = _bands(taps, min(max(_BAND_CELLS * count // size, fewest), most))
    return [(cells, run, (band.T if is_last else band).copy()) for cells, run, band in bands]


def _by_products(spec: Spec, source: Array, count: int, bands: list[Band]) -> Array:
    """Each short run of outputs is a small product, so the time stays linear."""
    batch, _, inner = source.shape
    result = np.empty((batch, count, inner), spec.native)
    for cells, run, band in bands:
        if inner == 1:
            np.matmul(source[:, cells, 0], band, result[:, run, 0])
        else:
            np.matmul(band, source[:, cells], result[:, run])
    return result


def _in_blocks(spec: Spec, source: Array, count: int, method: Method) -> Array:
    """With few lanes, most of the work is in finding the taps."""
    batch, size, inner = source.shape
    result = np.empty((batch, count, inner), spec.native)
    for (run,) in blocks((count,), _BLOCK_OUTPUTS):
        taps = taps_for(spec, method.rule, size, count, np.arange(run.start, run.stop))
        result[:, run] = combined(spec, source, 1, taps, True)
    return result


def _along(spec: Spec, x: Array, axis: int, count: int, method: Method) -> Array:
    size, inner = x.shape[axis], prod(x.shape[axis + 1 :])
    source = x.reshape(-1, size, inner)
    if x.size < _FEWEST_LANES * size:
        result = _in_blocks(spec, source, count, method)
    elif method.mode == "nearest":
        (indices,) = taps_for(spec, method.rule, size, count).indices
        result = source.take(indices, 1, mode="wrap")  # its quickest mode
    else:
        plan = _bands_for if max(size, count) <= _BLOCK_OUTPUTS else _bands_for.__wrapped__
        bands = plan(spec, method, size, count, inner == 1)
        if bands is None:
            result = _in_blocks(spec, source, count, method)
        else:
            result = _by_products(spec, source, count, bands)
    return result.reshape(replaced(x.shape, axis, count))


def _axis_by_axis(spec: Spec, planes: Array, sizes: Shape, method: Method) -> Array:
    for axis, count in changing_axes(planes.shape, sizes):
        planes = _along(spec, planes, axis, count, method)
    return planes


def _from_few_cells(spec: Spec, planes: Array, sizes: Shape, method: Method) -> Array:
    """Where most cells are skipped, a pass for each axis would read many in vain."""
    axes = [taps_for(spec, method.rule, *pair) for pair in zip(planes.shape[1:], sizes)]
    offsets = axes[0].indices
    for size, taps in zip(planes.shape[2:], axes[1:]):
        offsets = np.add.outer(offsets * size, taps.indices)
    cells = planes.reshape(len(planes), -1).take(offsets, 1, mode="wrap")
    for done, (indices, weights) in enumerate(axes):
        if weights is not None:
            cells = cells.reshape(len(planes) * prod(sizes[:done]), *indices.shape, -1)
            cells = np.einsum("btci,tc->bci", cells, weights)
    return cells.reshape(len(planes), *sizes)


def _few_at_a_time(spec: Spec, planes: Array, sizes: Shape, method: Method) -> Array:
    """So that what lies between two passes stays in cache."""
    result = np.empty((len(planes), *sizes), spec.native)

    def fill(some: tuple[slice, ...]) -> None:
        result[some] = _axis_by_axis(spec, planes[some], sizes, method)

    spec.scheduler.run_all(fill, list(blocks((len(planes),), _BLOCK_CELLS // planes[0].size)))
    return result


def _way_to_resize(planes: Array, sizes: Shape, method: Method) -> Callable[..., Array]:
    cells, width = planes[0].size, None if method.antialias else _WIDTHS.get(method.mode)
    if width and _SPARSE * prod(width * count for count in sizes) < cells:
        return _from_few_cells
    shrinks_much = len(sizes) > 1 and prod(sizes) < cells and planes.size > 2 * _BLOCK_CELLS
    return _few_at_a_time if shrinks_much else _axis_by_axis


@resized.register(NumPyBackend)
def _resized(spec: Spec, x: Array, sizes: Shape, method: Method) -> Array | None:
    """It takes the cells for finite, as a weight of 0 would spread others, and looks afterwards."""
    leading, old = x.shape[: -len(sizes)], x.shape[-len(sizes) :]
    if not spec.is_plain or old == sizes:
        return None
    planes = np.require(x, spec.native, ["C", "A"]).reshape(-1, *old)
    result = _way_to_resize(planes, sizes, method)(spec, planes, sizes, method)
    is_sound = method.mode == "nearest" or is_moderate(planes if x.size < result.size else result)
    return result.reshape(leading + sizes) if is_sound else None
