"""NumPy's kernel for `grid_sample`, a block of points at a time."""

from __future__ import annotations

from math import prod

import numpy as np

from rawt._backends.numpy.backend import NumPyBackend
from rawt._backends.numpy.products import is_moderate
from rawt._core.spec import Spec
from rawt._typing import Array, Shape
from rawt.ops.networks.warping import Sampling, positions, sampled
from rawt.shapes._basic import blocks

_BLOCK_CELLS = 2**18
_FEWEST_POINTS, _MOST_POINTS = 2**12, 2**16  # of a block

Corner = tuple[int, Array]  # how far it lies from the first corner in a plane, and its weights


def _neighbours(at: Array, size: int, sampling: Sampling) -> tuple[Array, list[Array]]:
    """Along one axis: a cell, and the weights of it and of the next. What is outside has none."""
    is_open = sampling.padding == "zeros"
    if not is_open:
        at.clip(0, size - 1, at)
    if sampling.mode == "nearest":
        cell = np.rint(at, at).clip(0, size - 1)
        return cell, [at == cell]
    cell = np.floor(at).clip(0, max(size - 2, 0))
    at -= cell
    if not is_open:
        return cell, [1 - at, at][:size]
    weights = [at, at - 1][:size]
    for x in weights:
        np.subtract(1, np.abs(x, x), x).clip(0, 1, x)
    return cell, weights


def _corners(
    spec: Spec, points: Array, sizes: Shape, sampling: Sampling
) -> tuple[Array, list[Corner]]:
    """The offset of each point's first corner in a plane, and the corners."""
    (offsets, weights), *others = (
        _neighbours(positions(spec, points[..., -1 - axis], size, sampling), size, sampling)
        for axis, size in enumerate(sizes)
    )
    corners = list(enumerate(weights))
    if prod(sizes) > 2**24:  # float32 could not count that far
        offsets = offsets.astype(np.float64)
    for size, (cell, weights) in zip(sizes[1:], others):
        offsets = offsets * size + cell
        corners = [
            (step * size + further, earlier * weight)
            for step, earlier in corners
            for further, weight in enumerate(weights)
        ]
    return offsets.astype(np.intp), corners


def _mix(planes: Array, offsets: Array, corners: list[Corner], out: Array) -> None:
    """`planes` is (channels, cells), and `out` is channels and then the shape of `offsets`."""
    places = [(offsets + step if step else offsets, weights) for step, weights in corners]
    for channels in blocks(planes.shape[:1], _BLOCK_CELLS // offsets.size):
        source, target = planes[channels], out[channels]
        np.multiply(source.take(offsets, 1, mode="wrap"), places[0][1], target)  # its quickest mode
        for at, weights in places[1:]:
            cells = source.take(at, 1, mode="wrap")
            cells *= weights
            target += cells


def _fill(spec: Spec, x: Array, points: Array, sampling: Sampling, out: Array) -> None:
    """In a loop over the samples or over the channels, whichever is shorter."""
    (batch, channels), cells = x.shape[:2], prod(x.shape[2:])
    offsets, corners = _corners(spec, points, x.shape[2:], sampling)
    if batch <= channels:
        for sample in range(batch):
            own = [(step, weights[sample]) for step, weights in corners]
            _mix(x[sample].reshape(channels, cells), offsets[sample], own, out[sample])
        return
    offsets += np.arange(batch)[:, None] * (channels * cells)
    for channel in range(channels):
        _mix(x.reshape(1, -1)[:, channel * cells :], offsets, corners, out[None, :, channel])


@sampled.register(NumPyBackend)
def _sampled(spec: Spec, x: Array, grid: Array, sampling: Sampling) -> Array | None:
    """A corner that is outside reads a cell inside with weight 0, so all must be finite."""
    (batch, channels), points = x.shape[:2], grid.reshape(len(grid), -1, grid.shape[-1])
    if max(x.shape[2:]) > 2**23 or not is_moderate(points):
        return None
    x = np.require(x, spec.native, ["C", "A"])
    result = np.empty((batch, channels, points.shape[1]), spec.native)

    def fill(key: tuple[slice, ...]) -> None:
        _fill(spec, x[key[0]], points[key], sampling, result[key[0], :, key[1]])

    share = min(max(_BLOCK_CELLS // channels, _FEWEST_POINTS), _MOST_POINTS)
    spec.scheduler.run_all(fill, list(blocks(points.shape[:2], share)))
    return result.reshape(batch, channels, *grid.shape[1:-1]) if is_moderate(result) else None
