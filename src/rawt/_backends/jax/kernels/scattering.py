"""JAX's kernel for scatter."""

from __future__ import annotations

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from rawt._backends.jax.backend import JaxBackend
from rawt._core.spec import Spec
from rawt._core.strides import flat_positions
from rawt._core.summing import SAFE_RUN
from rawt._typing import Array
from rawt.ops._shared.hosting import has_double
from rawt.ops._shared.scatter import (
    MOST_PLAIN_ADDITIONS,
    scatter_lanes,
    shared_among_ties,
    slices_added,
)
from rawt.shapes._sizes import is_within


def _key(indices: Array, axis: int) -> tuple[Array, ...]:
    key = jnp.ix_(*map(jnp.arange, indices.shape))
    return (*key[:axis], indices, *key[axis + 1 :])


def _folded(reduce: str, axis: int, base: Array, indices: Array, values: Array) -> Array:
    return getattr(base.at[_key(indices, axis)], reduce)(values)


def _in_short_runs(spec: Spec, axis: int, base: Array, indices: Array, values: Array) -> Array:
    """After each run of writes, what they added moves to the totals, but for what would be lost."""
    writes, lanes = indices.shape[axis], indices.size // indices.shape[axis]
    runs = (writes + SAFE_RUN - 1) // SAFE_RUN
    positions = flat_positions(spec, base.shape, indices, axis).reshape(indices.shape)

    def cut(x: Array, filler: Any) -> Array:
        x = jnp.moveaxis(x, axis, 0).reshape(writes, lanes)
        x = x.at[jnp.arange(runs * SAFE_RUN)].get(mode="fill", fill_value=filler)
        return x.reshape(runs, SAFE_RUN * lanes)

    def add_run(state: tuple[Array, Array], run: tuple[Array, Array]) -> tuple[Any, None]:
        (totals, rests), (places, terms) = state, run
        rests = rests.at[places].add(terms, mode="drop")
        total, rest = totals[places], rests[places]
        joined = total + rest
        taken = joined - total
        lost = jnp.where(jnp.isfinite(joined), (total - (joined - taken)) + (rest - taken), 0)
        totals = totals.at[places].set(joined, mode="drop")
        return (totals, rests.at[places].set(lost, mode="drop")), None

    start = base.ravel(), jnp.zeros_like(base).ravel()
    (totals, _), _ = jax.lax.scan(add_run, start, (cut(positions, -(2**31)), cut(values, 0)))
    return totals.reshape(base.shape)


@partial(jax.custom_jvp, nondiff_argnums=(0, 1, 2))
def _accumulated(spec: Spec, reduce: str, axis: int, *arrays: Array) -> Array:
    if reduce != "add":
        return _folded(reduce, axis, *arrays)
    base, indices, _ = arrays
    counts = _folded("add", axis, jnp.zeros(base.shape, indices.dtype), indices, 1)
    ways = partial(_in_short_runs, spec, axis), partial(_folded, "add", axis)
    return jax.lax.cond(jnp.any(counts > SAFE_RUN), *ways, *arrays)


@_accumulated.defjvp  # type: ignore[untyped-decorator]
def _derivative(spec: Spec, reduce: str, axis: int, point: Any, steps: Any) -> tuple[Array, Array]:
    result, (base, indices, values) = _accumulated(spec, reduce, axis, *point), point
    if reduce == "add":
        return result, _folded("add", axis, steps[0], indices, steps[2])

    def shared(base: Array, values: Array) -> Array:
        return shared_among_ties(spec, axis, base, indices, values, result)

    return result, jax.jvp(shared, (base, values), (steps[0], steps[2]))[1]


_compiled = jax.jit(_accumulated, static_argnums=(0, 1, 2))


@scatter_lanes.register(JaxBackend)
def _scatter(
    spec: Spec, axis: int, base: Array, indices: Array, values: Array, reduce: str | None
) -> Array | None:
    if reduce == "multiply":  # JAX cannot differentiate it where indices repeat
        return None
    if reduce is None:  # JAX lets any of several writers win, so elect the last one first
        order = jnp.ix_(*map(jnp.arange, indices.shape))[axis]
        last = _folded("max", axis, jnp.full(base.shape, -1, order.dtype), indices, order)
        return jnp.where(last >= 0, jnp.take_along_axis(values, last, axis), base)
    arrays = base, indices, spec.cast(values)
    is_safe = reduce == "add" and (has_double(spec) or is_within(indices.shape[axis], SAFE_RUN))
    if is_safe or spec.dtype.kind not in "fc":
        return _folded(reduce, axis, *arrays)
    return _compiled(spec, reduce, axis, *arrays)


@slices_added.register(JaxBackend)
def _slices_added(
    spec: Spec, base: Array, positions: Array, values: Array, axis: int
) -> Array | None:
    if not is_within(positions.shape[0], MOST_PLAIN_ADDITIONS):
        return None
    return base.at[(*(slice(None),) * axis, positions)].add(values)
