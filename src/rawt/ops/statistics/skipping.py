"""Reductions that skip NaN. None warns, and on Dask each reads a chunk once."""

from __future__ import annotations

from functools import partial
from math import inf, nan

from rawt import _dtypes
from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.casts import converted
from rawt._core.kernel import Kernel
from rawt._core.operands import tensor
from rawt._core.scheduling.reducing import ReductionJob, Summary, add_summaries, only_array
from rawt._core.spec import Spec
from rawt._core.summing import terms
from rawt._typing import Array, DTypeLike, Ints, Shape
from rawt.ops._shared.reducing import require_cells, run_reduction
from rawt.ops.statistics import _spreads
from rawt.ops.statistics._gaps import zeroed
from rawt.ops.statistics._means import mean_job
from rawt.ops.statistics.moments import mean, std, var
from rawt.shapes._arguments import as_axes


def _may_have_gaps(t: RawTensor) -> bool:
    return t.dtype.kind in "fc" and 0 not in t.shape


def _in_floats(op: str, x: TensorLike, dtype: DTypeLike) -> RawTensor:
    t = tensor(op, x)
    if dtype is None:
        return t
    spec = t._spec.request(op, dtype)
    _dtypes.require_kind(op, spec.dtype, "fc", "dtype")
    return converted(op, t, spec)


def _run(job: ReductionJob, t: RawTensor, keepdims: bool) -> RawTensor:
    spec = t._spec
    with spec.quiet():
        return new(spec.cast(run_reduction(job, spec.working, t._array, keepdims)), spec)


@Kernel
def sum_of_numbers(spec: Spec, x: Array, axes: Shape) -> Array:
    """The result keeps the axes."""
    return spec.xp.sum(zeroed(spec, x)[0], axis=axes, keepdims=True)


def _sum_of_part(spec: Spec, x: Array, axes: Shape) -> list[Array]:
    return [sum_of_numbers(spec, x, axes)]


def nansum(
    x: TensorLike, /, axis: Ints | None = None, *, dtype: DTypeLike = None, keepdims: bool = False
) -> RawTensor:
    """The sum of the elements that are not NaN; 0 for a lane that has none.

    Args:
        x: any shape and dtype.
        axis: one axis or several; all by default.
        dtype: the dtype to cast to and to add in. Without it, bools and signed integers give
            int64, unsigned ones uint64, and floats their own.
        keepdims: keep the reduced axes, with size 1.

    >>> rawt.asarray([[1, rawt.nan, 3], [rawt.nan] * 3]).nansum(1).tolist()
    [4.0, 0.0]
    """
    op = "nansum"
    t = tensor(op, x)
    axes = as_axes(op, axis, t.shape)
    if dtype is not None:
        wanted = t._spec.request(op, dtype)
        if wanted.dtype.kind not in "fc" and _may_have_gaps(t):
            t = new(zeroed(t._spec, t._array)[0], t._spec)
        t = converted(op, t, wanted)
    if not _may_have_gaps(t):
        return t.sum(axis=axes, dtype=dtype, keepdims=keepdims)
    working = t._spec.working.dtype
    job = ReductionJob(op, _sum_of_part, add_summaries, only_array, axes, working)
    return _run(job, t, keepdims)


def nanmean(
    x: TensorLike, /, axis: Ints | None = None, *, dtype: DTypeLike = None, keepdims: bool = False
) -> RawTensor:
    """The mean of the elements that are not NaN; NaN for a lane that has none.

    Args:
        x: any shape and dtype. Integers give a float.
        axis: one axis or several; all by default.
        dtype: a floating dtype to cast to first.
        keepdims: keep the reduced axes, with size 1.

    >>> rawt.asarray([1, rawt.nan, 3, 5]).nanmean().item()
    3.0
    """
    op = "nanmean"
    t = _in_floats(op, x, dtype)
    axes = as_axes(op, axis, t.shape)
    if not _may_have_gaps(t):
        return mean(t, axis=axes, keepdims=keepdims)
    return _run(mean_job(op, t._spec.working, axes, terms(t.shape, axes), True), t, keepdims)


def _spread(
    op: str, t: RawTensor, axis: Ints | None, correction: float, ddof: float, keepdims: bool
) -> RawTensor:
    axes = as_axes(op, axis, t.shape)
    correction = _spreads.as_correction(op, correction, ddof)
    if not _may_have_gaps(t):
        plain = std if op == "nanstd" else var
        return plain(t, axis=axes, correction=correction, keepdims=keepdims)
    array, given, result = t._array, t._spec, t._spec.real
    if given.dtype.kind == "c":  # a NaN in one part is a gap in both
        array = given.xp.where(given.xp.isnan(array), given.constant(complex(nan, nan)), array)
    with result.quiet():
        found = _spreads.spread(
            op, _spreads.moments_of_numbers, result.working, array, axes, correction, keepdims
        )
        return new(result.cast(found), result)


