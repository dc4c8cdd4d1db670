"""Where a quantile lies among sorted cells, and the cells that lie there.

Lanes are the rows of a matrix, and `levels` is a row of the wanted quantiles. Ranks have a column
for each level, and a row for each lane or one for them all.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from rawt._core.kernel import Kernel
from rawt._core.primitives import Primitives
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops._shared.axes import stretched
from rawt.ops._shared.hosting import has_double, sent
from rawt.ops._shared.ordering import leading_count, sorted_order, sorted_values
from rawt.ops._shared.scaling import float_range
from rawt.ops.statistics._places import split_product


class Method(NamedTuple):
    # From (xp, (n - less) * q, q), the place among n sorted cells. Each rounds as NumPy's does.
    place: Callable[[Primitives, Array, Array], Array]
    less: int = 0
    jumps: bool = False  # the place is a multiple of a half
    picks: bool = False  # it is whole, so the result is one of the cells


def _plotting_position(alpha: float, beta: float, xp: Primitives, p: Array, q: Array) -> Array:
    return p + (q * (1 - alpha - beta) + alpha) - 1


def _midway(xp: Primitives, place: Array) -> Array:
    return (xp.floor(place) + xp.ceil(place)) * 0.5


_picking = partial(Method, jumps=True, picks=True)

METHODS = {
    "linear": Method(lambda xp, p, q: p, less=1),
    "lower": _picking(lambda xp, p, q: xp.floor(p), less=1),
    "higher": _picking(lambda xp, p, q: xp.ceil(p), less=1),
    "nearest": _picking(lambda xp, p, q: xp.round(p), less=1),
    "midpoint": Method(lambda xp, p, q: _midway(xp, p), less=1, jumps=True),
    "inverted_cdf": _picking(lambda xp, p, q: xp.ceil(p - 1)),
    "averaged_inverted_cdf": Method(lambda xp, p, q: _midway(xp, p - 1) + 0.5, jumps=True),
    "closest_observation": _picking(lambda xp, p, q: xp.round(p) - 1),
    "interpolated_inverted_cdf": Method(partial(_plotting_position, 0, 1)),
    "hazen": Method(partial(_plotting_position, 0.5, 0.5)),
    "weibull": Method(partial(_plotting_position, 0, 0)),
    "median_unbiased": Method(partial(_plotting_position, 1 / 3, 1 / 3)),
    "normal_unbiased": Method(partial(_plotting_position, 3 / 8, 3 / 8)),
}


def neighbours(spec: Spec, method: Method, counts: Array, levels: Array) -> tuple[Array, Array]:
    """The rank below each quantile, then those above unless `method` picks; and the fractions."""
    whole = spec.indices
    start = whole.xp.where(levels == 1, counts, whole.constant(0))  # float32 may not hold the count
    place = method.place(spec.xp, (spec.cast(counts) - method.less) * levels, levels)
    return _around(spec, method, counts, start, place)


def neighbours_without_double(
    spec: Spec, method: Method, counts: Array, levels: Array
) -> tuple[Array, Array]:
    """`neighbours` as float64 would find them, for float64 `levels` on the host."""
    factors = spec.indices.xp.maximum(counts - method.less, spec.indices.constant(0))
    start, rest = split_product(spec, factors, levels, method.jumps)
    place = method.place(spec.xp, rest, sent("quantile", spec, levels))
    return _around(spec, method, counts, start, place)


def _around(
    spec: Spec, method: Method, counts: Array, start: Array, place: Array
) -> tuple[Array, Array]:
    """`neighbours` of a `place` that is counted from the rank `start`."""
    xp, whole, first = spec.xp, spec.indices, -spec.cast(start)
    last = whole.xp.maximum(counts - 1, whole.constant(0))
    place = xp.where(place >= first, place, first)
    steps = xp.floor(spec.tracing.detach(place))
    below = whole.xp.minimum(whole.cast(steps), last - start) + start
    share = xp.where(below < last, place - steps, spec.constant(0))
    if method.picks:
        return below, share
    return whole.xp.concat([below, whole.xp.minimum(below + 1, last)], axis=1), share


def at_ranks(spec: Spec, ordered: Array, ranks: Array) -> Array:
    ranks = stretched(spec.indices, ranks, (ordered.shape[0], ranks.shape[1]))
    return spec.xp.take_along_axis(ordered, ranks, axis=1)


@Kernel
def ranked_cells(spec: Spec, lanes: Array, ranks: Array) -> Array:
    """What each lane would have at `ranks` if it were sorted, with NaN last."""
    return at_ranks(spec, sorted_values(spec, lanes, 1, False), ranks)


def _count_below(spec: Spec, ordered: Array, levels: Array) -> Array:
    """A binary search in each lane, whose last cell is below no level. 0 is below them all."""

    def is_below(places: Array) -> Array:
        probed = spec.xp.take_along_axis(ordered, places, axis=1)
        return (probed < levels) | (probed == 0)

    length, whole = ordered.shape[1], spec.indices
    found = leading_count(whole, (ordered.shape[0], levels.shape[1]), length, is_below)
    return whole.xp.minimum(found, whole.count(length - 1))


def weighed_cells(
    spec: Spec, shares: Spec, lanes: Array, weights: Array, levels: Array
) -> tuple[Array, Array]:
    """The first cells whose share of the weight reaches `levels`, and which lanes weigh nothing."""
    wide, order = spec.widest, sorted_order(spec, lanes, 1, False)
    running = wide.xp.cumulative_sum(wide.xp.take_along_axis(weights, order, axis=1), axis=1)
    totals = running[:, -1:]
    # A share that falls short of a level only by the rounding of its sum has reached it.
    length = wide.count(lanes.shape[1]) if has_double(spec) else wide.constant(4)
    slack = (length + 1) * 2.0 ** -float_range(wide)[0]
    parts = wide.xp.divide(running, totals)
    parts = wide.xp.minimum(
        parts + parts * wide.xp.minimum(slack, (1 - parts) * 0.5), wide.constant(1)
    )
    ranks = _count_below(shares, shares.cast(parts), levels)
    return at_ranks(spec, lanes, at_ranks(spec.indices, order, ranks)), totals == 0
