"""Replay: a program as a Python function that calls a library on bare arrays.

This class suits any library. A subclass overrides a method for the nodes that it can run better.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from rawt._core.host import host_spec
from rawt._core.tracing import CustomRule, Tracing
from rawt._dtypes import int64
from rawt._program.arguments import fixed_value
from rawt._program.form import Storage, Type
from rawt._program.primitives import NATIVE
from rawt._program.running import blocks, loops
from rawt._program.running.refs import OPERATORS, Ref, Task
from rawt._program.running.writer import Writer, arrays_in
from rawt._program.shape_rules import COMPARISONS
from rawt._typing import Shape
from rawt.ops._shared.indices import checked_positions

_ON_INTS = OPERATORS | {
    "floor_divide": "{} // {}", "remainder": "{} % {}", "maximum": "max({}, {})",
    "minimum": "min({}, {})", "astype": "{}",
}  # fmt: skip


def _checked_number(op: str, shape: Shape, axis: int, is_unsigned: bool, number: int) -> int:
    return int(checked_positions(host_spec(int64), np.array(number), op, shape, axis, is_unsigned))


class Replay(Writer):
    """A method `on_<primitive>` may write a node's code. If it gives None, `call` does."""

    def node(self, task: Task) -> list[Ref]:
        name, operands = task.operation.primitive.name, task.operands
        on_ints = name in _ON_INTS and all(x.is_number and x.type.bounds for x in operands)
        if on_ints and (task.types[0].bounds or name in COMPARISONS):  # so nothing can overflow
            code = _ON_INTS[name].format(*[x.code for x in operands])
            return [Ref(self.source.assigned(code), task.types[0], True)]
        special = getattr(self, f"on_{name}", None)
        made: list[Ref] | None = special(task) if special else None
        return self.call(task) if made is None else made

    def call(self, task: Task) -> list[Ref]:
        """The node as a call of its primitive."""
        operation, source = task.operation, self.source
        primitive, codes = operation.primitive, list(map(self.array, task.operands))
        if operation.storage is Storage.OVERWRITES:
            codes[0] = self.overwritable(task)
        code = f"{source.name(self.bound(operation))}({self.arguments(operation, codes)})"
        is_plain = not primitive.define or primitive.is_elementwise
        if len(task.types) == 1 and is_plain and primitive is not NATIVE:
            made = [self.result(code, task.types[0])]
        else:
            made = self.results(f"{source.name(arrays_in)}({code})", task.types)
        for x in made if primitive.is_loose else ():
            source.add(f"{x.code} = {source.name(self.spec_of(x).cast)}({x.code})")
        return made

    def on_constant(self, task: Task) -> list[Ref] | None:
        bounds = task.types[0].bounds
        return bounds and [Ref(f"({bounds[0]:d})", task.types[0], True)]

    def on_copy(self, task: Task) -> list[Ref] | None:
        (x,) = task.operands
        return [self.result(self.array(x), x.type)] if task.spent[0] else None

    def on_index(self, task: Task) -> list[Ref] | None:
        x, *positions = task.operands
        if all(position.is_number for position in positions):
            return [self.result(f"{self.array(x)}[{self.key(task)[1:-1]} ...]", task.types[0])]
        return None

    def on_write(self, task: Task) -> list[Ref] | None:
        write, values = self.source.name(self.bound(task.operation)), self.array(task.operands[-1])
        code = f"{write}({self.overwritable(task)}, {self.key(task)}, {values})"
        return [self.result(code, task.types[0])]

    def on_position(self, task: Task) -> list[Ref] | None:
        (x,), bounds = task.operands, task.types[0].bounds
        if not x.is_number:
            return None
        assert bounds is not None
        position = self.source.assigned(x.code)
        with self.source.under(f"if not 0 <= {position} <= {bounds[1]:d}"):
            check = partial(_checked_number, *map(fixed_value, task.operation.positional[2:]))
            self.source.add(f"{position} = {self.source.name(check)}({position})")
        return [Ref(position, task.types[0], True)]

    def on_fused(self, task: Task) -> list[Ref] | None:
        return blocks.in_blocks(self, task)

    def on_scan(self, task: Task) -> list[Ref] | None:
        return loops.scan(self, task)

    def on_while(self, task: Task) -> list[Ref] | None:
        return loops.while_loop(self, task)

    def on_cond(self, task: Task) -> list[Ref] | None:
        return loops.cond(self, task)

    def _watcher(self, task: Task) -> Tracing:
        """The library that may differentiate the node itself."""
        specs = [self.placing(x.type.spec) for x in task.operands] + [task.operation.spec]
        return next((x for x in specs if x.tracing.takes_gradients), specs[0]).tracing

    def on_checkpoint(self, task: Task) -> list[Ref]:
        body = self.another().function(task.operation.option("body"))
        return self.called(partial(self._watcher(task).recomputed, body), task)

    def on_custom(self, task: Task) -> list[Ref]:
        forward, backward = (self.another().function(x) for x in task.operation.programs)
        rule = CustomRule(forward, backward, len(task.types), task.operation.option("arguments"))
        return self.called(partial(self._watcher(task).with_rule, rule), task)

    def after_step(
        self, carries: list[Ref], codes: list[str], ys: list[Ref]
    ) -> tuple[list[str], list[Ref]]:
        """A chance to change a step's next carries and its other outputs."""
        return codes, ys

    # How a scan reads its inputs and gathers its outputs.

    def row(self, xs: Ref, index: str, kind: Type) -> Ref:
        return self.result(f"{xs.code}[{index}, ...]", kind)

    def _fills_stack(self, kind: Type) -> bool:
        return not kind.size or (self.reuses_memory and self.placing(kind.spec).shares_memory)

    def stack_for(self, kind: Type) -> Ref:
        if not self._fills_stack(kind):
            return self.result(f"[None] * {kind.shape[0]:d}", kind)
        name = self.source.name
        return self.result(f"{name(self.placing(kind.spec).empty)}({name(kind.shape)})", kind)

    def put_row(self, stack: Ref, index: str, y: Ref) -> None:
        if stack.type.size:
            key = f"{index}, ..." if self._fills_stack(stack.type) else index
            self.source.add(f"{stack.code}[{key}] = {self.array(y)}")

    def stacked(self, stack: Ref) -> Ref:
        if not self._fills_stack(stack.type):
            joined = f"{self.source.name(self.spec_of(stack).xp.stack)}({stack.code})"
            self.source.add(f"{stack.code} = {joined}")
        return stack
