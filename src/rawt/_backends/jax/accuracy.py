"""JAX's elementwise functions that miss rawt's bounds, repaired. Each is still one kernel."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from rawt._backends.jax.gradients import (
    Binary,
    acosh,
    of_quotient,
    of_remainder,
    with_derivative_of,
    with_slopes,
)
from rawt._typing import Array

Function = Callable[[Array], Array]


def _opaque(divisor: Array, dividend: Array) -> Array:
    """XLA divides by a broadcast by multiplying with its reciprocal, unless it cannot see one."""
    shape = jnp.broadcast_shapes(jnp.shape(dividend), jnp.shape(divisor))
    divisor = jnp.asarray(divisor, jnp.result_type(dividend, divisor))
    return lax.optimization_barrier(jnp.broadcast_to(divisor, shape))


def _dividing(own: Binary) -> Binary:
    return lambda dividend, divisor: own(dividend, _opaque(divisor, dividend))


def _lifting(own: Binary, is_quotient: bool) -> Binary:
    """Beside the least normal float, the steps of `%` and `//` are subnormal and get flushed."""

    def lifted(dividend: Array, divisor: Array, scale: Array) -> Array:
        if is_quotient:  # a large one has no fraction to lose
            scale = jnp.where(jnp.abs(dividend) < 1, scale, 1)
            return own(dividend * scale, divisor * scale)
        divisor = divisor * scale
        return own(jnp.fmod(dividend, divisor) * scale, divisor) / scale

    def call(dividend: Array, divisor: Array) -> Array:
        if dividend.dtype not in (jnp.float32, jnp.float64):
            return own(dividend, divisor)
        limits = jnp.finfo(dividend.dtype)
        is_tiny = (jnp.abs(divisor) < limits.tiny * 2 / limits.eps) & (divisor != 0)
        scale = jnp.where(is_tiny, 2 / limits.eps, 1).astype(dividend.dtype)
        return lax.cond(
            is_tiny.any(), lambda: lifted(dividend, divisor, scale), lambda: own(dividend, divisor)
        )

    return call


def _signed_remainder(dividend: Array, divisor: Array) -> Array:
    """A zero has the divisor's sign too."""
    return jnp.copysign(jnp.remainder(dividend, divisor), divisor)


plain_divide = with_slopes(jnp.divide, of_quotient)
float_remainder = with_slopes(_lifting(_signed_remainder, False), of_remainder)


def _signed_quotient(dividend: Array, divisor: Array) -> Array:
    """That of a zero has the sign of a division."""
    quotient = jnp.floor_divide(dividend, divisor)
    if not jnp.issubdtype(quotient.dtype, jnp.floating):
        return quotient
    return jnp.where(dividend == 0, lax.stop_gradient(dividend / divisor), quotient)


def _with_special_values(name: str, z: Array, values: Array) -> Array:
    """NumPy's, which are the standard's, where a part is NaN, or is inf beside 0 or inf.

    There only the kind of each part matters.
    """
    kinds = [0.0, 1.0, math.inf, -0.0, -1.0, -math.inf, math.nan]
    with np.errstate(all="ignore"):
        table = getattr(np, name)(
            np.array([[complex(x, y) for y in kinds] for x in kinds], z.dtype)
        )
    row, column = (
        jnp.where(jnp.isnan(x), 6, 3 * jnp.signbit(x) + (x != 0) + jnp.isinf(x))
        for x in (z.real, z.imag)
    )
    is_special = jnp.isnan(z) | (jnp.isinf(z) & (row % 3 != 1) & (column % 3 != 1))
    return jnp.where(is_special, jnp.asarray(table)[row, column], values)


def _repaired(own: Function, real: Function | None, complex: Function | None) -> Any:
    """`own` with better values for real or complex input, and its own derivative."""

    def values(x: Array) -> Array:
        better = complex if jnp.iscomplexobj(x) else real
        y = (better or own)(x.astype(jnp.promote_types(x.dtype, jnp.float32))).astype(x.dtype)
        return _with_special_values(own.__name__, x, y) if jnp.iscomplexobj(x) else y

    repaired = with_derivative_of(own, values)
    return repaired if real else lambda x: (repaired if jnp.iscomplexobj(x) else own)(x)


def _half_exp(size: Array) -> Array:
    """exp(size) / 2, which fits for a little longer than exp(size)."""
    root = lax.optimization_barrier(jnp.exp(size * 0.5))
    return lax.optimization_barrier(root * 0.5) * root


def _sinh(x: Array) -> Array:
    """XLA adds log(1/2) to the exponent, which rounds it."""
    size = jnp.abs(x)
    excess = jnp.expm1(size)
    moderate = (excess + excess / (excess + 1)) * 0.5
    return jnp.copysign(jnp.where(size > 80, _half_exp(size), moderate), x)


def _cosh(x: Array) -> Array:
    size = jnp.abs(x)
    return jnp.where(size > 80, _half_exp(size), (jnp.exp(size) + jnp.exp(-size)) * 0.5)


def _log1p(x: Array) -> Array:
    """In float64 XLA's series is used too far from 0."""
    return jnp.where(x < -0.25, jnp.log(1 + x), jnp.log1p(x))


