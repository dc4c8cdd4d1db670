"""Variances that neither overflow on the way nor mind a large offset.

The summary of some lanes is a scale, and in units of it: a centre, how far the mean lies from that,
and the variance. If NaN is skipped, the number of other cells comes fifth.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import nan
from typing import Any

from rawt import _dtypes
from rawt._core.casts import saturated
from rawt._core.kernel import Kernel
from rawt._core.operands import number
from rawt._core.scheduling.reducing import ReductionJob, Summary
from rawt._core.shortcuts import may_hold_true
from rawt._core.spec import Spec
from rawt._core.summing import terms
from rawt._typing import Array, Shape
from rawt.ops._shared.offsets import first_elements
from rawt.ops._shared.reducing import run_reduction
from rawt.ops._shared.scaling import float_range, power_of_two_near, root
from rawt.ops.statistics._gaps import count_numbers, zeroed
from rawt.ops.statistics._means import lane_means
from rawt.shapes._sizes import is_symbolic, is_within

Summarise = Callable[[Spec, Array, Shape], list[Array]]


def as_correction(op: str, correction: Any, ddof: Any) -> float:
    if type(ddof) is not int or ddof:
        ddof = number(op, "ddof", ddof, "bif")
        if ddof and correction:
            raise ValueError(f"{op}: ddof is another name for correction; pass only one of them")
    if type(correction) is float and not ddof:
        return correction
    return saturated(ddof or number(op, "correction", correction, "bif"), _dtypes.float64).real


def _about(
    means: Callable[[Array], Array], x: Array, centre: Array, present: Array | None
) -> tuple[Array, Array]:
    """The mean of the deviations from `centre`, and of their squares."""
    deviations = x - centre if present is None else x - centre * present
    return means(deviations), means(deviations * deviations)


def _moments(
    spec: Spec, x: Array, axes: Shape, means: Callable[[Array], Array], present: Array | None
) -> list[Array]:
    """`present` is 1 for the cells that count, or None if all do. `x` is 0 in the others."""
    xp, detach, top = spec.xp, spec.tracing.detach, float_range(spec)[1]
    if spec.tracing.can_read(x):
        centre = means(detach(x))
        offset, square = _about(means, x, centre, present)
        is_clear = square > 4 * offset * offset + 2.0 ** (40 - top)
        fits = square + centre * centre < 2.0 ** (top - 6)
        if not may_hold_true(spec, ~(is_clear & fits)):
            return [spec.full(tuple(centre.shape), 1), centre, offset, square - offset * offset]
    size = power_of_two_near(spec, xp.max(xp.abs(detach(x)), axis=axes, keepdims=True))
    least, most = spec.constant(2.0 ** -(top // 6)), spec.constant(2.0 ** (top // 4))
    scale = size / xp.minimum(xp.maximum(size, least), most)
    x = x * (1 / scale)
    # A second pass moves the centre to the float nearest the mean, so that nothing cancels.
    centre = means(detach(x))
    centre = centre + means(detach(x) - (centre if present is None else centre * present))
    offset, square = _about(means, x, centre, present)
    return [scale, centre, offset, square - offset * offset]


def moments(spec: Spec, x: Array, axes: Shape) -> list[Array]:
    return _moments(spec, spec.cast(x), axes, partial(lane_means, spec, axes), None)


def moments_of_numbers(spec: Spec, x: Array, axes: Shape) -> list[Array]:
    xp, (x, gaps) = spec.xp, zeroed(spec, x)
    counts = count_numbers(spec, gaps, axes)
    divisors = xp.maximum(counts, spec.constant(1))

    def means(values: Array) -> Array:
        return xp.divide(xp.sum(values, axis=axes, keepdims=True), divisors)

    return [*_moments(spec, x, axes, means, spec.cast(~gaps)), counts]


def wide_moments(spec: Spec, x: Array, axes: Shape) -> list[Array]:
    """`moments` for values much narrower than `spec`, which need no scale and no second centre."""
    x, means = spec.cast(x), partial(lane_means, spec, axes)
    # One pass about any of n cells loses at most n ulps of `spec`.
    is_short = is_within(terms(x.shape, axes), 2**16)
    centre = spec.tracing.detach(first_elements(x, axes) if is_short else means(x))
    offset, square = _about(means, x, centre, None)
    return [spec.full(tuple(centre.shape), 1), centre, offset, square - offset * offset]


def _rescaled(summary: Summary, scale: Array) -> tuple[Array, Array, Array]:
    own, centre, offset, variance = summary.arrays[:4]
    ratio = own / scale
    return centre * ratio, offset * ratio, variance * ratio * ratio


def _merge(spec: Spec, first: Summary, second: Summary) -> list[Array]:
    xp, scale = spec.xp, spec.xp.maximum(first.arrays[0], second.arrays[0])
    centre, offset, variance = _rescaled(first, scale)
    other_centre, other_offset, other_variance = _rescaled(second, scale)
    counts = [a + b for a, b in zip(first.arrays[4:], second.arrays[4:])]
    if counts:
        total = xp.maximum(counts[0], spec.constant(1))
        mine, others = first.arrays[4] / total, second.arrays[4] / total
        centre = xp.where(mine == 0, other_centre, centre)  # a lane of gaps has none of its own
    else:
        mine, others = (part.cells / (first.cells + second.cells) for part in (first, second))
    gap = (other_centre - centre) + (other_offset - offset)
    variance = variance * mine + other_variance * others + gap * gap * (mine * others)
    return [scale, centre, offset + gap * others, variance, *counts]


def _finish(is_std: bool, correction: float, spec: Spec, summary: Summary) -> Array:
    xp, (scale, _, _, variance, *counts) = spec.xp, summary.arrays
    variance = xp.where(variance <= 0, spec.constant(0), variance)
    cells: Any = summary.cells
    if counts or is_symbolic(cells):
        cells = counts[0] if counts else spec.count(cells)
        has_enough = cells > max(correction, 0)
        factor = cells / xp.where(has_enough, cells - correction, spec.constant(1))
        variance = xp.where(has_enough, variance * factor, spec.constant(nan))
    else:
        variance = variance * (cells / (cells - correction))
    return root(spec, variance) * scale if is_std else variance * scale * scale


def spread(
    op: str, summarise: Summarise, spec: Spec, x: Array, axes: Shape, correction: float, keep: bool
) -> Array:
    """`op` ends in "var" or "std". `x` has cells, and may be complex although `spec` is real."""
    xp, is_std = spec.xp, op.endswith("std")
    job = ReductionJob(
        op, summarise, _merge, partial(_finish, is_std, correction), axes, spec.dtype
    )
    if spec.backend.spec_of(op, x).dtype.kind != "c":
        return run_reduction(job, spec, x, keep)
    real, imag = (run_reduction(job, spec, part(x), keep) for part in (xp.real, xp.imag))
    if not is_std:
        return real + imag
    is_flat = (real == 0) & (imag == 0)  # where hypot has no gradient
    return xp.where(is_flat, real, xp.hypot(xp.where(is_flat, spec.constant(1), real), imag))


@Kernel
def plain_spread(
    spec: Spec, x: Array, axes: Shape, correction: float, keepdims: bool, is_std: bool
) -> Array:
    """By the textbook, which is enough for float32 values in float64. It has no gradient at 0."""
    xp, deviations = spec.xp, x - lane_means(spec, axes, x)
    total = xp.sum(deviations * deviations, axis=axes, keepdims=keepdims)
    variance = xp.divide(total, spec.constant(float(terms(x.shape, axes) - correction)))
    return xp.sqrt(variance) if is_std else variance
