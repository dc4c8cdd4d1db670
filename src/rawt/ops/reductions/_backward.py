"""The backward steps of extremes, and of products, which hold at zeros too."""

from __future__ import annotations

from math import inf

from rawt._core.kernel import Kernel
from rawt._core.shortcuts import known_between
from rawt._core.spec import Spec
from rawt._core.summing import terms
from rawt._typing import Array, Shape
from rawt.ops._shared.axes import along
from rawt.ops._shared.scaling import float_range


@Kernel
def winners(spec: Spec, x: Array, y: Array, axes: Shape, is_max: bool) -> Array:
    """Where `x` is its lane's extreme `y`.

    A compiler may work `x` out again and round it otherwise, so there one is also found by place.
    """
    xp, wins = spec.xp, spec.xp.equal(x, y)
    if not axes or not spec.tracing.is_compiling():
        return wins
    order, rank = (*[k for k in range(x.ndim) if k not in axes], *axes), x.ndim - len(axes)
    moved, length = xp.permute_dims(x, order), terms(x.shape, axes)
    lanes = xp.reshape(moved, (*moved.shape[:rank], length))
    places = (xp.argmax if is_max else xp.argmin)(lanes, axis=rank)
    is_first = spec.indices.arange(length) == spec.indices.cast(places)[..., None]
    back = tuple(map(order.index, range(x.ndim)))
    return wins | xp.permute_dims(xp.reshape(is_first, tuple(moved.shape)), back)


def _delayed(spec: Spec, products: Array, axis: int) -> Array:
    """Running products that each leave out their last factor."""
    ones = spec.full(tuple(along(products, axis, slice(0, 1)).shape), 1)
    return spec.xp.concat([ones, along(products, axis, slice(0, -1))], axis=axis)


def products_of_others(spec: Spec, x: Array, axis: int) -> Array:
    xp = spec.xp
    before, after = (
        _delayed(spec, xp.cumulative_prod(lanes, axis=axis), axis)
        for lanes in (x, xp.flip(x, axis=(axis,)))
    )
    return xp.multiply(before, xp.flip(after, axis=(axis,)))


def totals_from_the_end(spec: Spec, x: Array, axis: int) -> Array:
    xp = spec.xp
    return xp.flip(xp.cumulative_sum(xp.flip(x, axis=(axis,)), axis=axis), axis=(axis,))


@Kernel
def cumulative_prod_backward(spec: Spec, g: Array, x: Array, y: Array, axis: int) -> Array:
    """`y` is the running products of `x`. Where one is 0, no factor can be divided out."""
    xp = spec.xp
    if known_between(spec.real, xp.abs(y), 2.0 ** (24 - float_range(spec)[1]), inf):
        return xp.divide(totals_from_the_end(spec, xp.multiply(g, y), axis), x)
    totals = decayed_totals(spec, g, along(x, axis, slice(1, None)), axis)
    return xp.multiply(totals, _delayed(spec, y, axis))


def decayed_totals(spec: Spec, g: Array, factors: Array, axis: int) -> Array:
    """From the end, each total is `g` plus a factor times the next total."""
    # `g[i]` takes in `g[i + reach]` times the factors between, and the reach doubles.
    xp, reach, length = spec.xp, 1, g.shape[axis]
    while reach < length:
        early, late = slice(0, length - reach), slice(reach, None)
        taken = xp.add(along(g, axis, early), xp.multiply(factors, along(g, axis, late)))
        g = xp.concat([taken, along(g, axis, slice(length - reach, None))], axis=axis)
        if 2 * reach < length:
            first = along(factors, axis, slice(0, length - 2 * reach))
            factors = xp.multiply(first, along(factors, axis, late))
        reach *= 2
    return g


def _shares_of_lanes(spec: Spec, axis: int, g: Array, x: Array, y: Array) -> Array:
    """Each weight is a product of ratios of at most 1. Totals of nothing but -inf have none."""
    xp = spec.xp
    with spec.quiet():
        safe = xp.where(y == -inf, spec.constant(0), y)
        ratios = xp.exp(along(y, axis, slice(0, -1)) - along(safe, axis, slice(1, None)))
        return xp.exp(xp.subtract(x, safe)) * decayed_totals(spec, g, ratios, axis)


@Kernel
def running_log_totals_backward(spec: Spec, g: Array, x: Array, y: Array, axis: int) -> Array:
    return spec.scheduler.map_lanes(_shares_of_lanes, spec, axis, g, x, y)
