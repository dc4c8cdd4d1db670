"""Medians and quantiles, with NumPy's meaning."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from math import nan, prod
from typing import Any, NamedTuple, TypeAlias

from rawt import _dtypes
from rawt._config import settings
from rawt._core import host
from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.operands import in_one_place, parameter, tensor
from rawt._core.promotion import same_place
from rawt._core.shortcuts import known_finite
from rawt._core.spec import Spec
from rawt._errors import ShapeError
from rawt._typing import Array, Ints, QuantileMethod, Shape
from rawt.ops._shared.hosting import double_on_host, host_numbers, sent, with_double
from rawt.ops._shared.reducing import count_true, orderable, require_cells
from rawt.ops._shared.series import between
from rawt.ops.statistics._ranks import (
    METHODS,
    neighbours,
    neighbours_without_double,
    ranked_cells,
    weighed_cells,
)
from rawt.shapes._arguments import as_axes, require_choice
from rawt.shapes._basic import reduced
from rawt.shapes._sizes import is_symbolic, is_within

Levels: TypeAlias = float | Sequence[float] | TensorLike


class _Request(NamedTuple):
    """All but the arrays that lie on the backend, so that it can be sent to each chunk."""

    method: str
    rank: int  # how many of the last axes make a lane
    skips: bool  # NaN
    source: _dtypes.DType  # of the lanes
    precision: _dtypes.DType  # of the levels
    levels: Array | None  # a row on the host; None if they are the last array


def _ranks(
    spec: Spec, request: _Request, length: int, counts: Array | None, levels: Array | None
) -> tuple[Array, Array]:
    """`neighbours`, found on the host if they can be: it is quicker, and has float64."""
    method = METHODS[request.method]
    is_known = not is_symbolic(length) if counts is None else spec.tracing.can_read(counts)
    if levels is None and is_known:
        place = double_on_host().to(request.precision)
        known = place.indices.constant(length) if counts is None else spec.memory.to_host(counts)
        ranks, share = neighbours(place, method, place.indices.cast(known), request.levels)
        return sent("quantile", spec.indices, ranks), sent("quantile", spec.widest, share)
    place = spec.to(request.precision)
    counts = spec.indices.count(length) if counts is None else counts
    if levels is None and place.dtype is not request.precision:
        return neighbours_without_double(place, method, counts, request.levels)
    levels = sent("quantile", place, request.levels) if levels is None else levels
    ranks, share = neighbours(place, method, counts, levels)
    return ranks, spec.widest.cast(share)


def _unweighted(
    spec: Spec, request: _Request, lanes: Array, gaps: Array | None, levels: Array | None
) -> Array:
    counts, length = None, lanes.shape[1]
    if gaps is not None and request.skips:
        counts = spec.indices.count(length) - count_true(spec.indices, gaps, (1,), True)
    ranks, share = _ranks(spec, request, length, counts, levels)
    cells = ranked_cells(spec, lanes, ranks)
    if METHODS[request.method].picks:
        return cells
    wide, half = spec.widest, share.shape[1]
    return between(wide, wide.cast(cells[:, :half]), wide.cast(cells[:, half:]), share)


def _weighted(
    spec: Spec, request: _Request, lanes: Array, gaps: Any, weights: Array, levels: Array | None
) -> Array:
    wide, shares = spec.widest, spec.to(request.precision)
    if gaps is not None:
        weights = wide.xp.where(gaps, wide.constant(0), weights)
    levels = sent("quantile", shares, request.levels) if levels is None else levels
    cells, is_void = weighed_cells(spec, shares, lanes, weights, levels)
    return cells if gaps is None else spec.xp.where(is_void, spec.constant(nan), cells)


def _of_lanes(request: _Request, result: Spec, x: Array, *others: Array) -> Array:
    """`others` are the weights, if any, and then any levels. The levels' axis comes last."""
    spec, batch = result.to(request.source), tuple(x.shape[: x.ndim - request.rank])
    xp, shape = spec.xp, (prod(batch), prod(x.shape[len(batch) :]))
    levels, weights = (others[-1], others[:-1]) if request.levels is None else (None, others)
    lanes = xp.reshape(x, shape)
    gaps = None if spec.dtype.kind != "f" or known_finite(spec, x) else xp.isnan(lanes)
    if weights:
        spread = xp.reshape(xp.broadcast_to(weights[0], tuple(x.shape)), shape)
        found = result.cast(_weighted(spec, request, lanes, gaps, spread, levels))
    else:
        found = result.cast(_unweighted(spec, request, lanes, gaps, levels))
    if gaps is not None and not request.skips:
        found = xp.where(xp.any(gaps, axis=1, keepdims=True), result.constant(nan), found)
    return xp.reshape(found, (*batch, found.shape[1]))


