"""NumPy's kernel for attention, which keeps each block of scores in cache."""

from __future__ import annotations

from functools import cache
from math import inf
from typing import Any, NamedTuple

import numpy as np

from rawt._backends.numpy.backend import NumPyBackend
from rawt._backends.numpy.products import is_moderate
from rawt._core.shortcuts import known_between
from rawt._core.spec import Spec
from rawt._typing import Array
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


def _weighed(spec: Spec, block: _Block, out: Array, shifts: bool) -> bool:
    """Fill `out`. False if that met an overflow, an underflow, a NaN or a row with no key."""
    query, key, value, mask, lead, scale = block
    rows, keys = query.shape[-2], key.shape[-2]
    if rows > query.shape[-1] and rows * keys * query.shape[-1] <= _SMALL_PRODUCT:
        scores = np.matmul(query, np.multiply(key.mT, scale, order="C"))
    else:
        scores = np.matmul(query * scale, key.mT)
    if mask is not None and not (mask.dtype == bool and mask.all()):
        scores += _as_bias(spec, mask)
    if lead is not None:
        if lead < 0:
            return False
        diagonal = scores[..., lead:]
        diagonal += _future(spec)[:rows, : diagonal.shape[-1]]
    if shifts:
        scores -= scores.max(-1, keepdims=True)
    np.exp(scores, scores)
    totals = np.matmul(scores, np.ones((keys, 1), spec.native))
    if not known_between(spec, totals, *_SOUND_TOTALS):
        return False
    mixed = np.matmul(scores, value)
    np.multiply(mixed, 1 / totals, out)
    return is_moderate(mixed)


@attended.register(NumPyBackend)
def _attended(
    spec: Spec, query: Array, key: Array, value: Array, mask: Any, lead: Any, scale: float | None
) -> Array | None:
    (*heads, length, depth), keys = query.shape, key.shape[-2]
    if not depth:
        return None
    # Laid out as the query is, so that joining the heads again is a view.
    result = np.empty_like(query, spec.native, shape=(*heads, length, value.shape[-1]))
    rows, whole = min(length, _MOST_ROWS, max(_MOST_CELLS // keys, 1)), slice(None)
    shifts = False  # finding each row's peak takes longer than `exp` does, and is seldom needed
    for outer in blocks(tuple(heads), _BLOCK_CELLS // (rows * keys)):
        for start in range(0, length, rows):
            part = (*outer, slice(start, stop := min(start + rows, length)))
            seen = whole if lead is None else slice(max(stop + lead, 1))
            block = _Block(
                query[part],
                key[(*outer[:-1], whole, seen)],
                value[(*outer[:-1], whole, seen)],
                None if mask is None else block_of(mask, (*part, seen)),
                None if lead is None else start + lead,
                depth**-0.5 if scale is None else scale,
            )
            shifts = shifts or not _weighed(spec, block, result[part], False)
            if shifts and not _weighed(spec, block, result[part], True):
                result[part] = attended_at_once(spec, *block)
    return result
