"""NumPy's kernel for resizing. Its gathers are slow, and its matrix products are not."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import groupby
from math import gcd, prod
from typing import NamedTuple

import numpy as np

from rawt._backends.numpy.backend import NumPyBackend
from rawt._backends.numpy.products import is_moderate
from rawt._core.spec import Spec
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
_BLOCK_LANES = 32


class _Bands(NamedTuple):
    """Runs of outputs, each a dense product with a few inputs, at even steps along both."""

    start: int  # among the inputs
    step: int
    outputs: slice
    weights: Array  # (runs, outputs of each, inputs of each)


def _bands(taps: Taps, length: int, step: int) -> Iterator[_Bands]:
    """Of runs of `length` outputs, which are grouped where they lie `step` inputs apart."""
    indices, weights = taps
    count, starts = indices.shape[1], indices[0, ::length]
    columns = indices - starts.repeat(length)[:count]
    width = int(columns.max()) + 1
    cells = (columns + np.arange(count) * width).ravel()
    dense = np.bincount(cells, weights.ravel(), count * width).astype(weights.dtype)
    firsts = np.arange(0, count, length)
    spans = np.maximum.reduceat(indices[-1], firsts) + 1 - starts
    kinds = np.stack(
        [starts - step * (firsts // length), spans, np.minimum(count - firsts, length)]
    )
    done = 0
    for (_, span, rows), group in groupby(kinds.T.tolist()):
        runs = len(list(group))
        outputs = slice(done * length, done * length + runs * rows)
        part = dense.reshape(count, width)[outputs, :span].reshape(runs, rows, span)
        yield _Bands(int(starts[done]), step, outputs, part)
        done += runs


@lru_cache(32)
def _bands_for(
    spec: Spec, method: Method, size: int, count: int, is_last: bool
) -> list[_Bands] | None:
    """None where products do not suit. Images come in few sizes, so this is seldom worked out."""
    taps = taps_for(spec, method.rule, size, count)
    if size > 4 * taps.indices.size or len(taps.indices) > _MOST_TAPS:
        return None
    fewest, most = (16, 64) if is_last else (4, 8)
    length, period = min(max(_BAND_CELLS * count // size, fewest), most), count // gcd(size, count)
    if period <= 2 * length:
        length = -(-length // period) * period
    return [
        bands._replace(weights=(bands.weights.mT if is_last else bands.weights).copy())
        for bands in _bands(taps, length, length * size // count)
    ]


def _by_products(spec: Spec, source: Array, count: int, plan: list[_Bands]) -> Array:
    """Each short run of outputs is a small product, so the time stays linear."""
    (batch, _, inner), (between, along, item) = source.shape, source.strides
    result = np.empty((batch, count, inner), spec.native)
    for start, step, outputs, weights in plan:
        runs, span = len(weights), weights.shape[1 if inner == 1 else 2]
        strides = (between, step * along, along, item)
        windows = np.ndarray(
            (batch, runs, span, inner), source.dtype, source, start * along, strides
        )
        target = result[:, outputs].reshape(batch, runs, -1, inner)
        if inner > 1:
            np.matmul(weights, windows, target)
            continue
        for (lanes,) in blocks((batch,), _BLOCK_LANES if runs > 1 else batch):
            np.matmul(
                windows[lanes, ..., 0].swapaxes(0, 1), weights, target[lanes, ..., 0].swapaxes(0, 1)
            )
    return result


def _in_blocks(spec: Spec, source: Array, count: int, method: Method) -> Array:
    """With few lanes, most of the work is in finding the taps."""
    batch, size, inner = source.shape
    result = np.empty((batch, count, inner), spec.native)
    for (run,) in blocks((count,), _BLOCK_OUTPUTS):
        taps = taps_for(spec, method.rule, size, count, run)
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
