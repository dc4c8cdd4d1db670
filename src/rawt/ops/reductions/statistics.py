"""Means and spreads, which neither overflow on the way nor mind a large offset."""

from __future__ import annotations

from functools import partial
from math import prod

from rawt import _dtypes
from rawt._backends import Spec
from rawt._backends.scheduling.reducing import ReductionJob, Summary
from rawt._backends.summing import terms
from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.kernel import Kernel
from rawt._core.operands import number, unpack
from rawt._core.shortcuts import may_hold_true
from rawt._typing import Array, Ints, Shape
from rawt.ops._shared.reducing import reduce_with, run_reduction
from rawt.ops._shared.scaling import (
    averaged,
    float_range,
    headroom,
    may_have_overflowed,
    power_of_two_near,
    root,
)
from rawt.shapes._arguments import as_axes
from rawt.shapes._basic import reduced
from rawt.shapes._sizes import is_symbolic, is_within

_FEW_CELLS = 2**12  # up to here, widening costs less than checking for overflow and cancellation


def _average(spec: Spec, axes: Shape | None, count: int, keepdims: bool, x: Array) -> Array:
    total = spec.xp.sum(x, axis=axes, dtype=spec.native, keepdims=bool(keepdims))
    return spec.xp.divide(total, spec.count(count))


def _lane_means(spec: Spec, x: Array, axes: Shape) -> Array:
    return _average(spec, axes, terms(x.shape, axes), True, x)


def _totals(shrink: float, spec: Spec, x: Array, axes: Shape) -> list[Array]:
    """The sum, and a shrunken sum that stands in where that overflows."""
    total = spec.xp.sum(x, axis=axes, dtype=spec.native, keepdims=True)
    if shrink == 1 or not may_have_overflowed(spec, total):
        return [total, total * shrink]
    return [total, spec.xp.sum(spec.cast(x) * shrink, axis=axes, keepdims=True)]


def _add_totals(spec: Spec, first: Summary, second: Summary) -> list[Array]:
    return list(map(spec.xp.add, first.arrays, second.arrays))


def _mean_of_totals(shrink: float, spec: Spec, summary: Summary) -> Array:
    xp, (total, shrunken) = spec.xp, summary.arrays
    plain = xp.divide(total, spec.constant(float(summary.cells)))
    rescued = xp.divide(shrunken, spec.constant(summary.cells * shrink))
    return xp.where(xp.isfinite(total), plain, rescued)


def mean(x: TensorLike, /, *, axis: Ints | None = None, keepdims: bool = False) -> RawTensor:
    """The arithmetic mean; NaN over no cells. Integers give the default float."""
    array, given = unpack("mean", x)
    shape, result = array.shape, given.floating
    spec, axes = result.working, as_axes("mean", axis, shape)
    count = terms(shape, axes)
    can_overflow = given.dtype.kind in "fc" and given.dtype is not _dtypes.float16
    with spec.quiet():
        if 0 in shape or not axes:
            total = reduce_with(spec.xp.sum, spec, array, axes, keepdims, spec.native)
            means = total / spec.count(count)
        elif spec.backend.is_lazy:  # each chunk must be read once
            shrink = headroom(count) if can_overflow else 1
            steps = (partial(_totals, shrink), _add_totals, partial(_mean_of_totals, shrink))
            job = ReductionJob("mean", *steps, axes, spec.dtype, makes_temporaries=False)
            means = run_reduction(job, spec, array, keepdims)
        else:
            average = partial(_average, spec, None if axis is None else axes, count, keepdims)
            means = averaged(spec, average, array, count) if can_overflow else average(array)
        return new(means if result is spec else result.cast(means), result)


def _about(spec: Spec, x: Array, axes: Shape, centre: Array) -> tuple[Array, Array]:
    """The mean of the deviations from `centre`, and of their squares."""
    deviations = x - centre
    return _lane_means(spec, deviations, axes), _lane_means(spec, deviations * deviations, axes)


