"""Attention and its gradient as machine code, a few heads at a time.

The code takes no care of inf and NaN. If a result is not finite, the kernel redoes it.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from math import inf, prod
from typing import Any

from rawt._compiler.expanding import is_allowed, recorded_as
from rawt._core.spec import Spec
from rawt._program.form import Program, Type
from rawt._program.primitives import kernel_step
from rawt._program.rewriting import branched, scanned
from rawt._program.tracing.tracer import indexed
from rawt._typing import Array
from rawt.ops._shared.axes import along
from rawt.ops.networks._attention_backward import attended_backward, plain_backward
from rawt.ops.networks._hiding import causal_mask
from rawt.ops.networks.attending import attended, part_of, unscaled_weights

Arrays = list[Any]  # those with a row for each query; the key and the value; and a mask or None

_CACHED_SCORES = 2**16  # of one tile, which is a head, or some rows of one
_MOST_KEYS = 2**20  # elements of a head's keys. Beyond it they leave the cache, and BLAS is quicker
_MOST_HELD = 2**18  # scores that the gradient holds at once: of the heads that share their keys
_CAUSAL_PARTS, _LEAST_ROWS = 4, 64


def _parts(arrays: Arrays, lead: int | None) -> list[tuple[Arrays, int | None]]:
    """Earlier queries see fewer keys, and skip the others. Each part comes with its own lead."""
    *queries, key, value, mask = arrays
    rows, length = key.ndim - 2, queries[0].shape[-2]
    if lead is None:
        return [(arrays, None)]
    size, parts = max(-(-length // _CAUSAL_PARTS), _LEAST_ROWS), []
    for start in range(0, length, size):
        own, seen = slice(start, start + size), slice(max(start + size + lead, 1))
        given = [*(along(x, rows, own) for x in queries), along(key, rows, seen)]
        given += [along(value, rows, seen), part_of(part_of(mask, rows, own), rows + 1, seen)]
        parts.append((given, lead + start))
    return parts  # type: ignore[return-value]


def _joined(spec: Spec, parts: Any) -> Array:
    return parts[0] if len(parts) == 1 else spec.xp.concat(list(parts), axis=parts[0].ndim - 2)


def _mixed(spec: Spec, lead: int | None, scale: float, arrays: Arrays) -> Arrays:
    results = []
    for (query, key, value, mask), own in _parts(arrays, lead):
        weights, totals, _ = unscaled_weights(spec, query * scale, key, mask, own)
        results.append(spec.xp.matmul(weights, value) / totals)
    return [_joined(spec, results)]


def _cotangents(spec: Spec, lead: int | None, scale: float, arrays: Arrays) -> Arrays:
    def lengthened(x: Array, whole: Array) -> Array:
        missing = whole.shape[-2] - x.shape[-2]
        return (
            _joined(spec, [x, spec.full((*x.shape[:-2], missing, x.shape[-1]), 0)])
            if missing
            else x
        )

    found = [
        plain_backward(spec, g, y, q, k, v, mask, own, scale)
        for (g, y, q, k, v, mask), own in _parts(arrays, lead)
    ]
    of_query, *shared = zip(*found)
    totals = [
        reduce(spec.xp.add, [lengthened(x, whole) for x in parts])
        for parts, whole in zip(shared, arrays[-3:-1])
    ]
    return [_joined(spec, of_query), *totals]


def _by_heads(work: Callable[[Arrays], Arrays], rank: int, arrays: Arrays) -> Arrays:
    """Loops over the leading axes until the scores under the first that is left fit in cache.

    At least `rank` axes are left.
    """
    query, key = arrays[0], arrays[-3]
    if query.ndim == rank or (
        query.shape[0] > 1 and prod(query.shape[1:-1]) * key.shape[-2] <= _CACHED_SCORES
    ):
        return work(arrays)
    given = [x for x in arrays if x is not None]

    def head(place: Any, *others: Arrays) -> Arrays:
        parts = [x[0, ...] if x.shape[0] == 1 else _row(x, place) for x in others[-1]]
        return _by_heads(work, rank, [*parts, None][: len(arrays)])

    if query.shape[0] == 1:
        return [x[None, ...] for x in head(0, given)]
    return scanned(head, [], [], given, query.shape[0])


def _row(x: Array, place: Array) -> Array:
    return indexed(x, (place, *[slice(None)] * (x.ndim - 1)), x.shape[1:])


def _with_flag(
    work: Callable[..., Arrays], rank: int, spec: Spec, arrays: Arrays, lead: Any, scale: Any
) -> Arrays:
    """A mask that hides all later keys gives the same result as `causal`, which skips them."""
    xp, (length, depth), mask = spec.xp, arrays[-4].shape[-2:], arrays[-1]
    keys, scale = arrays[-3].shape[-2], depth**-0.5 if scale is None else scale

    def with_lead(lead: int | None, arrays: Arrays) -> Arrays:
        return _by_heads(partial(work, spec, lead, scale), rank, arrays)

    may_be_causal = lead is None and mask is not None and mask.shape[-2:] == (length, keys)
    if may_be_causal and max(2 * _LEAST_ROWS, keys // 2) <= length <= keys:
        allowed = mask if mask.dtype == spec.mask.native else mask != -inf
        is_causal = xp.all(causal_mask(spec, length, keys, keys - length) | ~allowed)
        results = branched(is_causal, lambda k, x: with_lead((keys - length, None)[k], x), arrays)
    else:
        results = with_lead(lead, arrays)
    return [*results, reduce(xp.logical_and, [xp.all(xp.isfinite(x)) for x in results])]


def _forward(spec: Spec, *arguments: Any) -> Arrays | None:
    *arrays, lead, scale = arguments
    if prod(arrays[-3].shape[-2:]) > _MOST_KEYS:
        return None
    return _with_flag(_mixed, 2, spec, arrays, lead, scale)


def _backward(spec: Spec, *arguments: Any) -> Arrays | None:
    *arrays, lead, scale, mask_varies = arguments
    if mask_varies or prod(arrays[0].shape[-3:-1]) * arrays[-3].shape[-2] > _MOST_HELD:
        return None
    return _with_flag(_cotangents, 3, spec, arrays, lead, scale)


ATTEMPTS = {kernel_step(attended): _forward, kernel_step(attended_backward): _backward}


def attempt(alone: Program) -> Program | None:
    """For one such node: a program that also says whether its results can be trusted."""
    operation, types = alone.nodes[0].operation, alone.output_types
    if not is_allowed(operation, alone.types):
        return None
    flag = Type((), types[0].spec.mask)
    return recorded_as(ATTEMPTS[operation.primitive], operation, alone.input_types, (*types, flag))
