"""Complex functions whose special values or accuracy libraries do not agree on."""

from __future__ import annotations

from math import inf, nan

from .._backends import Spec
from .._typing import Array


def _join(spec: Spec, real: Array, imag: Array) -> Array:
    """`real + 1j * imag`, keeping signed zeros, and an inf or NaN within its own part."""
    xp = spec.xp
    left, below = xp.signbit(real), xp.signbit(imag)
    real, imag = xp.where(left, -real, real), xp.where(below, -imag, imag)
    upward = spec.cast(xp.where(xp.isfinite(imag), imag, xp.zeros_like(imag))) * 1j
    upward = xp.where(xp.isinf(imag), spec.constant(complex(0, inf)), upward)
    upward = xp.where(xp.isnan(imag), spec.constant(complex(0, nan)), upward)
    z = xp.add(spec.cast(real), upward)
    z = xp.where(left, xp.negative(z), z)
    return xp.where(left != below, xp.conj(z), z)


def round(spec: Spec, z: Array) -> Array:
    xp = spec.xp
    return _join(spec, xp.round(xp.real(z)), xp.round(xp.imag(z)))


def sign(spec: Spec, z: Array) -> Array:
    xp = spec.xp
    length = xp.where(z == 0, xp.ones_like(xp.real(z)), xp.abs(z))
    length = xp.where(xp.isnan(z), xp.full_like(length, nan), length)
    unit = _join(spec, xp.real(z) / length, xp.imag(z) / length)
    return xp.where(z == 0, spec.constant(0), unit)


def expm1(spec: Spec, z: Array) -> Array:
    xp, x, y = spec.xp, spec.xp.real(z), spec.xp.imag(z)
    # Away from 0 nothing cancels, and `exp` has the standard's special values.
    result = xp.where(xp.abs(z) < 1, xp.expm1(z), xp.subtract(xp.exp(z), spec.constant(1)))
    result = xp.where((x == -inf) & ~xp.isfinite(y), spec.constant(-1), result)
    return xp.where(z == 0, _join(spec, x + 0.0, y), result)


def log1p(spec: Spec, z: Array) -> Array:
    xp, x, y = spec.xp, spec.xp.real(z), spec.xp.imag(z)
    near_zero = _join(spec, xp.log1p(x * (2 + x) + y * y) / 2, xp.atan2(y, 1 + x))
    return xp.where(xp.abs(z) < 0.5, near_zero, xp.log(_join(spec, 1 + x, y)))


def tanh(spec: Spec, z: Array) -> Array:
    xp, x, y = spec.xp, spec.xp.real(z), spec.xp.imag(z)
    limit = _join(spec, xp.copysign(xp.ones_like(x), x), xp.copysign(xp.zeros_like(y), y))
    return xp.where(xp.isinf(x), limit, xp.tanh(z))
