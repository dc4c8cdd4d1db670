"""A pass that gathers runs of elementwise nodes into `fused` nodes."""

from __future__ import annotations

from collections.abc import Callable

from rawt._program.arguments import FIXED
from rawt._program.form import Node, Program, Storage, Type
from rawt._program.primitives import CONSTANT, COPY, FUSED

_LONE_BYTES = 2**24  # from here, threads may help even one node


def _as_one(
    program: Program, run: list[Node], users: list[set[int]], fixed: dict[int, Node]
) -> Node:
    """A run takes its own copies of the constants, as they are no arrays yet."""
    made = {slot for node in run for slot in node.results}
    given = dict.fromkeys(slot for node in run for slot in node.operands if slot not in made)
    constants, needed = (
        [fixed[x] for x in given if x in fixed],
        [x for x in given if x not in fixed],
    )
    members = set(map(id, run))
    outputs = [slot for slot in sorted(made) if not users[slot] <= members]
    body = program.part(constants + run, needed, outputs)
    operation = run[-1].operation._replace(
        primitive=FUSED,
        positional=(),
        keywords=(("body", (FIXED, Program, body)),),
        storage=Storage.FRESH,
        errstate=None,
        line=next(filter(None, (node.operation.line for node in run)), None),
    )
    return Node(operation, tuple(needed), tuple(outputs))


def _stays(program: Program, run: list[Node]) -> bool:
    """A lone copy may prove needless, and a lone primitive makes no temporary."""
    primitive, kind = run[0].operation.primitive, program.types[run[0].results[0]]
    is_small = not primitive.define and kind.nbytes < _LONE_BYTES
    return len(run) == 1 and (primitive is COPY or is_small)


def fused(program: Program, is_wanted: Callable[[Type], bool], mixes_shapes: bool) -> Program:
    """`program` with each run as one node. The others keep their order.

    A run has results of one place, and unless it `mixes_shapes` of one shape, whose type
    `is_wanted`. It is put off until one is needed, or until a node that writes or has an effect.
    Arithmetic on a loop's index is left to Python.
    """
    users: list[set[int]] = [set() for _ in program.types]
    for node in program.nodes:
        for slot in node.operands:
            users[slot].add(id(node))
    for slot in program.outputs:
        users[slot].add(0)
    fixed = {x.results[0]: x for x in program.nodes if x.operation.primitive is CONSTANT}
    nodes: list[Node] = []
    runs: dict[object, list[Node]] = {}
    run_of: dict[int, object] = {}

    def finish(key: object) -> None:
        run = runs.pop(key)
        for node in run:
            del run_of[node.results[0]]
        nodes.append(run[0] if _stays(program, run) else _as_one(program, run, users, fixed))

    for node in program.nodes:
        operation, key = node.operation, None
        is_on_index = all(program.types[slot].bounds for slot in node.operands)
        if operation.primitive.is_elementwise and not is_on_index:
            kind = program.types[node.results[0]]
            place = mixes_shapes or kind.shape, kind.spec.mask, operation.settings, operation.mode
            key = place if is_wanted(kind) else None
        is_barrier = operation.storage is Storage.OVERWRITES or operation.line or operation.programs
        needed = runs if is_barrier else [run_of[x] for x in node.operands if x in run_of]
        for other in dict.fromkeys(needed):
            if other != key:
                finish(other)
        if key is None:
            nodes.append(node)
        else:
            runs.setdefault(key, []).append(node)
            run_of[node.results[0]] = key
    for other in list(runs):
        finish(other)
    unused = fixed.keys() - {x for node in nodes for x in node.operands} - set(program.outputs)
    nodes = [node for node in nodes if unused.isdisjoint(node.results)]
    return Program(program.types, program.inputs, tuple(nodes), program.outputs)
