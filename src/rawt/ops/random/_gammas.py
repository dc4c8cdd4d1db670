"""Gamma variates, and the beta and Dirichlet variates that are shares of them.

The method is from Marsaglia and Tsang, "A simple method for generating gamma variables" (2000).
Below a shape of 1, a variate is its *body*, which has a shape greater by 1, times `exp(-E / a)`
for an exponential E. The two stay apart until the end, as that factor soon underflows.
"""

from __future__ import annotations

import math
from typing import Any

from rawt import _dtypes
from rawt._core.iterating import iterated
from rawt._core.kernel import Kernel, Sloped
from rawt._core.spec import Spec
from rawt._typing import Array, Shape
from rawt.ops._shared.scaling import float_range, with_gradient_of
from rawt.ops._shared.series import polynomial
from rawt.ops.random._distributions import Keys, fine_fraction
from rawt.ops.random._variates import (
    Cell,
    block,
    complement,
    fraction,
    needs_gradient,
    sampled,
)
from rawt.ops.special.kernels import gamma_quantile_slope

_MOST_ATTEMPTS = 14  # of which each fails with a chance below 0.05
_LAG_UNIT = 2.0**64  # in which E / a is finite for every a
_LOG_TAIL = [(-1) ** (n + 1) / (3 * n + 12) for n in range(8)]  # of log1p from t**4, over 3 t**4


def _attempt(spec: Spec, k: Array, t: Array, d: Array, c: Array, *cell: Array) -> tuple[Array, ...]:
    xp, (turn, test) = spec.xp, block(spec, cell, 1, k)
    radius = xp.sqrt(xp.log(fraction(spec, block(spec, cell, 0, k))) * -2)
    normal = radius * xp.cos(fine_fraction(spec, turn) * math.tau)
    t = normal * c
    # With a large shape, the terms of the plain form cancel.
    plain = (xp.log(1 + t) - t * (1 - t * (0.5 - t * (1 / 3)))) * d * 3
    series = xp.square(normal * t) * polynomial(_LOG_TAIL, t)
    bound = xp.where(xp.abs(t) < 1 / 16, series, plain)
    return xp.log(fine_fraction(spec, test)) < bound, t


def _raised(spec: Spec, a: Array) -> Array:
    return spec.xp.where(a < 1, a + 1, a)


def _body(spec: Spec, cell: Cell, a: Array) -> Array:
    xp, d = spec.xp, _raised(spec, a) - 1 / 3
    others = [d, 1 / (3 * xp.sqrt(d)), *cell]
    t = iterated(spec, _attempt, _MOST_ATTEMPTS, [spec.constant(0)], others)
    return xp.where(t > -0.25, d + d * (t * (3 + t * (3 + t))), d * (1 + t) * xp.square(1 + t))


def _lag(spec: Spec, cell: Cell, a: Array) -> Array:
    """E / a in the lag's unit, or 0 where the body is the whole variate."""
    xp, words = spec.xp, block(spec, cell)
    unit = fraction(spec, words)
    negated = xp.where(unit < 0.5, xp.log1p(-unit), xp.log(complement(spec, words)))
    return negated * xp.where(a < 1, (-1 / _LAG_UNIT) / a, spec.constant(0))


def _gamma(spec: Spec, cell: Cell, a: Array, scale: Array) -> Array:
    root = spec.xp.exp(_lag(spec, cell, a) * (-_LAG_UNIT / 2))  # a large scale may make up for it
    return (_body(spec, cell, a) * root) * (scale * root)


def _gamma_from_one(spec: Spec, cell: Cell, a: Array, scale: Array) -> Array:
    return _body(spec, cell, a) * scale


def _as_gamma_variate(spec: Spec, x: Array, a: Array) -> Array:
    """`x`, which then moves with its shape as a quantile does."""
    return spec.memory.copy(x)


_AS_VARIATE = Sloped(
    _as_gamma_variate,
    [None, lambda spec, y, x, a: gamma_quantile_slope(spec, a, y)],
)


def gamma(spec: Spec, shape: Shape, keys: Keys, a: Any, scale: Any) -> Array:
    if not needs_gradient(spec, [a, scale]):
        sampler = _gamma_from_one if type(a) is float and a >= 1 else _gamma
        return sampled(spec, sampler, shape, keys, a, scale)
    return _AS_VARIATE(spec, sampled(spec, _gamma, shape, keys, a, spec.constant(1)), a) * scale


