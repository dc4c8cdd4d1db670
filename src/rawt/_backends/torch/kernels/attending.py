"""PyTorch's kernel for attention."""

from __future__ import annotations

from math import inf, prod
from typing import Any

import torch
import torch.nn.functional as F

from rawt import _dtypes
from rawt._backends.torch.autocast import autocast_spec
from rawt._backends.torch.backend import TorchBackend
from rawt._backends.torch.reading import can_read, is_compiling, is_transformed
from rawt._config import settings
from rawt._core.shortcuts import known_between, known_finite
from rawt._core.spec import Spec
from rawt._typing import Array, Shape
from rawt.ops.networks._hiding import causal_mask, shielded
from rawt.ops.networks.attending import attended, part_of, scores_per_block
from rawt.shapes._sizes import is_within

_IS_RECENT = torch.__version__ >= "2.5"  # it groups heads, and gives zeros for a blind row
_FEW_KEYS = 64
# In units of 1 / eps: a score whose rounding would show in a gradient, and one that would spoil it.
_FAR, _TOO_FAR = 2.0**-12, 2.0**-4


def _has_fused_kernel(query: Array, value: Array, mask: Array | None) -> bool:
    """Otherwise PyTorch would hold all of the scores."""
    depths = query.shape[-1], value.shape[-1]
    if not _IS_RECENT or is_transformed() or is_within(depths[0], 0):
        return False
    if is_compiling():
        return True
    if mask is not None and mask.requires_grad:
        return False
    if query.is_cuda:
        return query.dtype == torch.float32 and all(depth % 4 == 0 for depth in depths)
    return bool(depths[0] == depths[1])


def _with_heads(x: Array) -> Array:
    """As (batch, heads, length, depth), with no gaps along the last axis."""
    *batch, groups, run, length, depth = x.shape
    x = x.reshape(prod(batch), groups * run, length, depth)
    if is_compiling() or x.stride(-1) == 1:
        return x
    return x.clone(memory_format=torch.contiguous_format)


def _mask_with_heads(mask: Array, batch: Shape) -> Array:
    is_shared = all(is_within(size, 1) for size in mask.shape[:-4])
    return _with_heads(mask if is_shared else mask.expand(*batch, -1, -1, -1, -1))


def _at_once(
    spec: Spec, q: Array, k: Array, v: Array, mask: Any, lead: Any, scale: float | None
) -> Array:
    is_square = lead is not None and mask is None and is_within(lead, 0) and is_within(0, lead)
    if lead is not None and not is_square:
        allowed = causal_mask(spec, q.shape[-2], k.shape[-2], lead)
        if mask is not None:
            allowed = mask & allowed if mask.dtype == torch.bool else mask.where(allowed, -inf)
        mask = allowed
    if scale is not None and not scale > 0:  # `is_causal` hides a score before scaling it
        q, scale = q * scale, 1.0
    is_grouped = not is_within(q.shape[1], k.shape[1])
    return F.scaled_dot_product_attention(
        q, k, v, mask, is_causal=is_square, scale=scale, enable_gqa=is_grouped
    )


def _needs_full_mask(mask: Array | None, lead: int | None) -> bool:
    if mask is None:
        return lead not in (None, 0)
    return lead is not None or bool(mask.shape[2] > 1)


