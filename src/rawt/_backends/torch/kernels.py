"""PyTorch's native kernels. Each returns None to decline."""

from __future__ import annotations

from math import inf, prod
from typing import Any

import torch
import torch.nn.functional as F

from rawt._backends.scheduling.tiling import WindowJob
from rawt._backends.spec import Spec
from rawt._backends.summing import SAFE_RUN
from rawt._backends.torch.backend import TorchBackend
from rawt._backends.torch.reading import can_read
from rawt._core.elementwise import Plan
from rawt._core.shortcuts import known_between
from rawt._tensor.writes import in_place
from rawt._typing import Array
from rawt.ops._shared.scatter import scatter_lanes
from rawt.ops.elementwise.arithmetic import (
    ABS,
    ADD,
    CEIL,
    DIVIDE,
    FLOOR,
    MULTIPLY,
    NEGATIVE,
    ROUND,
    SUBTRACT,
)
from rawt.ops.elementwise.comparison import GREATER, GREATER_EQUAL, LESS, LESS_EQUAL, NOT_EQUAL
from rawt.ops.elementwise.transcendental import (
    ACOS,
    ASIN,
    ATAN,
    COS,
    EXP,
    LOG,
    LOG10,
    RELU,
    SIGMOID,
    SIN,
    SOFTPLUS,
    TAN,
    TANH,
)
from rawt.ops.indexing.keys import put
from rawt.ops.networks._pool_definitions import avg_pool, max_pool
from rawt.ops.networks.convolution import convolve, convolve_transposed
from rawt.ops.reductions.softmax import softmax_lanes

_FOLDS = {"multiply": "prod", "min": "amin", "max": "amax"}
_IN_PLACE = {
    op: getattr(torch.Tensor, f"{op.name}_")
    for op in (
        *(ABS, CEIL, FLOOR, NEGATIVE, ROUND, ADD, SUBTRACT, MULTIPLY, DIVIDE),
        *(ACOS, ASIN, ATAN, COS, EXP, LOG, LOG10, RELU, SIGMOID, SIN, TAN, TANH),
        *(LESS, LESS_EQUAL, GREATER, GREATER_EQUAL, NOT_EQUAL),
    )
}


def _is_wide_unsigned(spec: Spec) -> bool:
    return spec.dtype.kind == "u" and spec.dtype.itemsize > 1


def _has_window_kernels(spec: Spec, x: Array) -> bool:
    """Half precision accumulates in float32 on a GPU, but not everywhere on the CPU."""
    return (spec.is_plain or (spec.dtype.kind == "f" and x.is_cuda)) and x.numel() > 0


@convolve.register(TorchBackend)
@convolve_transposed.register(TorchBackend)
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


@max_pool.register(TorchBackend)
def _max_pool(spec: Spec, job: WindowJob, x: Array) -> list[Array] | None:
    # On a CPU, folding an axis at a time overtakes PyTorch's kernel once the input is large.
    if x.is_cpu and x.numel() > 2**17 and len(job.dtypes) == 1 and not x.requires_grad:
        return None
    arguments = _pool_arguments(spec, job, x)
    if arguments is None or (len(job.dtypes) > 1 and not can_read(x)):
        return None
    pool = getattr(F, f"max_pool{len(job.window)}d")
    arguments["dilation"] = [axis.dilation for axis in job.window]
    if len(job.dtypes) == 1:
        return [pool(x, **arguments)]
    values, indices = pool(x, **arguments, return_indices=True)
    # PyTorch points at the last NaN, and may point outside a window that holds only -inf.
    return [values, indices] if known_between(spec, values, -inf) else None


@avg_pool.register(TorchBackend)
def _avg_pool(spec: Spec, job: WindowJob, x: Array) -> list[Array] | None:
    arguments = _pool_arguments(spec, job, x)
    if arguments is None or prod(arguments["kernel_size"]) > SAFE_RUN:
        return None
    means = spec.cast(getattr(F, f"avg_pool{len(job.window)}d")(x, **arguments, **job.options))
    return None if can_read(means) and not means.sum().isfinite() else [means]  # it may overflow


@softmax_lanes.register(TorchBackend)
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


@scatter_lanes.register(TorchBackend)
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


@put.register(TorchBackend)
def _put(spec: Spec, target: Array, positions: Array, rank: int, values: Array) -> bool | None:
    if _is_wide_unsigned(spec):
        return None
    cells, writer = torch.unique(positions, return_inverse=True)
    order = spec.indices.arange(len(positions))
    last = torch.zeros_like(cells).scatter_reduce_(0, writer, order, "amax")
    target[torch.unravel_index(cells, target.shape[:rank])] = values[last]
    return True


@in_place.register(TorchBackend)
def _in_place(spec: Spec, plan: Plan, target: Array, *operands: Any) -> bool | None:
    method, backend = _IN_PLACE.get(plan.op), spec.backend
    # Autograd may keep the result, which a later write would then spoil.
    if method is None or not spec.is_plain or backend.records_history(target):
        return None
    for x in operands:
        if type(x) is not float and (backend.records_history(x) or backend.may_overlap(target, x)):
            return None
    method(target, *operands)
    return True


@RELU.register(TorchBackend)
def _relu(spec: Spec, x: Array) -> Array | None:
    return torch.relu(x) if spec.is_plain else None


@SIGMOID.register(TorchBackend)
def _sigmoid(spec: Spec, x: Array) -> Array:
    return torch.sigmoid(x)


@SOFTPLUS.register(TorchBackend)
def _softplus(spec: Spec, x: Array) -> Array:
    return F.softplus(x, threshold=40)  # from there log1p(exp(x)) rounds to x in float64 too
