"""The derivatives of reductions, running totals, sliding sums and softmax."""

from __future__ import annotations

from functools import partial
from math import inf, prod
from typing import Any

from rawt._core.spec import Spec
from rawt._core.summing import axes_of, terms
from rawt._program.derivatives.cotangents import masked
from rawt._program.derivatives.rules.elementwise import conjugated
from rawt._program.derivatives.rules.moves import inverse_order
from rawt._program.derivatives.rules.table import Flow, rule, rules
from rawt._program.rewriting import spec_of
from rawt._program.tracing.backend import xp
from rawt._typing import Array, Shape
from rawt.ops._shared.axes import along, places_along
from rawt.ops._shared.scatter import scattered
from rawt.ops.networks.filtering import filtered
from rawt.ops.reductions import _backward
from rawt.ops.reductions.running import running_extremes, takes_over
from rawt.ops.reductions.softmax import softmax_lanes
from rawt.ops.statistics.moments import arithmetic_means
from rawt.shapes._basic import reduced


def _axes(x: Array, axis: Any) -> Shape:
    return tuple([one % x.ndim for one in axes_of(axis, x.ndim)])


def _kept(result: Array, x: Array, axes: Shape) -> Array:
    """As it would be with `keepdims`."""
    return xp.reshape(result, reduced(x.shape, axes, True))


def _totals(x: Array, axes: Shape) -> Array:
    return xp.sum(x, axis=axes, keepdims=True) if axes else x


def _ratio(g: Array, size: Array) -> Array:
    """0 where the size is, as at the tip of a cone."""
    spec, is_zero = spec_of(size), size == 0
    return xp.where(is_zero, spec.constant(0), g / xp.where(is_zero, spec.constant(1), size))


@rule("sum", Flow.LANES)
def _sum(g: Array, y: Array, x: Array, axis: Any = None, **_: Any) -> Array:
    return _kept(g, x, _axes(x, axis))


@rule("prod", Flow.LANES)
def _prod(g: Array, y: Array, x: Array, axis: Any = None, **_: Any) -> Array:
    axes, x = _axes(x, axis), spec_of(g).cast(x)
    order = (*[one for one in range(x.ndim) if one not in axes], *axes)
    moved, rank = xp.permute_dims(x, order), x.ndim - len(axes)
    lanes = xp.reshape(moved, (*moved.shape[:rank], prod(moved.shape[rank:])))
    others = xp.reshape(_backward.products_of_others(spec_of(x), lanes, rank), moved.shape)
    return _kept(g, x, axes) * conjugated(xp.permute_dims(others, inverse_order(order)))


def _extreme(is_max: bool, g: Array, y: Array, x: Array, axis: Any = None, **_: Any) -> Any:
    """Ties share it equally. A lane with NaN has a gradient of NaN."""
    axes, spec = _axes(x, axis), spec_of(x)
    y = spec.tracing.detach(_kept(y, x, axes))
    wins, is_lost = _backward.winners(spec, spec.tracing.detach(x), y, axes, is_max), xp.isnan(y)
    count = xp.where(is_lost, y, _totals(spec.cast(wins), axes))
    return masked(wins | is_lost, _kept(g, x, axes) / count)


rules(Flow.LANES, {"max": partial(_extreme, True), "min": partial(_extreme, False)})


@rule("cumulative_sum", Flow.MOVES)
def _cumulative_sum(g: Array, y: Array, x: Array, axis: int, **_: Any) -> Array:
    return _backward.totals_from_the_end(spec_of(g), g, axis % x.ndim)


@rule("cumulative_prod", Flow.LANES)
def _cumulative_prod(g: Array, y: Array, x: Array, axis: int, **_: Any) -> Array:
    spec = spec_of(g)
    x, y = conjugated(spec.cast(x)), conjugated(y)
    return _backward.cumulative_prod_backward(spec, g, x, y, axis % x.ndim)


