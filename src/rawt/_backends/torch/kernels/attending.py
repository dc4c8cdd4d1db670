"""PyTorch's kernel for attention."""

from __future__ import annotations

from math import inf, prod
from typing import Any

import torch
import torch.nn.functional as F
from torch.autograd import forward_ad

from rawt._backends.spec import Spec
from rawt._backends.torch.backend import TorchBackend
from rawt._backends.torch.reading import can_read, is_compiling, is_traced
from rawt._core.shortcuts import known_finite
from rawt._typing import Array
from rawt.ops.networks.attending import attended, causal_mask, part_of, scores_per_block
from rawt.shapes._sizes import exceeds, is_within

_ZEROES_BLIND_ROWS = torch.__version__ >= "2.5"


def _has_fused_kernel(query: Array, value: Array, mask: Array | None) -> bool:
    """Otherwise PyTorch would hold all of the scores."""
    depths = query.shape[-1], value.shape[-1]
    if is_compiling():
        return exceeds(depths[0], 0) and not torch._C._are_functorch_transforms_active()
    if is_traced() or forward_ad._current_level >= 0 or (mask is not None and mask.requires_grad):
        return False
    if query.is_cuda:
        return query.dtype == torch.float32 and all(depth and depth % 4 == 0 for depth in depths)
    return bool(depths[0] == depths[1])


def _with_heads(x: Array, leading: tuple[int, ...]) -> Array:
    """As (batch, heads, length, depth), with no gaps along the last axis."""
    if x.shape[:-2] != leading:
        x = x.expand(*leading, -1, -1)
    x = x.reshape(prod(leading[:-2]), leading[-2] * leading[-1], *x.shape[-2:])
    return (
        x if is_compiling() or x.stride(-1) == 1 else x.clone(memory_format=torch.contiguous_format)
    )


def _mask_with_heads(mask: Array, leading: tuple[int, ...]) -> Array:
    batch, heads = mask.shape[:-4], mask.shape[-4:-2]
    sizes = (
        *(batch if all(is_within(size, 1) for size in batch) else leading[:-2]),
        *(heads if all(is_within(size, 1) for size in heads) else leading[-2:]),
    )
    return _with_heads(mask, sizes)


def _at_once(
    spec: Spec, q: Array, k: Array, v: Array, mask: Any, lead: Any, scale: float | None
) -> Array:
    is_square = lead is not None and mask is None and is_within(lead, 0) and is_within(0, lead)
    if lead is not None and not is_square:
        allowed = causal_mask(spec, q.shape[-2], k.shape[-2], lead)
        if mask is not None:
            allowed = mask & allowed if mask.dtype == torch.bool else mask.where(allowed, -inf)
        mask = allowed
    # Its own `is_causal` hides a score before scaling it, which needs a positive scale.
    if scale is not None and not scale > 0:
        q, scale = q * scale, 1.0
    return F.scaled_dot_product_attention(q, k, v, mask, is_causal=is_square, scale=scale)


@attended.register(TorchBackend)
def _attended(
    spec: Spec, query: Array, key: Array, value: Array, mask: Any, lead: Any, scale: float | None
) -> Array | None:
    if not _ZEROES_BLIND_ROWS or not _has_fused_kernel(query, value, mask):
        return None
    leading, length = query.shape[:-2], query.shape[-2]
    q, k, v = (_with_heads(x, leading) for x in (query, key, value))
    mask = None if mask is None else _mask_with_heads(mask, leading)
    rows = max(scores_per_block(spec) // k.shape[-2], 256) if not is_compiling() else length
    # PyTorch would hold the whole of a mask with many rows, as floats.
    if exceeds(length, rows) and (lead if mask is None else lead is not None or mask.shape[2] > 1):
        parts = [
            _at_once(
                spec,
                *(q[..., start : start + rows, :], k, v),
                part_of(mask, 2, slice(start, start + rows)),
                None if lead is None else lead + start,
                scale,
            )
            for start in range(0, length, rows)
        ]
        result = torch.cat(parts, 2)
    else:
        result = _at_once(spec, q, k, v, mask, lead, scale)
    if can_read(result):
        # It takes a row of NaN for a blind one, where it has too few keys to vectorise.
        sees_few = mask is not None or lead is not None or key.shape[-2] < 64
        if not all(known_finite(spec, x) for x in (result, query, *[key] * sees_few)):
            return None
    elif result.is_cpu:
        result = result.masked_fill(q.isnan().any(-1, keepdim=True), torch.nan)
    return spec.cast(result).reshape(*leading, length, value.shape[-1])
