"""Pooling on one tile. Windows are folded an axis at a time: k + k passes, not k * k."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from math import inf, prod
from typing import Any, Literal

from rawt import _dtypes
from rawt._core.kernel import Kernel
from rawt._core.scheduling.tiling import WindowJob
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops._shared.axes import along
from rawt.ops._shared.indices import unravelled
from rawt.ops._shared.scaling import averaged
from rawt.ops.networks._sliding import padded, transposed, transposed_by_runs
from rawt.shapes._basic import replaced
from rawt.shapes._windows import Axis, Window, has_many_phases

Layers = list[Array]  # arrays of one shape that are folded together
Combine = Callable[[Layers, Layers], Layers]  # associative; the earlier cells come first


def _part(layers: Layers, position: int, cells: slice) -> Layers:
    return [along(layer, position, cells) for layer in layers]


def _fold(layers: Layers, position: int, axis: Axis, combine: Combine) -> Layers:
    """Combine the taps of each window along one padded axis."""
    # Doubling joins neighbouring taps everywhere at once, so a long window takes log k passes.
    width, tap, pieces = 1, 0, []
    while axis.kernel - tap > 16 * width:
        if (axis.kernel - tap) // width % 2:
            pieces.append(_part(layers, position, axis.taps(tap)))
            tap += width
        gap, size = width * axis.dilation, layers[0].shape[position]
        layers = combine(
            _part(layers, position, slice(0, size - gap)), _part(layers, position, slice(gap, size))
        )
        width *= 2
    pieces += [
        _part(layers, position, axis.taps(first)) for first in range(tap, axis.kernel, width)
    ]
    return reduce(combine, pieces)


def _fold_values(spec: Spec, x: Array, window: Window, fill: float, name: str) -> Array:
    """Outer axes first: their slices are long contiguous rows, and leave less for the last."""
    function, layers = getattr(spec.xp, name), [padded(spec, x, window, fill)]
    for position, axis in enumerate(window, 2):
        layers = _fold(layers, position, axis, lambda a, b: [function(a[0], b[0])])
    return layers[0]


def _is_cut_into_blocks(window: Window) -> bool:
    """Whether the windows are large, and lie side by side with no padding."""
    return (window[-1].kernel > 16 or all(axis.windows == 1 for axis in window)) and all(
        axis.dilation == 1
        and (axis.stride == axis.kernel or axis.windows == 1)
        and 0 <= -axis.before <= axis.size - axis.reach
        for axis in window
    )


def _blocks(spec: Spec, x: Array, window: Window) -> Array:
    """Such windows as (N, C, windows..., taps...)."""
    sizes = [size for axis in window for size in (axis.windows, axis.kernel)]
    cells = spec.xp.reshape(padded(spec, x, window, 0), (*x.shape[:2], *sizes))
    return spec.xp.permute_dims(cells, (0, 1, *range(2, cells.ndim, 2), *range(3, cells.ndim, 2)))


def _reduce_windows(spec: Spec, x: Array, window: Window, name: Literal["max", "sum"]) -> Array:
    if _is_cut_into_blocks(window):
        taps = tuple(range(x.ndim, x.ndim + len(window)))
        return getattr(spec.xp, name)(_blocks(spec, x, window), axis=taps)
    if name == "sum":
        return _fold_values(spec, x, window, 0, "add")
    return _fold_values(spec, x, window, _dtypes.extremes(spec.dtype)[0], "maximum")


def _first_maxima_of_blocks(spec: Spec, x: Array, window: Window) -> Layers:
    xp, cells, indices = spec.xp, _blocks(spec, x, window), spec.indices
    taps = tuple(axis.kernel for axis in window)
    cells = xp.reshape(cells, (*cells.shape[: x.ndim], prod(taps)))
    best = indices.cast(xp.argmax(cells, axis=x.ndim))
    offsets = indices.constant(0)
    for later, (axis, tap) in enumerate(zip(window, unravelled(best, taps)), 1):
        starts = indices.arange(axis.windows) * axis.stride + (axis.origin - axis.before)
        offsets = offsets * axis.whole_size + starts[(..., *(None,) * (len(window) - later))] + tap
    return [xp.take_along_axis(cells, best[..., None], axis=x.ndim)[..., 0], offsets]


def _first_maximum(spec: Spec, earlier: Layers, later: Layers) -> Layers:
    """Layers are values and their numbers, which count from 1 and are 0 in the padding."""
    xp, (value, number), (other, other_number) = spec.xp, earlier, later
    best = xp.maximum(value, other)
    # The earlier cell holds unless it is beaten; a NaN is unequal to itself but never beaten.
    beaten = (xp.not_equal(best, value) & xp.equal(value, value)) | (number == 0)
    return [best, xp.maximum(number, other_number * xp.astype(beaten, number.dtype))]


def _chosen(spec: Spec, earlier: Layers, later: Layers) -> Layers:
    """Layers are values, and whether they are of the input and not of its padding."""
    (value, is_input), (other, is_other_input) = earlier, later
    holds = ((other <= value) | spec.xp.isnan(value)) & is_input
    return [spec.xp.where(holds, value, other), is_input | is_other_input]


def _chosen_maxima(spec: Spec, x: Array, window: Window) -> Array:
    """Each is the first in its window, which so gets all of the gradient, as in PyTorch."""
    if _is_cut_into_blocks(window):
        return _first_maxima_of_blocks(spec, x, window)[0]
    x = padded(spec, x, window, -inf)
    for position, axis in reversed(list(enumerate(window, 2))):
        shape = replaced((1,) * x.ndim, position, axis.reach)
        is_input = spec.xp.reshape(spec.indices.arange(axis.reach) >= axis.before, shape)
        x, _ = _fold([x, is_input], position, axis, partial(_chosen, spec))
    return x


def _maxima_and_indices(spec: Spec, x: Array, window: Window) -> list[Array]:
    working = spec.working
    cells, lowest = working.cast(x), _dtypes.extremes(working.dtype)[0]
    if _is_cut_into_blocks(window):
        values, indices = _first_maxima_of_blocks(working, cells, window)
        return [spec.cast(values), indices]
    plane = [axis.whole_size for axis in window]
    counter = spec.to(_dtypes.int32 if prod(plane) < 2**31 else _dtypes.int64)
    numbers = counter.constant(0)
    for axis, size in zip(window, plane):
        numbers = numbers[..., None] * size + (counter.arange(axis.size) + axis.origin)
    layers = [
        padded(working, cells, window, lowest),
        padded(counter, numbers[None, None, ...] + 1, window, 0),
    ]
    # Last axis first, so that a tie goes to the first cell in row-major order.
    for position, axis in reversed(list(enumerate(window, 2))):
        layers = _fold(layers, position, axis, partial(_first_maximum, working))
    indices = spec.xp.broadcast_to(layers[1], tuple(layers[0].shape))
    return [spec.fresh(spec.cast(layers[0]), x), spec.indices.cast(indices - 1)]


def _max_pool_tile(spec: Spec, job: WindowJob, x: Array) -> list[Array]:
    working, window, has_indices = spec.working, job.window, len(job.dtypes) > 1
    if spec.dtype.kind == "f" and spec.tracing.may_need_gradient(x):
        values = _chosen_maxima(working, working.cast(x), window)
    elif has_indices:
        return _maxima_and_indices(spec, x, window)
    else:
        values = _reduce_windows(working, working.cast(x), window, "max")
    indices = _maxima_and_indices(spec, spec.tracing.detach(x), window)[1:] if has_indices else []
    return [spec.fresh(spec.cast(values), x), *indices]


def _divisors(spec: Spec, job: WindowJob) -> Array:
    """How many cells each window averages."""
    xp, indices, counts = spec.xp, spec.indices, spec.constant(1)
    for axis in job.window:
        low, high = axis.counted(job.options["count_include_pad"])
        if low <= -axis.before and axis.reach - axis.before <= high:
            counts = counts[..., None] * axis.kernel
        else:
            starts = indices.arange(axis.windows) * axis.stride - axis.before
            ends = xp.minimum(starts + axis.kernel, indices.constant(high))
            counts = counts[..., None] * spec.cast(ends - xp.maximum(starts, indices.constant(low)))
    return counts


def _avg_pool_tile(spec: Spec, job: WindowJob, x: Array) -> list[Array]:
    result = spec.to(job.dtypes[0])
    working = result.working
    divisors, taps = _divisors(working, job), prod(axis.kernel for axis in job.window)

    def average(cells: Array) -> Array:
        return working.xp.divide(_reduce_windows(working, cells, job.window, "sum"), divisors)

    with spec.quiet():
        return [result.cast(averaged(working, average, working.cast(x), taps))]


def _avg_pool_reverse_tile(spec: Spec, job: WindowJob, x: Array) -> list[Array]:
    result = spec.to(job.dtypes[0])
    working = result.working
    with spec.quiet():
        shares = working.xp.divide(working.cast(x), _divisors(working, job))
        leading = tuple(x.shape[:2])

        def gathered(_: Any, geometry: Window) -> Array:
            return _fold_values(working, shares, geometry, 0, "add")

        def gathered_for_run(_: Any, geometry: Window) -> Array:
            """Each of the run's columns gets the same."""
            return gathered(_, geometry)[(..., *(slice(None), None) * len(geometry))]

        if has_many_phases(job.window):
            return [result.cast(transposed_by_runs(working, job.window, leading, gathered_for_run))]
        return [result.cast(transposed(working, job.window, leading, gathered))]


@Kernel
def max_pool(spec: Spec, job: WindowJob, x: Array) -> list[Array]:
    return job.in_tiles(_max_pool_tile, spec, x)


@Kernel
def avg_pool(spec: Spec, job: WindowJob, x: Array) -> list[Array]:
    return job.in_tiles(_avg_pool_tile, spec, x)


@Kernel
def avg_pool_reverse(spec: Spec, job: WindowJob, x: Array) -> list[Array]:
    window, result = job.window, spec.to(job.dtypes[0])
    if not (_is_cut_into_blocks(window) and all(axis.reach == axis.size for axis in window)):
        return job.in_tiles(_avg_pool_reverse_tile, spec, x)
    # Each cell lies in one window, so its share need only be copied there.
    xp, working, grid = result.xp, result.working, [(a.windows, a.kernel) for a in window]
    with spec.quiet():
        shares = result.cast(working.xp.divide(working.cast(x), _divisors(working, job)))
    shares = shares[(..., *(slice(None), None) * len(window))]
    cells = xp.broadcast_to(shares, (*x.shape[:2], *(size for pair in grid for size in pair)))
    return [xp.reshape(spec.memory.copy(cells), job.result_shape(x.shape))]