@rule("rawt.running_extremes", Flow.MOVES)
def _running_extremes(g: Array, y: Array, x: Array, axis: int, is_max: bool) -> Any:
    """Each result is the latest element that took over from those before it."""
    spec, whole, count = spec_of(g), spec_of(g).indices, x.shape[axis]
    before = xp.concat(
        [along(y, axis, slice(0, 1)), along(y, axis, slice(0, count - 1))], axis=axis
    )
    wins = takes_over(spec, is_max, before, x)
    places = xp.where(wins, places_along(spec, x.ndim, axis, count), whole.constant(0))
    places = running_extremes(whole, places, axis, True)
    is_chosen = wins | (places_along(spec, x.ndim, axis, count) == 0)
    return masked(is_chosen, scattered(spec, spec.zeros(x.shape), places, g, axis, "add"))


@rule("rawt.running_log_totals", Flow.LANES)
def _running_log_totals(g: Array, y: Array, x: Array, axis: int) -> Array:
    return _backward.running_log_totals_backward(spec_of(g), g, x, y, axis)


@rule("rawt.filtered")
def _filtered(g: Array, y: Array, a: Array, v: Array, start: int, count: int) -> Any:
    def of(x: Array, other: Array) -> Array:
        back = xp.flip(conjugated(other), axis=(0,))
        return filtered(spec_of(g), g, back, other.shape[0] - 1 - start, x.shape[0])

    return of(a, v), of(v, a)


@rule("rawt.arithmetic_means", Flow.LANES)
def _means(g: Array, y: Array, given: Spec, x: Array, axes: Shape, keepdims: bool) -> Any:
    return None, _kept(g, x, axes) / float(terms(x.shape, axes))


@rule("rawt.spreads", Flow.LANES)
def _spreads(
    g: Array, y: Array, given: Spec, x: Array, op: str, axes: Shape, correction: float, _: bool
) -> Any:
    spec, deviations = spec_of(x), x
    for _pass in range(2):  # the second takes out what rounding left of a large offset
        deviations = deviations - arithmetic_means(spec, spec, deviations, axes, True)
    g = _ratio(g, y) if op == "std" else g * 2
    return None, _kept(g / float(terms(x.shape, axes) - correction), x, axes) * deviations


@rule("rawt.power_norm", Flow.LANES, lambda step, varied: step.named["order"] == 2)
def _length(g: Array, y: Array, x: Array, op: str, axes: Shape, *_: Any) -> Any:
    y = _kept(y, x, axes)
    return masked(y != 0, _kept(g, x, axes) * (x / xp.where(y == 0, spec_of(y).constant(1), y)))


@rule("rawt.log_total", Flow.LANES)
def _log_total(g: Array, y: Array, x: Array, axes: Shape, keepdims: bool) -> Array:
    """The weights are scaled again, as `y` is rounded. A lane of nothing but -inf has none."""
    spec = spec_of(x)
    y = spec.tracing.detach(_kept(y, x, axes))
    weights = xp.exp(x - xp.where(y == -inf, spec.constant(0), y))
    return _ratio(_kept(g, x, axes), _totals(weights, axes)) * weights


@rule("rawt.softmax_lanes", Flow.LANES)
def _softmax(g: Array, y: Array, x: Array, axis: int) -> Array:
    return (g - _totals(g * y, (axis,))) * y


@rule("rawt.log_softmax_lanes", Flow.LANES)
def _log_softmax(g: Array, y: Array, x: Array, axis: int) -> Array:
    return g - xp.exp(y) * _totals(g, (axis,))


@rule("rawt.label_losses", Flow.LANES)
def _label_losses(g: Array, y: Array, logits: Array, labels: Array, axis: int) -> Array:
    spec, count = spec_of(logits), logits.shape[axis]
    classes = places_along(spec, logits.ndim, axis, count)
    return (softmax_lanes(spec, logits, axis) - spec.cast(classes == labels)) * g
