"""Sending values to the cells that indices name, along one axis."""

from __future__ import annotations

from functools import partial
from math import prod

from rawt._core.kernel import Kernel, Overwriting
from rawt._core.shortcuts import may_hold_true
from rawt._core.spec import Spec
from rawt._core.strides import flat_positions
from rawt._core.summing import SAFE_RUN
from rawt._typing import Array
from rawt.ops._shared.axes import flat, stretched
from rawt.ops._shared.hosting import has_double
from rawt.ops._shared.scaling import with_gradient_of
from rawt.shapes._basic import replaced
from rawt.shapes._sizes import is_symbolic, is_within

FOLDS = {"add": "add", "multiply": "multiply", "min": "minimum", "max": "maximum"}
MOST_PLAIN_ADDITIONS = 2**16  # of slices of a gradient, which a kernel may add in their own dtype
_LONGEST_RUN = 2**31  # that a symbolic size is taken to allow


def _fold_runs(spec: Spec, reduce: str, keys: Array, values: Array, longest: int) -> Array:
    """Leave each run's total in its last cell, doubling the reach at every pass.

    Runs never mix, so a large value in one cannot cost another its precision.
    """
    xp, fold, reach = spec.xp, getattr(spec.xp, FOLDS[reduce]), 1
    # A symbolic size may be too short to slice, and XLA would fuse slices into 2**passes reads.
    gathers = is_symbolic(keys.shape[0]) or spec.tracing.is_compiling()
    while not is_within(longest, reach) and reach < _LONGEST_RUN:
        if gathers:
            places = spec.indices.arange(keys.shape[0]) - reach
            earlier = xp.maximum(places, spec.indices.constant(0))
            same_run = (xp.take(keys, earlier, axis=0) == keys) & (places >= 0)
            values = xp.where(same_run, fold(xp.take(values, earlier, axis=0), values), values)
        elif may_hold_true(spec, same_run := keys[reach:] == keys[:-reach]):
            folded = xp.where(same_run, fold(values[:-reach], values[reach:]), values[reach:])
            values = xp.concat([values[:reach], folded])
        else:
            break
        reach *= 2
    return values


@Kernel
def scatter_lanes(
    spec: Spec, axis: int, base: Array, indices: Array, values: Array, reduce: str | None
) -> Array:
    """`values` may be narrower than `base`, so that a kernel can widen them a little at a time."""
    if needs_ties_shared(spec, base, values, reduce):
        fixed = spec.tracing.detach(base), indices, spec.tracing.detach(values)
        return shared_among_ties(
            spec, axis, base, indices, values, _by_sorting(spec, axis, *fixed, reduce)
        )
    return _by_sorting(spec, axis, base, indices, values, reduce)


def _by_sorting(
    spec: Spec, axis: int, base: Array, indices: Array, values: Array, reduce: str | None
) -> Array:
    """The standard cannot assign by index: sort the writes, then let each cell look up its last."""
    xp, shape = spec.xp, tuple(base.shape)
    keys = flat_positions(spec, shape, indices, axis)
    order = xp.argsort(keys, stable=True)
    keys, values = (
        xp.take(keys, order, axis=0),
        xp.take(flat(spec, spec.cast(values)), order, axis=0),
    )
    cells, base = spec.indices.arange(prod(shape)), flat(spec, base)
    last = xp.maximum(
        spec.indices.cast(xp.searchsorted(keys, cells, side="right")) - 1, spec.indices.constant(0)
    )
    with spec.quiet():
        if reduce:
            values = _fold_runs(spec, reduce, keys, values, indices.shape[axis])
        sent = xp.take(values, last, axis=0)
        sent = getattr(xp, FOLDS[reduce])(base, sent) if reduce else sent
    return xp.reshape(xp.where(xp.take(keys, last, axis=0) == cells, sent, base), shape)


def needs_ties_shared(spec: Spec, base: Array, values: Array, reduce: str | None) -> bool:
    if reduce not in ("min", "max") or spec.dtype.kind != "f":
        return False
    return spec.tracing.may_need_gradient(base) or spec.tracing.may_need_gradient(values)


