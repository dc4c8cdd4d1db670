"""NumPy's kernel for `grid_sample`, a block of points at a time."""

from __future__ import annotations

from math import prod

import numpy as np

from rawt._backends.numpy.backend import NumPyBackend
from rawt._backends.spec import Spec
from rawt._typing import Array, Shape
from rawt.ops.networks.warping import Sampling, positions, sampled
from rawt.shapes._basic import blocks

_BLOCK_POINTS = 2**15
_BLOCK_CELLS = 2**16
_FEWEST_CELLS = 64  # of one sample, to pay for its turn in a loop

Corner = tuple[int, Array]  # how far it lies from the first corner in a plane, and its weights


def _neighbours(at: Array, size: int, sampling: Sampling) -> tuple[Array, list[Array]]:
    """Along one axis: a cell, and the weights of it and of the next. What is outside has none."""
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
    batch, channels, sizes = *x.shape[:2], x.shape[2:]
    points = grid.reshape(batch, -1, len(sizes))
    if channels * points.shape[1] < _FEWEST_CELLS or max(sizes) > 2**23:
        return None
    planes = np.require(x, spec.native, "CA").reshape(batch, channels, -1)
    result = np.empty((batch, channels, points.shape[1]), spec.native)
    for samples, part in blocks(points.shape[:2], _BLOCK_POINTS):
        offsets, corners = _corners(spec, points[samples, part], sizes, sampling)
        if offsets.min() < 0 or offsets.max() >= planes.shape[2]:  # from a NaN
            return None
        for number, (source, out) in enumerate(zip(planes[samples], result[samples, :, part])):
            places = [offsets[number] + step for step, _ in corners]
            _mix(source, places, [weights[number] for _, weights in corners], out)
    is_finite = np.isfinite(np.vdot(result, result))
    return result.reshape(batch, channels, *grid.shape[1:-1]) if is_finite else None
