"""NumPy's kernel for `grid_sample`, a block of points at a time."""

from __future__ import annotations

from math import prod

import numpy as np

from rawt._backends.numpy.backend import NumPyBackend
from rawt._backends.numpy.products import is_moderate
from rawt._backends.spec import Spec
from rawt._typing import Array, Shape
from rawt.ops.networks.warping import Sampling, positions, sampled
from rawt.shapes._basic import blocks

_BLOCK_POINTS = 2**16
_BLOCK_CELLS = 2**18
_SHARE_CELLS = 2**17
_FEWEST_CELLS = 64  # of one sample, to pay for its turn in a loop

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


def _mix(planes: Array, places: list[Array], weights: list[Array], out: Array) -> None:
    for channels in blocks(planes.shape[:1], _BLOCK_CELLS // out.shape[1]):
        source, target = planes[channels], out[channels]
        np.multiply(source.take(places[0], 1, mode="wrap"), weights[0], target)
        for at, weight in zip(places[1:], weights[1:]):
            cells = source.take(at, 1, mode="wrap")
            cells *= weight
            target += cells


@sampled.register(NumPyBackend)
def _sampled(spec: Spec, x: Array, grid: Array, sampling: Sampling) -> Array | None:
    """A corner that is outside reads a cell inside with weight 0, so all must be finite."""
    (batch, channels), sizes = x.shape[:2], x.shape[2:]
    points = grid.reshape(batch, -1, len(sizes))
    if channels * points.shape[1] < _FEWEST_CELLS or max(sizes) > 2**23:
        return None
    planes = np.require(x, spec.native, ["C", "A"]).reshape(batch, channels, -1)
    result = np.empty((batch, channels, points.shape[1]), spec.native)

    def fill(key: tuple[slice, ...]) -> None:
        samples, part = key
        offsets, corners = _corners(spec, points[key], sizes, sampling)
        for number, (source, out) in enumerate(zip(planes[samples], result[samples, :, part])):
            places = [offsets[number] + step if step else offsets[number] for step, _ in corners]
            _mix(source, places, [weights[number] for _, weights in corners], out)

    if not is_moderate(points):
        return None
    spec.scheduler.run_all(
        fill,
        list(blocks(points.shape[:2], min(_BLOCK_POINTS, max(_SHARE_CELLS // channels, 2**12)))),
    )
    return result.reshape(batch, channels, *grid.shape[1:-1]) if is_moderate(result) else None
