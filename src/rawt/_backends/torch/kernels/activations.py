"""PyTorch's kernels for activations."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch
import torch.nn.functional as F

from rawt._backends.torch.backend import TorchBackend
from rawt._backends.torch.reading import can_read
from rawt._core.shortcuts import known_between, known_finite
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops.elementwise import _backward, activations
from rawt.ops.elementwise.transcendental import RSQRT


@activations.RELU.register(TorchBackend)
def _relu(spec: Spec, x: Array) -> Array | None:
    return torch.relu(x) if spec.dtype.kind == "f" else None


@_backward.relu_backward.register(TorchBackend)
def _relu_backward(spec: Spec, g: Array, y: Array) -> Array:
    return torch.ops.aten.threshold_backward(*torch.broadcast_tensors(g, y), 0)


@activations.SIGMOID.register(TorchBackend)
def _sigmoid(spec: Spec, x: Array) -> Array:
    return torch.sigmoid(x)


@activations.SOFTPLUS.register(TorchBackend)
def _softplus(spec: Spec, x: Array) -> Array:
    return F.softplus(x, threshold=40)  # from there log1p(exp(x)) rounds to x in float64 too


@RSQRT.register(TorchBackend)
def _rsqrt(spec: Spec, x: Array) -> Array:
    return torch.rsqrt(x)


@activations.SILU.register(TorchBackend)
def _silu(spec: Spec, x: Array) -> Array | None:
    """Its own is 0 where exp(-x) overflows, although the result fits."""
    return F.silu(x) if known_between(spec, x, activations.SILU_TAIL) else None


def _gelu(form: str, spec: Spec, x: Array) -> Array:
    """Its own gives NaN at -inf, and on the CPU also at inf, and overflows beside that."""
    if can_read(x) and known_finite(spec, values := F.gelu(x, approximate=form)):
        return values
    least = -activations.GELU_REACH
    # `clamp` is quicker, but gives NaN a gradient of 0.
    near = x.masked_fill(x < least, least) if spec.tracing.may_need_gradient(x) else x.clamp(least)
    values = F.gelu(near, approximate=form)
    return torch.where(x > activations.GELU_REACH, x, values) if x.is_cpu else values


def _gelu_backward(form: str, spec: Spec, g: Array, x: Array) -> Array:
    near = x.clamp(-activations.GELU_REACH, activations.GELU_REACH)
    return torch.ops.aten.gelu_backward(*torch.broadcast_tensors(g, near), approximate=form)


activations.GELU.register(TorchBackend)(partial(_gelu, "none"))
activations.TANH_GELU.register(TorchBackend)(partial(_gelu, "tanh"))
_backward.gelu_backward.register(TorchBackend)(partial(_gelu_backward, "none"))
_backward.tanh_gelu_backward.register(TorchBackend)(partial(_gelu_backward, "tanh"))


def _is_small_number(value: Any) -> bool:
    return type(value) is float and abs(value) < 1e38  # PyTorch refuses one that overflows


@activations.ELU.register(TorchBackend)
def _elu(spec: Spec, x: Array, alpha: Any) -> Array | None:
    return F.elu(x, alpha) if _is_small_number(alpha) else None


@activations.LEAKY_RELU.register(TorchBackend)
def _leaky_relu(spec: Spec, x: Array, slope: Any) -> Array | None:
    return F.leaky_relu(x, slope) if _is_small_number(slope) else None
