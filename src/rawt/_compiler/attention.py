"""Attention as machine code, a few heads at a time. The kernel redoes it if that is not finite."""

from __future__ import annotations

from math import prod
from typing import Any

from rawt._compiler.expanding import is_allowed, recorded_as
from rawt._core.spec import Spec
from rawt._program.form import Program, Type
from rawt._program.primitives import kernel_step
from rawt._program.rewriting import scanned
from rawt._program.tracing.tracer import indexed
from rawt._typing import Array
from rawt.ops._shared.axes import along
from rawt.ops.networks.attending import attended, part_of, unscaled_weights

ATTENDED = kernel_step(attended)
_CACHED_SCORES = 2**16  # of one tile, which is a head, or some rows of one
_MOST_KEYS = 2**20  # elements of a head's keys. Beyond it they leave the cache, and BLAS is quicker
_CAUSAL_PARTS, _LEAST_ROWS = 4, 64


def _mixed(
    spec: Spec, query: Array, key: Array, value: Array, mask: Any, lead: Any, scale: Any
) -> Array:
    query = query * (query.shape[-1] ** -0.5 if scale is None else scale)
    weights, totals, _ = unscaled_weights(spec, query, key, mask, lead)
    return spec.xp.matmul(weights, value) / totals


def _in_parts(spec: Spec, arrays: list[Any], lead: int | None, scale: float | None) -> Array:
    """Earlier queries see fewer keys, and skip the others."""
    query, key, value, mask = arrays
    rows, length = query.ndim - 2, query.shape[-2]
    size = length if lead is None else max(-(-length // _CAUSAL_PARTS), _LEAST_ROWS)
    parts = []
    for start in range(0, length, size):
        own = slice(start, start + size)
        seen = slice(None if lead is None else max(start + size + lead, 1))
        allowed = part_of(part_of(mask, rows, own), rows + 1, seen)
        given = along(query, rows, own), along(key, rows, seen), along(value, rows, seen), allowed
        parts.append(_mixed(spec, *given, None if lead is None else lead + start, scale))
    return parts[0] if len(parts) == 1 else spec.xp.concat(parts, axis=rows)


def _by_heads(spec: Spec, arrays: list[Any], lead: int | None, scale: float | None) -> Array:
    """Loops over the leading axes until the scores under the first that is left fit in cache."""
    query, key = arrays[:2]
    if query.ndim == 2 or (
        query.shape[0] > 1 and prod(query.shape[1:-1]) * key.shape[-2] <= _CACHED_SCORES
    ):
        return _in_parts(spec, arrays, lead, scale)
    given = [x for x in arrays if x is not None]

    def head(place: Any, *others: list[Array]) -> list[Array]:
        parts = [x[0, ...] if x.shape[0] == 1 else _row(x, place) for x in others[-1]]
        return [_by_heads(spec, [*parts, None][:4], lead, scale)]

    if query.shape[0] == 1:
        return head(0, given)[0][None, ...]
    return scanned(head, [], [], given, query.shape[0])[0]


def _row(x: Array, place: Array) -> Array:
    return indexed(x, (place, *[slice(None)] * (x.ndim - 1)), x.shape[1:])


def _with_flag(spec: Spec, *arguments: Any) -> tuple[Array, Array]:
    *arrays, lead, scale = arguments
    result = _by_heads(spec, arrays, lead, scale)
    return result, spec.xp.all(spec.xp.isfinite(result))


def attempt(alone: Program) -> Program | None:
    """For one node of attention: a program that also says whether its result can be trusted."""
    operation, operands, (kind,) = alone.nodes[0].operation, alone.input_types, alone.output_types
    if not is_allowed(operation, alone.types) or prod(operands[1].shape[-2:]) > _MOST_KEYS:
        return None
    return recorded_as(_with_flag, operation, operands, (kind, Type((), kind.spec.mask)))
