"""A pass that takes the work on NumPy out of a program for another library."""

from __future__ import annotations

from collections.abc import Callable

from rawt._program.form import Node, Program
from rawt._program.primitives import TRANSFER
from rawt._program.running.replay import Replay
from rawt._program.running.writer import Compiled


def after_host(program: Program, engine: Callable[[Program], Compiled]) -> Compiled | None:
    """The nodes on NumPy and their transfers, then the rest by `engine`.

    None if NumPy needs a result of the other library, or gives one of the outputs.
    """
    on_host = [kind.spec.backend.name == "numpy" for kind in program.types]
    early: list[Node] = []
    late: list[Node] = []
    for node in program.nodes:
        is_early = all(on_host[slot] for slot in node.operands) and (
            node.operation.primitive is TRANSFER or node.operation.spec.backend.name == "numpy"
        )
        (early if is_early else late).append(node)
    inputs = list(range(program.inputs))
    sent = [slot for node in early for slot in node.results if not on_host[slot]]
    own = [slot for slot in inputs if not on_host[slot]]
    used = [*program.outputs, *(slot for node in late for slot in (*node.operands, *node.results))]
    if any(on_host[slot] for slot in used):
        return None
    rest = program.part(late, own + sent, list(program.outputs))
    if any(spec.backend.name == "numpy" for spec in rest.specs):
        return None
    first, second = Replay().function(program.part(early, inputs, sent)), engine(rest)
    return lambda *arrays: second(*[arrays[slot] for slot in own], *first(*arrays))