def _atanh(x: Array) -> Array:
    return jnp.where(jnp.abs(x) > 0.25, (_log1p(x) - _log1p(-x)) * 0.5, jnp.atanh(x))


def _asin(x: Array) -> Array:
    """XLA halves the least normal numbers, and flushes them."""
    return jnp.where(jnp.abs(x) < 1e-20, x, jnp.asin(x))


def _log2(x: Array) -> Array:
    fraction, exponent = jnp.frexp(x)
    return jnp.where((fraction == 0.5) & (x > 0), exponent.astype(x.dtype) - 1, jnp.log2(x))


def _log10(x: Array) -> Array:
    top = int(math.log10(jnp.finfo(x.dtype).max))
    powers = jnp.asarray(np.array([float(f"1e{n}") for n in range(-top, top + 1)], x.dtype))
    logarithm = jnp.log10(x)
    whole = jnp.round(logarithm)
    nearest = powers.at[whole.astype(jnp.int32) + top].get(mode="clip")
    return jnp.where((x == nearest) & (x > 0), whole, logarithm)


def _if_finite(better: Array, own: Array) -> Array:
    return jnp.where(jnp.isfinite(better), better, own)


def _complex_sinh(z: Array) -> Array:
    x, y = z.real, z.imag
    return _if_finite(lax.complex(_sinh(x) * jnp.cos(y), _cosh(x) * jnp.sin(y)), jnp.sinh(z))


def _complex_cosh(z: Array) -> Array:
    x, y = z.real, z.imag
    return _if_finite(lax.complex(_cosh(x) * jnp.cos(y), _sinh(x) * jnp.sin(y)), jnp.cosh(z))


def _complex_tanh(z: Array) -> Array:
    """Kahan's form, which does not cancel near the poles."""
    sine, tangent = _sinh(z.real), jnp.tan(z.imag)
    secant_squared = 1 + tangent * tangent
    below = 1 + secant_squared * sine * sine
    better = lax.complex(secant_squared * _cosh(z.real) * sine / below, tangent / below)
    return jnp.where((jnp.abs(z.real) < 2) & jnp.isfinite(better), better, jnp.tanh(z))


def _complex_atanh(z: Array) -> Array:
    """Beside 1 and -1, XLA squares a distance that then underflows."""
    own, distance = jnp.atanh(z), jnp.abs(z.imag)
    beside = lax.complex((math.log(2) - jnp.log(distance)) * 0.5 * z.real, own.imag)
    return jnp.where((jnp.abs(z.real) == 1) & (distance < 1e-10), beside, own)


def _complex_sqrt(z: Array) -> Array:
    """XLA halves the parts, and flushes the least normal numbers."""
    is_tiny = jnp.abs(z) < jnp.finfo(z.dtype).tiny * 2.0**64
    scale = jnp.where(is_tiny, 4.0, 1.0)
    root = jnp.sqrt(lax.complex(z.real * scale * scale, z.imag * scale * scale))
    return lax.complex(root.real / scale, root.imag / scale)


def _complex_log(base: float) -> Function:
    """XLA's rests on its log1p."""

    def logarithm(z: Array) -> Array:
        own, size = jnp.log(z), jnp.abs(z)
        real = jnp.where((size > 0.25) & (size < 0.85), jnp.log(size), own.real)
        return lax.complex(real * (1 / math.log(base)), own.imag * (1 / math.log(base)))

    return logarithm


def _circular(hyperbolic: Function, is_odd: bool) -> Function:
    """A circular function is its hyperbolic twin, a quarter turn away."""

    def turned(z: Array) -> Array:
        w = hyperbolic(lax.complex(-z.imag, z.real))
        return lax.complex(w.imag, -w.real) if is_odd else w

    return turned


FUNCTIONS = {
    "divide": with_slopes(_dividing(jnp.divide), of_quotient),
    "floor_divide": jax.jit(_lifting(_dividing(_signed_quotient), True)),
    "sign": jax.jit(lambda x: jnp.where(x == 0, 0, jnp.sign(x))),  # JAX's keeps the sign of a zero
    "sinh": _repaired(jnp.sinh, _sinh, _complex_sinh),
    "cosh": _repaired(jnp.cosh, _cosh, _complex_cosh),
    "tanh": _repaired(jnp.tanh, None, _complex_tanh),
    "atanh": _repaired(jnp.atanh, _atanh, _complex_atanh),
    "sin": _repaired(jnp.sin, None, _circular(_complex_sinh, True)),
    "cos": _repaired(jnp.cos, None, _circular(_complex_cosh, False)),
    "tan": _repaired(jnp.tan, None, _circular(_complex_tanh, True)),
    "atan": _repaired(jnp.atan, None, _circular(_complex_atanh, True)),
    **{f.__name__: _repaired(f, None, None) for f in (jnp.acos, acosh, jnp.asinh, jnp.exp)},
    "asin": _repaired(jnp.asin, _asin, None),
    "sqrt": _repaired(jnp.sqrt, None, _complex_sqrt),
    "log": _repaired(jnp.log, None, _complex_log(math.e)),
    "log1p": _repaired(jnp.log1p, _log1p, None),
    "log2": _repaired(jnp.log2, _log2, _complex_log(2)),
    "log10": _repaired(jnp.log10, _log10, _complex_log(10)),
}
