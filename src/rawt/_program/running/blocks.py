"""A run of elementwise nodes in blocks that stay in cache, on several threads where that pays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import TYPE_CHECKING, Any

from rawt._core.spec import Spec
from rawt._program.form import Program
from rawt._program.running.refs import OPERATORS, Ref, Task
from rawt._typing import Array, Shape
from rawt.shapes._basic import block_of, blocks_in_order

if TYPE_CHECKING:
    from rawt._program.running.replay import Replay


_LIGHT = {*OPERATORS, "abs", "astype", "copy", "maximum", "minimum", "square"}
_HEAVY = 4  # light passes that take as long as any other node
_THREADED_BYTES = 2**26  # over all passes. Less takes too little time to pay for starting a thread


def passes_of(program: Program) -> int:
    """Roughly how long an elementwise program takes, in additions."""
    nodes = [node for node in program.nodes if node.operands]
    return sum(1 if node.operation.primitive.name in _LIGHT else _HEAVY for node in nodes)


def fill_blocks(
    fill: Callable[..., object],
    passes: int,
    spec: Spec,
    operands: Sequence[Array],
    results: Sequence[Array],
) -> None:
    """`fill(*operands, *results)` for each block. A result may be one of the operands."""
    shape, scheduler = tuple(results[0].shape), spec.scheduler

    def run(key: tuple[slice, ...]) -> None:
        parts = [block_of(x, key) if x.ndim else x for x in operands]
        fill(*parts, *[result[key] for result in results])

    limit = scheduler.block_size(spec, prod(shape), *operands)
    if limit is None:
        fill(*operands, *results)
        return
    keys = list(blocks_in_order(shape, limit, spec.memory.memory_order(results[0])))
    if passes * prod(shape) * max(spec.dtype.itemsize, 4) >= _THREADED_BYTES:
        scheduler.run_all(run, keys)
    else:
        for key in keys:
            run(key)


def _empty(spec: Spec, shape: Shape, order: list[int]) -> Array:
    array = spec.empty(tuple([shape[axis] for axis in order]))
    if order == sorted(order):
        return array
    return spec.xp.permute_dims(array, tuple(map(order.index, range(len(order)))))


def _run(
    fill: Callable[..., None],
    passes: int,
    shape: Shape,
    plan: list[Any],
    spec: Spec,
    *operands: Array,
) -> list[Array]:
    """For each result, `plan` has its spec, or the place of the operand whose memory it takes."""
    whole = [x for x in operands if tuple(x.shape) == shape and spec.memory.is_writable(x)]
    order = spec.memory.memory_order(whole[0]) if whole else list(range(len(shape)))
    results = [operands[how] if type(how) is int else _empty(how, shape, order) for how in plan]
    fill_blocks(fill, passes, spec, operands, results)
    return results


def in_blocks(replay: Replay, task: Task) -> list[Ref]:
    body: Program = task.operation.option("body")
    last_use = {slot: at for at, node in enumerate(body.nodes) for slot in node.operands}
    made_at = {node.results[0]: at for at, node in enumerate(body.nodes)}
    free = [place for place in range(body.inputs) if task.spent[place] and task.apart[place]]
    plan: list[Any] = []
    for slot, kind in zip(body.outputs, task.types):
        fits = [x for x in free if body.types[x] == kind and last_use[x] <= made_at[slot]]
        plan.append(fits[0] if fits else replay.placing(kind.spec))
        free = [place for place in free if place not in fits[:1]]
    fill, kind = replay.another().filling(body), task.types[0]
    run = partial(_run, fill, passes_of(body), kind.shape, plan, replay.placing(kind.spec))
    return replay.called(run, task)
