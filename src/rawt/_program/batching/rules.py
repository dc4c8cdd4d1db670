"""How each primitive takes a batch.

A rule is `(step, flags, size)`, where the flags mark the operands that have a batch axis. It gives
results that all have one, or None to decline. A kernel is then mapped through its definition.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod

from rawt._core.primitives import ELEMENTWISE, Fourier, LinearAlgebra, declared
from rawt._program.form import Type
from rawt._program.rewriting import Flags, Step, Values, spec_of, stacked
from rawt._program.tracing.backend import xp
from rawt._program.tracing.indexing import written
from rawt._program.tracing.tracer import Tracer, indexed
from rawt._typing import Array, Shape
from rawt.ops._shared.indices import checked_positions
from rawt.ops._shared.ordering import leading_count
from rawt.ops._shared.scatter import scattered
from rawt.ops.linalg.distances import all_pairs
from rawt.shapes._basic import replaced, with_rank

Rule = Callable[[Step, Flags, int], Values | None]
RULES: dict[str, Rule] = {}
_REDUCTIONS = ("all", "any", "max", "min", "prod", "sum")


def rule(*names: str) -> Callable[[Rule], Rule]:
    def add(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(" ".join(names).split(), function))
        return function

    return add


def at_front(x: Tracer, is_batched: bool, size: int) -> Array:
    return x if is_batched else spec_of(x).xp.broadcast_to(x, (size, *x.shape))


def of_rank(x: Tracer, rank: int) -> Array:
    """A batch, with axes of size 1 after its first, so that each member has `rank` axes."""
    return xp.reshape(x, (x.shape[0], *with_rank(x.shape[1:], rank)))


def _all_at_front(step: Step, flags: Flags, size: int) -> Values:
    return [at_front(x, flag, size) for x, flag in zip(step.operands, flags)]


def _on(step: Step, operands: Values, size: int) -> Values:
    return step.on(operands, [stacked(size, kind) for kind in step.types]).results()


def _shifted(axes: int | Sequence[int]) -> int | Shape:
    if isinstance(axes, int):
        return axes + (axes >= 0)
    return tuple([axis + (axis >= 0) for axis in axes])


@rule(*ELEMENTWISE, "as_rounded astype copy detach row_major_copy transfer")
def broadcasting(step: Step, flags: Flags, size: int) -> Values:
    rank = len(step.types[0].shape)
    return _on(step, [of_rank(x, rank) if f else x for x, f in zip(step.operands, flags)], size)


@rule(
    *[f"linalg.{name}" for name in declared(LinearAlgebra) if name != "solve"],
    "matrix_transpose revalued rawt.checked_positions rawt.determinant rawt.log_determinant",
    "rawt.by_transforms rawt.infinite_sums",
    "rawt.triangle rawt.best_of_lanes rawt.between_inverses",
    "rawt.lu_factors rawt.row_order rawt.squarings rawt.exponential rawt.exponential_slope",
    "rawt.attended rawt.attended_backward rawt.attended_by_chunk",
)
def _on_last_axes(step: Step, flags: Flags, size: int) -> Values:
    return _on(step, _all_at_front(step, flags, size), size)


@rule("guard guard_indices spoilt_with")
def _check(step: Step, flags: Flags, size: int) -> Values:
    """A member that fails a check fails the call."""
    return _on(step, [at_front(step.operands[0], flags[0], size), step.operands[1]], size)


@rule("position")
def _position(step: Step, flags: Flags, size: int) -> Values:
    return [checked_positions(*step.args)]


def _with_axes_shifted(step: Step) -> Step:
    name = "axes" if "axes" in step.named else "axis"
    return step.with_argument(name, _shifted(step.named.get(name, 0)))


@rule(
    *[f"fft.{name}" for name in declared(Fourier)],
    *_REDUCTIONS,
    "argmax argmin cumulative_prod cumulative_sum sort argsort flip",
    "concat stack take_along_axis rawt.sorted_values rawt.sorted_order rawt.scattered",
    "rawt.softmax_lanes rawt.log_softmax_lanes rawt.log_total rawt.label_losses rawt.spreads",
    "rawt.arithmetic_means rawt.power_norm rawt.cumulative_prod_backward rawt.winners",
    "rawt.window_view rawt.overlap_added rawt.running_extremes rawt.running_log_totals",
    "rawt.running_log_totals_backward rawt.smoothed_losses rawt.expected_losses",
)
def _along_axes(step: Step, flags: Flags, size: int) -> Values:
    operands, is_sort = _all_at_front(step, flags, size), step.name in ("sort", "argsort")
    if step.named.get("axis", step.named.get("axes")) is None and len(operands) == 1:
        x = of_rank(operands[0], max(operands[0].ndim - 1, 1))
        if step.name in _REDUCTIONS:  # over all axes
            step = step.with_argument("axis", tuple(range(1, x.ndim)))
            keeps = step.named.get("keepdims") and operands[0].ndim > 1
            return _on(step.with_argument("keepdims", bool(keeps)), [x], size)
        step = step.with_argument("axis", -is_sort)
    return _on(_with_axes_shifted(step), operands, size)


@rule("rawt.normalised")
def _normalised(step: Step, flags: Flags, size: int) -> Values | None:
    return None if any(flags[1:]) else _on(_with_axes_shifted(step), step.operands, size)


@rule("reshape")
def _reshape(step: Step, flags: Flags, size: int) -> Values:
    return [xp.reshape(step.operands[0], (size, *step.types[0].shape))]


@rule("broadcast_to")
def _broadcast_to(step: Step, flags: Flags, size: int) -> Values:
    shape = step.types[0].shape
    return [xp.broadcast_to(of_rank(step.operands[0], len(shape)), (size, *shape))]


@rule("permute_dims")
def _permute_dims(step: Step, flags: Flags, size: int) -> Values:
    x, axes = step.args
    return [xp.permute_dims(x, (0, *[axis % len(axes) + 1 for axis in axes]))]


@rule("moveaxis")
def _moveaxis(step: Step, flags: Flags, size: int) -> Values:
    x, *axes = step.args
    return [xp.moveaxis(x, *[axis + (axis >= 0) for axis in axes])]


def _as_matrices(step: Step, flags: Flags) -> Values:
    """The two operands of a product, whose leading axes then broadcast."""
    left, right = step.operands
    left = left[..., None, :] if left.ndim - flags[0] == 1 else left
    right = right[..., None] if right.ndim - flags[1] == 1 else right
    rank = max(left.ndim - flags[0], right.ndim - flags[1])
    return [of_rank(x, rank) if flag else x for x, flag in zip((left, right), flags)]


@rule("matmul rawt.widened_product rawt.substituted linalg.solve")
def _product(step: Step, flags: Flags, size: int) -> Values:
    """Where all share one matrix, the members are more rows or columns for one call."""
    (left, right), (kind,) = _as_matrices(step, flags), step.types

    def made(left: Tracer, right: Tracer, shape: Shape) -> Tracer:
        return step.on([left, right], [Type(shape, kind.spec)]).results()[0]

    rows, columns = left.shape[-2], right.shape[-1]
    if right.ndim == 2 and step.name in ("matmul", "rawt.widened_product"):
        count = prod(left.shape[:-1])
        result = made(xp.reshape(left, (count, left.shape[-1])), right, (count, columns))
    elif left.ndim == 2:
        count, moved = prod(right.shape[:-2]) * columns, xp.moveaxis(right, right.ndim - 2, 0)
        result = made(left, xp.reshape(moved, (right.shape[-2], count)), (rows, count))
        result = xp.moveaxis(xp.reshape(result, (rows, *moved.shape[1:])), 0, right.ndim - 2)
    else:
        batch = (size, *kind.shape[: max(left.ndim, right.ndim) - 3])
        if step.name == "linalg.solve":  # or it might be taken for a batch of vectors
            right = xp.broadcast_to(right, (*batch, *right.shape[-2:]))
        result = made(left, right, (*batch, rows, columns))
    return [xp.reshape(result, (size, *kind.shape))]


@rule("rawt.distances")
def _distances(step: Step, flags: Flags, size: int) -> Values:
    a, b = _as_matrices(step, flags)
    return [all_pairs(spec_of(a), a, b, step.named["p"])]


@rule("rawt.affine_map rawt.narrow_product")
def _affine_map(step: Step, flags: Flags, size: int) -> Values | None:
    return None if any(flags[1:]) else _on(step, step.operands, size)


@rule("map_windows")
def _windows(step: Step, flags: Flags, size: int) -> Values | None:
    if any(flags[1:]):
        return None
    x, *weights = step.operands
    count = size * x.shape[1]
    types = [Type((count, *kind.shape[1:]), kind.spec) for kind in step.types]
    results = step.on([xp.reshape(x, (count, *x.shape[2:])), *weights], types).results()
    return [xp.reshape(y, (size, *kind.shape)) for y, kind in zip(results, step.types)]


@rule("take")
def _take(step: Step, flags: Flags, size: int) -> Values:
    (x, positions), (kind,) = step.operands, step.types
    spec, axis = spec_of(x), step.named["axis"] % len(kind.shape)
    if not flags[1]:
        return [spec.xp.take(x, positions, axis=axis + 1)]
    count = positions.shape[1]
    if flags[0]:  # the members are laid end to end
        length, x = x.shape[axis + 1], xp.moveaxis(x, 0, axis)
        x = xp.reshape(x, replaced(kind.shape, axis, size * length))
        positions = positions + spec.indices.arange(size)[:, None] * length
    taken = spec.xp.take(x, xp.reshape(positions, (size * count,)), axis=axis)
    return [xp.moveaxis(xp.reshape(taken, replaced(kind.shape, axis, size, count)), axis, 0)]


@rule("searchsorted")
def _searchsorted(step: Step, flags: Flags, size: int) -> Values:
    table, values = step.operands
    if not flags[0]:
        return _on(step, step.operands, size)
    spec, shape = spec_of(table), (size, step.types[0].size)
    sought = xp.reshape(at_front(values, flags[1], size), shape)

    def comes_first(places: Tracer) -> Array:
        entries = spec.xp.take_along_axis(table, places, axis=1)
        is_right = step.kwargs.get("side") == "right"
        low, high = (sought, entries) if is_right else (entries, sought)
        is_less = spec.xp.less(low, high) | (
            spec.xp.equal(low, low) & spec.xp.not_equal(high, high)
        )
        return ~is_less if is_right else is_less  # NaN comes last

    length = table.shape[1]
    found = leading_count(spec.indices, shape, length, comes_first) if length else None
    found = spec.indices.zeros(shape) if found is None else found
    return [xp.reshape(found, (size, *step.types[0].shape))]


def _flat_places(key: Sequence[object], shape: Shape, x: Tracer, size: int) -> Array:
    """For each member, the row-major positions of the elements at a key."""
    whole = spec_of(x).indices
    places = whole.zeros((size, 1))
    for entry, length in zip([entry for entry in key if entry is not None], shape):
        if isinstance(entry, slice):
            cells = range(length)[entry]
            own = (whole.arange(len(cells)) * cells.step + cells.start)[None, :]
        elif isinstance(entry, Tracer):
            own = xp.reshape(entry, (entry.type.size, 1))
        else:
            assert isinstance(entry, int)
            own = whole.full((1, 1), entry % length)
        places = places[:, :, None] * length + own[:, None, :]
        places = xp.reshape(places, (size, prod(places.shape[1:])))
    return places


@rule("index")
def _index(step: Step, flags: Flags, size: int) -> Values:
    (x, key), shape = step.args, (size, *step.types[0].shape)
    if not any(flags[1:]):
        return [indexed(x, (slice(0, size, 1), *key), shape)]
    spec, member = spec_of(x), x.shape[flags[0] :]
    places = _flat_places(key, member, x, size)
    if flags[0]:
        places = places + spec.indices.arange(size)[:, None] * prod(member)
    cells = spec.xp.take(xp.reshape(x, (x.type.size,)), xp.reshape(places, (prod(shape),)), axis=0)
    return [xp.reshape(cells, shape)]


@rule("write")
def _write(step: Step, flags: Flags, size: int) -> Values:
    (x, key, values), member = step.args, step.types[0].shape
    part = tuple([len(range(n)[one]) for one, n in zip(key, member) if type(one) is slice])
    x, values = at_front(x, flags[0], size), values if flags[-1] else values[None, ...]
    values = of_rank(values, len(part))
    if not any(flags[1:-1]):
        return [written(x, (slice(0, size, 1), *key), values)]
    values = xp.reshape(xp.broadcast_to(values, (size, *part)), (size, prod(part)))
    lanes, places = xp.reshape(x, (size, prod(member))), _flat_places(key, member, x, size)
    return [xp.reshape(scattered(spec_of(x), lanes, places, values, 1, None), x.shape)]
