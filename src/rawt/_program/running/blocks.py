"""A run of elementwise nodes in blocks that stay in cache, on several threads where that pays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import TYPE_CHECKING, Any

from rawt._core.spec import Spec
from rawt._program.form import Program
from rawt._program.running.refs import Ref, Task
from rawt._typing import Array, Shape
from rawt.shapes._basic import block_of, blocks_in_order

if TYPE_CHECKING:
    from rawt._program.running.replay import Replay


def fill_blocks(
    fill: Callable[..., object], spec: Spec, operands: Sequence[Array], results: Sequence[Array]
) -> None:
    """`fill(*operands, *results)` for each block. A result may be one of the operands."""
    shape, scheduler = tuple(results[0].shape), spec.scheduler

    def run(key: tuple[slice, ...]) -> None:
        parts = [block_of(x, key) if x.ndim else x for x in operands]
        fill(*parts, *[result[key] for result in results])

    limit = scheduler.block_size(spec, prod(shape), *operands)
    if limit is None:
        fill(*operands, *results)
    else:
        order = spec.memory.memory_order(results[0])
        scheduler.run_all(run, list(blocks_in_order(shape, limit, order)))


def _empty(spec: Spec, shape: Shape, order: list[int]) -> Array:
    array = spec.empty(tuple([shape[axis] for axis in order]))
    if order == sorted(order):
        return array
    return spec.xp.permute_dims(array, tuple(map(order.index, range(len(order)))))


def _run(
    fill: Callable[..., None], shape: Shape, plan: list[Any], spec: Spec, *operands: Array
) -> list[Array]:
    """For each result, `plan` has its spec, or the place of the operand whose memory it takes."""
    whole = [x for x in operands if tuple(x.shape) == shape and spec.memory.is_writable(x)]
    order = spec.memory.memory_order(whole[0]) if whole else list(range(len(shape)))
    results = [operands[how] if type(how) is int else _empty(how, shape, order) for how in plan]
    fill_blocks(fill, spec, operands, results)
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
    kind = task.types[0]
    run = partial(_run, replay.another().filling(body), kind.shape, plan, replay.placing(kind.spec))
    arguments = ", ".join(map(replay.array, task.operands))
    return replay.results(f"{replay.source.name(run)}({arguments})", task.types)
