"""PyTorch's kernels for reductions."""

from __future__ import annotations

from collections.abc import Callable
from math import inf
from typing import Any

import torch

from rawt._backends.torch.backend import TorchBackend
from rawt._backends.torch.layouts import ends, memory_order
from rawt._backends.torch.onnx import is_exporting
from rawt._backends.torch.reading import can_read, is_compiling, is_transformed
from rawt._backends.torch.unsigned import is_wide_unsigned
from rawt._core.shortcuts import known_between, value_range
from rawt._core.spec import Spec
from rawt._core.summing import SAFE_RUN, squares_of_rows
from rawt._typing import Array, Shape
from rawt.ops._shared.reducing import count_true
from rawt.ops.linalg.norms import sum_of_squares
from rawt.ops.reductions.equality import all_equal
from rawt.ops.reductions.losses import expected_losses, label_losses, smoothed_losses
from rawt.ops.reductions.running import running_extremes, running_log_totals
from rawt.ops.reductions.softmax import log_softmax_lanes, softmax_lanes
from rawt.ops.statistics._spreads import plain_spread
from rawt.shapes._sizes import exceeds, is_within

_LANES = 8  # running totals, at least, that a vectorised loop keeps in float32


@softmax_lanes.register(TorchBackend)
def _softmax(spec: Spec, x: Array, axis: int) -> Array:
    weights = torch.softmax(x, axis)
    if is_within(x.shape[axis], SAFE_RUN) or is_compiling():
        return weights
    # PyTorch's total drifts along a long axis, and all of a lane is off by the same factor.
    totals = weights.sum(axis, True)
    return weights / totals if weights.requires_grad else weights.div_(totals)


@plain_spread.register(TorchBackend)
def _plain_spread(
    spec: Spec, x: Array, axes: Shape, correction: float, keepdims: bool, is_std: bool
) -> Array:
    return (torch.std if is_std else torch.var)(
        x, axes, correction=float(correction), keepdim=keepdims
    )


@sum_of_squares.register(TorchBackend)
def _sum_of_squares(spec: Spec, x: Array, axes: Shape) -> Array | None:
    if len(axes) == x.ndim:
        if x.numel() > SAFE_RUN:
            x = x.permute(memory_order(x))
        if not x.is_contiguous():
            return None
        x = x.view(-1)
    elif axes != (x.ndim - 1,) or x.stride(-1) != 1 or x.shape[-1] < 64:
        return None
    if x.numel() <= SAFE_RUN:
        return x.dot(x) if x.ndim == 1 else None
    return squares_of_rows(
        x, lambda rows: torch.linalg.vector_norm(rows, dim=-1).square(), spec.xp.sum
    )


@count_true.register(TorchBackend)
def _count_true(spec: Spec, flags: Array, axes: Shape | None, keepdims: bool) -> Array | None:
    return None if axes is not None or keepdims else torch.count_nonzero(flags)


@value_range.register(TorchBackend)
def _value_range(spec: Spec, x: Array, needs_greatest: bool) -> tuple[Any, Any] | None:
    return None if is_wide_unsigned(spec.dtype) else ends(x)


@all_equal.register(TorchBackend)
def _all_equal(spec: Spec, first: Array, second: Array) -> bool | None:
    return None if is_wide_unsigned(spec.dtype) else torch.equal(first, second)


@log_softmax_lanes.register(TorchBackend)
def _log_softmax(spec: Spec, x: Array, axis: int) -> Array | None:
    """Its own drifts along a long axis, and loses what the others take from a dominant cell."""
    if not can_read(x):
        return None
    if x.shape[axis] > SAFE_RUN:  # a maximum is vectorised only without gaps
        return log_softmax_lanes.generic(spec, x.clone(), axis) if min(x.stride()) > 1 else None
    logarithms = torch.log_softmax(x, axis)
    return logarithms if known_between(spec, logarithms, -inf, -0.125) else None


@label_losses.register(TorchBackend)
def _label_losses(spec: Spec, logits: Array, labels: Array, axis: int) -> Array | None:
    """The other classes' odds against the label's, in which the drift of its softmax cancels."""
    if not can_read(logits):
        return None
    weights = torch.softmax(logits, axis)
    chosen = weights.gather(axis, labels)
    if not known_between(spec, chosen, 2.0**-60):  # the gradient divides by its square
        return None
    others = (weights.scatter if weights.requires_grad else weights.scatter_)(axis, labels, 0.0)
    return torch.log1p(spec.xp.sum(others, axis=axis, keepdims=True) / chosen)


def _from_logarithms(
    spec: Spec, logits: Array, axis: int, gains: Callable[[Array], Array]
) -> Array | None:
    """Losses from its own `log_softmax`, where that cannot drift and they hide its rounding."""
    run = _LANES * SAFE_RUN if axis == logits.ndim - 1 else SAFE_RUN
    if not can_read(logits) or (spec.dtype.itemsize < 8 and logits.shape[axis] > run):
        return None
    losses = -gains(torch.log_softmax(logits, axis))
    return losses if known_between(spec, losses, 0.125, inf) else None


@smoothed_losses.register(TorchBackend)
def _smoothed_losses(
    spec: Spec, logits: Array, labels: Array, axis: int, share: float
) -> Array | None:
    """With many classes, the label's loss is moved by how far its logit is above their mean."""

    def gains(logs: Array) -> Array:
        return torch.lerp(logs.gather(axis, labels), logs.mean(axis, True), share)

    if not exceeds(logits.shape[axis], _LANES * SAFE_RUN):
        return _from_logarithms(spec, logits, axis, gains)
    if (own := _label_losses(spec, logits, labels, axis)) is None:
        return None
    means = spec.xp.sum(logits, axis=axis, keepdims=True) / logits.shape[axis]
    losses = own + share * (logits.gather(axis, labels) - means)
    return losses if known_between(spec, share * means / losses, -16, 16) else None  # or it cancels


@expected_losses.register(TorchBackend)
def _expected_losses(spec: Spec, logits: Array, odds: Array, axis: int) -> Array | None:
    return _from_logarithms(spec, logits, axis, lambda logs: (logs * odds).sum(axis, True))


def _has_scans() -> bool:
    """`torch.func` and ONNX have no rules for them."""
    return not (is_transformed() or is_exporting())


@running_extremes.register(TorchBackend)
def _running_extremes(spec: Spec, x: Array, axis: int, is_max: bool) -> Array | None:
    if is_wide_unsigned(spec.dtype) or not _has_scans():
        return None
    return (torch.cummax if is_max else torch.cummin)(x, axis).values


@running_log_totals.register(TorchBackend)
def _running_log_totals(spec: Spec, x: Array, axis: int) -> Array | None:
    """Only on the CPU has its total 64 bits."""
    return torch.logcumsumexp(x, axis) if x.is_cpu and _has_scans() else None