def shared_among_ties(
    spec: Spec, axis: int, base: Array, indices: Array, values: Array, extremes: Array
) -> Array:
    """`extremes`, whose gradient goes in equal shares to the elements that equal them."""
    xp, whole, zero = spec.xp, spec.indices, spec.constant(0)
    values, extremes = spec.cast(values), spec.tracing.detach(extremes)
    stays, wins = base == extremes, values == xp.take_along_axis(extremes, indices, axis=axis)
    ties = scatter_lanes(whole, axis, whole.cast(stays), indices, whole.cast(wins), "add")
    share = 1 / spec.cast(whole.xp.maximum(ties, whole.constant(1)))
    parts = xp.where(wins, values, zero) * xp.take_along_axis(share, indices, axis=axis)
    means = scatter_lanes(spec, axis, xp.where(stays, base, zero) * share, indices, parts, "add")
    return xp.where(xp.isinf(extremes), means, with_gradient_of(spec, means, extremes))


def _may_crowd(spec: Spec, base: Array, indices: Array, axis: int) -> bool:
    """False only if it is known that no element is sent more values than it can safely add."""
    writes = indices.shape[axis]
    if is_within(writes, SAFE_RUN):
        return False
    if not spec.tracing.can_read(indices) or 2 * writes > base.shape[axis]:
        return True  # or else widening would cost no more than finding out
    # Elements share counters, so that the count takes time for the writes alone.
    counters = 2 ** (prod(indices.shape) // 16).bit_length()
    positions = flat_positions(spec, tuple(base.shape), indices, axis)
    counts = count_bins(spec.indices, positions & (counters - 1), None, counters)
    return may_hold_true(spec, counts > SAFE_RUN)


def folding_spec(spec: Spec, base: Array, indices: Array, axis: int, reduce: str | None) -> Spec:
    """Kernels keep one running total for each element, except where there is no float64."""
    if reduce == "add" and spec.dtype.kind in "fc" and not is_within(indices.shape[axis], SAFE_RUN):
        wide = spec.widest
        if wide is not spec and has_double(spec) and _may_crowd(spec, base, indices, axis):
            return wide
    return spec.working if reduce else spec


def _in_lanes(reduce: str | None, spec: Spec, axis: int, *arrays: Array) -> Array:
    base, indices, values = arrays
    working = folding_spec(spec, base, indices, axis, reduce)
    with spec.quiet():
        return spec.cast(scatter_lanes(working, axis, working.cast(base), indices, values, reduce))


@Kernel
def scattered(
    spec: Spec, base: Array, indices: Array, values: Array, axis: int, reduce: str | None
) -> Array:
    """A copy of `base` with `values` sent to checked `indices`; all three match off `axis`."""
    if 0 in indices.shape:
        return spec.memory.copy(base)
    if spec.dtype.kind == "b" and reduce == "multiply":
        reduce = "min"
    values = spec.tracing.spoilt_with(values, indices)
    result = spec.scheduler.map_lanes(partial(_in_lanes, reduce), spec, axis, base, indices, values)
    return spec.tracing.spoilt_with(result, indices)


@Kernel
def count_bins(spec: Spec, bins: Array, weights: Array | None, length: int) -> Array:
    """`bins` has cells, all from 0 to `length - 1`."""
    if weights is None:
        weights = spec.xp.broadcast_to(spec.constant(1), tuple(bins.shape))
    return scattered(spec, spec.zeros((length,)), bins, weights, 0, "add")


@Overwriting
def slices_added(spec: Spec, base: Array, positions: Array, values: Array, axis: int) -> Array:
    """`base` with each slice of `values` added at its place in a vector of checked `positions`."""
    column = spec.xp.reshape(positions, replaced((1,) * base.ndim, axis, positions.shape[0]))
    return scattered(spec, base, stretched(spec, column, tuple(values.shape)), values, axis, "add")
