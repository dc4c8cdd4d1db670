"""Handing work to a Dask array's chunks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any

import dask.array as da
import numpy as np
from dask.graph_manipulation import bind

from rawt._backends.dask import reductions, windows
from rawt._backends.dask.tasks import OnChunks, map_batches, map_cells, meta
from rawt._core.iterating import Arrays, Step, iterate
from rawt._core.scheduling.reducing import ReductionJob
from rawt._core.scheduling.scheduler import Scheduler
from rawt._core.scheduling.tiling import WindowJob
from rawt._core.spec import Spec
from rawt._program.trees import flatten, unflatten
from rawt._typing import Array, Shape


def _prepared_call(prepare: Callable[[Spec], Any], spec: Spec, *chunks: Array) -> Array:
    return prepare(spec)(*chunks)


def _on_last_axis(function: Callable[..., Array], spec: Spec, *chunks: Array) -> Array:
    return function(spec, chunks[0].ndim - 1, *chunks)


def _iterated(step: Step, most: int, count: int, spec: Spec, flags: Array, *chunks: Array) -> Array:
    return iterate(spec, step, most, flags, chunks[:count], chunks[count:])


def _without_arrays(function: Any) -> tuple[Callable[..., Any], list[Array]]:
    """In a program, the keys of a draw are 0-d arrays among the arguments of a `partial`."""
    leaves, structure = flatten(getattr(function, "args", ()))
    places = [place for place, leaf in enumerate(leaves) if isinstance(leaf, da.Array)]
    if not places:
        return partial(partial, function), []
    others = [None if place in places else leaf for place, leaf in enumerate(leaves)]
    return partial(_with_words, function.func, structure, others), [leaves[k] for k in places]


def _with_words(function: Any, structure: Any, leaves: list[Any], *words: Array) -> Any:
    given = map(int, words)
    filled = [next(given) if leaf is None else leaf for leaf in leaves]
    return partial(function, *unflatten(structure, filled))


def _positions(remake: Callable[..., Any], spec: Spec, bounds: Array, *words: Array) -> Array:
    function, (start, stop) = remake(*words), bounds.tolist()

    def shifted(spec: Spec, first: int, end: int) -> Array:
        return function(spec, start + first, start + end)

    return spec.scheduler.map_positions(shifted, spec, (stop - start,))


class ByChunk(Scheduler):
    def over_cells(
        self, prepare: Callable[[Spec], Callable[..., Array]], spec: Spec, result: Spec
    ) -> Callable[..., Array]:
        def call(*operands: Any) -> Array:
            arrays = [spec.working.constant(x) if type(x) is float else x for x in operands]
            task = OnChunks(partial(_prepared_call, prepare), spec.dtype)
            return map_cells("elementwise", task, result.native, *arrays)

        return call

    @staticmethod
    def looped(
        spec: Spec, step: Step, most: int, is_open: Array, carries: Arrays, others: Arrays
    ) -> Array:
        task = OnChunks(partial(_iterated, step, most, len(carries)), spec.dtype)
        return map_cells("iterate", task, carries[0].dtype, is_open, *carries, *others)

    def map_lanes(
        self, function: Callable[..., Array], spec: Spec, axis: int, *arrays: Array
    ) -> Array:
        lanes = [da.moveaxis(x, axis, -1) for x in arrays]
        task = OnChunks(partial(_on_last_axis, function), spec.dtype)
        (result,) = map_batches(
            "scatter", task, lanes, [1] * len(lanes), [(lanes[0].shape[-1:], spec.native)]
        )
        return da.moveaxis(result, -1, axis)

    def map_batches(
        self,
        name: str,
        function: Callable[..., Array],
        spec: Spec,
        arrays: Sequence[Array],
        core_ranks: Sequence[int],
        core_shape: Shape,
    ) -> Array:
        task = OnChunks(function, spec.dtype)
        return map_batches(name, task, arrays, core_ranks, [(core_shape, spec.native)])[0]

    def map_totals(
        self,
        name: str,
        function: Callable[..., Array],
        spec: Spec,
        tables: Sequence[Array],
        arrays: Sequence[Array],
        length: int,
    ) -> Array:
        return reductions.map_totals(name, function, spec, tables, arrays, length)

    def read_again(self, arrays: list[Array], summary: Array) -> list[Array]:
        """Or every chunk would be kept from the first pass until the summary was known."""
        return list(bind(arrays, summary, seed=summary.name))

    def map_windows(self, job: WindowJob, spec: Spec, x: Array, *extras: Array) -> list[Array]:
        if 0 in (shape := job.result_shape(x.shape)):
            return [spec.to(dtype).zeros(shape) for dtype in job.dtypes]
        return windows.map_windows(job, spec, x, extras)

    def map_reduction(self, job: ReductionJob, spec: Spec, x: Array) -> Array:
        return reductions.map_reduction(job, spec, x)

    def map_positions(self, function: Callable[..., Array], spec: Spec, shape: Shape) -> Array:
        count = prod(shape)
        if not count:
            return spec.zeros(shape)
        # Whole rows where they fit, so that the reshape moves no data.
        step = da.core.normalize_chunks("auto", (count,), dtype=spec.native)[0][0]
        row = next(size for i in range(len(shape) + 1) if (size := prod(shape[i:])) <= step)
        starts = np.arange(0, count, step // row * row)
        stops = np.append(starts[1:], count)
        bounds = da.from_array(np.column_stack([starts, stops]).ravel(), chunks=2)
        remake, words = _without_arrays(function)
        flat = bounds.map_blocks(
            OnChunks(partial(_positions, remake), spec.dtype),
            *words,
            chunks=(tuple((stops - starts).tolist()),),
            meta=meta(1, spec.native),
            token="positions",
        )
        return spec.xp.reshape(flat, shape)
