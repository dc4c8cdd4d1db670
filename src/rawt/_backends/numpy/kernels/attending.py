"""NumPy's kernel for attention, which keeps each block of scores in cache."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from math import inf
from typing import Any, NamedTuple

import numpy as np

from rawt._backends.numpy.backend import NumPyBackend
from rawt._backends.numpy.products import is_moderate
from rawt._core.scheduling.tiling import Key
from rawt._core.shortcuts import known_between
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops.networks._attention_backward import Cotangents, attended_backward, backward_at_once
from rawt.ops.networks.attending import attended, attended_at_once
from rawt.shapes._basic import block_of, blocks

_BLOCK_CELLS = 2**17
_MOST_CELLS = 2**21
_MOST_ROWS = 128  # enough for efficient products, and few enough to skip most of a causal half
_SMALL_PRODUCT = 10**6  # OpenBLAS has a quicker way for these, unless the second is transposed
_SOUND_TOTALS = 2.0**-30, 2.0**40  # between these the weights leave most of the range to values


def _as_bias(spec: Spec, mask: Array) -> Array:
    """Adding is much quicker than choosing."""
    return np.where(mask, spec.constant(0), spec.constant(-inf)) if mask.dtype == bool else mask


class _Block(NamedTuple):
    query: Array
    key: Array
    value: Array
    mask: Array | None
    lead: int | None
    scale: float


@cache
def _future(spec: Spec) -> Array:
    return _as_bias(spec, np.tri(_MOST_ROWS, dtype=bool))


def _dots(left: Array, right: Array, scale: float) -> Array:
    """Of each row of one with each row of the other."""
    rows, depth = left.shape[-2:]
    if rows > depth and rows * right.shape[-2] * depth <= _SMALL_PRODUCT:
        return np.matmul(left, np.multiply(right.mT, scale, order="C"))
    return np.matmul(left * scale, right.mT)


def _weights(spec: Spec, block: _Block, shifts: bool) -> tuple[Array, Array] | None:
    """With their totals. None after an overflow, an underflow, a NaN or a row with no key."""
    query, key, _, mask, lead, scale = block
    rows, keys, scores = query.shape[-2], key.shape[-2], _dots(query, key, scale)
    if mask is not None and not (mask.dtype == bool and mask.all()):
        scores += _as_bias(spec, mask)
    if lead is not None:
        if lead < 0:
            return None
        diagonal = scores[..., lead:]
        diagonal += _future(spec)[:rows, : diagonal.shape[-1]]
    if shifts:
        scores -= scores.max(-1, keepdims=True)
    np.exp(scores, scores)
    totals = np.matmul(scores, np.ones((keys, 1), spec.native))
    return (scores, totals) if known_between(spec, totals, *_SOUND_TOTALS) else None


def _weighed_blocks(spec: Spec, whole: _Block) -> Iterator[tuple[Key, Key, _Block, Any]]:
    """The places of each block's queries and keys, the block, and its `_weights`."""
    query, key, value, mask, lead, scale = whole
    (*heads, length, _), keys = query.shape, key.shape[-2]
    rows = min(length, _MOST_ROWS, max(_MOST_CELLS // keys, 1))
    shifts = False  # finding each row's peak takes longer than `exp` does, and is seldom needed
    for outer in blocks(tuple(heads), _BLOCK_CELLS // (rows * keys)):
        for start in range(0, length, rows):
            part = (*outer, slice(start, stop := min(start + rows, length)))
            seen = (*outer[:-1], slice(None), slice(None if lead is None else max(stop + lead, 1)))
            allowed = None if mask is None else block_of(mask, (*part, seen[-1]))
            later = None if lead is None else start + lead
            block = _Block(query[part], key[seen], value[seen], allowed, later, scale)
            found = None if shifts else _weights(spec, block, False)
            shifts = found is None
            yield part, seen, block, _weights(spec, block, True) if shifts else found


@attended.register(NumPyBackend)
def _attended(
    spec: Spec, query: Array, key: Array, value: Array, mask: Any, lead: Any, scale: float | None
) -> Array | None:
    if not (depth := query.shape[-1]):
        return None
    # Laid out as the query is, so that joining the heads again is a view.
    result = np.empty_like(query, spec.native, shape=(*query.shape[:-1], value.shape[-1]))
    whole = _Block(query, key, value, mask, lead, depth**-0.5 if scale is None else scale)
    for part, _, block, found in _weighed_blocks(spec, whole):
        if found and is_moderate(mixed := np.matmul(found[0], block.value)):
            np.multiply(mixed, 1 / found[1], result[part])
        else:
            result[part] = attended_at_once(spec, *block)
    return result


def _backward(g: Array, y: Array, block: _Block, weights: Array, totals: Array) -> Cotangents:
    weights *= 1 / totals
    rises = _dots(g, block.value, block.scale)
    rises -= np.vecdot(g, y)[..., None] * block.scale
    rises *= weights
    of_key, of_value = np.matmul(rises.mT, block.query), np.matmul(weights.mT, g)
    if g.shape[-3] > 1:  # heads that share their keys
        of_key, of_value = (x.sum(-3, keepdims=True) for x in (of_key, of_value))
    return np.matmul(rises, block.key), of_key, of_value


@attended_backward.register(NumPyBackend)
def _attended_backward(spec: Spec, g: Array, y: Array, *arguments: Any) -> Cotangents | None:
    whole, mask_varies = _Block(*arguments[:-1]), arguments[-1]
    if mask_varies:
        return None
    of_query, of_key, of_value = (np.zeros_like(x, spec.native) for x in whole[:3])
    for part, seen, block, found in _weighed_blocks(spec, whole):
        own = found and _backward(g[part], y[part], block, *found)
        if not own or not is_moderate(own[0]):
            own = backward_at_once(spec, g[part], y[part], *block)
        of_query[part] = own[0]
        of_key[seen] += own[1]
        of_value[seen] += own[2]
    return of_query, of_key, of_value
