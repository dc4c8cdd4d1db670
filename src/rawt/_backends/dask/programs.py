"""How Dask runs a program: parts of it go to NumPy, as tasks.

A run of elementwise nodes is one task for each chunk. A loop or a branch on small arrays is one
task, and stays lazy. A loop on large ones runs now, and persists its carry after each step.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.utils import parse_bytes

from rawt._backends.dask.tasks import OnChunks, map_batches
from rawt._backends.numpy.programs import NumPyReplay
from rawt._config import of_kernels
from rawt._core.host import host_spec
from rawt._core.spec import Spec
from rawt._program.form import Program, Type
from rawt._program.primitives import NATIVE
from rawt._program.running.refs import Ref, Task
from rawt._program.running.replay import Replay
from rawt._program.running.writer import Compiled
from rawt._typing import Array
from rawt.shapes._basic import replaced

_MOST_MERGED = 4  # chunks of values that are written to one chunk
_SMALL_SHARE = 8  # an array is small up to Dask's chunk size over this


def _on_host(spec: Spec) -> Spec:
    return host_spec(spec.dtype)


@lru_cache(maxsize=256)
def _function(program: Program, settings: object) -> Compiled:
    return NumPyReplay.compiled(program, (), "chunk", _on_host)


def _task(program: Program, spec: Spec, *arrays: Array) -> Any:
    results = list(map(np.asarray, _function(program, of_kernels())(*arrays)))
    return results[0] if len(results) == 1 else results


def _chunk_task(program: Program, spec: Spec, *chunks: Array) -> Any:
    """An elementwise program, with the shapes of the chunks in place of the whole arrays'."""
    shapes = [x.shape for x in chunks]
    for node in program.nodes:
        shapes.append(np.broadcast_shapes(*[shapes[slot] for slot in node.operands]))
    types = tuple([kind._replace(shape=shape) for kind, shape in zip(program.types, shapes)])
    return _task(Program(types, program.inputs, program.nodes, program.outputs), spec, *chunks)


def _by_chunk(program: Program, *arrays: Array) -> list[Array]:
    types = [program.types[slot] for slot in program.outputs]
    task = OnChunks(partial(_chunk_task, program), types[0].spec.dtype)
    results = [((), kind.spec.native) for kind in types]
    return map_batches("fused", task, arrays, [0] * len(arrays), results)


def _at_once(task: Task, *arrays: Array) -> list[Array]:
    """One node as one of Dask's tasks."""
    function = OnChunks(partial(_task, task.alone()), task.types[0].spec.dtype)
    results, ranks = [(x.shape, x.spec.native) for x in task.types], [x.ndim for x in arrays]
    return map_batches(task.operation.primitive.name, function, arrays, ranks, results)


def _chunked_like(array: Array, model: Array) -> Array:
    return array.rechunk(model.chunks) if array.size else array


def _in_one_task(task: Task, carries: int, *arrays: Array) -> list[Array]:
    results = _at_once(task, *arrays)
    return [*map(_chunked_like, results[:carries], arrays), *results[carries:]]


def _in_stretches(task: Task, steps: int, *arrays: Array) -> list[Array]:
    """A scan with a small carry and long inputs or outputs, as a task for so many steps."""
    operation = task.operation
    count, mapped, length, reverse = map(operation.option, ("carries", "xs", "length", "reverse"))
    carries = list(arrays[:count])
    xs, others = arrays[count : count + mapped], arrays[count + mapped :]
    parts = []
    for start in range(0, length, steps)[:: -1 if reverse else 1]:
        size = min(steps, length - start)
        given = [*carries, *(x[start : start + size] for x in xs), *others]
        ys = [kind._replace(shape=replaced(kind.shape, 0, size)) for kind in task.types[count:]]
        shorter = task._replace(
            operation=operation.with_options(length=size),
            operands=[Ref("", Type(x.shape, y.type.spec)) for x, y in zip(given, task.operands)],
            types=task.types[:count] + ys,
        )
        results = _at_once(shorter, *given)
        carries = results[:count]
        parts.append(results[count:])
    stacks = map(da.concatenate, zip(*parts[:: -1 if reverse else 1]))
    return [*map(_chunked_like, carries, arrays), *stacks]