def _by_rows(
    spec: Spec, q: Array, k: Array, v: Array, mask: Any, lead: Any, scale: float | None
) -> Array:
    """PyTorch would hold the whole of a mask that has a row for each query, as floats."""
    if is_compiling() or not _needs_full_mask(mask, lead):
        return _at_once(spec, q, k, v, mask, lead, scale)
    rows, parts = max(scores_per_block(spec) // k.shape[2], 256), []
    for start in range(0, q.shape[2], rows):
        part, later = slice(start, start + rows), None if lead is None else lead + start
        parts.append(_at_once(spec, q[:, :, part], k, v, part_of(mask, 2, part), later, scale))
    return spec.xp.concat(parts, axis=2) if len(parts) > 1 else parts[0]


def _fused(
    spec: Spec, query: Array, key: Array, value: Array, mask: Any, lead: Any, scale: float | None
) -> Array:
    q, k, v = map(_with_heads, (query, key, value))
    if not q.is_cpu and not is_within(run := query.shape[-3], 1):  # no kernel there groups float32
        k, v = k.repeat_interleave(run, 1), v.repeat_interleave(run, 1)
    if mask is not None:
        if mask.is_floating_point() and autocast_spec(spec).dtype is _dtypes.float16:
            # The cast would turn a large penalty into -inf, and its row into a blind one.
            mask = mask.where(mask.isinf(), mask.clamp(*_dtypes.limits(_dtypes.float16)))
        mask = _mask_with_heads(mask, query.shape[:-4])
    result = spec.cast(_by_rows(spec, q, k, v, mask, lead, scale))
    return result.reshape(*query.shape[:-1], value.shape[-1])


def _has_history(*arrays: Array) -> bool:
    return bool(torch.is_grad_enabled() and any(x.requires_grad for x in arrays))


def _reach(query: Array, key: Array, mask: Any, scale: float | None) -> Array:
    """For each query, a bound on its scores, in units of 1 / eps."""
    queries, keys = (torch.linalg.vector_norm(x.detach(), dim=-1) for x in (query, key))
    if mask is not None and mask.dtype == torch.bool:  # padding may hold anything
        keys = keys.where(mask.any(-2), 0)
    factor = query.shape[-1] ** -0.5 if scale is None else abs(scale)
    return queries * (keys.amax(-1, True) * (factor * torch.finfo(query.dtype).eps))


def _has_sound_gradient(
    spec: Spec, query: Array, key: Array, mask: Any, lead: Any, scale: float | None
) -> bool:
    """Its backward pass finds the weights from each row's logsumexp, which a far peak blurs."""
    has_bias = mask is not None and mask.is_floating_point()
    if not can_read(query):
        return not has_bias
    limit = _FAR / torch.finfo(query.dtype).eps
    if has_bias:
        peaks = mask.amax(-1) if lead is None else mask.cummax(-1).values
        if not known_between(spec, peaks.nan_to_num(inf, inf, 0), -limit, limit):
            return False
    return bool((_reach(query, key, mask, scale) < _FAR).all())


def _with_lost_rows(result: Array, query: Array, key: Array, mask: Any) -> Array:
    is_lost = ~query.isfinite().all(-1, True) | ~key.isfinite().all(-1, True).all(-2, True)
    if mask is not None and mask.is_floating_point():
        is_lost = is_lost | mask.isnan().any(-1, True)
    return result.masked_fill(is_lost, torch.nan)


def _unread(
    spec: Spec, query: Array, key: Array, value: Array, mask: Any, lead: Any, scale: float | None
) -> Array:
    """It is too late to take the definition instead, so scores that spoil the gradient raise."""
    result = _fused(spec, query, key, value, mask, lead, scale)
    if _has_history(query, key, value) and settings().check_values:
        error = ValueError(
            "attention: the scores of query and key may be too large for the gradient of "
            "PyTorch's fused kernel; scale them down, or set native_kernels=False"
        )
        reach = _reach(query.nan_to_num(0, 0, 0), key.nan_to_num(0, 0, 0), mask, scale)
        result = spec.tracing.guard(result, reach > _TOO_FAR, error)
    return _with_lost_rows(result, query, key, mask) if result.is_cpu else result


@attended.register(TorchBackend)
def _attended(
    spec: Spec, query: Array, key: Array, value: Array, mask: Any, lead: Any, scale: float | None
) -> Array | None:
    """With few keys in sight, the CPU's kernel takes a row of NaN for a blind one."""
    if not _has_fused_kernel(query, value, mask):
        return None
    has_history = _has_history(query, key, value)
    if has_history and not _has_sound_gradient(spec, query, key, mask, lead, scale):
        return None
    if not can_read(query):
        return shielded(_unread, spec, query, key, value, mask, lead, scale)
    result = _fused(spec, query, key, value, mask, lead, scale)
    sees_few = mask is not None or lead is not None or key.shape[-2] < _FEW_KEYS
    checked = (result, query, key) if sees_few else (result, query)
    if not all(known_finite(spec, x) for x in checked):
        return None
    return result.clone() if has_history else result  # the backward pass needs it as it is
