"""NumPy's kernel for resizing. Its gathers are slow, and its matrix products are not."""

from __future__ import annotations

from math import prod

import numpy as np

from rawt._backends.numpy.backend import NumPyBackend
from rawt._backends.spec import Spec
from rawt._typing import Array, Shape
from rawt.ops.networks._taps import Taps, taps_for
from rawt.ops.networks.resizing import Method, changing_axes, combined, resized
from rawt.shapes._basic import blocks, replaced

_BAND_CELLS = 24  # how far the outputs of one product move along the input
_FEWEST_LANES = 16
_MOST_TAPS = 512  # a longer running total would lose too much
_BLOCK_LANES = 2**11
_SHARE_CELLS = 2**18  # of a piece of work for a thread
_WIDTHS = {"nearest": 1, "linear": 2, "cubic": 4}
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
    fewest, most = (16, 64) if inner == 1 else (8, 16)
    bands = _bands(taps, min(max(_BAND_CELLS * count // size, fewest), most))
    if inner == 1:
        bands = [(cells, run, np.ascontiguousarray(band.T)) for cells, run, band in bands]

    def fill(key: tuple[slice, ...]) -> None:
        inputs, outputs = source[key[0]], result[key[0]]
        for cells, run, band in bands[key[1]]:
            if inner == 1:
                np.matmul(inputs[:, cells, 0], band, outputs[:, run, 0])
            else:
                np.matmul(band, inputs[:, cells], outputs[:, run])

    lanes = list(blocks((batch,), max(_BLOCK_LANES // inner, 16)))
    runs = list(
        blocks(
            (len(bands),), len(bands) * _SHARE_CELLS * len(lanes) // max(source.size, result.size)
        )
    )
    spec.scheduler.run_all(fill, [(*some, *part) for some in lanes for part in runs])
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
    elif (taps := taps_for(spec, method.rule, size, count)).weights is None:
        result = source.take(taps.indices[0], 1, mode="wrap")  # its quickest mode
    elif size > 4 * taps.indices.size or len(taps.indices) > _MOST_TAPS:
        result = combined(spec, source, 1, taps, True)
    else:
        result = _by_products(spec, source, taps)
    return result.reshape(replaced(x.shape, axis, count))


def _from_few_cells(spec: Spec, x: Array, sizes: Shape, method: Method) -> Array:
    """Where most cells are skipped, a pass for each axis would read many in vain."""
    leading, old = x.shape[: -len(sizes)], x.shape[-len(sizes) :]
    axes = [taps_for(spec, method.rule, *pair) for pair in zip(old, sizes)]
    offsets = axes[0].indices
    for size, taps in zip(old[1:], axes[1:]):
        offsets = np.add.outer(offsets * size, taps.indices)
    cells = x.reshape(-1, prod(old)).take(offsets, 1, mode="wrap")
    for done, (indices, weights) in enumerate(axes):
        cells = cells.reshape(len(cells) * (sizes[done - 1] if done else 1), *indices.shape, -1)
        if weights is not None:
            cells = np.einsum("btci,tc->bci", cells, weights)
    return cells.reshape(leading + sizes)


@resized.register(NumPyBackend)
def _resized(spec: Spec, x: Array, sizes: Shape, method: Method) -> Array | None:
    """It takes the cells for finite, as a weight of 0 would spread others, and looks afterwards."""
    steps, width = changing_axes(x.shape, sizes), _WIDTHS.get(method.mode)
    if not spec.is_plain or not steps:
        return None
    result = x = np.require(x, spec.native, ["C", "A"])
    if (
        width
        and not method.antialias
        and 3 * prod(width * n for n in sizes) < prod(x.shape[-len(sizes) :])
    ):
        result = _from_few_cells(spec, x, sizes, method)
    else:
        for axis, count in steps:
            result = _along(spec, result, axis, count, method)
    smaller = x if x.size < result.size else result
    return result if method.mode == "nearest" or np.isfinite(np.vdot(smaller, smaller)) else None
