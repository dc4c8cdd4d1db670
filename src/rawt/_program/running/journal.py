"""Writing to a program's inputs in place, in a way that can be undone if the program raises."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from rawt._core.spec import Spec
from rawt._program.form import Program
from rawt._program.primitives import WRITE, read_at, write_at
from rawt._program.running.buffers import Buffers
from rawt._typing import Array

Paired = tuple[tuple[int, int], ...]  # an input that is written, and the output that replaces it


def saved(spec: Spec, x: Array, key: Any) -> Callable[[], object]:
    old = spec.memory.adopted(spec.memory.copy(read_at(spec, x, key)))
    return partial(write_at, spec, x, key, old)


def undo(journal: list[Callable[[], object]]) -> None:
    for restore in reversed(journal):
        restore()


def writes_to_inputs(program: Program, paired: Paired, buffers: Buffers) -> set[int]:
    """The nodes that lead from a paired input to its output, if all can write to that input."""
    makers = {node.results[0]: at for at, node in enumerate(program.nodes) if node.results}
    writes: set[int] = set()
    for first, place in paired:
        chain, slot = [], program.outputs[place]
        while slot in makers and program.nodes[makers[slot]].operation.primitive is WRITE:
            chain.append(makers[slot])
            slot = program.nodes[makers[slot]].operands[0]
        if slot == first and all(
            buffers.is_spent(program.nodes[at].operands[0], at) for at in chain
        ):
            writes.update(chain)
    return writes
