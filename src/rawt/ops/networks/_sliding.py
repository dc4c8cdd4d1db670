"""What convolutions and pools share: padding, transposing, and running a job."""

from __future__ import annotations

from collections.abc import Callable
from itertools import product

from rawt._core.base import RawTensor, new
from rawt._core.scheduling.tiling import WindowJob
from rawt._core.spec import Spec
from rawt._typing import Array, Scalar, Shape
from rawt.ops._shared.borders import pad_constant
from rawt.shapes._windows import Window


def padded(spec: Spec, x: Array, window: Window, fill: Scalar) -> Array:
    """`x` padded or cropped so that the windows start at its first cell and end at its last."""
    pairs = [(axis.before, axis.reach - axis.size - axis.before) for axis in window]
    return pad_constant(spec, x, [(0, 0)] * (x.ndim - len(window)) + pairs, spec.constant(fill))


def transposed(
    spec: Spec,
    window: Window,
    leading: Shape,
    forward: Callable[[tuple[slice, ...], Window], Array],
) -> Array:
    """Interleave a transposed op from its phases, each of which is `forward(taps, geometry)`."""
    result = spec.zeros((*leading, *(axis.size for axis in window)))
    for phase in product(*(axis.phases() for axis in window)):
        cells, taps, geometry = zip(*phase)
        result = spec.memory.write(
            result, (slice(None), slice(None), *cells), forward(taps, geometry)
        )
    return result


def transposed_by_runs(
    spec: Spec,
    window: Window,
    leading: Shape,
    forward: Callable[[tuple[range, ...], Window], Array],
) -> Array:
    """As `transposed`, many phases at a time.

    `forward(columns, geometry)` gives the leading axes, then rows and columns for each axis.
    """
    grids = [(axis.rows(), axis.columns()) for axis in window]
    cells = spec.zeros((*leading, *(len(part) for grid in grids for part in grid)))
    for run in product(*(axis.phase_runs() for axis in window)):
        columns, geometry = zip(*run)
        key = [slice(None)] * len(leading)
        for part, (_, held) in zip(columns, grids):
            key += [slice(None), slice(part.start - held.start, part.stop - held.start)]
        cells = spec.memory.write(cells, tuple(key), forward(columns, geometry))
    whole = spec.xp.reshape(cells, (*leading, *(len(rows) * len(held) for rows, held in grids)))
    starts = [axis.before % axis.stride - held.start for axis, (_, held) in zip(window, grids)]
    result = whole[(..., *(slice(at, at + axis.size) for at, axis in zip(starts, window)))]
    return result if result.shape == whole.shape else spec.memory.copy(result)


def run(
    op: str, job: WindowJob, spec: Spec, shape: Shape, x: Array, *extras: Array
) -> list[RawTensor]:
    """Run a job whose results have `shape`, on an input with or without a batch axis."""
    spec.require_room(op, shape)
    batched = x.ndim == len(job.window) + 2
    results = spec.scheduler.map_windows(job, spec, x if batched else x[None, ...], *extras)
    return [
        new(result if batched else result[0, ...], spec.to(dtype))
        for result, dtype in zip(results, job.dtypes)
    ]
