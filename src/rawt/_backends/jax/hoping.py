"""Plain formulas for steps whose careful form takes several passes under a compiler.

Eagerly, an op tries the plain formula and looks at the result. A compiled program cannot look, so
it notes its doubts as it notes failed checks, and if there were any the careful program runs.

Each function takes its step's arguments. It gives the result and the doubt, or None to decline.
"""

from __future__ import annotations

from collections.abc import Callable
from math import inf
from typing import Any

import jax.numpy as jnp

from rawt._core.spec import Spec
from rawt._core.summing import terms
from rawt._program.primitives import kernel_step
from rawt._typing import Array, Shape
from rawt.ops._shared.scaling import least_sound_total
from rawt.ops.linalg.norms import power_norm
from rawt.ops.networks.norms import affine, normalised
from rawt.ops.reductions.softmax import log_softmax_lanes, log_total, softmax_lanes
from rawt.ops.statistics._means import doubtful_lanes, lane_means
from rawt.ops.statistics.moments import arithmetic_means, spreads

Hoped = tuple[Array, Array] | None

_OFFSET = 16  # standard deviations, up to which a mean's rounding does not show


class Doubt(Exception):
    """Noted in place of an error."""


def _suits(spec: Spec, x: Array, axes: Shape) -> bool:
    return bool(spec.is_plain and x.dtype == spec.native and x.size and axes)


def _squares(spec: Spec, x: Array, axes: Shape, least: float = 0) -> tuple[Array, Array]:
    """Their total, and whether that is out of range even with `least` added to each."""
    total, count = spec.xp.sum(x * x, axis=axes, keepdims=True), terms(x.shape, axes)
    return total, ~((total + least * count >= least_sound_total(spec, count)) & (total < inf))


def _kept(result: Array, axes: Shape, keepdims: bool) -> Array:
    return result if keepdims else result.squeeze(axes)


def _rounded_means(spec: Spec, given: Spec, x: Array, axes: Shape, keepdims: bool) -> Hoped:
    """They may miss a constant by their rounding. XLA need not store `x` for these."""
    if not _suits(spec, x, axes):
        return None
    means = _kept(lane_means(spec, axes, x), axes, keepdims)
    return means, ~jnp.isfinite(means)


def _means(spec: Spec, given: Spec, x: Array, axes: Shape, keepdims: bool) -> Hoped:
    hoped = _rounded_means(spec, given, x, axes, keepdims)
    return hoped and (hoped[0], hoped[1].any() | doubtful_lanes(spec, x, axes, hoped[0]).any())


def _centred(spec: Spec, x: Array, axes: Shape, least: float) -> tuple[Array, Array, Array]:
    """The deviations, the total of their squares, and the doubt."""
    means = lane_means(spec, axes, x)
    total, doubt = _squares(spec, deviations := x - means, axes, least)
    return deviations, total, doubt | (jnp.square(means / _OFFSET) > total / terms(x.shape, axes))


def _spreads(
    spec: Spec, given: Spec, x: Array, op: str, axes: Shape, correction: float, keepdims: bool
) -> Hoped:
    if not _suits(spec, x, axes):
        return None
    _, total, doubt = _centred(spec, x, axes, 0)
    variance = total / (terms(x.shape, axes) - correction)
    doubt |= variance == inf
    return _kept(jnp.sqrt(variance) if op == "std" else variance, axes, keepdims), doubt


def _normalised(
    spec: Spec, x: Array, weight: Any, bias: Any, axes: Shape, eps: float, is_centred: bool
) -> Hoped:
    if not _suits(spec, x, axes):
        return None
    x, total, doubt = (
        _centred(spec, x, axes, eps) if is_centred else (x, *_squares(spec, x, axes, eps))
    )
    variance = total / terms(x.shape, axes) + eps
    return affine(x / jnp.sqrt(variance), weight, bias), doubt | (variance == inf)


def _norm(spec: Spec, x: Array, op: str, axes: Shape, order: float, is_cast: bool) -> Hoped:
    if order != 2 or not _suits(spec, x, axes):
        return None
    total, doubt = _squares(spec, x, axes)
    return jnp.sqrt(total.squeeze(axes)), doubt


def _exponentials(spec: Spec, x: Array, axes: Shape) -> tuple[Array, Array, Array, Array]:
    """The peak, `x` less that, its exponentials and their total, which is NaN if in doubt.

    XLA may work `x` out twice, and round it in two ways. Then a huge peak does not cancel.
    """
    peak = jnp.max(x, axes, keepdims=True)
    weights = jnp.exp(shifted := x - peak)
    total = spec.xp.sum(weights, axis=axes, keepdims=True)
    is_sound = (jnp.abs(peak) < 0.125 / jnp.finfo(x.dtype).eps) & (total > 0.5) & (total < inf)
    return peak, shifted, weights, jnp.where(is_sound, total, jnp.nan)


def _softmax(spec: Spec, x: Array, axis: int) -> Hoped:
    if not _suits(spec, x, (axis,)):
        return None
    *_, weights, total = _exponentials(spec, x, (axis,))
    return spec.xp.divide(weights, total), jnp.isnan(total)


def _log_softmax(spec: Spec, x: Array, axis: int) -> Hoped:
    if not _suits(spec, x, (axis,)):
        return None
    _, shifted, _, total = _exponentials(spec, x, (axis,))
    return shifted - jnp.log(total), ~(total >= 2)  # or the logarithm loses digits


def _log_total(spec: Spec, x: Array, axes: Shape, keepdims: bool) -> Hoped:
    if not _suits(spec, x, axes):
        return None
    peak, _, _, total = _exponentials(spec, x, axes)
    result = peak + jnp.log(total)
    return _kept(result, axes, keepdims), ~((total >= 2) | (jnp.abs(result) >= 0.5))


_BY_KERNEL: dict[Any, Callable[..., Hoped]] = {
    arithmetic_means: _means,
    spreads: _spreads,
    normalised: _normalised,
    power_norm: _norm,
    softmax_lanes: _softmax,
    log_softmax_lanes: _log_softmax,
    log_total: _log_total,
}
PLAIN = {kernel_step(kernel): function for kernel, function in _BY_KERNEL.items()}
# For a temporary that is not used again, so that no mean will be subtracted from it.
AT_LAST_USE = {kernel_step(arithmetic_means): _rounded_means}
