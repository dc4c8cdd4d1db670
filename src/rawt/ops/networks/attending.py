"""Scaled dot-product attention, a block of scores at a time."""

from __future__ import annotations

from functools import partial
from math import inf, prod
from typing import Any

from rawt import _dtypes
from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.kernel import Kernel
from rawt._core.operands import in_one_place, number, tensor, traced_number, unpack
from rawt._core.promotion import all_as_floats, same_place
from rawt._core.scheduling.tiling import GPU_TILE_BYTES
from rawt._core.spec import Spec
from rawt._core.widening import in_floats
from rawt._errors import ShapeError
from rawt._typing import Array, Shape
from rawt.ops._shared.axes import along, stretched
from rawt.ops._shared.blank import blank
from rawt.ops._shared.offsets import less_offset
from rawt.ops.networks._hiding import causal_mask, shielded
from rawt.shapes._arguments import as_flag
from rawt.shapes._basic import broadcast, require_broadcast, with_rank
from rawt.shapes._sizes import exceeds, is_symbolic, is_within

# Below, a query is (..., groups, run, length, depth): each head of keys serves a run of heads.
# Keys and values are (..., groups, 1, keys, depth), with the query's leading sizes. A mask has
# that rank too, and broadcasts. If `lead` is not None, query i sees the keys up to i + lead.


def masked(spec: Spec, scores: Array, mask: Array) -> Array:
    if mask.dtype == spec.mask.native:
        return spec.xp.where(mask, scores, spec.constant(-inf))
    return spec.tracing.as_rounded(spec, scores + mask)


def unscaled_weights(
    spec: Spec, query: Array, key: Array, mask: Any, lead: Any
) -> tuple[Array, Array, Array]:
    """The weights of the keys, their totals, and whether each query sees no key."""
    xp = spec.xp
    scores = xp.matmul(query, xp.matrix_transpose(key))
    if mask is not None:
        scores = masked(spec, scores, mask)
    if lead is not None:
        scores = masked(spec, scores, causal_mask(spec, query.shape[-2], key.shape[-2], lead))
    peak = xp.max(spec.tracing.detach(scores), axis=scores.ndim - 1, keepdims=True)
    is_blind = peak == -inf
    weights = xp.exp(less_offset(spec, scores, xp.where(is_blind, spec.constant(0), peak)))
    totals = xp.sum(weights, axis=scores.ndim - 1, keepdims=True)
    return weights, xp.where(is_blind, spec.constant(1), totals), is_blind


def _weighed_values(
    spec: Spec, query: Array, key: Array, value: Array, mask: Any, lead: Any, scale: Any
) -> Array:
    xp = spec.xp
    query = query / xp.sqrt(spec.count(query.shape[-1])) if scale is None else query * scale
    weights, totals, is_blind = unscaled_weights(spec, query, key, mask, lead)
    return xp.where(is_blind, spec.constant(0), xp.matmul(weights / totals, value))


attended_at_once = partial(shielded, _weighed_values)


def scores_per_block(spec: Spec) -> int:
    return (spec.scheduler.tile_bytes(spec) or GPU_TILE_BYTES) // spec.dtype.itemsize


def part_of(x: Array | None, axis: int, part: slice) -> Any:
    """Of an operand that may be missing, or broadcast along the axis."""
    return x if x is None or is_within(x.shape[axis], 1) else along(x, axis, part)