def _checked_levels(op: str, spec: Spec, q: object, length: int) -> tuple[RawTensor, bool]:
    """`q` in the dtype that places are worked in, and whether it is on the host."""
    known = host_numbers(op, "q", q)
    given = tensor(op, parameter(op, "q", q)) if known is None else known
    _dtypes.require_kind(op, given.dtype, "biuf", "q")
    if known is None:
        same_place(op, spec, given._spec)
    # In its own precision, 0.7 of 10 is 7 whichever way that was rounded.
    is_single = given.dtype.kind == "f" and given.dtype is not _dtypes.float64
    place = given._spec.working if is_single and is_within(length, 2**24) else given._spec.widest
    levels = place.cast(given._array)
    if known is not None or settings().check_values:
        error = ValueError(f"{op}: q must be from 0 to 1; divide a percentile by 100")
        levels = place.tracing.guard(levels, ~((levels >= 0) & (levels <= 1)), error)
    return new(levels, place), known is not None


def _checked_weights(op: str, spec: Spec, weights: object, shape: Shape, axes: Shape) -> Array:
    """In the widest float, with the reduced axes last."""
    given, wide, core = tensor(op, weights), spec.widest, tuple(shape[axis] for axis in axes)
    _dtypes.require_kind(op, given.dtype, "biuf", "weights")
    same_place(op, spec, given._spec)
    xp, array = wide.xp, wide.cast(spec.tracing.detach(given._array))
    if given.ndim == len(shape) and given.shape == shape:
        array = _with_last(wide, array, axes)
    elif given.shape != core:
        raise ShapeError(
            f"{op}: weights have shape {given.shape}; give them x's, {shape}, or that of the "
            f"reduced axes, {core}"
        )
    if not settings().check_values or 0 in shape:
        return array
    lane = tuple(range(array.ndim - len(axes), array.ndim))
    totals = xp.sum(array, axis=lane, keepdims=True) if lane else array
    error = ValueError(f"{op}: weights must be finite and not negative, and not all 0 in a lane")
    return spec.tracing.guard(array, (array < 0) | (totals == 0) | ~xp.isfinite(totals), error)


def _with_last(spec: Spec, x: Array, axes: Shape) -> Array:
    return spec.xp.permute_dims(x, (*reduced(tuple(range(x.ndim)), axes, False), *axes))


def _quantiles(
    op: str, x: TensorLike, q: object, axis: Any, method: str, keepdims: bool, weights: object
) -> RawTensor:
    x, weights = in_one_place(op, (x, weights))
    if isinstance(q, RawTensor):
        x, q = in_one_place(op, (x, q))
    if weights is None:
        return _found(op, axis, method, keepdims, q, x, None)
    task = partial(_found, op, axis, method, keepdims)
    if host.is_host_array(q):  # which goes with any backend
        return with_double(op, partial(task, q), x, weights)
    return with_double(op, task, q, x, weights)


def _found(
    op: str, axis: Any, method: str, keepdims: bool, q: object, x: TensorLike, weights: object
) -> RawTensor:
    require_choice(op, "method", method, METHODS)
    if weights is not None and method != "inverted_cdf":
        raise ValueError(f"{op}: method {method!r} takes no weights; pass method='inverted_cdf'")
    array, spec, given = orderable(op, x)
    shape, result = tuple(array.shape), given if METHODS[method].picks else given.floating
    axes = as_axes(op, axis, shape)
    levels, is_known = _checked_levels(op, spec, q, prod(shape[axis] for axis in axes))
    arrays, core_ranks = [_with_last(spec, array, axes)], [len(axes)]
    if weights is not None:
        arrays.append(_checked_weights(op, spec, weights, shape, axes))
        core_ranks.append(len(axes))
    sizes = (*levels.shape, *reduced(shape, axes, keepdims))
    result.require_room(op, sizes)
    if 0 in shape or 0 in sizes:
        if result.dtype.kind == "f":
            return new(result.full(sizes, nan), result)
        require_cells(op, shape, axes)
        return new(result.zeros(sizes), result)
    row = levels._spec.xp.reshape(levels._array, (1, levels.size))
    if not is_known:
        arrays.append(row)
        core_ranks.append(2)
    skips, known = op.startswith("nan"), row if is_known else None
    task = partial(_of_lanes, _Request(method, len(axes), skips, spec.dtype, levels.dtype, known))
    with spec.quiet():
        found = spec.scheduler.map_batches(op, task, result, arrays, core_ranks, (levels.size,))
    for checked in arrays[1:]:
        found = spec.tracing.spoilt_with(found, checked, op)
    return new(result.xp.reshape(result.xp.moveaxis(found, found.ndim - 1, 0), sizes), result)


