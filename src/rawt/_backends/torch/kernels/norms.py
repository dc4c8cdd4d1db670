"""PyTorch's kernels for normalisation.

Where the moments can be read, unsound ones decline. Elsewhere the input is tamed first.
"""

from __future__ import annotations

from math import inf, prod
from typing import Any

import torch
import torch.nn.functional as F

from rawt._backends.torch.backend import TorchBackend
from rawt._backends.torch.reading import can_read, is_compiling, is_traced, is_untracked
from rawt._core.shortcuts import known_between, known_finite
from rawt._core.spec import Spec
from rawt._core.summing import squares_of_rows
from rawt._typing import Array, Shape
from rawt.ops.networks import norms
from rawt.ops.networks._norm_backward import normalised_backward


def _is_for_definition(x: Array) -> bool:
    """Under a transform on the CPU, the definition keeps the bounds without reading anything."""
    return bool(x.is_cpu and not is_compiling() and not can_read(x))


def _contiguous(*arrays: Array | None) -> list[Any]:
    return [None if x is None else x.contiguous() for x in arrays]


def _if_sound(spec: Spec, result: Array, means: Array, factors: Array) -> Array | None:
    limit = norms.HARMLESS_OFFSET
    is_sound = not can_read(result) or (
        known_between(spec, factors, 0, norms.least_sound_variance(spec) ** -0.5)
        and known_between(spec, means * factors, -limit, limit)
    )
    return spec.cast(result) if is_sound else None


def _squares(rows: Array) -> Array:
    return torch.linalg.vector_norm(rows, dim=-1).square_()


def _rms_norm(spec: Spec, x: Array, weight: Any, eps: float) -> Array | None:
    """On the CPU its own is six ops, three of them with a result as large as `x`."""
    if x.stride(-1) != 1 or not is_untracked(x, x if weight is None else weight):
        return None
    length, least = x.shape[-1], norms.least_sound_variance(spec)
    is_short = length <= norms.SHORT_LANE
    squares = _squares(x) if is_short else squares_of_rows(x, _squares, spec.xp.sum)
    if x.numel() == length:  # one token, for which each further op would count
        variance = squares.item() / length + eps
        is_sound = least < variance < inf
    else:
        variance = squares.div_(length).add_(eps).unsqueeze(-1)
        is_sound = known_between(spec, variance, least, inf)
    if not is_sound:
        return None
    result = x * variance**-0.5
    return result if weight is None else result.mul_(weight)


@norms.normalised.register(TorchBackend)
def _normalised(
    spec: Spec, x: Array, weight: Any, bias: Any, axes: Shape, eps: float, is_centred: bool
) -> Array | None:
    sizes = x.shape[axes[0] :]
    if len(sizes) != len(axes) or _is_for_definition(x):
        return None
    if any(part is not None and part.ndim != len(sizes) for part in (weight, bias)):
        return None
    if x.is_cpu and not is_centred:
        return _rms_norm(spec, x, weight, eps) if len(axes) == 1 else None
    if not can_read(x) and (x := norms.tamed(spec, x, axes, eps, is_centred)) is None:
        return None
    if is_centred:
        return _if_sound(spec, *torch.native_layer_norm(x, sizes, weight, bias, eps))
    return spec.cast(F.rms_norm(x, sizes, weight, eps))


@normalised_backward.register(TorchBackend)
def _normalised_backward(
    spec: Spec, g: Array, x: Array, weight: Any, axes: Shape, eps: float, is_centred: bool
) -> list[Array] | None:
    sizes, arrays = x.shape[axes[0] :], (g, x) if weight is None else (g, x, weight)
    if not (is_centred and len(sizes) == len(axes) and is_untracked(*arrays)):
        return None
    if weight is not None and weight.shape != sizes:
        return None
    lanes, *moments = torch.native_layer_norm(x, sizes, None, None, eps)
    if _if_sound(spec, lanes, *moments) is None:
        return None
    wanted = True, weight is not None, False
    found = torch.ops.aten.native_layer_norm_backward(g, x, sizes, *moments, weight, None, wanted)
    return list(found[: len(arrays) - 1])


@norms.normalised_groups.register(TorchBackend)
def _normalised_groups(
    spec: Spec, x: Array, weight: Any, bias: Any, groups: int, eps: float
) -> Array | None:
    if _is_for_definition(x) or (weight is None and bias is not None):  # its backward would fail
        return None
    if weight is not None and can_read(weight) and not known_finite(spec, weight):
        return None  # it folds the weight into the bias
    if not can_read(x):
        lanes = x.reshape(x.shape[0], groups, prod(x.shape[1:]) // groups)
        if (lanes := norms.tamed(spec, lanes, (2,), eps, True)) is None:
            return None
        x = lanes.reshape(x.shape)
    parts = _contiguous(x, weight, bias)
    sizes = (*x.shape[:2], prod(x.shape[2:]))
    values = _if_sound(spec, *torch.native_group_norm(*parts, *sizes, groups, eps))
    return None if values is None else values.unflatten(1, (groups, x.shape[1] // groups))


@norms.normalised_channels.register(TorchBackend)
def _normalised_channels(
    spec: Spec, x: Array, mean: Array, var: Array, weight: Any, bias: Any, eps: float
) -> Array | None:
    """Its own has no gradient for the moments, and on the CPU folds the mean into the bias."""
    if x.is_cpu:
        limit = norms.HARMLESS_OFFSET
        if not is_untracked(mean, var) or not (weight is None or known_finite(spec, weight)):
            return None
        if not known_between(spec, mean * (var + eps).rsqrt(), -limit, limit):
            return None
    elif mean.requires_grad or var.requires_grad or is_traced() or not eps:
        return None
    if not x.numel() or (weight is None and bias is not None):
        return None
    parts = _contiguous(weight, bias, mean, var)  # its backward pass ignores their strides
    return spec.cast(torch.batch_norm(x, *parts, False, 0.0, eps, False))
