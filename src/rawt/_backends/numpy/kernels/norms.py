"""NumPy's kernels for normalisation, a block at a time while it is in cache."""

from __future__ import annotations

from collections.abc import Iterator
from math import inf
from typing import Any

import numpy as np

from rawt._backends.numpy.backend import NumPyBackend
from rawt._compiler import eager
from rawt._core.shortcuts import known_between
from rawt._core.spec import Spec
from rawt._core.summing import squares_of_rows, terms
from rawt._typing import Array, Shape
from rawt.ops.networks import norms
from rawt.ops.networks._norm_backward import normalised_backward, summed_to
from rawt.shapes._basic import block_of, blocks

_BLOCK_CELLS = 2**17
_LONG_ROW, _HUGE = 2**13, 2**21


def _squares(rows: Array) -> Array:
    return np.vecdot(rows, rows)


def _totals(spec: Spec, rows: Array) -> Array:
    if rows.shape[1] > norms.SHORT_LANE:
        return spec.xp.sum(rows, axis=1)
    return np.vecdot(rows, np.ones(rows.shape[1], spec.native))


def _standardise(spec: Spec, rows: Array, out: Array, eps: float, is_centred: bool) -> Array | None:
    """The factors. None if the values are too large, too small or too far from 0 for one pass."""
    length = rows.shape[-1]
    if is_centred:
        means = _totals(spec, rows)[:, None] / length
        rows = np.subtract(rows, means, out)
    is_short = length <= norms.SHORT_LANE
    squares = _squares(rows) if is_short else squares_of_rows(rows, _squares, spec.xp.sum)
    variance = squares[:, None] / length + eps
    if not known_between(spec, variance, norms.least_sound_variance(spec), inf):
        return None
    factors = variance**-0.5
    np.multiply(rows, factors, out)
    return (
        None if is_centred and np.abs(means * factors).max() >= norms.HARMLESS_OFFSET else factors
    )


def _rows(spec: Spec, x: Array, length: int) -> Array:
    return np.require(x, spec.native, ["C", "A"]).reshape(-1, length)


def _keys(x: Array, axes: Shape) -> Iterator[tuple[slice, ...]]:
    for outer in blocks(x.shape[: axes[0]], _BLOCK_CELLS // terms(x.shape, axes)):
        yield (*outer, *(slice(None),) * len(axes))


def _compiled(spec: Spec, x: Array, factors: list[Any], axes: Shape, *options: Any) -> Array | None:
    """Each row has the axes that are normalised, and any others that the factors vary along."""
    rank = max([len(axes), *(one.ndim for one in factors if one is not None)])
    if x.size < eager.LEAST_ELEMENTS or not x.flags.c_contiguous or rank > x.ndim:
        return None
    rows = x.reshape(-1, *x.shape[x.ndim - rank :])
    if rows[0].size > _LONG_ROW and x.size < _HUGE:  # each shape of row is compiled for
        return None
    own = tuple(range(rows.ndim - len(axes), rows.ndim))
    result = eager.by_rows(norms.normalised, spec, [rows], factors, own, *options)
    return None if result is None else result.reshape(x.shape)


@norms.normalised.register(NumPyBackend)
def _normalised(
    spec: Spec, x: Array, weight: Any, bias: Any, axes: Shape, eps: float, is_centred: bool
) -> Array | None:
    if axes[0] + len(axes) != x.ndim:
        return None
    if (result := _compiled(spec, x, [weight, bias], axes, eps, is_centred)) is not None:
        return result
    length, result = terms(x.shape, axes), np.empty(x.shape, spec.native)

    def fill(part: Array, out: Array, weight: Any, bias: Any) -> None:
        rows = _rows(spec, part, length)
        if _standardise(spec, rows, out.reshape(-1, length), eps, is_centred) is None:
            out[...] = norms.standardised_at_any_size(spec, part, axes, eps, is_centred)
        if weight is not None:
            out *= weight
        if bias is not None:
            out += bias

    if x.size <= _BLOCK_CELLS:
        fill(x, result, weight, bias)
        return result
    for key in _keys(x, axes):
        fill(x[key], result[key], *(a if a is None else block_of(a, key) for a in (weight, bias)))
    return result


@normalised_backward.register(NumPyBackend)
def _normalised_backward(
    spec: Spec, g: Array, x: Array, weight: Any, axes: Shape, eps: float, is_centred: bool
) -> list[Array] | None:
    length = terms(x.shape, axes)
    if axes[0] + len(axes) != x.ndim:
        return None
    result = np.empty(x.shape, spec.native)
    total = None if weight is None else np.zeros(weight.shape)
    for key in _keys(x, axes):
        shares, lanes = g[key], result[key].reshape(-1, length)
        factors = _standardise(spec, _rows(spec, x[key], length), lanes, eps, is_centred)
        if factors is None:
            return None
        if total is not None:
            own = block_of(total, key)
            own += summed_to(spec, shares * result[key], own.shape)
            shares = shares * block_of(weight, key)
        shares = _rows(spec, shares, length)
        is_short = length <= norms.SHORT_LANE
        slopes = np.vecdot(shares, lanes) if is_short else _totals(spec, shares * lanes)
        lanes *= slopes[:, None] / -length
        lanes += shares
        if is_centred:
            lanes -= _totals(spec, shares)[:, None] / length
        lanes *= factors
    return [result] if total is None else [result, spec.cast(total)]


@norms.normalised_channels.register(NumPyBackend)
def _normalised_channels(
    spec: Spec, x: Array, mean: Array, var: Array, weight: Any, bias: Any, eps: float
) -> Array:
    if x.size >= _HUGE:
        given = [x], [mean, var, weight, bias], eps
        if (result := eager.by_rows(norms.normalised_channels, spec, *given)) is not None:
            return result
    mean, scale, bias = norms.channel_terms(spec, x.ndim, mean, var, weight, bias, eps)
    result = x - mean
    result *= scale
    if bias is not None:
        result += bias
    return result
