"""Means that do not overflow on the way, and that give a constant back unchanged.

The summary of some lanes is their total, a shrunken total that stands in where that overflows, and
their mean if all parts so far agree on it, or else NaN. If NaN is skipped, the number of other
elements comes fourth.
"""

from __future__ import annotations

from functools import partial
from math import nan, prod
from typing import Any

from rawt import _dtypes
from rawt._core.kernel import Kernel, Shortcut
from rawt._core.scheduling.reducing import ReductionJob, Summary, add_summaries
from rawt._core.shortcuts import may_hold_true
from rawt._core.spec import Spec
from rawt._core.summing import terms
from rawt._typing import Array, Shape
from rawt.ops._shared.reducing import run_reduction
from rawt.ops._shared.scaling import averaged, float_range, headroom, may_have_overflowed
from rawt.ops.statistics._gaps import count_numbers, zeroed

FEW_ELEMENTS = 2**12  # up to here, widening costs less than checking for overflow and rounding
_SAMPLE = 16  # elements of a lane that show it not to be constant, although some may be NaN


def average(spec: Spec, axes: Shape | None, count: int, keepdims: bool, x: Array) -> Array:
    total = spec.xp.sum(x, axis=axes, dtype=spec.native, keepdims=bool(keepdims))
    return spec.xp.divide(total, spec.count(count))


def lane_means(spec: Spec, axes: Shape, x: Array) -> Array:
    return average(spec, axes, terms(x.shape, axes), True, x)


def _is_rounding_of(spec: Spec, means: Array, distances: Array) -> Array:
    """Whether a sum's rounding could have put `means` at these real distances from a constant."""
    return (distances > 0) & (distances <= spec.xp.abs(means) * 2.0 ** (10 - float_range(spec)[0]))


def ends_of_lanes(x: Array, axes: Shape) -> tuple[Array, Array]:
    starts: list[Any] = [slice(None)] * x.ndim
    ends = starts.copy()
    for axis in axes:
        starts[axis], ends[axis] = 0, -1
    return x[(*starts, ...)], x[(*ends, ...)]


@Shortcut
def has_equal_ends(spec: Spec, x: Array, axes: Shape) -> bool:
    """Whether some lane ends as it starts. `x` can be read."""
    first, last = ends_of_lanes(x, axes)
    return bool(spec.xp.any(first == last))


def doubtful_lanes(spec: Spec, x: Array, axes: Shape, means: Array) -> Array:
    """Which may be constants that their means have missed, to judge by their ends."""
    first, last = ends_of_lanes(x, axes)
    means = spec.xp.reshape(means, tuple(first.shape))
    distances = spec.xp.abs(spec.xp.subtract(spec.cast(first), means))
    return (first == last) & _is_rounding_of(spec, means, distances)


def may_have_missed_a_constant(spec: Spec, x: Array, axes: Shape, means: Array) -> bool:
    """For `x` that can be read."""
    return has_equal_ends(spec, x, axes) and bool(spec.xp.any(doubtful_lanes(spec, x, axes, means)))


def _deviations(spec: Spec, x: Array, gaps: Array | None, centre: Array) -> Array:
    deviations = spec.xp.subtract(spec.cast(spec.tracing.detach(x)), centre)
    return deviations if gaps is None else spec.xp.where(gaps, spec.constant(0), deviations)


