"""Sums and statistics by chunk, so that they are accurate for any chunking and read each once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import chain
from typing import Any

import dask.array as da
import numpy as np
from dask.core import flatten

from rawt._backends.dask.tasks import OnChunks, meta, without_empty_chunks
from rawt._backends.numpy import sums as numpy_sums
from rawt._core.scheduling.reducing import ReductionJob, Summary
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.shapes._basic import replaced


def total(x: Array, axis: Any = None, dtype: Any = None, keepdims: bool = False) -> Array:
    dtype = x.dtype if dtype is None else dtype
    return da.reduction(x, numpy_sums.total, numpy_sums.total, axis, keepdims, dtype, name="sum")


def running_total(x: Array, axis: int = 0, dtype: Any = None) -> Array:
    dtype = x.dtype if dtype is None else dtype
    if dtype not in (np.float32, np.complex64):
        return da.cumsum(x, axis, dtype)
    if x.numblocks[axis] == 1:
        whole = partial(_continued, axis, dtype, start=None)
        return x.map_blocks(whole, meta=meta(x.ndim, dtype), token="cumulative_sum")
    chunks = list(x.chunks)
    chunks[axis] = (1,) * x.numblocks[axis]
    double = numpy_sums.double_of(dtype)
    task = partial(_chunk_total, axis, dtype)
    totals = x.map_blocks(task, chunks=chunks, meta=meta(x.ndim, double), token="cumulative_sum")
    none = da.zeros(replaced(x.shape, axis, 1), dtype=double, chunks=replaced(x.chunks, axis, 1))
    starts = da.cumsum(da.concatenate([none, totals], axis), axis)[
        (*[slice(None)] * axis, slice(-1))
    ]
    index = tuple(range(x.ndim))
    return da.blockwise(
        partial(_continued, axis, dtype),
        *(index, x, index, starts, index),
        align_arrays=False,
        adjust_chunks={axis: x.chunks[axis]},
        meta=meta(x.ndim, dtype),
        token="cumulative_sum",
    )


def _chunk_total(axis: int, dtype: Any, chunk: Array) -> Array:
    return numpy_sums.total(chunk, axis, dtype, True).astype(numpy_sums.double_of(dtype))


def _continued(axis: int, dtype: Any, chunk: Array, start: Array) -> Array:
    return numpy_sums.running_total(chunk, axis, dtype, start)


def _summarise(job: ReductionJob, spec: Spec, chunk: Array) -> Summary:
    cells, arrays = job.summary(spec, chunk)
    return Summary(cells, [array.astype(numpy_sums.double_of(array.dtype)) for array in arrays])


def _merge(job: ReductionJob, spec: Spec, parts: Any) -> Summary:
    summaries = flatten([parts], container=list)
    merged: Summary = reduce(partial(job.merged, spec.widest), summaries)
    return merged


def _finish(job: ReductionJob, spec: Spec, parts: Any) -> Array:
    return spec.to(job.dtype).cast(job.finish(spec.widest, _merge(job, spec, parts)))


def _step(task: OnChunks, part: Any, axis: Any, keepdims: bool) -> Any:
    is_probe = isinstance(part, np.ndarray) and not part.size  # Dask asks what type comes out
    return part if is_probe else task(part)


def map_reduction(job: ReductionJob, spec: Spec, x: Array) -> Array:
    """`x` must have cells."""
    chunk, combine, aggregate = (
        partial(_step, OnChunks(partial(step, job), spec.dtype))
        for step in (_summarise, _merge, _finish)
    )
    return da.reduction(
        without_empty_chunks(x),
        chunk,
        aggregate,
        job.axes,
        keepdims=True,
        dtype=job.dtype.dtype,
        combine=combine,
        name=job.name,
        concatenate=False,
        meta=meta(x.ndim, job.dtype.dtype),
    )


def _totals_of_chunk(function: Callable[..., Array], spec: Spec, *chunks: Array) -> Array:
    return function(spec, *chunks).reshape(*(1,) * chunks[-1].ndim, -1)


@np.errstate(all="ignore")
def _add_totals(totals: Array, axis: Any, keepdims: bool) -> Array:
    return totals.sum(axis, keepdims=keepdims)


def map_totals(
    name: str,
    function: Callable[..., Array],
    spec: Spec,
    tables: Sequence[Array],
    arrays: Sequence[Array],
    length: int,
) -> Array:
    first = without_empty_chunks(arrays[0])
    axes = tuple(range(first.ndim))
    operands: list[Any] = [
        (table.rechunk(-1), (i,)) for i, table in enumerate(tables, first.ndim + 1)
    ]
    operands += [(x.rechunk(first.chunks), axes) for x in arrays]
    totals = da.blockwise(
        OnChunks(partial(_totals_of_chunk, function), spec.dtype),
        (*axes, first.ndim),
        *chain(*operands),
        new_axes={first.ndim: length},
        adjust_chunks=dict.fromkeys(axes, 1),
        concatenate=True,
        meta=meta(first.ndim + 1, spec.native),
        token=name,
    )
    if not axes:
        return totals
    return da.reduction(totals, _add_totals, _add_totals, axes, dtype=spec.native, name=name)
