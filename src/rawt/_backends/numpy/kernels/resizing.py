"""NumPy's kernel for resizing. Its gathers are slow, and its matrix products are not."""

from __future__ import annotations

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
_BLOCK_LANES = 2**11
_SHARE_CELLS = 2**18  # of a piece of work for a thread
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
    return result if method.mode == "nearest" or is_moderate(smaller) else None
