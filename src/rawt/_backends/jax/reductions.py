"""JAX's reductions, which go wrong once XLA hands a large one to its vectorised kernels."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from rawt._backends.jax.tracing import can_read
from rawt._core.summing import SAFE_RUN, axes_of, terms
from rawt._typing import Array, Shape
from rawt.shapes._basic import reduced
from rawt.shapes._sizes import is_symbolic

_WINDOW = 32  # elements along each axis, all of which XLA adds into one running total


def _is_cascaded(shape: Shape, axes: Sequence[int]) -> bool:
    return prod(min(shape[axis], _WINDOW) for axis in axes) <= _WINDOW**2


def _total(x: Array, axis: Any = None, dtype: Any = None, keepdims: bool = False) -> Array:
    """Only a sum over a few neighbouring axes is added in a cascade."""
    axes = tuple(sorted(axes_of(axis, x.ndim)))
    are_neighbours = not axes or axes[-1] - axes[0] < len(axes)
    if (
        is_symbolic(x.size)
        or terms(x.shape, axes) <= SAFE_RUN
        or (are_neighbours and _is_cascaded(x.shape, axes))
    ):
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
        if not _is_cascaded(x.shape, run):  # the first of its axes takes all of the elements
            joined = (terms(x.shape, run), *(1,) * (len(run) - 1))
            x = x.reshape((*x.shape[: run[0]], *joined, *x.shape[run[-1] + 1 :]))
            x = jax.lax.optimization_barrier(x)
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


# A product that is 0 if either factor is, even beside inf. It is linear in each.
_gated = Primitive("rawt_gated_product")


def _gated_product(first: Array, second: Array) -> Array:
    return jnp.where((first == 0) | (second == 0), 0, first * second)


_gated.def_impl(_gated_product)
_gated.def_abstract_eval(lambda first, second: first)
mlir.register_lowering(_gated, mlir.lower_fun(_gated_product, multiple_results=False))
ad.defbilinear(
    _gated,
    lambda slope, _, second: _gated.bind(slope, second),
    lambda slope, first, _: _gated.bind(first, slope),
)


def _gated_batches(factors: Sequence[Array], axes: Sequence[int | None]) -> tuple[Array, int]:
    batches = [x[None] if a is None else jnp.moveaxis(x, a, 0) for x, a in zip(factors, axes)]
    return _gated.bind(*jnp.broadcast_arrays(*batches)), 0


batching.primitive_batchers[_gated] = _gated_batches
_times = jax.custom_jvp(jnp.multiply)
_times.defjvp(
    lambda point, steps: (
        _times(*point),
        _gated.bind(steps[0], point[1]) + _gated.bind(point[0], steps[1]),
    )
)


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _products(axis: int, x: Array) -> Array:
    return jnp.cumprod(x, axis)


@_products.defjvp  # type: ignore[untyped-decorator]
def _of_products(axis: int, point: tuple[Array], steps: tuple[Array]) -> tuple[Array, Array]:
    products, zeros = _products(axis, *point), point[0] == 0
    is_cut_off = (jnp.cumsum(zeros, axis) > zeros) & jnp.isnan(products)  # by 0 times inf
    scan = partial(jax.lax.associative_scan, _times, axis=axis)
    return products, jax.jvp(scan, point, (jnp.where(is_cut_off, 0, steps[0]),))[1]


@partial(jax.jit, static_argnames=("axis", "dtype"))
def _running_product(x: Array, axis: int, dtype: Any = None) -> Array:
    """Its gradient, like PyTorch's, is 0 wherever another factor is."""
    if not jnp.issubdtype(x.dtype, jnp.inexact) or is_symbolic(x.shape[axis]):
        return jnp.cumprod(x, axis, dtype)
    return _products(axis, x.astype(dtype or x.dtype))


FUNCTIONS = {
    "sum": _total,
    "cumulative_prod": _running_product,
    "max": _keeping_nan(jnp.max),
    "min": _keeping_nan(jnp.min),
}