def _may_be_constant(spec: Spec, x: Array, gaps: Array | None, axes: Shape, means: Array) -> bool:
    if not spec.tracing.can_read(x):
        return True
    if gaps is None:
        return may_have_missed_a_constant(spec, x, axes, means)
    key, wanted = [slice(None)] * x.ndim, _SAMPLE
    for axis in axes[::-1]:
        key[axis], wanted = slice(0, wanted), -(-wanted // x.shape[axis])
    xp, sample, holes = spec.xp, x[tuple(key)], gaps[tuple(key)]
    farthest = xp.max(xp.abs(_deviations(spec, sample, holes, means)), axis=axes, keepdims=True)
    is_unseen = xp.all(holes, axis=axes, keepdims=True) & ~xp.isnan(means)
    return may_hold_true(spec, is_unseen | _is_rounding_of(spec, means, farthest))


def _refined(
    spec: Spec, x: Array, gaps: Array | None, axes: Shape, means: Array, count: Array
) -> Array:
    """A second pass, which finds how far the means are off wherever that is all it could find.

    Lanes that vary keep the digits of a plain sum.
    """
    xp, zero = spec.xp, spec.constant(0)
    # No compiler fuses the division that gave the means into a step beyond this choice.
    is_finite = xp.isfinite(means)
    centre = xp.where(is_finite, means, zero)
    deviations = _deviations(spec, x, gaps, spec.tracing.detach(centre))
    is_near = xp.abs(deviations) <= xp.abs(centre) * 2.0 ** (10 - float_range(spec)[0])
    offset = xp.sum(xp.where(is_near, deviations, spec.constant(nan)), axis=axes, keepdims=True)
    offset = xp.divide(offset, count)
    return xp.where(is_finite & xp.isfinite(offset), xp.add(centre, offset), means)


def _quotient(shrink: float, spec: Spec, total: Array, shrunken: Array, count: Array) -> Array:
    xp = spec.xp
    return xp.where(
        xp.isfinite(total), xp.divide(total, count), xp.divide(shrunken, count * shrink)
    )


def _summary(shrink: float, skips: bool, spec: Spec, x: Array, axes: Shape) -> list[Array]:
    xp, (x, gaps) = spec.xp, zeroed(spec, x) if skips else (x, None)
    counts = [count_numbers(spec, gaps, axes)] if skips else []
    count = spec.cast(counts[0]) if skips else spec.count(terms(x.shape, axes))
    total = xp.sum(x, axis=axes, dtype=spec.native, keepdims=True)
    if shrink == 1 or not may_have_overflowed(spec, total):
        shrunken, means = total * shrink, xp.divide(total, count)
    else:
        shrunken = xp.sum(spec.cast(x) * shrink, axis=axes, keepdims=True)
        means = _quotient(shrink, spec, total, shrunken, count)
    if _may_be_constant(spec, x, gaps, axes, means):
        means = _refined(spec, x, gaps, axes, means, count)
    return [total, shrunken, means, *counts]


def _merge(spec: Spec, first: Summary, second: Summary) -> list[Array]:
    xp, mine, others = spec.xp, first.arrays[2], second.arrays[2]
    merged = add_summaries(spec, first, second)
    merged[2] = xp.where(mine == others, mine, spec.constant(nan))
    if len(merged) > 3:  # a part that is all NaN has no say
        merged[2] = xp.where(first.arrays[3] == 0, others, merged[2])
        merged[2] = xp.where(second.arrays[3] == 0, mine, merged[2])
    return merged


def _finish(shrink: float, spec: Spec, summary: Summary) -> Array:
    total, shrunken, agreed, *counts = summary.arrays
    if not may_hold_true(spec, differ := spec.xp.isnan(agreed)) or not spec.tracing.can_read(total):
        return agreed  # what cannot be read is not cut into parts
    count = spec.cast(counts[0]) if counts else spec.constant(float(summary.cells))
    return spec.xp.where(differ, _quotient(shrink, spec, total, shrunken, count), agreed)


def mean_job(op: str, spec: Spec, axes: Shape, count: int | None, skips: bool) -> ReductionJob:
    """`count` is the length of a lane, or None if no sum of the input can overflow."""
    shrink = 1 if count is None else headroom(count)
    steps = partial(_summary, shrink, skips), _merge, partial(_finish, shrink)
    return ReductionJob(op, *steps, axes, spec.dtype)


@Kernel
def careful_means(spec: Spec, x: Array, axes: Shape, can_overflow: bool, keepdims: bool) -> Array:
    job = mean_job("mean", spec, axes, terms(x.shape, axes) if can_overflow else None, False)
    return run_reduction(job, spec, x, keepdims)


def means_of(given: Spec, spec: Spec, x: Array, axes: Shape, keepdims: bool) -> Array:
    """In `spec` or wider, of an array of `given` that has elements."""
    wide, is_half = spec.widest, given.dtype in _dtypes.HALVES
    is_readable, is_lazy = (
        spec.tracing.can_read(x),
        spec.memory.is_lazy,
    )  # each chunk must be read once
    is_few = is_readable and prod(x.shape) <= FEW_ELEMENTS
    if is_few and (means := few_means(wide, x, axes, keepdims, wide is not spec)) is not None:
        return means
    count = terms(x.shape, axes)
    every = None if len(axes) == x.ndim else axes
    if wide is not spec and (is_few or not (is_readable or is_lazy or is_half)):
        return average(wide, every, count, keepdims, x)  # whose rounding does not show
    can_overflow = given.dtype.kind in "fc" and given.dtype is not _dtypes.float16
    if is_readable or (is_half and not is_lazy):
        plain = partial(average, spec, every, count, keepdims)
        means = averaged(spec, plain, x, count) if can_overflow else plain(x)
        if is_half or not may_have_missed_a_constant(spec, x, axes, means):
            return means
    return careful_means(spec, x, axes, can_overflow, keepdims)


@Shortcut
def few_means(spec: Spec, x: Array, axes: Shape, keepdims: bool, is_wider: bool) -> Array | None:
    """`means_of` a few elements that can be read, in fewer calls than the standard allows.

    Unless `spec` is wider than the result, the plain means must be seen to need no mending.
    """
    return None