def _moments(spec: Spec, x: Array, axes: Shape) -> list[Array]:
    """A scale, and in units of it: a centre, how far the mean lies from that, and the variance."""
    xp, x, detach, top = spec.xp, spec.cast(x), spec.backend.detach, float_range(spec)[1]
    if spec.backend.can_read(x):
        centre = _lane_means(spec, detach(x), axes)
        offset, square = _about(spec, x, axes, centre)
        is_sound = (square > 4 * offset * offset + 2.0 ** (40 - top)) & (
            square + centre * centre < 2.0 ** (top - 6)
        )
        if not may_hold_true(spec, ~is_sound):
            return [spec.full(tuple(centre.shape), 1), centre, offset, square - offset * offset]
    size = power_of_two_near(spec, xp.max(xp.abs(detach(x)), axis=axes, keepdims=True))
    least, most = spec.constant(2.0 ** -(top // 6)), spec.constant(2.0 ** (top // 4))
    scale = size / xp.minimum(xp.maximum(size, least), most)
    x = x * (1 / scale)
    # A second pass moves the centre to the float nearest the mean, so that nothing cancels.
    centre = _lane_means(spec, detach(x), axes)
    centre = centre + _lane_means(spec, detach(x) - centre, axes)
    offset, square = _about(spec, x, axes, centre)
    return [scale, centre, offset, square - offset * offset]


def _first_cells(x: Array, axes: Shape) -> Array:
    return x[tuple(slice(0, 1) if axis in axes else slice(None) for axis in range(x.ndim))]


def _wide_moments(spec: Spec, x: Array, axes: Shape) -> list[Array]:
    """`_moments` for values much narrower than `spec`, which need no scale and no second centre."""
    x = spec.cast(x)
    # One pass about any of n cells loses at most n ulps of `spec`.
    is_short = is_within(terms(x.shape, axes), 2**16)
    centre = spec.backend.detach(_first_cells(x, axes) if is_short else _lane_means(spec, x, axes))
    offset, square = _about(spec, x, axes, centre)
    return [spec.full(tuple(centre.shape), 1), centre, offset, square - offset * offset]


def _merge_moments(spec: Spec, first: Summary, second: Summary) -> list[Array]:
    scale = spec.xp.maximum(first.arrays[0], second.arrays[0])

    def rescaled(own: Array, centre: Array, offset: Array, variance: Array) -> tuple[Array, ...]:
        ratio = own / scale
        return centre * ratio, offset * ratio, variance * ratio * ratio

    centre, offset, variance = rescaled(*first.arrays)
    other_centre, other_offset, other_variance = rescaled(*second.arrays)
    mine, others = (part.cells / (first.cells + second.cells) for part in (first, second))
    gap = (other_centre - centre) + (other_offset - offset)
    variance = variance * mine + other_variance * others + gap * gap * (mine * others)
    return [scale, centre, offset + gap * others, variance]


def _spread_of_moments(op: str, correction: float, spec: Spec, summary: Summary) -> Array:
    scale, _, _, variance = summary.arrays
    variance = spec.xp.where(variance <= 0, spec.constant(0), variance)
    cells = spec.count(summary.cells) if is_symbolic(summary.cells) else summary.cells
    variance = variance * (cells / (cells - correction))
    if is_symbolic(summary.cells):
        variance = spec.xp.where(cells > correction, variance, spec.constant(float("nan")))
    return root(spec, variance) * scale if op == "std" else variance * scale * scale


def _from_first_cell(given: Spec, spec: Spec, x: Array, axes: Shape) -> Array:
    """Integers less the first of their lane, taken exactly before a cast rounds them."""
    xp, unsigned = given.xp, given.to(_dtypes.UNSIGNED[given.dtype.itemsize])
    first = _first_cells(x, axes)
    distance = spec.cast(unsigned.cast(xp.subtract(xp.maximum(x, first), xp.minimum(x, first))))
    return spec.xp.where(xp.less(x, first), -distance, distance)


@Kernel
def plain_spread(
    spec: Spec, x: Array, axes: Shape, correction: float, keepdims: bool, is_std: bool
) -> Array:
    """By the textbook, which is enough for float32 values in float64. It has no gradient at 0."""
    xp, deviations = spec.xp, x - _lane_means(spec, x, axes)
    total = xp.sum(deviations * deviations, axis=axes, keepdims=keepdims)
    variance = xp.divide(total, spec.constant(float(terms(x.shape, axes) - correction)))
    return xp.sqrt(variance) if is_std else variance


def _spread(
    op: str, x: TensorLike, axis: Ints | None, correction: float, keepdims: bool
) -> RawTensor:
    array, given = unpack(op, x)
    result = given.floating.real
    axes, correction = as_axes(op, axis, array.shape), number(op, "correction", correction, "bif")
    spec, xp = result.working, result.working.xp
    count = terms(array.shape, axes)
    if 0 in array.shape or not (is_symbolic(count) or count > correction):
        return new(result.full(reduced(tuple(array.shape), axes, keepdims), float("nan")), result)
    backend, wide = spec.backend, spec.widest
    if (
        given.dtype is _dtypes.float32
        and wide is not spec
        and backend.can_read(array)
        and not backend.records_history(array)
        and axes
        and prod(array.shape) <= _FEW_CELLS
    ):
        with spec.quiet():
            spread = plain_spread(
                wide, wide.cast(array), axes, correction, bool(keepdims), op == "std"
            )
            return new(spec.cast(spread), spec)
    if given.dtype.kind in "iu" and 8 * given.dtype.itemsize > float_range(spec)[0] and axes:
        array = _from_first_cell(given, spec, array, axes)
    finish = partial(_spread_of_moments, op, correction)
    moments = _moments
    if given.dtype.kind == "f" and wide is not spec and backend.is_compiling():
        moments, spec = _wide_moments, wide  # a compiler widens as it reads, at no cost in memory
    job = ReductionJob(op, moments, _merge_moments, finish, axes, spec.dtype)
    with spec.quiet():
        if given.dtype.kind != "c":
            return new(result.cast(run_reduction(job, spec, array, keepdims)), result)
        real, imag = (
            run_reduction(job, spec, part(array), keepdims) for part in (xp.real, xp.imag)
        )
        if op == "var":
            return new(real + imag, result)
        is_flat = (real == 0) & (imag == 0)  # where hypot has no gradient
        both = xp.hypot(xp.where(is_flat, spec.constant(1), real), imag)
        return new(xp.where(is_flat, real, both), result)


def var(
    x: TensorLike,
    /,
    *,
    axis: Ints | None = None,
    correction: int | float = 0.0,
    keepdims: bool = False,
) -> RawTensor:
    """The variance, divided by the count less `correction`; NaN if that is not positive."""
    return _spread("var", x, axis, correction, keepdims)


def std(
    x: TensorLike,
    /,
    *,
    axis: Ints | None = None,
    correction: int | float = 0.0,
    keepdims: bool = False,
) -> RawTensor:
    """The square root of `var`."""
    return _spread("std", x, axis, correction, keepdims)
