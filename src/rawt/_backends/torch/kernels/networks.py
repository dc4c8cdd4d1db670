"""PyTorch's kernels for convolution and pooling."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import inf, prod
from typing import Any

import torch
import torch.nn.functional as F

from rawt import _dtypes
from rawt._backends.torch import cuda
from rawt._backends.torch.autocast import without_autocast
from rawt._backends.torch.backend import TorchBackend
from rawt._backends.torch.kernels.products import suits_autocast
from rawt._backends.torch.private import may_have_tangents
from rawt._backends.torch.reading import can_read, is_compiling, is_traced
from rawt._core.scheduling.tiling import WindowJob
from rawt._core.shortcuts import known_between, known_finite
from rawt._core.spec import Spec
from rawt._core.summing import SAFE_RUN
from rawt._typing import Array
from rawt.ops._shared.scaling import headroom
from rawt.ops.networks._conv_definitions import convolve, convolve_transposed
from rawt.ops.networks._pool_definitions import avg_pool, max_pool
from rawt.ops.networks._window_backward import convolve_backward, kernel_shape
from rawt.shapes._sizes import exceeds

_MOST_UNFOLDED = 2**21  # elements


def _has_window_kernels(spec: Spec, x: Array) -> bool:
    """Half precision accumulates in float32 on a GPU, but not everywhere on the CPU."""
    return (spec.is_plain or (spec.dtype.kind == "f" and x.is_cuda)) and x.numel() > 0


def _could_use_tf32_backward(spec: Spec, x: Array, kernel: Array) -> bool:
    """Transforms and forward-mode differentiation are left to PyTorch's own rules."""
    return bool(
        x.is_cuda
        and spec.dtype is _dtypes.float32
        and any(map(spec.tracing.records_history, (x, kernel)))
        and not (is_traced() or may_have_tangents())
    )


def _unfolds_too_much(spec: Spec, job: WindowJob, x: Array, kernel: Array) -> bool:
    """In float64 the CPU's kernel unfolds a group's whole batch, where tiles would stay in cache.

    It still has the quicker backward pass.
    """
    if spec.dtype is not _dtypes.float64 or not can_read(x):
        return False
    if any(map(spec.tracing.records_history, (x, kernel))):
        return False
    positions = len(x) * prod(axis.windows for axis in job.window)
    return bool(positions * kernel[0].numel() > _MOST_UNFOLDED)


def _with_geometry(job: WindowJob, x: Array) -> tuple[Array, tuple[Any, ...]] | None:
    """The input and the last arguments of `torch.convolution`, if it can do the job."""
    window = job.window
    if any(min(axis.before, axis.after) < 0 for axis in window):
        return None
    padding, extra = [axis.before for axis in window], [0] * len(window)
    if job.transposed:
        extra = [axis.size + 2 * axis.before - axis.reach for axis in window]
        if any(not 0 <= cells < axis.stride for cells, axis in zip(extra, window)):
            return None
    elif any(axis.before != axis.after for axis in window):
        x = F.pad(x, [width for axis in window[::-1] for width in (axis.before, axis.after)])
        padding = [0] * len(window)
    stride, dilation = [axis.stride for axis in window], [axis.dilation for axis in window]
    return x, (stride, padding, dilation, job.transposed, extra, job.options["groups"])


@convolve.register(TorchBackend)
@convolve_transposed.register(TorchBackend)
def _convolve(
    spec: Spec, job: WindowJob, x: Array, kernel: Array, bias: Array | None = None
) -> list[Array] | None:
    if not (_has_window_kernels(spec, x) or (x.numel() > 0 and suits_autocast(spec, x))):
        return None
    if _unfolds_too_much(spec, job, x, kernel):
        return None
    if (found := _with_geometry(job, x)) is None:
        return None
    x, geometry = found
    if is_compiling():  # compilers and exporters know only the public function
        return [without_autocast(torch.convolution, x, kernel, bias, *geometry)]
    is_guarded = _could_use_tf32_backward(spec, x, kernel)
    function = cuda.ConvolutionInFullPrecision.apply if is_guarded else cuda.convolution
    return [without_autocast(function, x, kernel, bias, geometry)]


@convolve_backward.register(TorchBackend)
def _convolve_backward(spec: Spec, job: WindowJob, x: Array, g: Array) -> Array | None:
    if not (_has_window_kernels(spec, x) and g.numel()) or is_traced() or may_have_tangents():
        return None
    kernel, found = x.new_zeros(kernel_shape(job, x, g)), _with_geometry(job, x)
    if found is None or (x.is_cuda and any(map(spec.tracing.records_history, (x, g)))):
        return None  # the next derivative would follow PyTorch's setting for TF32
    others = None, *found[1], (False, True, False)
    function = cuda.convolution_backward if x.is_cuda else torch.ops.aten.convolution_backward
    return without_autocast(function, g, found[0], kernel, *others)[1]


def _pool_arguments(spec: Spec, job: WindowJob, x: Array) -> dict[str, Any] | None:
    window = job.window
    if not _has_window_kernels(spec, x) or any(
        axis.before != axis.after or 2 * axis.before > axis.kernel or axis.kernel > axis.size
        for axis in window
    ):
        return None
    return {
        "kernel_size": [axis.kernel for axis in window],
        "stride": [axis.stride for axis in window],
        "padding": [axis.before for axis in window],
        "ceil_mode": any(axis.reach > axis.size + 2 * axis.before for axis in window),
    }


@max_pool.register(TorchBackend)
def _max_pool(spec: Spec, job: WindowJob, x: Array) -> list[Array] | None:
    # On a CPU, folding an axis at a time overtakes PyTorch's kernel once the input is large.
    is_large = x.is_cpu and len(job.window) > 1 and exceeds(x.numel(), 2**17)
    if is_large and len(job.dtypes) == 1 and not x.requires_grad and not is_compiling():
        return None
    arguments = _pool_arguments(spec, job, x)
    if arguments is None or (len(job.dtypes) > 1 and not can_read(x)):
        return None
    pool = getattr(F, f"max_pool{len(job.window)}d")
    arguments["dilation"] = [axis.dilation for axis in job.window]
    if len(job.dtypes) == 1 and not (x.requires_grad and can_read(x)):
        return [pool(x, **arguments)]
    values, indices = pool(x, **arguments, return_indices=True)
    # PyTorch's index, and so its gradient, goes to the last NaN, and may leave a window of -inf.
    return [values, indices][: len(job.dtypes)] if known_between(spec, values, -inf) else None


def unspoilt_means(pool: Callable[[Array], Array], x: Array, count: int) -> Array:
    """Where an overflow could not be seen, the sums of `count` elements are first given room."""
    if can_read(x) or x.dtype == torch.float16:  # whose sums are kept in float32
        return pool(x)
    return pool(x * headroom(count)) * (1 / headroom(count))


@avg_pool.register(TorchBackend)
def _avg_pool(spec: Spec, job: WindowJob, x: Array) -> list[Array] | None:
    arguments = _pool_arguments(spec, job, x)
    if arguments is None or prod(arguments["kernel_size"]) > SAFE_RUN:
        return None
    if arguments["ceil_mode"] and spec.tracing.records_history(x) and is_compiling():
        return None  # Inductor's gradient divides a partial window by the whole one's size
    pool = partial(getattr(F, f"avg_pool{len(job.window)}d"), **arguments, **job.options)
    means = spec.cast(unspoilt_means(pool, x, prod(arguments["kernel_size"])))
    return None if can_read(means) and not known_finite(spec, means) else [means]  # it overflowed
