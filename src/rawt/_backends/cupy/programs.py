"""How CuPy runs a program: a launch for each run of elementwise nodes, with checks put off.

Every other node's results are stored at once. Work that was still put off could read memory that
the program has since reused.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import partial

from rawt._backends.cupy import doubts
from rawt._backends.cupy.arrays import GPUArray, over, stand_in, where
from rawt._backends.cupy.launching import evaluate, prepared
from rawt._config import overridden
from rawt._program.form import Node, Program, Type
from rawt._program.primitives import NATIVE
from rawt._program.running.fusing import Fusion, fused
from rawt._program.running.journal import Paired
from rawt._program.running.refs import SMALL_BYTES, Ref, Task
from rawt._program.running.replay import Replay
from rawt._program.running.writer import Compiled
from rawt._typing import Array, Shape

_REDUCTIONS = "all any argmax argmin max min prod sum rawt.arithmetic_means rawt.count_true".split()


def _stored(*arrays: Array) -> Sequence[Array]:
    """With one launch for each shape."""
    pending = [x for x in arrays if type(x) is GPUArray and x.held is None]
    for shape in dict.fromkeys(x.shape for x in pending):
        evaluate([x for x in pending if x.shape == shape])
    return arrays


def _in_prepared_launches(body: Program, function: Compiled) -> Compiled | None:
    """Recording takes longer than a launch, so a run is recorded once."""
    values = function(*map(stand_in, range(body.inputs), body.types))
    places: dict[Shape, list[int]] = {}
    for place, slot in enumerate(body.outputs):
        places.setdefault(body.types[slot].shape, []).append(place)
    launches = []
    for shape, group in places.items():
        if (launch := prepared([values[place] for place in group], len(shape))) is None:
            return None
        launches.append((partial(launch, shape), group))

    def run(*operands: GPUArray) -> list[Array]:
        held = [x.held for x in operands]
        made = {place: x for launch, group in launches for place, x in zip(group, launch(held))}
        return [over(made[place]) for place in range(len(made))]

    return run


def _settled(flag: Array) -> Array:
    """After a failed check, a loop's test might never end it."""
    doubts.settle()
    return flag


def _is_slight(program: Program) -> bool:
    are_small = all(kind.nbytes <= SMALL_BYTES and _is_on_gpu(kind) for kind in program.types)
    has_loops = any(node.operation.programs for node in program.nodes)
    return are_small and not has_loops and not program.has_effects


def _is_on_gpu(kind: Type) -> bool:
    return kind.spec.scheduler.generates_kernels


class _Launches(Fusion):
    """A run may have results of several shapes, and may end with a reduction."""

    def __init__(self, program: Program) -> None:
        super().__init__(program, _is_on_gpu)
        uses = Counter(
            [*program.outputs, *(x for node in program.nodes for x in set(node.operands))]
        )
        self.terms = {  # those that need not be stored for anything but a reduction
            node.results[0]
            for node in program.nodes
            if node.operation.primitive.is_elementwise and uses[node.results[0]] == 1
        }

    def key(self, node: Node) -> Hashable:
        operation = node.operation
        is_total = operation.primitive.name in _REDUCTIONS and node.operands[0] in self.terms
        if not is_total and super().key(node) is None:
            return None
        kind = self.program.types[node.results[0]]
        return (kind.spec.mask, operation.settings) if _is_on_gpu(kind) else None

    def is_complete(self, run: list[Node]) -> bool:
        return not run[-1].operation.primitive.is_elementwise


class CuPyReplay(Replay):
    def in_runs(self, program: Program) -> Program:
        return fused(_Launches(program))

    def filling(self, program: Program) -> Callable[..., None]:
        """Left to themselves, the nodes and the write become one launch."""
        return Replay().filling(program)

    def on_fused(self, task: Task) -> list[Ref]:
        body = task.operation.option("body")
        with overridden(dict(task.operation.settings)):
            function = Replay().function(body)
            reduces = not body.nodes[-1].operation.primitive.is_elementwise
            run = None if body.has_effects or reduces else _in_prepared_launches(body, function)
        return self.called(run or (lambda *arrays: _stored(*function(*arrays))), task)

    def call(self, task: Task) -> list[Ref]:
        made = super().call(task)
        self.source.add(f"{self.source.name(_stored)}({', '.join(x.code for x in made)})")
        return made

    def array(self, x: Ref) -> str:
        if x.is_number and x.known is None:  # kernels take it by value
            return f"{self.source.name(self.spec_of(x).constant)}({x.code})"
        return super().array(x)

    def copy(self, x: Ref) -> str:
        return f"{self.source.name(_stored)}({super().copy(x)})[0]"

    def truth(self, flag: Ref) -> str:
        return f"{self.source.name(_settled)}({flag.code})"

    def on_cond(self, task: Task) -> list[Ref] | None:
        """Slight branches both run, which takes less time than waiting for the flag."""
        (flag, *others), branches = task.operands, task.operation.programs
        if flag.is_number or not _is_on_gpu(flag.type) or not all(map(_is_slight, branches)):
            return super().on_cond(task)
        first, second = (self.block(branch, others).outputs for branch in branches)
        choices = [
            f"{self.source.name(where)}({flag.code}, {self.array(x)}, {self.array(y)})"
            for x, y in zip(first, second)
        ]
        return self.results(f"{self.source.name(_stored)}({', '.join(choices)})", task.types)

    def finish(self) -> None:
        self.source.add(f"{self.source.name(doubts.settle)}()")


def engine(program: Program, paired: Paired, is_held: bool) -> Compiled:
    """The user's callbacks must not run twice, nor after a failed check."""
    function = CuPyReplay().function(program, paired)
    if not program.has_effects or NATIVE in program.primitives:
        return function

    def run(*arrays: Array) -> Sequence[Array]:
        with suppress(doubts.Doubt), doubts.put_off():
            return function(*arrays)
        return function(*arrays)

    return run
