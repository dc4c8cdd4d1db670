"""JAX's reductions, which go wrong once XLA hands a large one to its vectorised kernels."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from rawt._backends.jax.tracing import can_read
from rawt._backends.summing import SAFE_RUN, axes_of, terms
from rawt._typing import Array, Shape
from rawt.shapes._basic import reduced
from rawt.shapes._sizes import is_symbolic


def _total(x: Array, axis: Any = None, dtype: Any = None, keepdims: bool = False) -> Array:
    """Only a sum over neighbouring axes is added in a cascade."""
    axes = tuple(sorted(axes_of(axis, x.ndim)))
    are_neighbours = not axes or axes[-1] - axes[0] < len(axes)
    if are_neighbours or is_symbolic(x.size) or terms(x.shape, axes) <= SAFE_RUN:
        return jnp.sum(x, axis, dtype, keepdims=keepdims)
    return _run_by_run(x, axes, dtype, keepdims)


@partial(jax.jit, static_argnums=(1, 2, 3))
def _run_by_run(x: Array, axes: Shape, dtype: Any, keepdims: bool) -> Array:
    shape, runs = reduced(x.shape, axes, keepdims), [[axes[0]]]
    for axis in axes[1:]:
        if axis - 1 not in axes:
            runs.append([])
        runs[-1].append(axis)
    for run in sorted(runs, key=partial(terms, x.shape), reverse=True):
        x = jax.lax.optimization_barrier(jnp.sum(x, run, dtype, keepdims=True))
    return x.reshape(shape)


def _keeping_nan(own: Callable[..., Array]) -> Callable[..., Array]:
    """From 4,096 cells up, `max` and `min` skip NaN."""

    @partial(jax.jit, static_argnums=(1, 2))
    def marked(x: Array, axis: Any, keepdims: bool) -> Array:
        has_nan = jnp.isnan(x).any(axis, keepdims=keepdims)
        return jnp.where(has_nan, jnp.nan, own(x, axis, keepdims=keepdims))

    def extreme(x: Array, axis: Any = None, keepdims: bool = False) -> Array:
        if not jnp.issubdtype(x.dtype, jnp.floating):
            return own(x, axis, keepdims=keepdims)
        # A sum is a quicker way to see that there is none.
        if can_read(x) and x.size > 2**16 and not jnp.isnan(jnp.sum(x)):
            return own(x, axis, keepdims=keepdims)
        return marked(x, axis, keepdims)

    return extreme


FUNCTIONS = {"sum": _total, "max": _keeping_nan(jnp.max), "min": _keeping_nan(jnp.min)}
