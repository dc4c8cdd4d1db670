"""Compiling: a Replay that hands runs of nodes, and whole loops, to the compiler."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import cache

import numpy as np

from rawt._compiler.attention import attempted
from rawt._compiler.elements import cost_of
from rawt._compiler.executable import Executable, executable
from rawt._compiler.expanding import (
    HAS_LLVM,
    heeds_errors,
    is_allowed,
    recorded_as,
    takes,
    weight_of,
)
from rawt._compiler.rules import is_large_write
from rawt._program.arguments import Placing, filled, same_spec
from rawt._program.form import VIEWS, Node, Operation, Program, Storage, Type
from rawt._program.primitives import COMPILED, CONSTANT, COPY, FROM_HOST, SCAN, WHILE, WRITE
from rawt._program.running.buffers import Buffers
from rawt._program.running.fusing import Fusion, fused
from rawt._program.running.inlining import Types, rewritten
from rawt._program.running.journal import Paired
from rawt._program.running.refs import SMALL_BYTES, Ref, Task
from rawt._program.running.replay import Replay
from rawt._program.running.writer import Compiled
from rawt._typing import Array

# In nanoseconds of replaying. They depend on shapes alone, so each call takes the same way.
LEAST_TIMES = {
    "held": 15_000,  # of a jitted function, for it to be compiled
    "chunk": 200_000,  # of one of Dask's tasks
    "once": 5_000_000,  # of any other program, which may well never run again
    "run": 4_000,  # of a run of nodes, to pay for a call of machine code
}
_HEAVY_NODE = 300_000  # on average; a run of such nodes is compiled however long the program is
_MOST_NODES = 2000  # basic ones of the other runs of a program, which take about two seconds
_LONG_RUN = 200  # nodes
_LEAST_BETWEEN = 4  # nodes of a run that comes between calls of a library with threads
_WHILE_STEPS = 50  # a guess
_SOURCES = ("arange", "empty", "full", "zeros")


def _nanoseconds(program: Program, node: Node) -> float:
    """Roughly how long replaying a node takes."""
    operation, primitive = node.operation, node.operation.primitive
    if operation.programs:
        steps = operation.option("length") if primitive is SCAN else 1
        steps = operation.option("max_steps") or _WHILE_STEPS if primitive is WHILE else steps
        return steps * (200 + sum(_nanoseconds(x, y) for x in operation.programs for y in x.nodes))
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
        if takes(program, node) or node.operation.primitive.name == "rawt.attended":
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
    primitive = COMPILED

    def __init__(self, program: Program, weights: dict[Program, int], is_numpy: bool) -> None:
        self.program, self.weights, self.is_numpy = program, weights, is_numpy
        self.takes_all = all(takes(program, node) for node in program.nodes)
        self.ending: list[Operation] = []  # of the last run that was cut for its length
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

    def is_complete(self, run: list[Node]) -> bool:
        """The steps of a Python loop are cut at the same place, so that their runs are equal."""
        ending = [node.operation for node in run[-4:]]
        if len(run) >= _LONG_RUN and (self.ending in ([], ending) or len(run) >= 2 * _LONG_RUN):
            self.ending = ending
            return True
        return False

    def _beats_the_library(self, body: Program, work: list[Node]) -> bool:
        """A lone copy may prove needless. Another library's threads spin between its own calls."""
        if any(node.operation.programs for node in work):
            return True
        if all(node.operation.primitive is COPY for node in work):
            return False
        if not self.is_numpy:
            return len(work) >= (2 if self.takes_all else _LEAST_BETWEEN)
        name, kind = work[0].operation.primitive.name, body.types[work[0].results[0]]
        is_for_blas = name == "matmul" and kind.is_float and len(kind.shape) < 3
        return len(work) > 1 or not (is_for_blas or name.startswith("arg"))

    def pays(self, body: Program) -> bool:
        work = [x for x in body.nodes if x.operands and x.operation.storage not in VIEWS]
        time, weight = _most_time(body), weight_of(body)
        if time < LEAST_TIMES["run"] or not self._beats_the_library(body, work):
            return False
        if body not in self.weights and time < _HEAVY_NODE * len(body.nodes):
            if weight is None or sum(self.weights.values()) + weight > _MOST_NODES:
                return False
            self.weights[body] = weight
        return True


class Compiling(Replay):
    """For a library whose arrays are, or can be lent as, NumPy's."""

    is_numpy = True  # any other library has threads, and fused kernels of its own
    weights: dict[Program, int] | None = None  # of the runs so far; None if nothing is compiled

    @classmethod
    def compiled(
        cls, program: Program, paired: Paired, use: str, placing: Placing = same_spec
    ) -> Compiled:
        """`function`, with machine code if the program is long enough for that use."""

        @cache
        def replayed() -> Compiled:
            return cls(placing).function(program, paired)

        least = LEAST_TIMES[use]
        if not HAS_LLVM or _most_time(program) < least or _compilable_time(program) < least:
            return replayed()
        writer = cls(placing)
        writer.weights = {}
        function = writer.function(rewritten(program, cls.taken_apart), paired)

        def run(*arrays: Array) -> Sequence[Array]:
            return (replayed() if heeds_errors(np.geterr().items()) else function)(*arrays)

        return run

    @classmethod
    def taken_apart(cls, operation: Operation, operands: Types, types: Types) -> Program | None:
        """What to run in the place of a node, so that a part of it can be fused."""
        return None

    def lent(self, x: Ref) -> str:
        """The value as a NumPy array."""
        raise NotImplementedError

    def in_runs(self, program: Program) -> Program:
        if self.weights is not None:
            program = fused(_Regions(program, self.weights, self.is_numpy))
        return super().in_runs(program)

    def taken_back(self, x: Ref) -> Ref:
        """From a NumPy array."""
        return x

    def on_compiled(self, task: Task) -> list[Ref]:
        body = task.operation.option("body")
        wanted = {*Buffers(body).written_inputs}
        wanted |= {x for x, kind in enumerate(body.input_types) if kind.nbytes > SMALL_BYTES}
        donated = [x for x in sorted(wanted) if task.spent[x] and task.apart[x]]
        return self._launched(executable(body, tuple(donated)), task.operands, task.types)

    def node(self, task: Task) -> list[Ref]:
        program = self._attempt(task) if self.weights is not None and self.is_numpy else None
        if program is None:
            return super().node(task)
        result, is_sound = self._launched(executable(program), task.operands, program.output_types)
        with self.source.under(f"if not {is_sound.code}"):
            self.source.add(f"{result.code} = {self.call(task)[0].code}")
        return [result]

    def _attempt(self, task: Task) -> Program | None:
        operation = task.operation
        if operation.primitive.name != "rawt.attended" or not is_allowed(operation):
            return None
        types = task.types[0], Type((), task.types[0].spec.mask)
        return recorded_as(attempted, operation, tuple([x.type for x in task.operands]), types)

    def _launched(self, code: Executable, operands: list[Ref], types: list[Type]) -> list[Ref]:
        call = f"{self.source.name(code.run)}({', '.join(map(self.lent, operands))})"
        return list(map(self.taken_back, self.results(call, types)))


def _most_time(program: Program) -> float:
    """It needs no definitions, so a small program is dismissed at little cost."""
    return sum(_nanoseconds(program, node) for node in program.nodes)
