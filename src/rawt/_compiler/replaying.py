"""Compiling: a Replay that hands runs of nodes, and whole loops, to the compiler."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import cache
from importlib.util import find_spec

import numpy as np

from rawt._compiler.elements import cost_of
from rawt._compiler.executable import executable
from rawt._compiler.expanding import heeds_errors, takes, weight_of
from rawt._compiler.rules import is_large_write
from rawt._program.arguments import Placing, filled, same_spec
from rawt._program.form import VIEWS, Node, Program, Storage
from rawt._program.primitives import COMPILED, CONSTANT, COPY, FROM_HOST, SCAN, WHILE, WRITE
from rawt._program.running.buffers import Buffers
from rawt._program.running.fusing import Fusion, fused
from rawt._program.running.journal import Paired
from rawt._program.running.refs import Ref, Task
from rawt._program.running.replay import Replay
from rawt._program.running.writer import Compiled
from rawt._typing import Array

HAS_LLVM = find_spec("llvmlite") is not None

# In nanoseconds of replaying. They depend on shapes alone, so each call takes the same way.
LEAST_HELD = 15_000  # of a jitted function, for it to be compiled
LEAST_UNHELD = 5_000_000  # of any other program, which may well run only once
LEAST_RUN = 4_000  # of a run, to pay for a call of machine code
_HEAVY_NODE = 100_000  # on average; a run of such nodes is compiled however long the program is
_MOST_NODES = 3000  # basic ones of the other runs of a program, which take about two seconds
_WHILE_STEPS = 50  # a guess
_SOURCES = ("arange", "empty", "full", "zeros")


def _nanoseconds(program: Program, node: Node) -> float:
    """Roughly how long replaying a node takes."""
    operation, primitive = node.operation, node.operation.primitive
    if operation.programs:
        steps = operation.option("length") if primitive is SCAN else 1
        steps = operation.option("max_steps") or _WHILE_STEPS if primitive is WHILE else steps
        return steps * (200 + sum(_nanoseconds(x, y) for x in operation.programs for y in x.nodes))  # type: ignore[no-any-return]
    if operation.storage in VIEWS or not node.operands:
        return 200 * bool(node.operands)
    slots = node.operands[1:] if primitive is WRITE else (*node.operands, *node.results)
    size = max(program.types[slot].size for slot in slots)
    if primitive.define:
        return 5000 + size
    return 100 if size == 1 else 700 + size * (0.3 if cost_of(primitive.name) < 10 else 1.5)


def _compilable_time(program: Program) -> float:
    total = 0.0
    for node in program.nodes:
        if takes(program, node):
            total += _nanoseconds(program, node)
        else:
            steps = (
                node.operation.option("length")
                if node.operation.primitive is SCAN
                else _WHILE_STEPS
            )
            total += steps * sum(map(_compilable_time, node.operation.programs))
    return total


class _Regions(Fusion):
    primitive, most = COMPILED, 250

    def __init__(self, program: Program, weights: dict[Program, int]) -> None:
        self.program, self.weights = program, weights
        self.given = set(range(program.inputs))  # and what writes to those give

    def is_repeated(self, node: Node) -> bool:
        operation = node.operation
        is_view = operation.storage in VIEWS and not operation.line
        is_source = operation.primitive is CONSTANT or operation.primitive.name in _SOURCES
        return (is_view or is_source) and takes(self.program, node)

    def _writes_to_an_input(self, node: Node) -> bool:
        """That is left to the Replay, which can do it in place and undo it."""
        operation = node.operation
        if operation.storage is not Storage.OVERWRITES or node.operands[0] not in self.given:
            return False
        if operation.primitive is WRITE:
            key = filled(operation.positional[1], node.operands)
            if is_large_write(self.program.types[node.operands[0]].shape, key):
                return False
        self.given.update(node.results)
        return True

    def key(self, node: Node) -> Hashable:
        is_apart = self._writes_to_an_input(node) or node.operation.primitive is FROM_HOST
        is_number = self.is_on_index(node) and all(
            self.program.types[x].size == 1 for x in node.results
        )
        return None if is_apart or is_number or not takes(self.program, node) else True

    def pays(self, body: Program) -> bool:
        """A lone copy may prove needless."""
        work = [
            node for node in body.nodes if node.operands and node.operation.storage not in VIEWS
        ]
        time, weight = sum(_nanoseconds(body, node) for node in body.nodes), weight_of(body)
        if time < LEAST_RUN or all(node.operation.primitive is COPY for node in work):
            return False
        if body not in self.weights and time < _HEAVY_NODE * len(body.nodes):
            if weight is None or sum(self.weights.values()) + weight > _MOST_NODES:
                return False
            self.weights[body] = weight
        return True


class Compiling(Replay):
    """For a library whose arrays are, or can be lent as, NumPy's."""

    weights: dict[Program, int] | None = None  # of the runs so far; None if nothing is compiled

    @classmethod
    def compiled(
        cls,
        program: Program,
        paired: Paired = (),
        is_held: bool = False,
        placing: Placing = same_spec,
    ) -> Compiled:
        """`function`, with machine code if the program is long enough to be worth that."""

        @cache
        def replayed() -> Compiled:
            return cls(placing).function(program, paired)

        least = LEAST_HELD if is_held else LEAST_UNHELD
        if not HAS_LLVM or _most_time(program) < least or _compilable_time(program) < least:
            return replayed()
        writer = cls(placing)
        writer.weights = {}
        function = writer.function(program, paired)

        def run(*arrays: Array) -> Sequence[Array]:
            return (replayed() if heeds_errors(np.geterr().items()) else function)(*arrays)

        return run

    def lent(self, x: Ref) -> str:
        """The value as a NumPy array."""
        raise NotImplementedError

    def in_runs(self, program: Program) -> Program:
        if self.weights is not None:
            program = fused(_Regions(program, self.weights))
        return super().in_runs(program)

    def on_compiled(self, task: Task) -> list[Ref]:
        body = task.operation.option("body")
        donated = [x for x in Buffers(body).written_inputs if task.spent[x] and task.apart[x]]
        function = self.source.name(executable(body, tuple(donated)))
        return self.results(f"{function}({', '.join(map(self.lent, task.operands))})", task.types)


def _most_time(program: Program) -> float:
    """It needs no definitions, so a small program is dismissed at little cost."""
    return sum(_nanoseconds(program, node) for node in program.nodes)
