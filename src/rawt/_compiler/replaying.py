"""Compiling: a Replay that hands runs of nodes, and whole loops, to the compiler."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import numpy as np

from rawt._compiler.attention import ATTEMPTS, attempt
from rawt._compiler.executable import Executable, executable
from rawt._compiler.expanding import expanded, heeds_errors, may_doubt
from rawt._compiler.regions import Regions, is_worth_compiling
from rawt._program.arguments import Placing, same_spec
from rawt._program.form import Operation, Program, Type
from rawt._program.running.buffers import Buffers
from rawt._program.running.fusing import fused
from rawt._program.running.inlining import Types, rewritten
from rawt._program.running.journal import Paired
from rawt._program.running.refs import SMALL_BYTES, Ref, Task
from rawt._program.running.replay import Replay
from rawt._program.running.writer import Compiled
from rawt._typing import Array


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

        if not is_worth_compiling(program, use):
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
            program = fused(Regions(program, self.weights, self.is_numpy))
        return super().in_runs(program)

    def taken_back(self, x: Ref) -> Ref:
        """From a NumPy array."""
        return x

    def on_compiled(self, task: Task) -> list[Ref]:
        body = task.operation.option("body")
        if may_doubt(basic := expanded(body)):
            return self._attempted(executable(basic), body, task)
        wanted = {*Buffers(body).written_inputs}
        wanted |= {x for x, kind in enumerate(body.input_types) if kind.nbytes > SMALL_BYTES}
        donated = [x for x in sorted(wanted) if task.spent[x] and task.apart[x]]
        return self._launched(executable(basic, tuple(donated)), task.operands, task.types)

    def _attempted(self, code: Executable, body: Program, task: Task) -> list[Ref]:
        """No operand is overwritten, so that the run can still be replayed."""
        source, operands = self.source, ", ".join(map(self.lent, task.operands))
        found = source.assigned(f"{source.name(code.attempt)}({operands})")
        with source.under(f"if {found} is None"):
            replayed = self.called(self.another().function(body), task)
        with source.under("else"):
            source.add(f"[{', '.join(x.code for x in replayed)}] = {found}")
            made = list(map(self.taken_back, replayed))
        source.add(f"{found} = None")
        return made

    def node(self, task: Task) -> list[Ref]:
        is_tried = (
            task.operation.primitive in ATTEMPTS and self.weights is not None and self.is_numpy
        )
        program = attempt(task.alone()) if is_tried else None
        if program is None:
            return super().node(task)
        code = executable(expanded(program))
        *results, is_sound = self._launched(code, task.operands, program.output_types)
        with self.source.under(f"if not {is_sound.code}"):
            for result, redone in zip(results, self.call(task)):
                self.source.add(f"{result.code} = {redone.code}")
        return results

    def _launched(self, code: Executable, operands: list[Ref], types: list[Type]) -> list[Ref]:
        call = f"{self.source.name(code.run)}({', '.join(map(self.lent, operands))})"
        return list(map(self.taken_back, self.results(call, types)))
