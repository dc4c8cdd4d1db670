"""NumPy's kernel for resizing. Its gathers are slow, and its matrix products are not."""

from __future__ import annotations

from math import prod

import numpy as np

from rawt._backends.numpy.backend import NumPyBackend
from rawt._backends.spec import Spec
from rawt._typing import Array
from rawt.ops.networks._taps import Taps, taps_for
from rawt.ops.networks.resizing import Method, combined, resampled
from rawt.shapes._basic import blocks, replaced

_BAND_CELLS = 24  # how far the outputs of one product move along the input
_FEWEST_LANES = 16
_MOST_TAPS = 512  # a longer running total would lose too much
_BLOCK_CELLS = 2**16
_BLOCK_OUTPUTS = 2**13


def _bands(taps: Taps, outputs: int) -> list[tuple[slice, slice, Array]]:
    """For each run of so many outputs: its inputs, itself, and its weights as a dense matrix."""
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


def _by_products(spec: Spec, source: Array, taps: Taps) -> Array:
    """Each short run of outputs is a small product, so the time stays linear."""
    (batch, size, inner), count = source.shape, taps.indices.shape[1]
    result = np.empty((batch, count, inner), spec.native)
    bands = _bands(taps, min(max(_BAND_CELLS * count // size, 8), 64))
    if inner > 1:
        for (lanes,) in blocks((batch,), max(4 * _BLOCK_CELLS // (max(size, count) * inner), 8)):
            for cells, run, band in bands:
                np.matmul(band, source[lanes, cells], result[lanes, run])
        return result
    bands = [(cells, run, np.ascontiguousarray(band.T)) for cells, run, band in bands]
    for (lanes,) in blocks((batch,), max(2 * _BLOCK_CELLS // max(size, count), 64)):
        inputs, outputs = source[lanes, :, 0], result[lanes, :, 0]
        for cells, run, band in bands:
            np.matmul(inputs[:, cells], band, outputs[:, run])
    return result


def _in_blocks(spec: Spec, source: Array, count: int, method: Method) -> Array:
    """With few lanes, most of the work is in finding the taps."""
    batch, size, inner = source.shape
    result = np.empty((batch, count, inner), spec.native)
    for (run,) in blocks((count,), _BLOCK_OUTPUTS):
        taps = taps_for(spec, method.rule, size, count, np.arange(run.start, run.stop))
        result[:, run] = combined(spec, source, 1, taps, True)
    return result


@resampled.register(NumPyBackend)
def _resampled(spec: Spec, x: Array, axis: int, count: int, method: Method) -> Array | None:
    """It takes the cells for finite, as a weight of 0 would spread others, and looks afterwards."""
    size, inner = x.shape[axis], prod(x.shape[axis + 1 :])
    if not spec.is_plain or (method.mode == "nearest" and count <= _BLOCK_OUTPUTS):
        return None
    source = np.require(x, spec.native, "CA").reshape(-1, size, inner)
    if x.size < _FEWEST_LANES * size or method.mode == "nearest":
        result = _in_blocks(spec, source, count, method)
    else:
        taps = taps_for(spec, method.rule, size, count)
        if size > 4 * taps.indices.size or len(taps.indices) > _MOST_TAPS:
            result = combined(spec, source, 1, taps, True)
        else:
            result = _by_products(spec, source, taps)
    smaller = source if size < count else result
    is_finite = np.isfinite(np.vdot(smaller, smaller))
    return result.reshape(replaced(x.shape, axis, count)) if is_finite else None
