"""CuPy's kernels for convolution: one matrix product for each tile, over the whole batch."""

from __future__ import annotations

from math import prod

from rawt._backends.cupy.backend import CuPyBackend
from rawt._backends.cupy.formulas import C_TYPES, wrapping
from rawt._backends.cupy.kernels.windows import over_windows
from rawt._backends.cupy.positions import cells_at, coordinates
from rawt._core.scheduling.tiling import GPU_TILE_BYTES, WindowJob
from rawt._core.spec import Spec
from rawt._typing import Array, Shape
from rawt.ops.networks._conv_definitions import convolve, convolve_transposed, with_bias


def _taps(job: WindowJob) -> int:
    return prod(axis.kernel for axis in job.window)


def _matrices(working: Spec, x: Array, shape: Shape) -> Array:
    """`x` as a matrix for each group, cast and stored row-major in at most one launch."""
    x = working.cast(x)
    if x.is_stored and not x.held.flags.c_contiguous:
        x = working.memory.copy(x)
    return x.viewed(x.stored().reshape(shape))


def _forward_tile(
    spec: Spec, job: WindowJob, x: Array, rows: Array, bias: Array | None
) -> list[Array]:
    xp, working, (batch, channels, *_), rank = spec.xp, spec.working, x.shape, len(job.window)
    taps, sizes = [axis.kernel for axis in job.window], [axis.windows for axis in job.window]
    channel, *at = coordinates((channels, *taps, batch, *sizes), spec.device)
    under_taps = [
        window * axis.stride + (tap * axis.dilation - axis.before)
        for axis, tap, window in zip(job.window, at[:rank], at[rank + 1 :])
    ]
    unfolded = cells_at(x, [at[rank], channel, *under_taps])
    columns = _matrices(working, unfolded, (rows.shape[0], rows.shape[2], batch * prod(sizes)))
    products = xp.reshape(xp.matmul(rows, columns), (job.result_shape(x.shape)[1], batch, *sizes))
    return [with_bias(spec, spec.memory.copy(xp.moveaxis(products, 0, 1)), bias)]


@convolve.register(CuPyBackend)
def _convolve(
    spec: Spec, job: WindowJob, x: Array, kernel: Array, bias: Array | None = None
) -> list[Array]:
    working, groups = spec.working, job.options["groups"]
    rows = _matrices(working, kernel, (groups, kernel.shape[0] // groups, prod(kernel.shape[1:])))
    cells = x.shape[1] * prod(kernel.shape[2:]) + kernel.shape[0]
    keys = job.position_tiles(x.shape, GPU_TILE_BYTES // (cells * working.dtype.itemsize))
    return job.by_tiles(list(keys), _forward_tile, spec, x, rows, bias)


def _transposed_tile(
    spec: Spec, job: WindowJob, x: Array, rows: Array, bias: Array | None
) -> list[Array]:
    """Every tap's term for every cell of the input, then their sums for each cell of the result."""
    xp, working, (batch, _, *sizes) = spec.xp, spec.working, x.shape
    shape = (rows.shape[0], rows.shape[2], batch * prod(sizes))
    terms = xp.matmul(rows, _matrices(working, xp.moveaxis(x, 0, 1), shape))
    terms = xp.reshape(terms, (job.result_shape(x.shape)[1], _taps(job), batch, *sizes))
    terms = xp.permute_dims(terms, (2, 0, *range(3, terms.ndim), 1))
    function = f"folded<{C_TYPES[wrapping(working.dtype).name]}>"
    sums = over_windows(function, working.dtype, job.result_shape(x.shape), terms, job)
    return [with_bias(spec, sums, bias)]


@convolve_transposed.register(CuPyBackend)
def _convolve_transposed(
    spec: Spec, job: WindowJob, x: Array, kernel: Array, bias: Array | None = None
) -> list[Array] | None:
    working, groups = spec.working, job.options["groups"]
    cells = kernel.shape[1] * groups * _taps(job) + x.shape[1]  # for each cell of the input
    room = GPU_TILE_BYTES // (cells * working.dtype.itemsize)
    keys = [tuple(slice(0, size) for size in job.result_shape(x.shape))]
    if prod(x.shape) > room * x.shape[1]:
        if 8 * prod(-(-axis.span // axis.stride) for axis in job.window) > room:
            return None  # a tile would be mostly the halo that it shares with its neighbours
        keys = list(job.position_tiles(x.shape, room * prod(a.stride for a in job.window)))
    grouped = (groups, kernel.shape[0] // groups, *kernel.shape[1:])
    weights = spec.xp.moveaxis(spec.xp.reshape(kernel, grouped), 1, len(grouped) - 1)
    rows = _matrices(working, weights, (groups, prod(kernel.shape[1:]), grouped[1]))
    return job.by_tiles(keys, _transposed_tile, spec, x, rows, bias)
