"""PyTorch's kernels for resizing and warping."""

from __future__ import annotations

from math import gcd, prod
from typing import Any

import torch
import torch.nn.functional as F

from rawt import _dtypes
from rawt._backends.numpy.lending import on_numpy
from rawt._backends.torch.backend import TorchBackend
from rawt._backends.torch.kernels.networks import unspoilt_means
from rawt._backends.torch.kernels.widening import is_for_backward
from rawt._backends.torch.reading import can_read, is_transformed
from rawt._core.shortcuts import known_between, known_finite
from rawt._core.spec import Spec
from rawt._core.summing import SAFE_RUN
from rawt._typing import Array, Shape
from rawt.ops._shared.hosting import has_double
from rawt.ops.networks.resizing import LONG_AXIS, Method, resized, resized_backward
from rawt.ops.networks.warping import Sampling, sampled
from rawt.shapes._sizes import is_symbolic

_FARTHEST = 2.0**16  # of the coordinates of a grid
_SHORT_AXIS = 32  # up to here, positions in float32 are off by at most 4e-6
_on_numpy = on_numpy(resized)


def _position_bits(spec: Spec, method: Method, size: int, count: int) -> int | None:
    """How many PyTorch needs along an axis. None if it is off in any case.

    It holds positions in the input's dtype, but rounds them to float32 to choose their cells.
    """
    spans = (size - 1, max(count - 1, 1)) if method.align_corners else (size, count)
    old, new = (span // gcd(*spans) for span in spans)
    is_exact, is_clear = new.bit_count() == 1, size * new < 2**22
    if method.mode == "nearest":  # an even `old` makes ties
        return 32 if is_clear and (is_exact or old % 2) else None
    if method.mode == "average" or (
        size <= _SHORT_AXIS and is_clear and spec.dtype is _dtypes.float32
    ):
        return 32
    return None if not is_clear else 32 if is_exact else 64


def _interpolated(planes: Array, sizes: Shape, method: Method) -> Array | None:
    if method.mode == "average":
        cells = planes[0, 0].numel() // prod(sizes)
        pool = getattr(F, f"adaptive_avg_pool{len(sizes)}d")
        if cells > SAFE_RUN // 2:
            return None
        return unspoilt_means(lambda x: pool(x, sizes), planes, 3 ** len(sizes) * (cells + 1))
    if method.mode == "nearest":
        return F.interpolate(planes, sizes, mode="nearest-exact")
    if method.mode == "linear" and not method.antialias:
        name = ("linear", "bilinear", "trilinear")[len(sizes) - 1]
    elif len(sizes) == 2:
        name = f"bi{method.mode}"
    else:
        return None
    return F.interpolate(planes, sizes, None, name, method.align_corners, None, method.antialias)


class _Resized(torch.autograd.Function):  # type: ignore[misc]
    """It keeps nothing, where the definition would keep an index and a weight for each tap."""

    @staticmethod
    def forward(ctx: Any, spec: Spec, x: Array, sizes: Shape, method: Method) -> Array:
        ctx.spec, ctx.old, ctx.method = spec, tuple(x.shape[-len(sizes) :]), method
        return _on_numpy(spec, x.detach(), sizes, method).detach()

    @staticmethod
    def backward(ctx: Any, g: Array) -> tuple[Array | None, ...]:
        return None, resized_backward(ctx.spec, g, ctx.old, ctx.method), None, None


def _by_taps(spec: Spec, x: Array, sizes: Shape, method: Method) -> Array | None:
    if is_for_backward([x]):
        return _Resized.apply(spec, x, sizes, method)
    return _on_numpy(spec, x, sizes, method)


@resized.register(TorchBackend)
def _resized(spec: Spec, x: Array, sizes: Shape, method: Method) -> Array | None:
    rank, old = len(sizes), x.shape[x.ndim - len(sizes) :]
    if rank > 3 or not spec.is_plain or any(map(is_symbolic, (*old, *sizes))):
        return None
    if is_transformed() or not (can_read(x) or method.mode in ("nearest", "average")):
        return None  # it lets inf and NaN through a weight of 0, which could not be seen
    bits = {_position_bits(spec, method, *pair) for pair in zip(old, sizes)}
    is_wide = 64 in bits and spec.dtype is not _dtypes.float64
    if None in bits or (method.antialias and 1 in sizes):  # it would read the wrong rows
        return _by_taps(spec, x, sizes, method)
    if method.mode == "cubic" and can_read(x) and max(sizes) > LONG_AXIS:
        return _by_taps(spec, x, sizes, method)  # it would hold all of an axis's taps
    if is_wide and not has_double(spec):
        return _on_numpy(spec, x, sizes, method)
    if is_wide and prod(old) > 4 * prod(sizes) and not spec.tracing.records_history(x):
        return _on_numpy(spec, x, sizes, method)  # widening would take most of the time
    planes = x if x.ndim == rank + 2 else x.reshape(1, -1, *old)
    result = _interpolated(spec.widest.cast(planes) if is_wide else planes, sizes, method)
    if result is None:
        return _by_taps(spec, x, sizes, method)
    smaller = x if prod(old) < prod(sizes) else result
    if method.mode != "nearest" and can_read(x) and not known_finite(spec, smaller):
        return None
    return spec.fresh(spec.cast(result).reshape(*x.shape[: x.ndim - rank], *sizes), x)


@sampled.register(TorchBackend)
def _sampled(spec: Spec, x: Array, grid: Array, sampling: Sampling) -> Array | None:
    """Its own gives numbers for some NaN coordinates, and NaN for some infinite ones."""
    if is_transformed():
        return None
    is_readable = can_read(grid)
    if is_readable and not known_between(spec, grid.detach(), -_FARTHEST, _FARTHEST):
        return None
    padding = {"edge": "border", "reflect": "reflection"}.get(sampling.padding, "zeros")
    mode = "bilinear" if sampling.mode == "linear" else "nearest"
    if is_readable:
        return spec.cast(F.grid_sample(x, grid, mode, padding, sampling.align_corners))
    if padding == "reflection":  # which repeats every 4
        near = (grid - (grid.detach() / 4).round() * 4).nan_to_num(0)
    else:
        near = grid.clamp(-_FARTHEST, _FARTHEST)
    result = spec.cast(F.grid_sample(x, near, mode, padding, sampling.align_corners))
    is_lost = ~grid.isfinite() if padding == "reflection" else grid.isnan()
    return result.masked_fill(is_lost.any(-1).unsqueeze(1), torch.nan)