def median(x: TensorLike, /, axis: Ints | None = None, *, keepdims: bool = False) -> RawTensor:
    """The middle value, or the mean of the middle two; NaN for a lane that holds NaN or nothing.

    Args:
        x: real, of any shape. Integers give a float.
        axis: one axis or several; all by default.
        keepdims: keep the reduced axes, with size 1.

    >>> rawt.asarray([[1, 9, 2, 4], [5, 5, 5, 0]]).median(1).tolist()
    [3.0, 5.0]
    """
    return _quantiles("median", x, 0.5, axis, "linear", keepdims, None)


def nanmedian(x: TensorLike, /, axis: Ints | None = None, *, keepdims: bool = False) -> RawTensor:
    """The median of the elements that are not NaN; NaN for a lane that has none.

    Args:
        x: real, of any shape. Integers give a float.
        axis: one axis or several; all by default.
        keepdims: keep the reduced axes, with size 1.

    >>> rawt.asarray([1, rawt.nan, 9, 2]).nanmedian().item()
    2.0
    """
    return _quantiles("nanmedian", x, 0.5, axis, "linear", keepdims, None)


def quantile(
    x: TensorLike,
    /,
    q: Levels,
    axis: Ints | None = None,
    *,
    method: QuantileMethod = "linear",
    keepdims: bool = False,
    weights: TensorLike | None = None,
) -> RawTensor:
    """The value below which a share `q` of the elements lies; NaN for a lane that holds NaN.

    Args:
        x: real, of any shape.
        q: from 0 to 1: a number, a sequence, a NumPy array, or a tensor.
        axis: one axis or several; all by default.
        method: any of NumPy's. "linear", "midpoint", "averaged_inverted_cdf", "hazen", "weibull",
            "interpolated_inverted_cdf", "median_unbiased" and "normal_unbiased" go between two
            elements, and give a float for integers. "lower", "higher", "nearest",
            "inverted_cdf" and "closest_observation" pick an element, and keep the dtype.
        keepdims: keep the reduced axes, with size 1.
        weights: for "inverted_cdf" only: not negative, in the shape of `x` or of the reduced axes.

    Returns:
        The axes of `q`, and then those of `x` that are left.

    >>> rawt.arange(5).quantile([0.125, 1]).tolist()
    [0.5, 4.0]
    """
    return _quantiles("quantile", x, q, axis, method, keepdims, weights)


def nanquantile(
    x: TensorLike,
    /,
    q: Levels,
    axis: Ints | None = None,
    *,
    method: QuantileMethod = "linear",
    keepdims: bool = False,
    weights: TensorLike | None = None,
) -> RawTensor:
    """`quantile` of the elements that are not NaN; NaN for a lane that has none.

    Args:
        x: real, of any shape.
        q: from 0 to 1: a number, a sequence, a NumPy array, or a tensor.
        axis: one axis or several; all by default.
        method: any of NumPy's. "linear", "midpoint", "averaged_inverted_cdf", "hazen", "weibull",
            "interpolated_inverted_cdf", "median_unbiased" and "normal_unbiased" go between two
            elements, and give a float for integers. "lower", "higher", "nearest",
            "inverted_cdf" and "closest_observation" pick an element, and keep the dtype.
        keepdims: keep the reduced axes, with size 1.
        weights: for "inverted_cdf" only: not negative, in the shape of `x` or of the reduced axes.

    Returns:
        The axes of `q`, and then those of `x` that are left.

    >>> rawt.asarray([0, rawt.nan, 8]).nanquantile(0.25).item()
    2.0
    """
    return _quantiles("nanquantile", x, q, axis, method, keepdims, weights)
