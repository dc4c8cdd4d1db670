"""Where a quantile lies among sorted cells, and the cells that lie there.

Lanes are the rows of a matrix, and `levels` is a row of the wanted quantiles. Ranks have a column
for each level, and a row for each lane or one for them all.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from rawt._backends.primitives import Primitives
from rawt._backends.spec import Spec
from rawt._core.kernel import Kernel
from rawt._typing import Array
from rawt.ops._shared.axes import stretched
from rawt.ops._shared.hosting import has_double
from rawt.ops._shared.ordering import sorted_order, sorted_values
from rawt.ops._shared.scaling import float_range
from rawt.shapes._sizes import is_within

_LONGEST_LANE = 2**31  # that a symbolic size is taken to allow


class Method(NamedTuple):
    # From (xp, n, q), the place among n sorted cells. Each rounds as NumPy's does.
    place: Callable[[Primitives, Array, Array], Array]
    picks: bool = False  # the place is whole, so the result is one of the cells


def _plotting_position(alpha: float, beta: float, xp: Primitives, n: Array, q: Array) -> Array:
    return n * q + (q * (1 - alpha - beta) + alpha) - 1


def _midway(xp: Primitives, place: Array) -> Array:
    return (xp.floor(place) + xp.ceil(place)) * 0.5


METHODS = {
    "linear": Method(lambda xp, n, q: (n - 1) * q),
    "lower": Method(lambda xp, n, q: xp.floor((n - 1) * q), True),
    "higher": Method(lambda xp, n, q: xp.ceil((n - 1) * q), True),
    "nearest": Method(lambda xp, n, q: xp.round((n - 1) * q), True),
    "midpoint": Method(lambda xp, n, q: _midway(xp, (n - 1) * q)),
    "inverted_cdf": Method(lambda xp, n, q: xp.ceil(n * q - 1), True),
    "averaged_inverted_cdf": Method(lambda xp, n, q: _midway(xp, n * q - 1) + 0.5),
    "closest_observation": Method(lambda xp, n, q: xp.round(n * q) - 1, True),
    "interpolated_inverted_cdf": Method(partial(_plotting_position, 0, 1)),
    "hazen": Method(partial(_plotting_position, 0.5, 0.5)),
    "weibull": Method(partial(_plotting_position, 0, 0)),
    "median_unbiased": Method(partial(_plotting_position, 1 / 3, 1 / 3)),
    "normal_unbiased": Method(partial(_plotting_position, 3 / 8, 3 / 8)),
}


def neighbours(spec: Spec, method: Method, counts: Array, levels: Array) -> tuple[Array, Array]:
    """The rank below each quantile, then those above unless `method` picks; and the fractions."""
    xp, whole, zero = spec.xp, spec.indices, spec.constant(0)
    last = whole.xp.maximum(counts - 1, whole.constant(0))
    place = method.place(xp, spec.cast(counts), levels)
    place = xp.where(place >= 0, place, zero)
    below = whole.xp.minimum(whole.cast(xp.floor(spec.backend.detach(place))), last)
    below = whole.xp.where(levels == 1, last, below)  # float32 may not hold the count
    share = xp.where(below < last, place - spec.cast(below), zero)
    if method.picks:
        return below, share
    return whole.xp.concat([below, whole.xp.minimum(below + 1, last)], axis=1), share


def _at_ranks(spec: Spec, ordered: Array, ranks: Array) -> Array:
    ranks = stretched(spec.indices, ranks, (ordered.shape[0], ranks.shape[1]))
    return spec.xp.take_along_axis(ordered, ranks, axis=1)


@Kernel
def ranked_cells(spec: Spec, lanes: Array, ranks: Array) -> Array:
    """What each lane would have at `ranks` if it were sorted, with NaN last."""
    return _at_ranks(spec, sorted_values(spec, lanes, 1, False), ranks)


def _count_below(spec: Spec, ordered: Array, levels: Array) -> Array:
    """A binary search in each lane, whose last cell is below no level. 0 is below them all."""
    xp, whole, length = spec.xp, spec.indices, ordered.shape[1]
    step, last = 1, whole.count(length - 1)
    while not is_within(length, 2 * step) and step < _LONGEST_LANE // 2:
        step *= 2
    found = whole.zeros((ordered.shape[0], levels.shape[1]))
    while step:
        probed = xp.take_along_axis(ordered, xp.minimum(found + (step - 1), last), axis=1)
        found = xp.where((probed < levels) | (probed == 0), found + step, found)
        step //= 2
    return xp.minimum(found, last)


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
    return _at_ranks(spec, lanes, _at_ranks(spec.indices, order, ranks)), totals == 0
