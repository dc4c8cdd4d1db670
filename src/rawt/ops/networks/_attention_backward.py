"""The backward step of attention, which works out each block of weights again."""

from __future__ import annotations

from math import inf, prod
from typing import Any

from rawt._core.kernel import Kernel
from rawt._core.shortcuts import known_finite
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops._shared.axes import along
from rawt.ops.networks._norm_backward import summed_to
from rawt.ops.networks.attending import part_of, scores_per_block, unscaled_weights
from rawt.shapes._sizes import exceeds

Cotangents = tuple[Array, ...]  # of the query, the key, the value and, if it `varies`, the mask


def backward_at_once(spec: Spec, g: Array, y: Array, q: Array, *arguments: Any) -> Cotangents:
    """`plain_backward`, but a weight of 0 never meets a hidden inf or NaN."""
    (k, v, mask, lead, *options), xp, zero = arguments, spec.xp, spec.constant(0)
    if mask is not None or lead is not None:
        k, v = (x if known_finite(spec, x) else xp.where(xp.isfinite(x), x, zero) for x in (k, v))
    return plain_backward(spec, g, y, q, k, v, mask, lead, *options)


def plain_backward(
    spec: Spec,
    g: Array,
    y: Array,
    q: Array,
    k: Array,
    v: Array,
    mask: Any,
    lead: Any,
    scale: float,
    varies: bool = False,
) -> Cotangents:
    xp, last = spec.xp, q.ndim - 1
    q = q * scale
    weights, totals, _ = unscaled_weights(spec, q, k, mask, lead)
    g = g / totals
    rises = xp.matmul(g, xp.matrix_transpose(v)) - xp.sum(g * y, axis=last, keepdims=True)
    rises = rises * weights
    of_key, of_value = (
        xp.matmul(xp.matrix_transpose(_runs_joined(spec, left)), _runs_joined(spec, right))
        for left, right in ((rises, q), (weights, g))
    )
    of_mask = [summed_to(spec, rises, tuple(mask.shape))] if varies else []
    return xp.matmul(rises, k) * scale, of_key, of_value, *of_mask


def _runs_joined(spec: Spec, x: Array) -> Array:
    """The heads that share a key add up their parts of its gradient."""
    *outer, run, length, depth = x.shape
    return spec.xp.reshape(x, (*outer, 1, run * length, depth))


@Kernel
def attended_backward(
    spec: Spec,
    g: Array,
    y: Array,
    q: Array,
    k: Array,
    v: Array,
    mask: Any,
    lead: Any,
    scale: float,
    varies: bool,
) -> Cotangents:
    """`y` is the result of `attended`, and `g` its cotangent. It is cut into halves likewise."""
    rows = q.ndim - 2
    axis = next((axis for axis in range(rows + 1) if exceeds(q.shape[axis], 1)), None)
    limit = inf if spec.is_recorded else scores_per_block(spec)
    if axis is None or not prod(q.shape[:-1]) * k.shape[-2] > limit:
        return backward_at_once(spec, g, y, q, k, v, mask, lead, scale, varies)
    halves, middle, shares_keys = [], q.shape[axis] // 2, axis >= rows - 1
    for part in (slice(0, middle), slice(middle, None)):
        keys, values = (x if shares_keys else along(x, axis, part) for x in (k, v))
        later = lead + part.start if axis == rows and lead is not None else lead
        own = along(g, axis, part), along(y, axis, part), along(q, axis, part), keys, values
        halves.append(
            attended_backward(spec, *own, part_of(mask, axis, part), later, scale, varies)
        )
    are_shared = False, shares_keys, shares_keys, varies and mask.shape[axis] == 1
    return tuple(
        first + second if is_shared else spec.xp.concat([first, second], axis=axis)
        for is_shared, first, second in zip(are_shared, *halves)
    )
