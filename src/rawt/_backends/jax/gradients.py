"""Derivatives for repaired functions, and PyTorch's for JAX's own at kinks, ties and limits."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero

from rawt._backends.jax import reductions
from rawt._backends.jax.tracing import detached, is_concrete
from rawt._typing import Array

Binary = Callable[[Array, Array], Array]
Slopes = Callable[[Array, Array, Array], tuple[Array, Array | None]]  # of (x1, x2, the result)


def with_derivative_of(own: Callable[..., Array], values: Callable[..., Array]) -> Any:
    """`values`, a more accurate form of `own`, as one kernel."""
    function = jax.custom_jvp(values)
    function.defjvp(lambda point, step: (function(*point), jax.jvp(own, point, step)[1]))
    return jax.jit(function)


def with_slopes(values: Binary, slopes: Slopes) -> Any:
    """`values` as one kernel, with these partial derivatives."""
    function = jax.custom_jvp(values)

    def derivative(point: tuple[Array, Array], steps: tuple[Array, Array]) -> tuple[Array, Array]:
        result = function(*point)
        terms = [
            step * slope
            for step, slope in zip(steps, slopes(*point, result))
            # A constant's infinite slope would give NaN.
            if slope is not None and not isinstance(step, SymbolicZero)
        ]
        return result, sum(terms, jnp.zeros_like(result))

    function.defjvp(derivative, symbolic_zeros=True)
    return jax.jit(function)


def of_quotient(x1: Array, x2: Array, quotient: Array) -> tuple[Array, Array]:
    """JAX squares the divisor."""
    return 1 / x2, -jax.lax.optimization_barrier(quotient) / x2


def of_remainder(x1: Array, x2: Array, rest: Array) -> tuple[Array, Array]:
    return 1, -jax.lax.stop_gradient(jnp.floor_divide(x1, x2))


def _of_hypot(x1: Array, x2: Array, length: Array) -> tuple[Array, Array]:
    length = jnp.where(length == 0, 1, length)
    return x1 / length, x2 / length


def _of_atan2(x1: Array, x2: Array, angle: Array) -> tuple[Array, Array]:
    length = hypot(x1, x2)
    sine, cosine = jax.lax.optimization_barrier(_of_hypot(x1, x2, length))
    return _of_hypot(cosine, -sine, length)


def _of_logaddexp(x1: Array, x2: Array, total: Array) -> tuple[Array, Array]:
    """JAX subtracts the rounded result, which gives 1 for both of two large and equal operands."""
    gap = jnp.where(jnp.isinf(x1) & (x1 == x2), 0, x1 - x2)
    first, second = (jnp.where(total == -jnp.inf, 0, jax.nn.sigmoid(x)) for x in (gap, -gap))
    return first, second


def _sign_or_zero(x: Array) -> Array:
    """As in PyTorch, NaN has none, so that a loss which skips NaN has a gradient."""
    return jnp.where(jnp.isnan(x), 0, jnp.sign(x))


def _of_copysign(x1: Array, x2: Array, result: Array) -> tuple[Array, None]:
    return jnp.sign(x1) * jnp.sign(result), None


def _for_floats(own: Callable[..., Array], derivative: Callable[..., Array]) -> Any:
    """`own`, whose tangent for real floats is `derivative(*operands, *their tangents)`."""
    function = jax.custom_jvp(own)
    function.defjvp(lambda point, steps: (function(*point), derivative(*point, *steps)))

    def call(*arrays: Array) -> Array:
        return (function if jnp.issubdtype(arrays[0].dtype, jnp.floating) else own)(*arrays)

    return jax.jit(call)


def _choosing(own: Binary, loses: Binary) -> Any:
    """JAX multiplies the gradient by a mask, which turns an infinite one into NaN."""

    def derivative(x1: Array, x2: Array, step1: Array, step2: Array) -> Array:
        step = jnp.where(loses(x1, x2), 0, step1) + jnp.where(loses(x2, x1), 0, step2)
        return jnp.where(x1 == x2, step * 0.5, step)

    return _for_floats(own, derivative)


def _extreme(own: Callable[..., Array], loses: Binary) -> Callable[..., Array]:
    """`_choosing` for a reduction. Without a gradient, the compiler drops the selection."""

    def extreme(x: Array, axis: Any = None, keepdims: bool = False) -> Array:
        if not is_concrete(x) and jnp.issubdtype(x.dtype, jnp.floating):
            values = detached(x)
            x = jnp.where(loses(values, own(values, axis, True)), values, x)
        return own(x, axis, keepdims)

    return extreme


def _sort(x: Array, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    """To descend JAX reverses the result, and with it the order of ties."""
    if descending and not is_concrete(x):
        x = jnp.flip(x, axis)
    return jnp.sort(x, axis, descending=descending, stable=stable)


@jax.jit  # type: ignore[untyped-decorator]
def power(base: Array, exponent: Array) -> Array:
    """`x ** 0` is constant at 0 and NaN too."""
    base = jnp.where(jnp.isnan(base) & (exponent == 0), jax.lax.stop_gradient(base), base)
    return jnp.pow(jnp.where((base == 0) & (exponent == 0), 1, base), exponent)


@jax.custom_jvp  # type: ignore[untyped-decorator]
def _complex_acosh(z: Array) -> Array:
    return jnp.acosh(z)


# JAX takes one root of the product, which has the wrong sign left of the imaginary axis.
_complex_acosh.defjvps(lambda step, result, z: step / jnp.sqrt(z - 1) / jnp.sqrt(z + 1))


def acosh(x: Array) -> Array:
    return (_complex_acosh if jnp.iscomplexobj(x) else jnp.acosh)(x)


hypot = with_slopes(jnp.hypot, _of_hypot)
FUNCTIONS = {
    "hypot": hypot,
    "atan2": with_slopes(jnp.atan2, _of_atan2),
    "logaddexp": with_slopes(jnp.logaddexp, _of_logaddexp),
    "copysign": with_slopes(jnp.copysign, _of_copysign),
    "abs": _for_floats(jnp.abs, lambda x, step: step * _sign_or_zero(x)),
    "maximum": _choosing(jnp.maximum, jnp.less),
    "minimum": _choosing(jnp.minimum, jnp.greater),
    "max": _extreme(reductions.FUNCTIONS["max"], jnp.less),
    "min": _extreme(reductions.FUNCTIONS["min"], jnp.greater),
    "sort": _sort,
}