def nanvar(
    x: TensorLike,
    /,
    axis: Ints | None = None,
    *,
    dtype: DTypeLike = None,
    correction: int | float = 0.0,
    ddof: int | float = 0,
    keepdims: bool = False,
) -> RawTensor:
    """The variance of the elements that are not NaN; NaN for a lane that has too few.

    Args:
        x: any shape and dtype. Integers give a float, and complex numbers a real one.
        axis: one axis or several; all by default.
        dtype: a floating dtype to cast to first.
        correction, ddof: two names for what is taken off the count; 1 for a sample's variance.
        keepdims: keep the reduced axes, with size 1.

    >>> rawt.asarray([1, rawt.nan, 3, 5]).nanvar(ddof=1).item()
    4.0
    """
    return _spread("nanvar", _in_floats("nanvar", x, dtype), axis, correction, ddof, keepdims)


def nanstd(
    x: TensorLike,
    /,
    axis: Ints | None = None,
    *,
    dtype: DTypeLike = None,
    correction: int | float = 0.0,
    ddof: int | float = 0,
    keepdims: bool = False,
) -> RawTensor:
    """The standard deviation of the elements that are not NaN; NaN for a lane that has too few.

    Args:
        x: any shape and dtype. Integers give a float, and complex numbers a real one.
        axis: one axis or several; all by default.
        dtype: a floating dtype to cast to first.
        correction, ddof: two names for what is taken off the count; 1 for a sample's variance.
        keepdims: keep the reduced axes, with size 1.

    >>> rawt.asarray([1, rawt.nan, 3, 5]).nanstd(ddof=1).item()
    2.0
    """
    return _spread("nanstd", _in_floats("nanstd", x, dtype), axis, correction, ddof, keepdims)


@Kernel
def extreme_number(spec: Spec, x: Array, axes: Shape, is_max: bool) -> Array:
    """The result keeps the axes."""
    xp, gaps = spec.xp, spec.xp.isnan(x)
    filled = xp.where(gaps, spec.constant(-inf if is_max else inf), x)
    found = (xp.max if is_max else xp.min)(filled, axis=axes, keepdims=True)
    return xp.where(xp.all(gaps, axis=axes, keepdims=True), spec.constant(nan), found)


def _extreme_of_part(is_max: bool, spec: Spec, x: Array, axes: Shape) -> list[Array]:
    return [extreme_number(spec, spec.cast(x), axes, is_max)]


def _merge_extremes(is_max: bool, spec: Spec, first: Summary, second: Summary) -> list[Array]:
    (one,), (other,) = first.arrays, second.arrays
    is_kept = spec.xp.isnan(other) | (one >= other if is_max else one <= other)
    return [spec.xp.where(is_kept, one, other)]


def _extreme(op: str, x: TensorLike, axis: Ints | None, keepdims: bool) -> RawTensor:
    t, is_max = tensor(op, x), op == "nanmax"
    _dtypes.require_kind(op, t.dtype, "biuf")
    axes = as_axes(op, axis, t.shape)
    require_cells(op, t.shape, axes)
    if not _may_have_gaps(t):
        return (t.max if is_max else t.min)(axis=axes, keepdims=keepdims)
    steps = partial(_extreme_of_part, is_max), partial(_merge_extremes, is_max), only_array
    return _run(ReductionJob(op, *steps, axes, t._spec.working.dtype), t, keepdims)


def nanmax(x: TensorLike, /, axis: Ints | None = None, *, keepdims: bool = False) -> RawTensor:
    """The largest of the elements that are not NaN; NaN for a lane that has none.

    Args:
        x: real, of any shape. The result has its dtype.
        axis: one axis or several, none of them empty; all by default.
        keepdims: keep the reduced axes, with size 1.

    >>> rawt.asarray([[1, rawt.nan], [rawt.nan, rawt.nan]]).nanmax(1).tolist()
    [1.0, nan]
    """
    return _extreme("nanmax", x, axis, keepdims)


def nanmin(x: TensorLike, /, axis: Ints | None = None, *, keepdims: bool = False) -> RawTensor:
    """The smallest of the elements that are not NaN; NaN for a lane that has none.

    Args:
        x: real, of any shape. The result has its dtype.
        axis: one axis or several, none of them empty; all by default.
        keepdims: keep the reduced axes, with size 1.

    >>> rawt.asarray([2, rawt.nan, 1]).nanmin().item()
    1.0
    """
    return _extreme("nanmin", x, axis, keepdims)
