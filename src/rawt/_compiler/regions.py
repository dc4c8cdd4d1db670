"""Which programs are worth compiling, and which runs of their nodes become machine code."""

from __future__ import annotations

from collections.abc import Hashable

from rawt._compiler.attention import ATTEMPTS
from rawt._compiler.elements import cost_of
from rawt._compiler.expanding import HAS_LLVM, weight
from rawt._compiler.rules import is_large_write
from rawt._program.arguments import filled
from rawt._program.form import VIEWS, Node, Operation, Program, Storage
from rawt._program.primitives import COMPILED, CONSTANT, COPY, FROM_HOST, SCAN, WHILE, WRITE
from rawt._program.running.fusing import Fusion

# In nanoseconds of replaying. They depend on shapes alone, so each call takes the same way.
LEAST_TIMES = {
    "held": 15_000,  # of a jitted function, for it to be compiled
    "chunk": 200_000,  # of one of Dask's tasks
    "once": 5_000_000,  # of any other program, which may well never run again
    "run": 4_000,  # of a run of nodes, to pay for a call of machine code
}
_HEAVY_NODE = 300_000  # on average; a run of such nodes is compiled however long the program is
_MOST_NODES = 2000  # basic ones of the other runs of a program, which take about two seconds
_LONG_RUN = 400  # basic nodes
_LEAST_BETWEEN = 4  # nodes of a run that comes between calls of a library with threads
_WHILE_STEPS = 50  # a guess
_SOURCES = ("arange", "empty", "full", "zeros")


def _steps(operation: Operation) -> int:
    """How often a node runs the programs that it holds."""
    if operation.primitive is WHILE:
        return operation.option("max_steps") or _WHILE_STEPS
    return int(operation.option("length")) if operation.primitive is SCAN else 1


def _nanoseconds(program: Program, node: Node) -> float:
    """Roughly how long replaying a node takes."""
    operation, primitive = node.operation, node.operation.primitive
    if operation.programs:
        return _steps(operation) * (200 + sum(map(_replay_time, operation.programs)))
    if operation.storage in VIEWS or not (node.operands or primitive.define):
        return 200 * bool(node.operands)
    slots = node.operands[1:] if primitive is WRITE else (*node.operands, *node.results)
    size = max(program.types[slot].size for slot in slots)
    if primitive.define:
        return 5000 + size
    return 100 if size == 1 else 700 + size * (0.3 if cost_of(primitive.name) < 10 else 1.5)


def _replay_time(program: Program) -> float:
    return sum(_nanoseconds(program, node) for node in program.nodes)


def _compilable_time(program: Program) -> float:
    return sum(
        _nanoseconds(program, node)
        if weight(program, node) is not None or node.operation.primitive in ATTEMPTS
        else _steps(node.operation) * sum(map(_compilable_time, node.operation.programs))
        for node in program.nodes
    )


def is_worth_compiling(program: Program, use: str) -> bool:
    """The first test needs no definitions, so a small program is dismissed at little cost."""
    least = LEAST_TIMES[use]
    return HAS_LLVM and _replay_time(program) >= least and _compilable_time(program) >= least


class Regions(Fusion):
    primitive = COMPILED

    def __init__(self, program: Program, weights: dict[Program, int], is_numpy: bool) -> None:
        """`weights` has the runs of the whole function so far, with their basic nodes."""
        self.program, self.weights, self.is_numpy = program, weights, is_numpy
        self.own_weights = {id(node): weight(program, node) for node in program.nodes}
        self.takes_all = None not in self.own_weights.values()
        self.weight = 0  # of the run so far
        self.ending: list[Operation] = []  # of the last run that was cut for its length
        self.given = set(range(program.inputs))  # and what writes to those give

    def _takes(self, node: Node) -> bool:
        return self.own_weights[id(node)] is not None

    def is_repeated(self, node: Node) -> bool:
        operation = node.operation
        is_view = operation.storage in VIEWS and not operation.line
        is_source = operation.primitive is CONSTANT or operation.primitive.name in _SOURCES
        return (is_view or is_source) and self._takes(node)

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
        gives_numbers = all(self.program.types[slot].size == 1 for slot in node.results)
        is_apart = self._writes_to_an_input(node) or node.operation.primitive is FROM_HOST
        is_apart |= gives_numbers and self.is_on_index(node)
        return None if is_apart or not self._takes(node) else True

    def is_complete(self, run: list[Node]) -> bool:
        """The steps of a Python loop are cut at the same place, so that their runs are equal."""
        self.weight = (self.weight if len(run) > 1 else 0) + (self.own_weights[id(run[-1])] or 0)
        ending = [node.operation for node in run[-4:]]
        if self.weight < _LONG_RUN * (1 if self.ending in ([], ending) else 2):
            return False
        self.ending = ending
        return True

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
        time = _replay_time(body)
        if time < LEAST_TIMES["run"] or not self._beats_the_library(body, work):
            return False
        if body not in self.weights and time < _HEAVY_NODE * len(body.nodes):
            total = sum(weight(body, node) or 0 for node in body.nodes)
            if sum(self.weights.values()) + total > _MOST_NODES:
                return False
            self.weights[body] = total
        return True