@Kernel
def gamma_shares(spec: Spec, bodies: Array, lags: Array) -> Array:
    """Each variate over the sum of its row."""
    xp, lags = spec.xp, spec.tracing.as_rounded(spec, lags)  # or the least would not cancel
    with spec.quiet():
        weights = bodies * xp.exp((xp.min(lags, axis=-1, keepdims=True) - lags) * _LAG_UNIT)
        weights = weights / xp.max(weights, axis=-1, keepdims=True)  # so that their sum fits
        return weights / xp.sum(weights, axis=-1, keepdims=True)


def _with_gradient(spec: Spec, shares: Array, parts: list[Array], alpha: Array) -> Array:
    """The largest variate stands still, or rounding would pass on a part of its huge slope."""
    xp, zero, whole, (bodies, lags) = spec.xp, spec.constant(0), spec.indices, parts
    exponentials = lags * spec.tracing.detach(alpha) * _LAG_UNIT
    floored = xp.maximum(alpha, spec.constant(2.0 ** (4 - float_range(spec)[1] // 2)))
    logs = xp.log(_AS_VARIATE(spec, bodies, _raised(spec, alpha))) - exponentials / floored
    nudges = with_gradient_of(spec, spec.tracing.as_rounded(spec, logs), zero)
    is_top = xp.argmax(shares, axis=shares.ndim - 1)[..., None] == whole.arange(shares.shape[-1])
    nudges = nudges - xp.sum(xp.where(is_top, nudges, zero), axis=-1, keepdims=True)
    weights = shares * xp.exp(xp.where(is_top, zero, nudges))
    return with_gradient_of(spec, weights / xp.sum(weights, axis=-1, keepdims=True), shares)


def dirichlet(spec: Spec, shape: Shape, keys: Keys, alpha: Array) -> Array:
    """`shape` ends with the axis of the shares."""
    parts = [sampled(spec, sampler, shape, keys, alpha) for sampler in (_body, _lag)]
    shares = spec.scheduler.map_batches("dirichlet", gamma_shares, spec, parts, [1, 1], shape[-1:])
    return _with_gradient(spec, shares, parts, alpha) if needs_gradient(spec, [alpha]) else shares


def _pair_of_cells(spec: Spec, cell: Cell) -> list[Cell]:
    """Those at twice the position, and at one more."""
    words, (low, high, *keys) = spec.to(_dtypes.uint32), cell
    xp, one = words.xp, words.constant(1)
    high = xp.add(xp.add(high, high), xp.bitwise_right_shift(low, words.constant(31)))
    return [(word, high, *keys) for word in (xp.add(low, low), xp.add(xp.add(low, low), one))]


def _share(own: Array, other: Array) -> Array:
    return own / 2 / (own / 2 + other / 2)


def _beta(spec: Spec, cell: Cell, a: Array, b: Array) -> Array:
    xp, one, (first, second) = spec.xp, spec.constant(1), _pair_of_cells(spec, cell)
    gap = _lag(spec, first, a) - _lag(spec, second, b)
    factor = xp.exp(xp.abs(gap) * -_LAG_UNIT)
    return _share(
        _body(spec, first, a) * xp.where(gap > 0, factor, one),
        _body(spec, second, b) * xp.where(gap > 0, one, factor),
    )


def _beta_from_one(spec: Spec, cell: Cell, a: Array, b: Array) -> Array:
    first, second = _pair_of_cells(spec, cell)
    return _share(_body(spec, first, a), _body(spec, second, b))


def beta(spec: Spec, shape: Shape, keys: Keys, a: Any, b: Any) -> Array:
    if not needs_gradient(spec, [a, b]):
        sampler = _beta_from_one if type(a) is float and min(a, b) >= 1 else _beta
        return sampled(spec, sampler, shape, keys, a, b)
    alpha = spec.xp.stack([a + b * 0, b + a * 0], axis=max(a.ndim, b.ndim))
    return spec.memory.copy(dirichlet(spec, (*shape, 2), keys, alpha)[..., 0])
