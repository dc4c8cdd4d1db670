"""Determinants that fit, of matrices whose elimination or product of pivots would not."""

from __future__ import annotations

from math import inf, log, sqrt

from rawt._backends import Spec
from rawt._core.shortcuts import may_hold_true
from rawt._typing import Array
from rawt.ops._shared.scaling import float_range, with_gradient_of

_LOG_2 = log(2)


def _balanced(spec: Spec, real: Spec, x: Array) -> tuple[Array, Array]:
    """Matrices whose rows and columns peak near 1, and the power of two that they lost.

    Both scales are found before either is applied, as one could flush what the other would raise.
    """
    xp, (row_axis, column_axis) = real.xp, (x.ndim - 2, x.ndim - 1)

    def peaks(bits: Array, axis: int) -> Array:
        found = xp.max(bits, axis=axis, keepdims=True)
        return xp.where(xp.isfinite(found), found, real.constant(0))

    bits = xp.round(xp.log2(spec.xp.abs(spec.backend.detach(x))))
    rows = peaks(bits, column_axis)
    columns = peaks(bits - rows, row_axis)
    lost = (xp.sum(part, axis=(row_axis, column_axis)) for part in (rows, columns))
    return _times_power_of_two(spec, real, x, -(rows + columns)), xp.add(*lost)


def _times_power_of_two(spec: Spec, real: Spec, x: Array, exponent: Array) -> Array:
    xp, bound = real.xp, real.constant(2 * float_range(spec)[1] - 4)
    exponent = xp.minimum(xp.maximum(exponent, -bound), bound)
    for part in (xp.floor(exponent / 2), xp.ceil(exponent / 2)):  # one power might not fit
        x = x * spec.cast(xp.pow(real.constant(2), part))
    return x


def log_determinant(spec: Spec, x: Array) -> tuple[Array, Array]:
    real = spec.real
    with spec.quiet():
        sizes, top = spec.xp.abs(x), float_range(spec)[1]
        is_extreme = (sizes > 2.0 ** (top // 3)) | ((sizes < 2.0 ** -(top // 3)) & (sizes > 0))
        if not may_hold_true(spec, is_extreme):
            return tuple(spec.xp.linalg.slogdet(x))
        x, exponent = _balanced(spec, real, x)
        sign, magnitude = spec.xp.linalg.slogdet(x)
        return sign, magnitude + exponent * _LOG_2


def determinant(spec: Spec, x: Array) -> Array:
    real = spec.real
    xp, size, (digits, top) = real.xp, x.shape[-1], float_range(spec)
    with spec.quiet():
        plain, x = spec.xp.linalg.det(x), spec.backend.detach(x)
        # Later pivots cannot raise a product by more than this, so one that ends above it times
        # the least normal float never underflowed.
        peak = xp.max(spec.xp.abs(x), axis=(x.ndim - 2, x.ndim - 1))
        rise = xp.log2(xp.maximum(peak * sqrt(size), real.constant(1))) * size
        bits = xp.log2(spec.xp.abs(spec.backend.detach(plain)))
        is_sound = (bits > rise + (digits - top)) & (bits < inf)
        is_doubtful = ~is_sound & xp.isfinite(peak)
        if not may_hold_true(spec, is_doubtful):
            return plain
        x, exponent = _balanced(spec, real, x)
        sign, magnitude = spec.xp.linalg.slogdet(x)
        whole = xp.where(xp.isfinite(magnitude), xp.round(magnitude / _LOG_2), real.constant(0))
        value = sign * spec.cast(xp.exp(magnitude - whole * _LOG_2))
        value = _times_power_of_two(spec, real, value, exponent + whole)
        return spec.xp.where(is_doubtful, with_gradient_of(spec, plain, value), plain)
