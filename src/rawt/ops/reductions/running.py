"""Running maxima, minima and logarithms of sums."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import inf

from rawt import _dtypes
from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.casts import converted
from rawt._core.kernel import Kernel
from rawt._core.operands import tensor
from rawt._core.promotion import as_floats
from rawt._core.shortcuts import known_finite
from rawt._core.spec import Spec
from rawt._typing import Array, DTypeLike, Scalar
from rawt.ops._shared.axes import along, places_along
from rawt.ops._shared.reducing import orderable
from rawt.ops.reductions.totals import led_by, running_axis
from rawt.shapes._sizes import is_symbolic, is_within

_LONGEST_LANE = 2**31  # that a symbolic size is taken to allow


def _doubled(spec: Spec, combine: Callable[[Array, Array], Array], x: Array, axis: int) -> Array:
    """Each element takes in the one `reach` before it, and the reach doubles."""
    xp, length, reach = spec.xp, x.shape[axis], 1
    if is_within(length, 1):
        return spec.memory.copy(x)
    # A symbolic size may be too short to slice, and XLA would fuse slices into 2**passes reads.
    gathers = is_symbolic(length) or spec.tracing.is_compiling()
    while not is_within(length, reach) and reach < _LONGEST_LANE:
        if gathers:
            places = xp.maximum(spec.indices.arange(length) - reach, spec.indices.constant(0))
            joined = combine(xp.take(x, places, axis=axis), x)
            x = xp.where(places_along(spec, x.ndim, axis, length) >= reach, joined, x)
        else:
            earlier, later = (along(x, axis, part) for part in (slice(-reach), slice(reach, None)))
            x = xp.concat([along(x, axis, slice(reach)), combine(earlier, later)], axis=axis)
        reach *= 2
    return x


def takes_over(spec: Spec, is_max: bool, earlier: Array, later: Array) -> Array:
    """As in PyTorch, the latest NaN wins, or else the latest of the values that tie."""
    wins = (spec.xp.greater_equal if is_max else spec.xp.less_equal)(later, earlier)
    return wins | spec.xp.isnan(later) if spec.dtype.kind == "f" else wins


def extreme_of(spec: Spec, is_max: bool, earlier: Array, later: Array) -> Array:
    return spec.xp.where(takes_over(spec, is_max, earlier, later), later, earlier)


def _extremes_of_lanes(is_max: bool, spec: Spec, axis: int, x: Array) -> Array:
    return _doubled(spec, partial(extreme_of, spec, is_max), x, axis)


def _log_totals_of_lanes(spec: Spec, axis: int, x: Array) -> Array:
    with spec.quiet():
        return _doubled(spec, spec.xp.logaddexp, x, axis)


@Kernel
def running_extremes(spec: Spec, x: Array, axis: int, is_max: bool) -> Array:
    return spec.scheduler.map_lanes(partial(_extremes_of_lanes, is_max), spec, axis, x)


@Kernel
def running_log_totals(spec: Spec, x: Array, axis: int) -> Array:
    return spec.scheduler.map_lanes(_log_totals_of_lanes, spec, axis, x)


def _in_dtype(op: str, x: TensorLike, dtype: DTypeLike, kinds: str) -> RawTensor:
    t = tensor(op, x)
    if dtype is None:
        return t
    wanted = t._spec.request(op, dtype)
    _dtypes.require_kind(op, wanted.dtype, kinds, "dtype")
    return converted(op, t, wanted)


def _finished(result: Spec, totals: Array, axis: int, initial: Scalar | None) -> RawTensor:
    return new(led_by(result, result.cast(totals), axis, initial), result)


def _extremes(
    op: str, x: TensorLike, axis: int | None, dtype: DTypeLike, include_initial: bool
) -> RawTensor:
    array, spec, result = orderable(op, _in_dtype(op, x, dtype, "biuf"))
    axis, is_max = running_axis(op, tuple(array.shape), axis), op == "cumulative_max"
    initial = _dtypes.extremes(result.dtype)[not is_max] if include_initial else None
    return _finished(result, running_extremes(spec, array, axis, is_max), axis, initial)


def cumulative_max(
    x: TensorLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike = None,
    include_initial: bool = False,
) -> RawTensor:
    """The largest value so far along an axis; NaN from the first NaN on.

    Args:
        x: a real tensor. Of elements that tie, the latest gets the gradient.
        axis: the one to go along, which may be left out for a vector.
        dtype: that `x` is cast to first, and of the result.
        include_initial: lead with the dtype's least value, which for floats is -inf.

    >>> rawt.asarray([2, 1, 5, 3]).cumulative_max().tolist()
    [2, 2, 5, 5]
    """
    return _extremes("cumulative_max", x, axis, dtype, include_initial)


def cumulative_min(
    x: TensorLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike = None,
    include_initial: bool = False,
) -> RawTensor:
    """The smallest value so far along an axis; NaN from the first NaN on.

    Args:
        x: a real tensor. Of elements that tie, the latest gets the gradient.
        axis: the one to go along, which may be left out for a vector.
        dtype: that `x` is cast to first, and of the result.
        include_initial: lead with the dtype's greatest value, which for floats is inf.

    >>> rawt.asarray([4, 5, 1, 3]).cumulative_min().tolist()
    [4, 4, 1, 1]
    """
    return _extremes("cumulative_min", x, axis, dtype, include_initial)


def cumulative_logsumexp(
    x: TensorLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike = None,
    include_initial: bool = False,
) -> RawTensor:
    """`log(cumulative_sum(exp(x)))`, with no overflow or underflow on the way.

    Args:
        x: a real tensor. Integers give floats, and -inf adds nothing.
        axis: the one to go along, which may be left out for a vector.
        dtype: a float dtype that `x` is cast to first, and of the result.
        include_initial: lead with -inf.

    >>> rawt.asarray([-rawt.inf, -1000.0, 1000.0]).cumulative_logsumexp().tolist()
    [-inf, -1000.0, 1000.0]
    """
    op = "cumulative_logsumexp"
    array, spec, result = as_floats(op, _in_dtype(op, x, dtype, "f"), "biuf")
    axis = running_axis(op, tuple(array.shape), axis)
    with spec.quiet():
        if spec.tracing.may_need_gradient(array) and not known_finite(spec, array):
            array = spec.xp.where(array == -inf, spec.constant(-inf), array)  # -inf gets none
    totals = running_log_totals(spec, spec.tracing.as_rounded(spec, array), axis)
    return _finished(result, totals, axis, -inf if include_initial else None)
