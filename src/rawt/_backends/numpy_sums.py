"""Accurate sums on NumPy, which adds pairwise only along the axis that is innermost in memory."""

from __future__ import annotations

from itertools import pairwise
from math import prod
from typing import Any

import numpy as np

from .._typing import Array, Shape
from ..shapes._basic import blocks, reduced, replaced
from .summing import SAFE_RUN, axes_of, memory_runs, terms

_add: Any = np.add.reduce
_PAIRWISE_RUN = 2**18  # NumPy may cut a lane into buffers of 8,192 cells, and add those in turn
_SMALL = 2**14  # below this many cells, planning costs more than adding in float64
_ROW_CELLS = 2**13  # partial totals of this size stay in cache
_BLOCK_CELLS = 2**16


def double_of(dtype: Any) -> Any:
    return np.complex128 if dtype.kind == "c" else np.float64


def total(x: Array, axis: Any = None, dtype: Any = None, keepdims: bool = False) -> Array:
    if x.size <= SAFE_RUN:
        return _add(x, axis, dtype, None, keepdims)
    result, axes = x.dtype if dtype is None else dtype, axes_of(axis, x.ndim)
    count = terms(x.shape, axes)
    is_one_lane = x.flags.c_contiguous and min(axes) + len(axes) == x.ndim
    if result.kind not in "fc" or count <= (_PAIRWISE_RUN if is_one_lane else SAFE_RUN):
        return _add(x, axis, dtype, None, keepdims)
    if x.size <= _SMALL or x.dtype != result:  # a cast goes through buffers in any case
        return _add(x, axis, double_of(result), None, keepdims).astype(result)
    return _in_stages(x, axes).astype(result, copy=False).reshape(reduced(x.shape, axes, keepdims))


def _in_stages(x: Array, axes: Shape) -> Array:
    """Shorten one axis a hundredfold in the dtype of `x`, then add what is left in 64 bits."""
    runs = memory_runs(x.shape, x.strides, axes)
    order = [axis for run in runs for axis in run]
    order = [axis for axis in range(x.ndim) if axis not in order] + order
    merged = x.transpose(order).reshape([terms(x.shape, run) for run in runs])
    summed = tuple(place for place, run in enumerate(runs) if run[0] in axes)
    last, longest = len(runs) - 1, max(summed, key=merged.shape.__getitem__)
    # NumPy does not take an axis of stride 0 as the innermost.
    if last in summed and merged.shape[last] > SAFE_RUN and merged.strides[last]:
        parts = _partial_totals(merged, last, _PAIRWISE_RUN, 1)
    elif merged.shape[longest] > SAFE_RUN:
        abreast = max(_ROW_CELLS // prod(merged.shape[longest + 1 :]), 1)
        parts = _partial_totals(merged, longest, SAFE_RUN, abreast)
    else:
        parts = [merged]
    totals = _add(parts[0], summed, double_of(x.dtype))
    for part in parts[1:]:
        totals += _add(part, summed, double_of(x.dtype))
    sizes = reduced(x.shape, axes, True)
    return totals.reshape([sizes[axis] for axis in order]).transpose(np.argsort(order))


def _partial_totals(x: Array, axis: int, run: int, abreast: int) -> list[Array]:
    """Totals of at most `run` terms along an axis.

    Taking `abreast` neighbours at each step makes NumPy's inner loop long where rows are short.
    """
    parts, lead = [], (slice(None),) * axis
    while (size := x.shape[axis]) > run:
        abreast = min(abreast, size // run)
        count = size // (run * abreast)
        whole, x = x[(*lead, slice(cut := count * run * abreast))], x[(*lead, slice(cut, None))]
        totals = _add(whole.reshape(replaced(whole.shape, axis, count, run, abreast)), axis + 1)
        parts.append(totals.reshape(replaced(whole.shape, axis, count * abreast)))
    return [*parts, _add(x, axis, keepdims=True)] if size else parts


def running_total(x: Array, axis: int = 0, dtype: Any = None, start: Array = None) -> Array:
    """`cumulative_sum` with a 64-bit total, which begins at `start`, a block at a time."""
    result = x.dtype if dtype is None else dtype
    if start is None and (result not in (np.float32, np.complex64) or x.shape[axis] <= SAFE_RUN):
        return np.add.accumulate(x, axis, dtype)
    totals, double = np.empty_like(x, result), double_of(result)
    carried = np.zeros(replaced(x.shape, axis, 1), double)
    carried += 0 if start is None else start
    order = sorted(range(x.ndim), key=lambda axis: -abs(x.strides[axis]))
    source, target, carried = (array.transpose(order) for array in (x, totals, carried))
    place = order.index(axis)
    first, last = ((*(slice(None),) * place, end) for end in (slice(1), slice(-1, None)))
    for key in blocks(source.shape, _BLOCK_CELLS):
        block, lanes = source[key].astype(double), replaced(key, place, slice(None))  # type: ignore[arg-type]
        if key[place].start or start is not None:
            block[first] += carried[lanes]
        _accumulate(block, place)
        target[key], carried[lanes] = block, block[last]
    return totals


def _accumulate(block: Array, axis: int) -> None:
    if block.size < 512 * block.shape[axis] or axis == block.ndim - 1:
        np.add.accumulate(block, axis, out=block)
        return
    rows = block.swapaxes(0, axis)  # NumPy would walk the many short lanes one by one
    for previous, row in pairwise(rows):
        row += previous
