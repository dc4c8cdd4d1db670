"""Derivatives for repaired functions, and for JAX's own that are NaN at zeros or far from 1."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero

from rawt._typing import Array

Binary = Callable[[Array, Array], Array]
Slopes = Callable[[Array, Array, Array], tuple[Array, Array]]  # of (x1, x2, the result)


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
            if not isinstance(step, SymbolicZero)  # or a constant's infinite slope would give NaN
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
    return jax.nn.sigmoid(gap), jax.nn.sigmoid(-gap)


@jax.jit  # type: ignore[untyped-decorator]
def power(base: Array, exponent: Array) -> Array:
    """`x ** 0` is constant at 0 too."""
    return jnp.pow(jnp.where((base == 0) & (exponent == 0), 1, base), exponent)


hypot = with_slopes(jnp.hypot, _of_hypot)
FUNCTIONS = {
    "hypot": hypot,
    "atan2": with_slopes(jnp.atan2, _of_atan2),
    "logaddexp": with_slopes(jnp.logaddexp, _of_logaddexp),
}