def _persisted(models: list[Any], *arrays: Any) -> tuple[Any, ...]:
    """The carries keep their chunks, which a shift would otherwise cut smaller at each step."""
    pairs = zip(arrays, models)
    carries = [_chunked_like(x, model) if isinstance(x, da.Array) else x for x, model in pairs]
    return dask.persist(*carries, *arrays[len(models) :])  # type: ignore[no-any-return]


def _written(write: Callable[..., Array], target: Array, key: Any, values: Array) -> Array:
    """A chunk that took many of the values' chunks would keep alive all that they came from."""
    axes = [axis for axis, entry in enumerate(key) if type(entry) is slice]
    finer = {
        axis: -(-target.shape[axis] // count)
        for axis, count in zip(axes[::-1], values.numblocks[::-1])
        if count > _MOST_MERGED * target.numblocks[axis]
    }
    return write(target.rechunk(finer) if finer and target.size else target, key, values)


def _small_bytes() -> int:
    return int(parse_bytes(dask.config.get("array.chunk-size"))) // _SMALL_SHARE


def _is_on_dask(spec: Spec) -> bool:
    return spec.memory.is_lazy


class DaskReplay(Replay):
    def is_fused(self, kind: Type) -> bool:
        return _is_on_dask(kind.spec) and bool(kind.shape)

    def on_fused(self, task: Task) -> list[Ref]:
        body = task.operation.option("body")
        # A value check that no result needs would never be computed, as in eager code.
        return self.called(partial(_by_chunk, body), task) if body.outputs else []

    def on_write(self, task: Task) -> list[Ref] | None:
        if not _is_on_dask(task.types[0].spec):
            return super().on_write(task)
        write = self.source.name(partial(_written, self.bound(task.operation)))
        arguments = self.overwritable(task), self.key(task), self.array(task.operands[-1])
        return [self.result(f"{write}({', '.join(arguments)})", task.types[0])]

    def _is_small(self, task: Task) -> bool:
        """The user's callbacks must get Dask's arrays."""
        programs = [inner for program in task.operation.programs for inner in program.walk()]
        types, limit = [kind for program in programs for kind in program.types], _small_bytes()
        are_small = all(_is_on_dask(kind.spec) and kind.nbytes <= limit for kind in types)
        calls_user = any(NATIVE in program.primitives for program in programs)
        return are_small and bool(task.types) and not calls_user

    def on_scan(self, task: Task) -> list[Ref] | None:
        if not self._is_small(task):
            return super().on_scan(task)
        count, mapped, length = map(task.operation.option, ("carries", "xs", "length"))
        rows = [*(x.type for x in task.operands[count : count + mapped]), *task.types[count:]]
        steps = max(_small_bytes() * length // max(sum(kind.nbytes for kind in rows), 1), 1)
        if steps >= length:
            return self.called(partial(_in_one_task, task, count), task)
        if task.operation.option("body").reads(0):
            return super().on_scan(task)
        return self.called(partial(_in_stretches, task, steps), task)

    def on_while(self, task: Task) -> list[Ref] | None:
        if not self._is_small(task):
            return super().on_while(task)
        return self.called(partial(_in_one_task, task, len(task.types)), task)

    def on_cond(self, task: Task) -> list[Ref] | None:
        if not self._is_small(task):
            return super().on_cond(task)
        return self.called(partial(_in_one_task, task, 0), task)

    def after_step(
        self, carries: list[Ref], codes: list[str], ys: list[Ref]
    ) -> tuple[list[str], list[Ref]]:
        models, arrays = ", ".join(x.code for x in carries), [*codes, *map(self.array, ys)]
        code = f"{self.source.name(_persisted)}([{models}], {', '.join(arrays)})"
        made = self.results(code, [x.type for x in (*carries, *ys)])
        return [x.code for x in made[: len(carries)]], made[len(carries) :]
