"""Convolution as matrix products, a tile at a time."""

from __future__ import annotations

from functools import partial
from itertools import chain, product
from math import prod

from rawt._core.kernel import Kernel
from rawt._core.scheduling.tiling import WindowJob
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops._shared.axes import flat
from rawt.ops._shared.borders import pad_constant
from rawt.ops.networks._sliding import padded, transposed, transposed_by_runs
from rawt.shapes._windows import Window, has_many_phases

_MANY_TAPS = 128


def unfolded(spec: Spec, x: Array, window: Window) -> Array:
    """The cells under each tap of each window of a padded input: (N, C, taps, windows...)."""
    xp = spec.xp
    if prod(axis.kernel for axis in window) <= _MANY_TAPS:
        offsets = product(*([axis.taps(tap) for tap in range(axis.kernel)] for axis in window))
        return xp.stack([x[(..., *offset)] for offset in offsets], axis=2)
    taps = starts = spec.indices.constant(0)
    for axis in window:
        taps = taps[..., None] * axis.reach + spec.indices.arange(axis.kernel) * axis.dilation
        starts = starts[..., None] * axis.reach + spec.indices.arange(axis.windows) * axis.stride
    positions = flat(spec, flat(spec, taps)[:, None] + flat(spec, starts))
    return xp.take(xp.reshape(x, (*x.shape[:2], prod(x.shape[2:]))), positions, axis=2)


def _forward_tile(
    spec: Spec, job: WindowJob, x: Array, kernel: Array, bias: Array | None
) -> list[Array]:
    xp, groups, depth = spec.xp, job.options["groups"], prod(kernel.shape[1:])
    sizes = tuple(axis.windows for axis in job.window)
    columns = unfolded(spec, padded(spec, x, job.window, 0), job.window)
    columns = xp.reshape(columns, (x.shape[0], groups, depth, prod(sizes)))
    rows = xp.reshape(kernel, (groups, kernel.shape[0] // groups, depth))
    result = xp.reshape(xp.matmul(rows, columns), (x.shape[0], kernel.shape[0], *sizes))
    return [with_bias(spec, result, bias)]


def with_bias(spec: Spec, result: Array, bias: Array | None) -> Array:
    """In the dtype of `spec`, although a kernel may have worked `result` in a wider one."""
    if bias is not None:
        result = spec.xp.add(result, bias[(slice(None), *(None,) * (result.ndim - 2))])
    return spec.cast(result)


def _reversed_taps(spec: Spec, kernel: Array) -> Array:
    return spec.xp.flip(kernel, axis=tuple(range(2, kernel.ndim)))


def _run_of_phases(
    spec: Spec,
    job: WindowJob,
    x: Array,
    kernel: Array,
    columns: tuple[range, ...],
    geometry: Window,
) -> Array:
    """One forward convolution, in which each of the phases is another output channel."""
    xp, rank, (outputs, inputs) = spec.xp, len(geometry), kernel.shape[:2]
    grid = [(own.kernel, axis.stride) for own, axis in zip(geometry, job.window)]
    pairs = [(0, prod(pair) - size) for pair, size in zip(grid, kernel.shape[2:])]
    # Fold each axis of taps into rows of one stride, so that a column holds one phase's taps.
    kernel = pad_constant(spec, kernel, [(0, 0), (0, 0), *pairs], spec.constant(0))
    kernel = xp.reshape(kernel, (outputs, inputs, *chain(*grid)))
    kernel = kernel[(..., *chain(*((slice(None), slice(c.start, c.stop)) for c in columns)))]
    kernel = xp.permute_dims(kernel, (0, *range(3, kernel.ndim, 2), 1, *range(2, kernel.ndim, 2)))
    counts, taps = [len(part) for part in columns], [own.kernel for own in geometry]
    kernel = _reversed_taps(spec, xp.reshape(kernel, (outputs * prod(counts), inputs, *taps)))
    (result,) = _as_forward(job, geometry, kernel).run(spec, x, kernel)
    result = xp.reshape(result, (x.shape[0], outputs, *counts, *result.shape[2:]))
    return xp.permute_dims(result, (0, 1, *chain(*((2 + rank + i, 2 + i) for i in range(rank)))))


def _as_forward(job: WindowJob, geometry: Window, kernel: Array) -> WindowJob:
    return job._replace(
        kernel=convolve, window=geometry, channels=kernel.shape[0], transposed=False
    )


def _transposed_tile(
    spec: Spec, job: WindowJob, x: Array, kernel: Array, bias: Array | None
) -> list[Array]:
    """`kernel` is laid out for a forward convolution."""

    def phase(taps: tuple[slice, ...], geometry: Window) -> Array:
        part = _reversed_taps(spec, kernel[(..., *taps)])
        return _as_forward(job, geometry, part).run(spec, x, part)[0]

    leading = (x.shape[0], kernel.shape[0])
    if has_many_phases(job.window):
        run = partial(_run_of_phases, spec, job, x, kernel)
        result = transposed_by_runs(spec, job.window, leading, run)
    else:
        result = transposed(spec, job.window, leading, phase)
    return [with_bias(spec, result, bias)]


def _widened(spec: Spec, job: WindowJob, x: Array, *weights: Array | None) -> list[Array]:
    """Halves and bools, cast a tile at a time for the op in their working dtype."""
    working = spec.working

    def tile(spec: Spec, job: WindowJob, x: Array, *weights: Array) -> list[Array]:
        (result,) = job._replace(dtypes=(working.dtype,)).run(working, working.cast(x), *weights)
        return [spec.cast(result)]

    cast = [working.cast(array) for array in weights if array is not None]
    return job.in_tiles(tile, spec, x, *cast, unfolds=False)


@Kernel
def convolve(
    spec: Spec, job: WindowJob, x: Array, kernel: Array, bias: Array | None = None
) -> list[Array]:
    if spec.working is not spec:
        return _widened(spec, job, x, kernel, bias)
    return job.in_tiles(_forward_tile, spec, x, kernel, bias)


@Kernel
def convolve_transposed(
    spec: Spec, job: WindowJob, x: Array, kernel: Array, bias: Array | None = None
) -> list[Array]:
    if spec.working is not spec:
        return _widened(spec, job, x, kernel, bias)
    xp, groups = spec.xp, job.options["groups"]
    inputs, outputs, *sizes = kernel.shape
    kernel = xp.reshape(kernel, (groups, inputs // groups, outputs, *sizes))
    kernel = xp.reshape(xp.moveaxis(kernel, 1, 2), (groups * outputs, inputs // groups, *sizes))
    return job.in_tiles(_transposed_tile, spec, x, kernel, bias)
