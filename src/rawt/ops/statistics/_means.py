"""Means that do not overflow on the way."""

from __future__ import annotations

from functools import partial

from rawt._backends import Spec
from rawt._backends.scheduling.reducing import ReductionJob, Summary, add_summaries
from rawt._backends.summing import terms
from rawt._typing import Array, Shape
from rawt.ops._shared.scaling import headroom, may_have_overflowed
from rawt.ops.statistics._gaps import count_numbers, zeroed


def average(spec: Spec, axes: Shape | None, count: int, keepdims: bool, x: Array) -> Array:
    total = spec.xp.sum(x, axis=axes, dtype=spec.native, keepdims=bool(keepdims))
    return spec.xp.divide(total, spec.count(count))


def lane_means(spec: Spec, axes: Shape, x: Array) -> Array:
    return average(spec, axes, terms(x.shape, axes), True, x)


def _totals(shrink: float, spec: Spec, x: Array, axes: Shape) -> list[Array]:
    """The sum, and a shrunken sum that stands in where that overflows."""
    total = spec.xp.sum(x, axis=axes, dtype=spec.native, keepdims=True)
    if shrink == 1 or not may_have_overflowed(spec, total):
        return [total, total * shrink]
    return [total, spec.xp.sum(spec.cast(x) * shrink, axis=axes, keepdims=True)]


def _totals_and_counts(shrink: float, spec: Spec, x: Array, axes: Shape) -> list[Array]:
    x, gaps = zeroed(spec, x)
    return [*_totals(shrink, spec, x, axes), count_numbers(spec, gaps, axes)]


def _mean_of_totals(shrink: float, spec: Spec, summary: Summary) -> Array:
    xp, (total, shrunken, *counts) = spec.xp, summary.arrays
    count = spec.cast(counts[0]) if counts else spec.constant(float(summary.cells))
    return xp.where(
        xp.isfinite(total), xp.divide(total, count), xp.divide(shrunken, count * shrink)
    )


def mean_job(op: str, spec: Spec, axes: Shape, count: int | None, skips: bool) -> ReductionJob:
    """`count` is the length of a lane, or None if no sum of the input can overflow."""
    shrink = 1 if count is None else headroom(count)
    summarise = partial(_totals_and_counts if skips else _totals, shrink)
    finish = partial(_mean_of_totals, shrink)
    return ReductionJob(op, summarise, add_summaries, finish, axes, spec.dtype, skips)
