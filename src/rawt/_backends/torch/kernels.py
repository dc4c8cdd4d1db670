"""PyTorch's native kernels. Each returns None to decline."""

from __future__ import annotations

from collections.abc import Callable
from math import prod
from typing import Any

import torch
import torch.nn.functional as F

from rawt._backends.scheduling.tiling import WindowJob
from rawt._backends.spec import Spec
from rawt._backends.summing import SAFE_RUN
from rawt._backends.torch.accuracy import can_read
from rawt._typing import Array

_FOLDS = {"multiply": "prod", "min": "amin", "max": "amax"}
_IN_PLACE = set(
    """abs acos asin atan ceil cos exp floor log log10 negative relu round sigmoid sin tan tanh
    add subtract multiply divide less less_equal greater greater_equal not_equal""".split()
)


def _is_wide_unsigned(spec: Spec) -> bool:
    return spec.dtype.kind == "u" and spec.dtype.itemsize > 1


def _has_window_kernels(spec: Spec, x: Array) -> bool:
    """Half precision accumulates in float32 on a GPU, but not everywhere on the CPU."""
    return (spec.is_plain or (spec.dtype.kind == "f" and x.is_cuda)) and x.numel() > 0


def _convolve(
    spec: Spec, job: WindowJob, x: Array, kernel: Array, bias: Array | None = None
) -> list[Array] | None:
    window = job.window
    if not _has_window_kernels(spec, x) or any(min(axis.before, axis.after) < 0 for axis in window):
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
    cudnn = torch.backends.cudnn
    # The one entry point that can refuse TF32, which would round float32 to 10 bits on a GPU.
    result = torch._convolution(
        *(x, kernel, bias, stride, padding, dilation, job.transposed, extra, job.options["groups"]),
        *(cudnn.benchmark, cudnn.deterministic, cudnn.enabled, False),
    )
    return [spec.cast(result)]  # autocast may have changed the dtype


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


def _max_pool(spec: Spec, job: WindowJob, x: Array) -> list[Array] | None:
    # On a CPU, folding an axis at a time overtakes PyTorch's kernel once the input is large.
    if x.is_cpu and x.numel() > 2**17 and len(job.dtypes) == 1 and not x.requires_grad:
        return None
    arguments = _pool_arguments(spec, job, x)
    if arguments is None:
        return None
    pool = getattr(F, f"max_pool{len(job.window)}d")
    arguments["dilation"] = [axis.dilation for axis in job.window]
    if len(job.dtypes) == 1:
        return [pool(x, **arguments)]
    values, indices = pool(x, **arguments, return_indices=True)
    # PyTorch points at the last NaN, and may point outside a window that holds only -inf.
    return [values, indices] if x.is_meta or bool(values.min() > -torch.inf) else None


def _avg_pool(spec: Spec, job: WindowJob, x: Array) -> list[Array] | None:
    arguments = _pool_arguments(spec, job, x)
    if arguments is None or prod(arguments["kernel_size"]) > SAFE_RUN:
        return None
    means = spec.cast(getattr(F, f"avg_pool{len(job.window)}d")(x, **arguments, **job.options))
    return None if can_read(means) and not means.sum().isfinite() else [means]  # it may overflow


def _softmax(spec: Spec, x: Array, axis: int) -> Array:
    weights = torch.softmax(x, axis)
    if x.shape[axis] <= SAFE_RUN:
        return weights
    # PyTorch's total drifts along a long axis, and all of a lane is off by the same factor.
    totals = weights.sum(axis, True)
    return weights / totals if weights.requires_grad else weights.div_(totals)


def _scatter_add(spec: Spec, axis: int, base: Array, indices: Array, values: Array) -> Array:
    if values.dtype == base.dtype or values.requires_grad or not can_read(values):
        return base.scatter_add(axis, indices, spec.cast(values))
    result, pieces = base.clone(), -(-values.numel() // 2**17)  # widened in cache
    for places, part in zip(indices.chunk(pieces, axis), values.chunk(pieces, axis)):
        result.scatter_add_(axis, places, spec.cast(part))
    return result


def _scatter(
    spec: Spec, axis: int, base: Array, indices: Array, values: Array, reduce: str | None
) -> Array | None:
    if _is_wide_unsigned(spec) or spec.dtype.kind == "c":
        return None
    if reduce == "add":
        return _scatter_add(spec, axis, base, indices, values)
    values = spec.cast(values)
    if reduce is not None:
        return base.scatter_reduce(axis, indices, values, _FOLDS[reduce])
    # PyTorch lets any of several writers win, so elect the last one first.
    order = spec.indices.arange(indices.shape[axis]).reshape([-1] + [1] * (base.ndim - axis - 1))
    last = spec.indices.full(base.shape, -1)
    last.scatter_reduce_(axis, indices, order.expand_as(indices), "amax")
    return torch.where(last >= 0, values.gather(axis, last.clamp(min=0)), base)


def _put(spec: Spec, target: Array, positions: Array, rank: int, values: Array) -> bool | None:
    if _is_wide_unsigned(spec):
        return None
    cells, writer = torch.unique(positions, return_inverse=True)
    order = spec.indices.arange(len(positions))
    last = torch.zeros_like(cells).scatter_reduce_(0, writer, order, "amax")
    target[torch.unravel_index(cells, target.shape[:rank])] = values[last]
    return True


def _in_place(spec: Spec, name: str, target: Array, *operands: Array) -> bool | None:
    if not spec.is_plain or name not in _IN_PLACE:
        return None
    tensors, backend = [x for x in operands if isinstance(x, torch.Tensor)], spec.backend
    # Autograd may keep the result, which a later write would then spoil.
    if any(map(backend.records_history, (target, *tensors))) or any(
        backend.may_overlap(target, x) for x in tensors
    ):
        return None
    getattr(target, f"{name}_")(*operands)
    return True


def _on_floats(function: Callable[..., Array]) -> Callable[..., Array | None]:
    return lambda spec, *args: function(*args) if spec.is_plain else None


KERNELS: dict[str, Callable[..., Any]] = {
    "avg_pool": _avg_pool,
    "conv": _convolve,
    "conv_transpose": _convolve,
    "in_place": _in_place,
    "max_pool": _max_pool,
    "put": _put,
    "relu": _on_floats(torch.relu),
    "scatter": _scatter,
    "sigmoid": _on_floats(torch.sigmoid),
    "softmax": _softmax,
    # Above 40, log1p(exp(x)) rounds to x in float64 too.
    "softplus": _on_floats(lambda x: F.softplus(x, threshold=40)),
}
