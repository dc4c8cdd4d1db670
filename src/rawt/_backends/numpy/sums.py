"""Accurate sums on NumPy, which adds pairwise only along the axis that is innermost in memory."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise
from math import prod
from typing import Any, NamedTuple

import numpy as np

from rawt._core.summing import SAFE_RUN, axes_of, memory_runs, terms
from rawt._typing import Array, Shape
from rawt.shapes._basic import blocks, reduced, replaced

_add: Any = np.add.reduce
_DOUBLES = (np.dtype(np.float64), np.dtype(np.complex128))
_PAIRWISE_RUN = 2**18  # NumPy may cut a lane into buffers of 8,192 cells, and add those in turn
_SMALL = 2**14  # below this many cells, planning costs more than adding in float64
_ROW_CELLS = 2**10  # enough to pay for a step of NumPy's outer loop
_BLOCK_CELLS = 2**16
_BLOCK_LANES, _LONG_LANE = 2**10, 2**9


def double_of(dtype: Any) -> Any:
    return np.complex128 if dtype.kind == "c" else np.float64


def total(x: Array, axis: Any = None, dtype: Any = None, keepdims: bool = False) -> Array:
    if x.size <= SAFE_RUN:
        return _add(x, axis, dtype, None, keepdims)
    result, axes = x.dtype if dtype is None else dtype, axes_of(axis, x.ndim)
    count = terms(x.shape, axes)
    is_one_lane = x.flags.c_contiguous and min(axes) + len(axes) == x.ndim
    longest_run = _PAIRWISE_RUN if is_one_lane or result in _DOUBLES else SAFE_RUN
    if result.kind not in "fc" or count <= longest_run:
        return _add(x, axis, dtype, None, keepdims)
    if x.size <= _SMALL or x.dtype != result:  # a cast goes through buffers in any case
        return _add(x, axis, double_of(result), None, keepdims).astype(result)
    return _in_stages(x, axes).astype(result, copy=False).reshape(reduced(x.shape, axes, keepdims))


def _in_stages(x: Array, axes: Shape) -> Array:
    """Shorten one axis a hundredfold in the dtype of `x`, then add what is left in 64 bits."""
    order, shape, summed, axis, run, abreast, sizes, back = _plan(x.shape, x.strides, axes)
    merged = x.transpose(order).reshape(shape)
    parts = _partial_totals(merged, axis, run, abreast) if run else merged
    return _add(parts, summed, double_of(x.dtype)).reshape(sizes).transpose(back)


class _Plan(NamedTuple):
    order: list[int]  # of the axes in memory
    shape: list[int]  # with those merged that one loop can walk
    summed: Shape  # among the merged axes
    axis: int  # the one to shorten
    run: int  # by this factor; 0 if none is long enough
    abreast: int
    sizes: list[int]  # of the result, in memory order
    back: list[int]  # undoes `order`


@lru_cache(256)
def _plan(shape: Shape, strides: Shape, axes: Shape) -> _Plan:
    runs = memory_runs(shape, strides, axes)
    order = [axis for run in runs for axis in run]
    order = [axis for axis in range(len(shape)) if axis not in order] + order
    merged = [terms(shape, run) for run in runs]
    summed = tuple(place for place, run in enumerate(runs) if run[0] in axes)
    last, longest = len(runs) - 1, max(summed, key=merged.__getitem__)
    # NumPy does not take an axis of stride 0 as the innermost.
    if last in summed and merged[last] > SAFE_RUN and strides[runs[last][-1]]:
        stage = (last, _PAIRWISE_RUN, 1)
    else:
        abreast = max(_ROW_CELLS // prod(merged[longest + 1 :]), 1)
        stage = (longest, SAFE_RUN if merged[longest] > SAFE_RUN else 0, abreast)
    sizes = [1 if axis in axes else shape[axis] for axis in order]
    return _Plan(order, merged, summed, *stage, sizes, np.argsort(order).tolist())


def _partial_totals(x: Array, axis: int, run: int, abreast: int) -> Array:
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
    if size:
        parts.append(_add(x, axis, keepdims=True))
    return np.concatenate(parts, axis) if len(parts) > 1 else parts[0]


def running_total(x: Array, axis: int = 0, dtype: Any = None, start: Array = None) -> Array:
    """`cumulative_sum` with a 64-bit total, which begins at `start`, a block at a time."""
    result = x.dtype if dtype is None else dtype
    if start is None and (result not in (np.float32, np.complex64) or x.shape[axis] <= SAFE_RUN):
        return np.add.accumulate(x, axis, dtype)
    totals, double = np.empty_like(x, result), double_of(result)
    starts = np.broadcast_to(0 if start is None else start, replaced(x.shape, axis, 1))
    order = sorted(range(x.ndim), key=lambda axis: -abs(x.strides[axis]))
    source, target, starts = (array.transpose(order) for array in (x, totals, starts))
    place = order.index(axis)
    first, last = ((*(slice(None),) * place, end) for end in (slice(1), slice(-1, None)))
    length, inner = x.shape[axis], prod(source.shape[place + 1 :])
    accumulated, width = _way_to_accumulate(length, inner, starts.size)
    for lanes in blocks(starts.shape, width):
        carried = starts[lanes]
        for (part,) in blocks((length,), _BLOCK_CELLS // carried.size):
            key = (*lanes[:place], part, *lanes[place + 1 :])
            block = source[key].astype(double)
            if part.start or start is not None:
                block[first] += carried
            block = accumulated(block, place)
            target[key], carried = block, block[last]
    return totals


def _way_to_accumulate(length: int, inner: int, lanes: int) -> tuple[Callable[..., Array], int]:
    """The quickest for a block, and how many lanes to give it. `inner` lanes lie side by side."""
    if inner >= 32 and lanes >= _BLOCK_LANES // 2:
        return _row_by_row, _BLOCK_LANES
    is_long = inner == 1 and length > _LONG_LANE
    return _lane_by_lane if is_long else np.add.accumulate, max(_BLOCK_CELLS // length, inner)


def _lane_by_lane(block: Array, axis: int) -> Array:
    """Given several axes and under 500 lanes, NumPy would keep the GIL."""
    lanes = block.reshape(-1, block.shape[axis])
    totals = np.empty_like(lanes)
    for lane, row in zip(lanes, totals):
        np.add.accumulate(lane, out=row)
    return totals.reshape(block.shape)


def _row_by_row(block: Array, axis: int) -> Array:
    """NumPy would walk the many lanes one by one."""
    rows = block.swapaxes(0, axis)
    for previous, row in pairwise(rows):
        row += previous
    return block
