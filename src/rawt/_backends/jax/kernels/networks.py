"""JAX's kernels for the ops of networks. Most compile the definition, to save its dispatches."""

from __future__ import annotations

from functools import partial
from math import prod
from typing import Any

import jax
import jax.numpy as jnp

from rawt._backends.jax.backend import JaxBackend
from rawt._backends.jax.tracing import is_compiling
from rawt._core.spec import Spec
from rawt._typing import Array, Shape
from rawt.ops.elementwise import activations
from rawt.ops.linalg.products import affine_map
from rawt.ops.networks import norms
from rawt.ops.networks._attention_backward import Cotangents, attended_backward, backward_at_once
from rawt.ops.networks.attending import attended, attended_at_once
from rawt.ops.networks.warping import sampled
from rawt.shapes._sizes import exceeds, is_symbolic

_BLOCK_CELLS = 2**22

for _op in (activations.SILU, activations.GELU, activations.TANH_GELU):
    _op.register(JaxBackend)(jax.jit(_op.generic, static_argnums=0))
sampled.register(JaxBackend)(jax.jit(sampled.generic, static_argnums=(0, 3)))


@affine_map.register(JaxBackend)
@partial(jax.jit, static_argnums=0)
def _affine_map(spec: Spec, x: Array, weight: Array, bias: Array | None) -> Array | None:
    """Run eagerly, the definition would first transpose the weight in memory."""
    if not spec.is_plain:
        return None
    result = jnp.tensordot(x, weight, (-1, 1), precision="highest")
    return result if bias is None else result + bias


@partial(jax.jit, static_argnums=(0, 4, 5, 6))
def _at_any_size(
    spec: Spec, x: Array, weight: Any, bias: Any, axes: Shape, eps: float, is_centred: bool
) -> Array:
    return norms.affine(
        norms.standardised_at_any_size(spec, x, axes, eps, is_centred), weight, bias
    )


@norms.normalised.register(JaxBackend)
def _normalised(spec: Spec, *arguments: Any) -> Array | None:
    return None if is_compiling() else _at_any_size(spec, *arguments)


def _rows_per_block(query: Array, key: Array) -> int | None:
    """None if one block holds all of the scores."""
    length, per_row = query.shape[-2], prod(query.shape[:-2]) * key.shape[-2]
    fits = not exceeds(length * per_row, _BLOCK_CELLS)
    return None if fits else min(max(_BLOCK_CELLS // per_row, 16), length)


def _block(start: Array, rows: int, lead: Any, *arrays: Any) -> list[Any]:
    """The lead of some rows, and those rows of each array."""
    return [None if lead is None else lead + start] + [
        x if x is None or x.shape[-2] == 1 else jax.lax.dynamic_slice_in_dim(x, start, rows, -2)
        for x in arrays
    ]


@partial(jax.jit, static_argnums=0)
def _in_a_loop(
    spec: Spec, query: Array, key: Array, value: Array, mask: Any, lead: Any, scale: Any
) -> Array:
    """The definition's blocks would each be compiled, and all be kept for a gradient."""
    length, rows = query.shape[-2], _rows_per_block(query, key)
    if rows is None:
        return attended_at_once(spec, query, key, value, mask, lead, scale)

    def fill(number: Array, result: Array) -> Array:
        start = jnp.minimum(number * rows, length - rows)  # the last block may overlap
        later, queries, allowed = _block(start, rows, lead, query, mask)
        part = attended_at_once(spec, queries, key, value, allowed, later, scale)
        return jax.lax.dynamic_update_slice_in_dim(result, part, start, -2)

    blank = jnp.zeros((*query.shape[:-1], value.shape[-1]), query.dtype)
    return jax.lax.fori_loop(0, -(-length // rows), jax.checkpoint(fill), blank)


@attended.register(JaxBackend)
def _attended(spec: Spec, query: Array, key: Array, *others: Any) -> Array | None:
    if any(map(is_symbolic, (*query.shape, *key.shape))):
        return None
    return _in_a_loop(spec, query, key, *others)


@attended_backward.register(JaxBackend)
@partial(jax.jit, static_argnums=(0, 9))
def _attended_backward(
    spec: Spec,
    g: Array,
    y: Array,
    q: Array,
    k: Array,
    v: Array,
    mask: Any,
    lead: Any,
    scale: float,
    varies: bool,
) -> Cotangents:
    length, size = q.shape[-2], _rows_per_block(q, k)
    if size is None:
        return backward_at_once(spec, g, y, q, k, v, mask, lead, scale, varies)

    def add(rows: int, number: Any, totals: Cotangents) -> Cotangents:
        later, allowed, shares, mixed, queries = _block(number * size, rows, lead, mask, g, y, q)
        parts = backward_at_once(spec, shares, mixed, queries, k, v, allowed, later, scale, varies)
        has_rows = True, False, False, varies and mask.shape[-2] > 1
        return tuple(
            jax.lax.dynamic_update_slice_in_dim(x, part, number * size, -2) if own else x + part
            for own, x, part in zip(has_rows, totals, parts)
        )

    count, rest = divmod(length, size)
    blank = tuple(map(jnp.zeros_like, (q, k, v, mask)[: 3 + varies]))
    totals: Cotangents = jax.lax.fori_loop(0, count, jax.checkpoint(partial(add, size)), blank)
    return add(rest, count, totals) if rest else totals