@Kernel
def attended(
    spec: Spec, query: Array, key: Array, value: Array, mask: Any, lead: Any, scale: float | None
) -> Array:
    """Halves the outermost axis that it can until the scores fit. `scale` None is the usual one."""
    rows, length = query.ndim - 2, query.shape[-2]
    if lead is not None and exceeds(key.shape[-2], length + lead):  # no query sees the later keys
        seen = slice(max(length + lead, 1))
        key, value = along(key, rows, seen), along(value, rows, seen)
        mask = part_of(mask, rows + 1, seen)
    axis = next((axis for axis in range(rows + 1) if exceeds(query.shape[axis], 1)), None)
    if axis is None or not exceeds(prod(query.shape[:-1]) * key.shape[-2], scores_per_block(spec)):
        return attended_at_once(spec, query, key, value, mask, lead, scale)
    halves, middle = [], query.shape[axis] // 2
    for part in (slice(0, middle), slice(middle, None)):
        keys, values = (x if axis == rows else part_of(x, axis, part) for x in (key, value))
        later = lead + part.start if axis == rows and lead is not None else lead
        queries, allowed = along(query, axis, part), part_of(mask, axis, part)
        halves.append(attended(spec, queries, keys, values, allowed, later, scale))
    return spec.xp.concat(halves, axis=axis)


def _on_chunk(
    lead: int | None,
    scale: float | None,
    spec: Spec,
    rows: Array,
    query: Array,
    key: Array,
    value: Array,
    mask: Array | None = None,
) -> Array:
    later = None if lead is None else lead + int(rows[0])
    return attended(spec, query, key[..., 0, :, :], value[..., 0, :, :], mask, later, scale)


@Kernel
def attended_by_chunk(
    spec: Spec, query: Array, key: Array, value: Array, mask: Any, lead: Any, scale: float | None
) -> Array:
    """The queries are one more batch axis, and each chunk is told which ones it has."""
    if spec.is_recorded:  # there are no chunks yet
        return attended(spec, query, key, value, mask, lead, scale)
    rows = spec.indices.arange(query.shape[-2])
    arrays = [rows, query, key[..., None, :, :], value[..., None, :, :]]
    arrays += [] if mask is None else [mask]
    core_ranks = [0, 1, 2, 2, 1][: len(arrays)]  # how many last axes of each must stay whole
    function = partial(_on_chunk, lead, scale)
    return spec.scheduler.map_batches(
        "attention", function, spec, arrays, core_ranks, (value.shape[-1],)
    )


