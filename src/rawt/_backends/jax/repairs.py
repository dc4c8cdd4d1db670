"""Where JAX departs from the standard or from rawt's rules."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from rawt._backends.jax import accuracy, checks, gradients, reductions
from rawt._backends.jax.tracing import is_concrete
from rawt._config import settings
from rawt._core.linalg_errors import singular, unfit_pivots
from rawt._core.primitives import LinearAlgebra, Primitives, bound, primitives
from rawt._typing import Array
from rawt.shapes._sizes import is_symbolic


@jax.jit  # type: ignore[untyped-decorator]
def _integer_pow(base: Array, exponent: Array) -> Array:
    """JAX reads only the lowest six bits of an exponent."""

    def square_and_multiply(
        _: int, state: tuple[Array, Array, Array]
    ) -> tuple[Array, Array, Array]:
        result, power, bits = state
        return jnp.where(bits & 1, result * power, result), power * power, bits >> 1

    base, exponent = jnp.broadcast_arrays(base, exponent)
    state = (jnp.ones_like(base), base, exponent)
    return jax.lax.fori_loop(0, 8 * base.dtype.itemsize, square_and_multiply, state)[0]


def _pow(base: Array, exponent: Array) -> Array:
    return (_integer_pow if base.dtype.kind in "iu" else gradients.power)(base, exponent)


def _remainder(dividend: Array, divisor: Array) -> Array:
    function = jnp.remainder if dividend.dtype.kind in "iu" else accuracy.float_remainder
    return function(dividend, divisor)


def _searchsorted(ordered: Array, values: Array, side: str = "left") -> Array:
    if not is_symbolic(ordered.shape[0]):
        return jnp.searchsorted(ordered, values, side=side)
    # JAX's search must know the length, so sort both together and count.
    parts = [ordered, values.reshape(values.size)][:: 1 if side == "right" else -1]
    order = jnp.argsort(jnp.concat(parts), stable=True)
    first = parts[0].shape[0]
    counts = jnp.cumsum(order < first if side == "right" else order >= first)[jnp.argsort(order)]
    return (counts[first:] if side == "right" else counts[:first]).reshape(values.shape)


@jax.jit  # type: ignore[untyped-decorator]
def _is_clear(matrix: Array, result: Array) -> Array:
    """A pivot of 0 shows in the result, and one that overflows does not."""
    return jnp.isfinite(result).all() & jnp.isfinite(jnp.square(jnp.abs(matrix))).all()


def _unfit_pivots(matrix: Array) -> Array:
    matrix = jax.lax.stop_gradient(matrix)
    sizes = jnp.abs(jnp.linalg.diagonal(jax.lax.linalg.lu(matrix)[0]))
    is_finite = jnp.isfinite(matrix).all((-2, -1))[..., None]
    return unfit_pivots(sizes, jnp.finfo(sizes.dtype).tiny, is_finite)


def _pivot_checked(name: str) -> Callable[..., Array]:
    """JAX gives infinities where other libraries raise."""

    def call(matrix: Array, *others: Array) -> Array:
        result = getattr(jnp.linalg, name)(matrix, *others)
        if not settings().check_values:
            return result
        is_sound = jnp.isfinite(result).all() if name == "cholesky" else _is_clear(matrix, result)
        if is_concrete(is_sound) and is_sound:
            return result
        bad = ~is_sound if name == "cholesky" else _unfit_pivots(matrix)
        return checks.guard(result, bad, singular(name, matrix.shape))

    return call


def _det_by_elimination(matrix: Array) -> Array:
    """Below 4 x 4 JAX multiplies out a formula that cancels, so border it with the identity."""
    size = matrix.shape[-1]
    if size in (2, 3):
        border = jnp.broadcast_to(jnp.eye(4, dtype=matrix.dtype), (*matrix.shape[:-2], 4, 4))
        matrix = border.at[..., :size, :size].set(matrix)
    return jnp.linalg.det(matrix)


def _det_by_logarithm(matrix: Array) -> Array:
    """For regular matrices. JAX's own derivative is 0 where a product of pivots overflows."""
    sign, magnitude = jnp.linalg.slogdet(matrix)
    return sign * jnp.exp(magnitude)


def _eig(matrix: Array) -> Any:
    """JAX differentiates eigenvectors only on request, as that needs distinct eigenvalues."""
    known = inspect.signature(jax.lax.linalg.eig).parameters
    request = {"enable_eigvec_derivs": True} if "enable_eigvec_derivs" in known else {}
    return jax.lax.linalg.eig(matrix, compute_left_eigenvectors=False, **request)


def repaired(library: Any) -> Primitives:
    checked = {name: _pivot_checked(name) for name in ("inv", "solve", "cholesky")}
    det = gradients.with_derivative_of(_det_by_logarithm, _det_by_elimination)
    return primitives(
        library,
        **accuracy.FUNCTIONS,
        **(reductions.FUNCTIONS | gradients.FUNCTIONS),
        pow=_pow,
        searchsorted=_searchsorted,
        remainder=_remainder,
        matmul=lambda left, right: jnp.matmul(left, right, precision="highest"),
        # A bare Python int is read as int32 first, and may overflow.
        full=lambda shape, value, dtype, device: jnp.full(
            shape, np.array(value, dtype), device=device
        ),
        linalg=bound(LinearAlgebra, library.linalg, det=det, eig=_eig, **checked),
    )
