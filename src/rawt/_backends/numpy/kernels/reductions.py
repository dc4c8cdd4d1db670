"""NumPy's kernels for reductions."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np

from rawt._backends.numpy.backend import NumPyBackend
from rawt._compiler import eager
from rawt._core.shortcuts import value_range
from rawt._core.spec import Spec
from rawt._core.summing import squares_of_rows
from rawt._typing import Array, Shape
from rawt.ops._shared.reducing import count_true
from rawt.ops.linalg.norms import sum_of_squares
from rawt.ops.reductions.losses import label_losses
from rawt.ops.reductions.running import running_extremes, running_log_totals
from rawt.shapes._basic import blocks

_BLOCK_CELLS = 2**17
_WIDE_ROW, _SHORT_LANE, _MANY_LOGS = 2**8, 2**3, 2**11
_ROW = 2**10
_WIDEST_RISE = 600  # of a lane above its first element, so that the sum of its terms fits


@sum_of_squares.register(NumPyBackend)
def _sum_of_squares(spec: Spec, x: Array, axes: Shape) -> Array | None:
    if len(axes) == x.ndim and x.flags.forc:
        x = x.ravel("K")
    elif axes != (x.ndim - 1,) or x.strides[-1] != x.itemsize or x.shape[-1] < 64:
        return None
    if x.dtype != spec.native or not x.flags.aligned:  # BLAS would not be used
        return None
    return squares_of_rows(x, lambda rows: np.vecdot(rows, rows), spec.xp.sum)


@count_true.register(NumPyBackend)
def _count_true(spec: Spec, flags: Array, axes: Shape | None, keepdims: bool) -> Array | None:
    return None if axes is not None or keepdims else np.array(np.count_nonzero(flags), np.int64)


@value_range.register(NumPyBackend)
def _value_range(spec: Spec, x: Array, needs_greatest: bool) -> tuple[Any, Any] | None:
    """Setting up a reduction takes longer than searching a few values. A search stops at NaN."""
    if x.size > 2048 or x.dtype.kind not in "iuf":
        return None
    return x.item(x.argmin()), x.item(x.argmax()) if needs_greatest else None


@label_losses.register(NumPyBackend)
def _label_losses(spec: Spec, logits: Array, labels: Array, axis: int) -> Array | None:
    """The definition, on as many lanes as stay in cache."""
    if logits.size <= 16 * _BLOCK_CELLS or logits.strides[axis] != logits.itemsize:
        return None
    losses = np.empty(labels.shape, spec.native)

    def fill(lanes: tuple[slice, ...]) -> None:
        key = (*lanes[:axis], slice(None), *lanes[axis + 1 :])
        losses[key] = label_losses.generic(spec, logits[key], labels[key], axis)

    spec.scheduler.run_all(fill, list(blocks(labels.shape, _BLOCK_CELLS // logits.shape[axis])))
    return losses


def _accumulated(join: Any, x: Array, axis: int, dtype: Any) -> Array:
    """NumPy would walk many lanes that lie side by side one by one."""
    rows = np.moveaxis(x, axis, 0)
    if (
        x.size < _WIDE_ROW * len(rows)
        or not x.size
        or (abs(x.strides[axis]) == x.itemsize and len(rows) > _SHORT_LANE)
    ):
        return join.accumulate(x, axis, dtype)
    totals = np.array(x, dtype)
    for previous, row in pairwise(np.moveaxis(totals, axis, 0)):
        join(previous, row, out=row)
    return totals


def _compiled(spec: Spec, join: Any, x: Array, is_max: bool) -> Array | None:
    """Along the last axis. A vector is cut into rows, so that a new length compiles nothing."""
    if x.ndim > 1:
        return eager.by_rows(running_extremes, spec, [x.reshape(-1, x.shape[-1])], [], 1, is_max)
    whole = len(x) // _ROW * _ROW
    if (rows := _compiled(spec, join, x[:whole].reshape(-1, _ROW), is_max)) is None:
        return None
    result, ends = np.empty(len(x), spec.native), join.accumulate(rows[:, -1])
    join(np.append(x[:1], ends[:-1])[:, None], rows, out=result[:whole].reshape(rows.shape))
    result[whole:] = join(ends[-1], join.accumulate(x[whole:]))
    return result


@running_extremes.register(NumPyBackend)
def _running_extremes(spec: Spec, x: Array, axis: int, is_max: bool) -> Array:
    join = np.maximum if is_max else np.minimum
    is_plain = x.size >= 2 * eager.LEAST_ELEMENTS and x.flags.c_contiguous and x.dtype.isnative
    found = _compiled(spec, join, x, is_max) if is_plain and axis == x.ndim - 1 else None
    return _accumulated(join, x, axis, spec.native) if found is None else found.reshape(x.shape)


@running_log_totals.register(NumPyBackend)
@np.errstate(all="ignore")
def _running_log_totals(spec: Spec, x: Array, axis: int) -> Array:
    """In float64. The terms are summed apart from the largest so far, which `log1p` then adds."""
    if x.size >= _MANY_LOGS:
        wide, lead = spec.widest, (slice(None),) * axis
        first = wide.cast(x[*lead, :1])
        peaks = running_extremes(spec, x, axis, True)
        if np.all(peaks[*lead, -1:] - first < _WIDEST_RISE):
            others = np.empty_like(x, np.float64)
            others[*lead, :1] = -np.inf
            np.minimum(peaks[*lead, :-1], x[*lead, 1:], out=others[*lead, 1:])
            others = wide.xp.cumulative_sum(
                np.exp(np.subtract(others, first, out=others), out=others), axis=axis
            )
            scales = first - peaks
            others *= np.exp(scales, out=scales)
            return np.add(np.log1p(others, out=others), peaks, out=peaks, casting="same_kind")
    return spec.cast(np.logaddexp.accumulate(x, axis, np.float64))