def _leading_shape(op: str, query: Shape, key: Shape, value: Shape) -> Shape:
    """The batch axes, the groups, and the query's heads in each."""
    ranks, remedy = (len(query), len(key), len(value)), None
    heads, groups = (shape[-3] if len(shape) > 2 else 1 for shape in (query, key))
    if min(ranks) < 2:
        remedy = "each must be (..., heads, length, depth)"
    elif query[-1] != key[-1]:
        remedy = "the query and the key must have one depth, their last size"
    elif key[-2] != value[-2] or groups != with_rank(value, 3)[-3]:
        remedy = "the key and the value must have the same heads and length"
    elif heads % groups if groups != 0 else heads != 0:
        remedy = f"the query's {heads} heads must be a multiple of the key's {groups}"
    else:
        try:
            batch = broadcast(op, query[:-3], key[:-3], value[:-3])
            return (*batch, groups, heads // groups if groups != 0 else 1)
        except ShapeError:
            remedy = "the axes before the heads must broadcast"
    raise ShapeError(f"{op}: query {query}, key {key} and value {value} do not fit; {remedy}")


def _grouped_mask(op: str, spec: Spec, mask: TensorLike, scores: Shape, leading: Shape) -> Array:
    array, given = unpack(op, mask)
    _dtypes.require_kind(op, given.dtype, "bf", "mask")
    same_place(op, spec, given)
    require_broadcast(f"{op}'s mask", tuple(array.shape), scores)
    *batch, heads, length, keys = with_rank(array.shape, len(leading) + 1)
    shape = (*batch, *((1, 1) if heads == 1 else leading[-2:]), length, keys)
    return spec.xp.reshape(array if given.dtype.kind == "b" else spec.cast(array), shape)


def _in_groups(spec: Spec, x: Array, leading: Shape) -> Array:
    shape = tuple(x.shape)
    grouped = spec.xp.reshape(x, (*shape[:-3], *leading[-2:], *shape[-2:]))
    return stretched(spec, grouped, (*leading, *shape[-2:]))


def _run_as_rows(spec: Spec, x: Array) -> Array:
    return spec.xp.reshape(x, (*x.shape[:-3], 1, x.shape[-3], x.shape[-1]))


def _scaled(op: str, spec: Spec, query: Array, scale: Any) -> tuple[Array, float | None]:
    """The query, and the number that is left to scale it by."""
    if scale is None:
        return query, None
    if not is_symbolic(scale) and (t := traced_number(op, scale)) is not None:
        _dtypes.require_kind(op, t.dtype, "biuf", "scale")
        same_place(op, spec, t._spec)
        return query * spec.cast(t._array), 1.0
    value = number(op, "scale", scale, "bif")
    if not abs(value) < 2**127:
        raise ValueError(f"{op}: scale must be finite in float32, not {scale}; None is the usual")
    return query, float(value)


def attention(
    query: TensorLike,
    /,
    key: TensorLike,
    value: TensorLike,
    *,
    mask: TensorLike | None = None,
    causal: bool = False,
    scale: float | TensorLike | None = None,
) -> RawTensor:
    """`softmax(query @ key.mT * scale) @ value`, without ever holding all of the scores.

    The axes before the heads broadcast. A query that may attend to nothing gives zeros, and an inf
    or NaN in a key or value does not reach the queries that it is hidden from.

    Args:
        query: (..., heads, L, depth), or (L, depth).
        key: (..., groups, S, depth). `groups` divides `heads`, and each serves a run of them.
        value: (..., groups, S, width).
        mask: broadcasts to (..., heads, L, S). A bool mask is True where a query may attend, and a
            float mask is added to the scores.
        causal: also hide later keys. It lines up the last query with the last key, as a cache
            needs; PyTorch lines up the first.
        scale: a number, or a 0-d tensor, which gets its gradient. None means `1 / sqrt(depth)`.

    Returns:
        (..., heads, L, width). Integers give floats.

    >>> alike, value = rawt.zeros((1, 2, 4)), rawt.asarray([[[2.0], [4.0]]])
    >>> rawt.attention(alike, alike, value, causal=True).tolist()
    [[[2.0], [3.0]]]
    """
    op = "attention"
    query, key, value, mask = in_one_place(op, (query, key, value, mask))
    operands = query, tensor(op, key), tensor(op, value)
    is_number = scale is None or type(scale) is float  # a tensor scales the query before the step
    (q, k, v), spec, result = all_as_floats(op, *operands, keeps_halves=is_number)
    result = spec.backend.autocast_spec(result)
    leading = _leading_shape(op, tuple(q.shape), tuple(k.shape), tuple(v.shape))
    heads = (*leading[:-2], leading[-2] * leading[-1])[: max(q.ndim, k.ndim, v.ndim) - 2]
    (q, factor), causal = _scaled(op, spec, q, scale), as_flag(op, "causal", causal)
    rows, keys = (*heads, q.shape[-2]), k.shape[-2]
    shape = (*rows, v.shape[-1])
    spec.require_room(op, shape)
    with spec.quiet():
        allowed = (
            None if mask is None else _grouped_mask(op, spec.working, mask, (*rows, keys), leading)
        )
        if 0 in shape or keys == 0:
            return blank(result, shape, q, k, v)
        lead = keys - rows[-1] if causal else None
        q = _in_groups(spec, q, leading)
        k, v = (_in_groups(spec, x, (*leading[:-1], 1)) for x in (k, v))
        if is_within(rows[-1], 1):  # it sees every key, and a run of heads makes one matrix
            q, lead = _run_as_rows(spec, q), None
            allowed = None if allowed is None else _run_as_rows(spec, allowed)
        attend: Any = attended_by_chunk if spec.memory.is_lazy else attended
        mixed = in_floats(spec, attend, q, k, v, allowed, lead, factor)
        return new(result.cast(spec.xp.reshape(mixed, shape)), result)
