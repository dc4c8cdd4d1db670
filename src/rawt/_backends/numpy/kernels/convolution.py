"""NumPy's convolution kernel: the generic matrix product, fed with fewer and longer copies."""

from __future__ import annotations

from collections.abc import Iterator
from math import prod
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from rawt._backends.numpy.backend import NumPyBackend
from rawt._compiler import eager
from rawt._core.scheduling.tiling import Key, WindowJob
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops.networks._conv_definitions import convolve
from rawt.ops.networks._sliding import padded
from rawt.ops.networks._window_backward import convolve_backward, kernel_shape
from rawt.shapes._basic import blocks
from rawt.shapes._windows import Window

_TILE_BYTES = 12 * 2**20
_LEAST_COMPILED = 2**22  # multiplications of a depthwise convolution, which compiles for its shape
_WIDE_PLANE = 600  # from this many positions, one sample makes an efficient product


def _copy_rows(target: Array, source: Array) -> None:
    """NumPy pays for each innermost loop, so short rows are moved as single wide items."""
    if source.strides[-1] == source.itemsize and 0 < source.shape[-1] < 512:
        row = np.dtype((np.void, source.shape[-1] * source.itemsize))
        target, source = target.view(row), source.view(row)
    target[...] = source


class _Unfolder:
    """Buffers that turn tiles of one geometry into columns, (C, taps..., N, windows...)."""

    def __init__(self, x: Array, window: Window) -> None:
        (samples, channels), dtype, (*outer, last) = x.shape[:2], x.dtype, window
        taps, windows = [axis.kernel for axis in window], [axis.windows for axis in window]
        self.columns = np.empty((channels, *taps, samples, *windows), dtype)
        self.loads: list[tuple[Array, tuple[slice, ...]]] = []
        self.copies: list[tuple[Array, Array]] = []
        spans = [_overlap(axis.before, axis.size, axis.reach, 1) for axis in outer]
        # Each phase of the last axis's stride gets its own padded buffer, so rows are contiguous.
        for phase in {tap * last.dilation % last.stride for tap in range(last.kernel)}:
            length = -((phase - last.reach) // last.stride)
            padded = np.zeros((samples, channels, *(axis.reach for axis in outer), length), dtype)
            places, cells = zip(
                *spans, _overlap(last.before - phase, last.size, length, last.stride)
            )
            self.loads.append((padded[(..., *places)], cells))
            own = [tap for tap in range(last.kernel) if tap * last.dilation % last.stride == phase]
            gap = own[1] - own[0] if len(own) > 1 else last.kernel
            target = self.columns[(slice(None),) * len(window) + (slice(own[0], None, gap),)]
            sample_step, channel_step, *steps, cell = padded.strides
            strides = (
                channel_step,
                *(step * axis.dilation for step, axis in zip(steps, outer)),
                cell * (gap * last.dilation // last.stride),
                sample_step,
                *(step * axis.stride for step, axis in zip(steps, outer)),
                cell,
            )
            first = padded[..., own[0] * last.dilation // last.stride :]
            self.copies.append((target, as_strided(first, target.shape, strides)))

    def unfold(self, x: Array) -> Array:
        for target, cells in self.loads:
            _copy_rows(target, x[(..., *cells)])
        for target, source in self.copies:
            _copy_rows(target, source)
        return self.columns


def _overlap(before: int, size: int, length: int, step: int) -> tuple[slice, slice]:
    """The places of a buffer that cells fill, and those cells; `i` holds `i * step - before`."""
    first = max(-(-before // step), 0)
    count = max(min(-(-(before + size) // step), length) - first, 0)
    start = first * step - before
    return slice(first, first + count), slice(start, start + count * step, step)


def _is_long_filter(job: WindowJob, kernel: Array) -> bool:
    """Whether too few channels would share the unfolded cells to pay for copying them."""
    axis, *others = job.window
    is_dense = not others and axis.stride == axis.dilation == 1
    few_outputs = len(kernel) <= 4 * job.options["groups"]
    return is_dense and few_outputs and axis.kernel >= 64 and axis.kernel * axis.windows >= 2**16


@np.errstate(all="ignore")
def _filtered(spec: Spec, job: WindowJob, x: Array, kernel: Array, bias: Array | None) -> Array:
    result, inputs = np.zeros(job.result_shape(x.shape), spec.native), kernel.shape[1]
    outputs, taps = len(kernel) // job.options["groups"], np.conj(kernel)  # `correlate` conjugates
    for (part,) in blocks(result.shape[2:], _TILE_BYTES // x.itemsize):
        cells, axis = job.window[0].for_windows(part)
        for sample, channel in np.ndindex(x.shape[:2]):
            signal = padded(spec, x[sample, channel, cells], (axis,), 0)
            first = channel // inputs * outputs
            for output in range(first, first + outputs):
                result[sample, output, part] += np.correlate(signal, taps[output, channel % inputs])
    if bias is not None:
        result += bias[:, None]
    return result


def _unfolded_tiles(job: WindowJob, x: Array) -> Iterator[tuple[slice, slice, Key, Array]]:
    """Some groups, their channels of the result, a tile of those, and the columns for it."""
    groups, (_, channels, *sizes) = job.options["groups"], job.result_shape(x.shape)
    inputs, outputs = x.shape[1] // groups, channels // groups
    depth = inputs * prod(axis.kernel for axis in job.window)
    plane_cells, cells = prod(sizes) * (depth + outputs), _TILE_BYTES // x.itemsize
    if prod(sizes) >= _WIDE_PLANE:
        cells = min(cells, plane_cells * groups)
    unfolder, geometry = None, None
    # Groups are independent, so a few whole planes make a better tile than a strip of them all.
    for (part,) in blocks((groups,), cells // plane_cells):
        source = x[:, part.start * inputs : part.stop * inputs]
        own = slice(part.start * outputs, part.stop * outputs)
        for key in job._replace(channels=own.stop - own.start).tiles(source.shape, cells):
            cut, tile = job.tile(key)
            piece = source[cut]
            wanted = (piece.shape, [(axis.windows, axis.before) for axis in tile.window])
            if unfolder is None or wanted != geometry:
                unfolder, geometry = _Unfolder(piece, tile.window), wanted
            yield part, own, key, unfolder.unfold(piece).reshape(part.stop - part.start, depth, -1)


def _depthwise(spec: Spec, x: Array, kernel: Array, bias: Any, window: Window) -> Any:
    groups = kernel.shape[0]
    job = WindowJob("conv", convolve, window, (spec.dtype,), {"groups": groups}, groups)
    return convolve(spec, job, x, kernel, bias)


@convolve.register(NumPyBackend)
def _convolve(
    spec: Spec, job: WindowJob, x: Array, kernel: Array, bias: Array | None = None
) -> list[Array] | None:
    if not x.size or x.dtype != spec.native or spec.working is not spec:
        return None
    if kernel.shape[1] == 1 and len(kernel) == job.options["groups"] and spec.is_plain:
        is_large = prod(job.result_shape(x.shape)) * kernel[0].size >= _LEAST_COMPILED
        given = [x, kernel, bias], job.window
        if is_large and (results := eager.called(_depthwise, spec, *given)) is not None:
            return results
    if _is_long_filter(job, kernel):
        return [_filtered(spec, job, x, kernel, bias)]
    if not spec.is_plain:
        return None
    groups, result = job.options["groups"], np.empty(job.result_shape(x.shape), spec.native)
    rows = kernel.reshape(groups, len(kernel) // groups, -1)
    for part, channels, key, columns in _unfolded_tiles(job, x):
        target = result[:, channels][key]
        _multiply(rows[part], columns, target)
        if bias is not None:
            target += bias[channels].reshape(-1, *(1,) * len(job.window))
    return [result]


@convolve_backward.register(NumPyBackend)
def _convolve_backward(spec: Spec, job: WindowJob, x: Array, g: Array) -> Array | None:
    if not (x.size and g.size and spec.is_plain and x.dtype == g.dtype == spec.native):
        return None
    shape, groups = kernel_shape(job, x, g), job.options["groups"]
    total = np.zeros((groups, shape[0] // groups, prod(shape[1:])))
    for part, channels, key, columns in _unfolded_tiles(job, x):
        shares = g[:, channels][key].swapaxes(0, 1)
        if shares.shape[1] > 1:
            shares, source = np.empty(shares.shape, spec.native), shares
            _copy_rows(shares, source)
        total[part] += np.matmul(columns, shares.reshape(*total[part].shape[:2], -1).mT).mT
    return spec.cast(total).reshape(shape)


def _multiply(rows: Array, columns: Array, target: Array) -> None:
    if len(target) == 1:  # a tile's positions are contiguous within each channel
        np.matmul(rows, columns, out=target.reshape(*rows.shape[:2], -1))
    else:
        products = np.matmul(rows, columns).reshape(-1, len(target), *target.shape[2:])
        _copy_rows(target, products.swapaxes(0, 1))
