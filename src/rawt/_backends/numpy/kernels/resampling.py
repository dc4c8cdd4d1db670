"""NumPy's kernels for resizing and warping. Its gathers are slow, and its products are not."""

from __future__ import annotations

from math import prod

import numpy as np

from rawt._backends.numpy.backend import NumPyBackend
from rawt._backends.spec import Spec
from rawt._core.shortcuts import known_finite
from rawt._typing import Array, Shape
from rawt.ops.networks._taps import Taps
from rawt.ops.networks.resizing import resampled
from rawt.ops.networks.warping import Sampling, positions, sampled
from rawt.shapes._basic import blocks, replaced

_BAND_CELLS = 24  # how far the outputs of one product move along the input
_FEWEST_LANES = 16
_MOST_TAPS = 512  # a longer running total would lose too much
_BLOCK_CELLS = 2**16


def _bands(taps: Taps, outputs: int) -> tuple[list[int], list[int], Array]:
    """For each run of outputs: its first input, the end of its inputs, and its dense weights."""
    indices, weights = taps
    count, starts = len(indices), indices[::outputs, 0]
    columns = indices - starts.repeat(outputs)[:count, None]
    width = int(columns.max()) + 1
    cells = (columns + np.arange(count)[:, None] * width).ravel()
    dense = np.bincount(cells, weights.ravel(), count * width).astype(weights.dtype)
    ends = np.maximum.reduceat(indices[:, -1], np.arange(0, count, outputs)) + 1
    return starts.tolist(), ends.tolist(), dense.reshape(count, width)


@resampled.register(NumPyBackend)
def _resampled(spec: Spec, x: Array, axis: int, taps: Taps) -> Array | None:
    """Each short run of outputs is a small matrix product, so the time stays linear."""
    (count, width), size = taps.indices.shape, x.shape[axis]
    inner, is_sparse = prod(x.shape[axis + 1 :]), size > 4 * count * width
    if taps.weights is None or not spec.is_plain or is_sparse or width > _MOST_TAPS:
        return None
    if x.size < _FEWEST_LANES * size:
        return None
    outputs = min(max(_BAND_CELLS * count // size, 8), 64)
    source = np.require(x, spec.native, "CA").reshape(-1, size, inner)
    result = np.empty((len(source), count, inner), spec.native)
    starts, ends, weights = _bands(taps, outputs)
    runs = [
        (slice(start, end), slice(at, at + outputs), weights[at : at + outputs, : end - start])
        for start, end, at in zip(starts, ends, range(0, count, outputs))
    ]
    if inner == 1:
        runs = [(cells, run, np.ascontiguousarray(band.T)) for cells, run, band in runs]
    for (lanes,) in blocks(
        (len(source),), max(4 * _BLOCK_CELLS // (max(size, count) * inner), 128)
    ):
        for cells, run, band in runs:
            if inner == 1:
                np.matmul(source[lanes, cells, 0], band, result[lanes, run, 0])
            else:
                np.matmul(band, source[lanes, cells], result[lanes, run])
    smaller = (source if size < count else result).ravel()
    if not np.isfinite(smaller.dot(smaller)):  # the zeros of a band would spread inf and NaN
        return None
    return result.reshape(replaced(x.shape, axis, count))


def _neighbours(at: Array, size: int, sampling: Sampling) -> tuple[Array, list[Array]]:
    """Along one axis: a cell, and the weights of it and the next, which are 0 for what is outside."""
    is_open = sampling.padding == "zeros"
    at.clip(-1 if is_open else 0, size if is_open else size - 1, at)
    if sampling.mode == "nearest":
        cell = np.rint(at, at).clip(0, size - 1)
        return cell, [1 - np.abs(at - cell)]
    cell = np.floor(at).clip(0, max(size - 2, 0))
    at -= cell
    if not is_open:
        return cell, [1 - at, at][:size]
    return cell, [(1 - np.abs(distance)).clip(0, 1) for distance in (at, at - 1)[:size]]


def _corners(
    spec: Spec, points: Array, sizes: Shape, sampling: Sampling
) -> tuple[Array, list[tuple[int, Array]]]:
    """The offset of each point's first corner in a plane; each corner's step and its weights."""
    offsets, corners = None, [(0, None)]
    for axis, size in enumerate(sizes):
        at = positions(spec, points[..., -1 - axis], size, sampling)
        cell, weights = _neighbours(at, size, sampling)
        offsets = cell if offsets is None else offsets * size + cell
        corners = [
            (step * size + further, weight if earlier is None else earlier * weight)
            for step, earlier in corners
            for further, weight in enumerate(weights)
        ]
    return offsets.astype(np.intp), corners


@sampled.register(NumPyBackend)
def _sampled(spec: Spec, x: Array, grid: Array, sampling: Sampling) -> Array | None:
    batch, channels, *sizes = x.shape
    if prod(sizes) > 2**24:
        return None
    planes = np.require(x, spec.native, "CA").reshape(batch, channels, -1)
    points = grid.reshape(batch, -1, len(sizes))
    result = np.empty((batch, channels, points.shape[1]), spec.native)

    def fill(key):
        samples, part = key
        offsets, corners = _corners(spec, points[key], sizes, sampling)
        places = [offsets + step if step else offsets for step, _ in corners]
        for number, (source, target) in enumerate(zip(planes[samples], result[samples, :, part])):
            for (some,) in blocks((channels,), _BLOCK_CELLS // target.shape[1]):
                out = target[some]
                for corner, (at, (_, weights)) in enumerate(zip(places, corners)):
                    cells = source[some].take(at[number], 1, mode="wrap")
                    if corner:
                        cells *= weights[number]
                        out += cells
                    else:
                        np.multiply(cells, weights[number], out)

    if not known_finite(spec, points):
        return None
    spec.scheduler.run_all(fill, list(blocks(points.shape[:2], _BLOCK_CELLS // 2)))
    return (
        result.reshape(batch, channels, *grid.shape[1:-1]) if known_finite(spec, result) else None
    )
