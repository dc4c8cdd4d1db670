"""Complex functions whose special values or accuracy libraries do not agree on."""

from __future__ import annotations

from math import inf, nan

from rawt import _dtypes
from rawt._core import extended
from rawt._core.shortcuts import may_hold_true
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops._shared.parts import from_parts
from rawt.ops._shared.scaling import with_gradient_of


def round(spec: Spec, z: Array) -> Array:
    xp = spec.xp
    return from_parts(spec, xp.round(xp.real(z)), xp.round(xp.imag(z)))


def _larger_part(spec: Spec, z: Array) -> Array:
    xp, z = spec.xp, spec.tracing.detach(z)
    return xp.maximum(xp.abs(xp.real(z)), xp.abs(xp.imag(z)))


def _is_huge(spec: Spec, z: Array) -> Array:
    """Where a sum of the two parts could overflow, or its reciprocal be flushed."""
    return _larger_part(spec, z) > _dtypes.limits(spec.dtype)[1] / 16


def _shrunk(spec: Spec, z: Array, where: Array) -> Array:
    return spec.xp.where(where & spec.xp.isfinite(z), z * 0.0625, z)


def sign(spec: Spec, z: Array) -> Array:
    xp, is_zero = spec.xp, z == 0
    z = xp.where(is_zero, spec.constant(1), _shrunk(spec, z, _is_huge(spec, z)))
    length = xp.abs(z)
    length = xp.where(xp.isnan(z), spec.real.constant(nan), length)
    unit = from_parts(spec, xp.real(z) / length, xp.imag(z) / length)
    return xp.where(is_zero, spec.constant(0), unit)


def divide(spec: Spec, z: Array, w: Array) -> Array:
    """Libraries add the parts of each operand, which overflows in the top binades."""
    xp, quotient = spec.xp, spec.xp.divide(z, w)
    # An overflow leaves inf, NaN or 0.
    if not may_hold_true(spec, ~xp.isfinite(quotient) | (quotient == 0)):
        return quotient
    is_huge = _is_huge(spec, z) | _is_huge(spec, w)
    return xp.divide(_shrunk(spec, z, is_huge), _shrunk(spec, w, is_huge))


def whole_power(count: int, spec: Spec, z: Array) -> Array:
    """`z ** count` by multiplying, for a count of 1 or more."""
    result = z
    for bit in f"{count:b}"[1:]:
        result = result * result * z if bit == "1" else result * result
    return spec.fresh(result, z)


def pow(spec: Spec, z: Array, w: Array) -> Array:
    xp = spec.xp

    def plain() -> Array:
        is_one = (w == 0) & ((z == 0) | ~xp.isfinite(z))
        base, wide = xp.where(is_one, spec.constant(1), z), spec.widest
        return spec.cast(wide.xp.pow(wide.cast(base), wide.cast(w)))

    if not all(spec.tracing.can_read(operand) for operand in (z, w)):
        return plain()
    values = spec.memory.from_host(extended.complex_power(*map(spec.memory.to_host, (z, w))), spec)
    tracked = spec.tracing.may_need_gradient(z) or spec.tracing.may_need_gradient(w)
    return with_gradient_of(spec, plain(), values) if tracked else values


def expm1(spec: Spec, z: Array) -> Array:
    xp, x, y, zero = spec.xp, spec.xp.real(z), spec.xp.imag(z), spec.constant(0)
    # Away from the imaginary axis nothing cancels, and `exp` has the standard's special values.
    is_near = (xp.abs(x) < 1) & xp.isfinite(y)
    result = xp.subtract(xp.exp(xp.where(is_near, zero, z)), spec.constant(1))
    result = xp.where((x == -inf) & ~xp.isfinite(y), spec.constant(-1), result)
    z = xp.where(is_near, z, zero)
    x, y = xp.real(z), xp.imag(z)
    half_sine = xp.sin(y * 0.5)
    real = xp.expm1(x) * xp.cos(y) - 2 * half_sine * half_sine
    real = xp.where(z == 0, real + xp.abs(spec.tracing.detach(real)), real)  # +0, not -0
    return xp.where(is_near, from_parts(spec, real, xp.exp(x) * xp.sin(y)), result)


def log1p(spec: Spec, z: Array) -> Array:
    xp, is_near = spec.xp, spec.xp.abs(z) < 0.5
    far = xp.log(from_parts(spec, 1 + xp.real(z), xp.imag(z)))
    z = xp.where(is_near, z, spec.constant(0))  # or an overflow here would spoil the gradient
    x, y = xp.real(z), xp.imag(z)
    near = from_parts(spec, xp.log1p(x * (2 + x) + y * y) / 2, xp.atan2(y, 1 + x))
    return xp.where(is_near, near, far)


def tanh(spec: Spec, z: Array) -> Array:
    xp, x, y = spec.xp, spec.xp.real(z), spec.xp.imag(z)
    one, zero = spec.real.constant(1), spec.real.constant(0)
    limit = from_parts(spec, xp.copysign(one, x), xp.copysign(zero, y))
    return xp.where(xp.isinf(x), limit, xp.tanh(z))
