"""Replay: a program as a Python function that calls a library on bare arrays.

This class suits any library. A subclass overrides a method for the nodes that it can run better.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np

from rawt._config import of_kernels, overridden
from rawt._core.base import RawTensor
from rawt._core.spec import Spec
from rawt._program import primitives
from rawt._program.arguments import HOLE, Part, Placing, filled, has_holes, same_spec
from rawt._program.form import Operation, Pairs, Program, Storage, Type
from rawt._program.running import blocks, loops
from rawt._program.running.buffers import Buffers
from rawt._program.running.fusing import fused
from rawt._program.running.refs import SMALL_BYTES, Ref, Task
from rawt._program.running.source import Source
from rawt._typing import Array

Compiled = Callable[..., Sequence[Array]]  # from a program's inputs to its outputs
Paired = tuple[tuple[int, int], ...]  # an input that is written, and the output that replaces it

OPERATORS = {
    "add": "{} + {}", "subtract": "{} - {}", "multiply": "{} * {}", "negative": "-{}",
    "equal": "{} == {}", "not_equal": "{} != {}", "less": "{} < {}", "less_equal": "{} <= {}",
    "greater": "{} > {}", "greater_equal": "{} >= {}",
}  # fmt: skip
_ON_INTS = OPERATORS | {
    "floor_divide": "{} // {}", "remainder": "{} % {}", "maximum": "max({}, {})",
    "minimum": "min({}, {})", "astype": "{}",
}  # fmt: skip


def arrays_in(result: Any) -> list[Array]:
    """The arrays among a step's results."""
    if isinstance(result, tuple | list):
        return [array for item in result for array in arrays_in(item)]
    if isinstance(result, RawTensor):
        return [result._array]
    return [result] if hasattr(result, "shape") else []


def _undo(journal: list[Callable[[], object]]) -> None:
    for restore in reversed(journal):
        restore()


def _saved(spec: Spec, x: Array, key: Any) -> Callable[[], object]:
    assert primitives.INDEX.bind and primitives.WRITE.bind
    old = spec.memory.copy(primitives.INDEX.bind(spec)(x, key))
    return partial(primitives.WRITE.bind(spec), x, key, spec.memory.adopted(old))


class Replay:
    """One object writes one function."""

    warns = True  # the library reports floating-point errors through NumPy's errstate
    least_fused = 2  # nodes in a run

    def __init__(self, placing: Placing = same_spec, reuses_memory: bool = True) -> None:
        """`placing` gives the spec to run each node in. Under autograd no memory may be reused."""
        self.placing, self.reuses_memory = placing, reuses_memory
        self.source = Source()
        self._context: tuple[Pairs, Pairs | None] = of_kernels(), None

    def another(self) -> Replay:
        """For a function that this one will call from the node being written."""
        other = type(self)(self.placing, self.reuses_memory)
        other._context = self._context
        return other

    def function(self, program: Program, paired: Paired = ()) -> Compiled:
        """Each output has memory of its own, unless it is paired with an input.

        Such an input may be written in place. Those writes are undone if the function raises.
        """
        source, inputs = self.source, self.parameters(program)
        with ExitStack() as stack:
            if paired:
                source.add("journal = []")
                stack.enter_context(source.under("try"))
            outputs, buffers, slots = self.block(program, inputs, paired=paired)
            order = list(dict.fromkeys([*(place for _, place in paired), *range(len(slots))]))
            shared = {order[k] for k in buffers.must_copy([slots[place] for place in order])}
            codes = [self.copy(x) if k in shared else self.array(x) for k, x in enumerate(outputs)]
            source.add(f"return [{', '.join(codes)}]")
        if paired:
            with source.under("except BaseException"):
                source.add(f"{source.name(_undo)}(journal); raise")
        return source.function([x.code for x in inputs])

    def filling(self, program: Program) -> Callable[..., None]:
        """For an elementwise program: a function that also takes an array for each output."""
        inputs, targets = (
            self.parameters(program),
            [self.source.variable() for _ in program.outputs],
        )
        self.statements(program, inputs, into=dict(zip(program.outputs, targets)))
        self.source.add("return")
        return self.source.function([x.code for x in inputs] + targets)

    def parameters(self, program: Program) -> list[Ref]:
        return [Ref(self.source.variable(), kind) for kind in program.types[: program.inputs]]

    def block(
        self,
        program: Program,
        inputs: list[Ref],
        donated: Collection[int] = (),
        paired: Paired = (),
    ) -> tuple[list[Ref], Buffers, tuple[int, ...]]:
        """Write the nodes of a function, a body or a branch. Gives its outputs, and their slots."""
        program = fused(program, self.is_fused, self.least_fused)
        return *self.statements(program, inputs, donated, paired), program.outputs

    def statements(
        self,
        program: Program,
        inputs: list[Ref],
        donated: Collection[int] = (),
        paired: Paired = (),
        into: dict[int, str] | None = None,
    ) -> tuple[list[Ref], Buffers]:
        source, into = self.source, into or {}
        refs, constant = dict(enumerate(inputs)), self._constant_nodes(program, into)
        buffers, journaled = Buffers(program, donated, constant), _chains(program, paired)
        outer, line = self._context, source.users_line
        with ExitStack() as context:
            for at, node in enumerate(program.nodes):
                operation, slots, results = node
                source.users_line = operation.line or line
                operands, types = [refs[x] for x in slots], [program.types[x] for x in results]
                if at in constant:
                    refs.update(zip(results, self._folded(operation, operands, types)))
                    continue
                self._enter(operation, outer, context)
                spent = [
                    self.reuses_memory
                    and buffers.is_own(x)
                    and buffers.is_spent(x, at)
                    and x not in into
                    for x in slots
                ]
                sharers = Counter(buffer for x in slots for buffer in buffers.homes[x])
                apart = [all(sharers[buffer] == 1 for buffer in buffers.homes[x]) for x in slots]
                task = Task(
                    operation,
                    operands,
                    types,
                    spent,
                    apart,
                    into.get(results[0]) if results else None,
                )
                if slots and journaled.get(slots[0]) == at:
                    task = self._journaling(task, buffers.is_spent(slots[0], at))
                made = self.node(task)
                if at in buffers.copied:
                    made = [self.result(self.copy(made[0]), types[0])]
                if task.into:
                    write, code = source.name(self.spec_of(made[0]).memory.write), made[0].code
                    source.add(f"if {code} is not {task.into}: {write}({task.into}, ..., {code})")
                refs.update(zip(results, made))
                done = {x for x in (*slots, *results) if buffers.last_use[x] == at}
                self._release(
                    [refs[x] for x in sorted(done) if x >= program.inputs or x in donated]
                )
        self._context, source.users_line = outer, line
        return [refs[slot] for slot in program.outputs], buffers

    def _release(self, refs: list[Ref]) -> None:
        if large := [x.code for x in refs if x.known is None and x.type.nbytes > SMALL_BYTES]:
            self.source.add(f"{' = '.join(large)} = None")

    def _enter(self, operation: Operation, outer: tuple[Pairs, Any], context: ExitStack) -> None:
        """Put the node under the settings that it was recorded under."""
        is_neutral = operation.storage is not Storage.FRESH and not operation.primitive.define
        errstate = (self.warns and operation.errstate) or outer[1]
        wanted = operation.settings, self._context[1] if is_neutral else errstate
        if wanted == self._context:
            return
        context.close()
        self._context, name = wanted, self.source.name
        managers = [name(overridden(dict(wanted[0])))] if wanted[0] != outer[0] else []
        if wanted[1] is not None and wanted[1] != outer[1]:
            managers.append(f"{name(partial(np.errstate, **dict(wanted[1])))}()")
        if managers:
            context.enter_context(self.source.under(f"with {', '.join(managers)}"))

    def _journaling(self, task: Task, is_spent: bool) -> Task:
        spec = self.spec_of(task.operands[0])
        if not (is_spent and self.reuses_memory and spec.shares_memory):
            return task
        arguments = f"{task.operands[0].code}, {self.key(task)}"
        self.source.add(f"journal.append({self.source.name(partial(_saved, spec))}({arguments}))")
        return task._replace(spent=[True, *task.spent[1:]])

    def _constant_nodes(self, program: Program, into: Collection[int]) -> set[int]:
        """Those that are worked out now, and not in each run."""
        nodes: set[int] = set()
        known: set[int] = set()
        for at, (operation, operands, results) in enumerate(program.nodes):
            primitive = operation.primitive
            is_pure = (
                primitive.bind
                and not operation.line
                and primitive.storage is not Storage.OVERWRITES
            )
            is_small = primitive is primitives.FROM_HOST or all(
                program.types[x].nbytes <= SMALL_BYTES and x not in into for x in results
            )
            if (
                is_pure
                and is_small
                and known.issuperset(operands)
                and self.keeps_constants(self.placing(operation.spec))
            ):
                nodes.add(at)
                known.update(results)
        return nodes

    def _folded(self, operation: Operation, operands: list[Ref], types: list[Type]) -> list[Ref]:
        arrays = [x.known for x in operands]
        args = [filled(part, arrays, self.placing) for part in operation.positional]
        kwargs = {name: filled(part, arrays, self.placing) for name, part in operation.keywords}
        with overridden(dict(operation.settings)), np.errstate(all="ignore"):
            results = arrays_in(self.bound(operation)(*args, **kwargs))
        refs = []
        for array, kind in zip(results, types):
            spec = self.placing(kind.spec)
            array = (
                array
                if operation.primitive is primitives.CONSTANT
                else spec.memory.adopted(spec.cast(array))
            )
            is_number = bool(kind.bounds and kind.bounds[0] == kind.bounds[1])
            code = f"({kind.bounds[0]:d})" if kind.bounds and is_number else self.source.name(array)
            refs.append(Ref(code, kind, is_number, array))
        return refs

    # What a subclass is most likely to override.

    def keeps_constants(self, spec: Spec) -> bool:
        """An array of PyTorch's or JAX's belongs to the mode or the trace that it was made in."""
        return not spec.tracing.takes_gradients and not spec.memory.is_lazy

    def is_fused(self, kind: Type) -> bool:
        """Whether elementwise nodes that give this type are gathered into runs."""
        spec = self.placing(kind.spec)
        return self.reuses_memory and spec.scheduler.block_size(spec, kind.size // 2) is not None

    def node(self, task: Task) -> list[Ref]:
        """Write the code of one node."""
        name = task.operation.primitive.name
        on_ints = name in _ON_INTS and all(x.is_number for x in task.operands)
        if on_ints and (
            task.types[0].bounds
            or (
                name != "astype"
                and task.types[0].spec.dtype.kind == "b"
                and task.operands[0].type.bounds
            )
        ):
            code = _ON_INTS[name].format(*[x.code for x in task.operands])
            return [Ref(self.source.assigned(code), task.types[0], True)]
        special = getattr(self, f"on_{name}", None)
        made: list[Ref] | None = special(task) if special else None
        return self.call(task) if made is None else made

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
            self.source.add(f"{position} = int({self.call(task)[0].code})")
        return [Ref(position, task.types[0], True)]

    def on_fused(self, task: Task) -> list[Ref] | None:
        return blocks.in_blocks(self, task)

    def on_scan(self, task: Task) -> list[Ref] | None:
        return loops.scan(self, task)

    def on_while(self, task: Task) -> list[Ref] | None:
        return loops.while_loop(self, task)

    def on_cond(self, task: Task) -> list[Ref] | None:
        return loops.cond(self, task)

    def call(self, task: Task) -> list[Ref]:
        """The node as a call of its primitive."""
        operation, source = task.operation, self.source
        codes = [self.array(x) for x in task.operands]
        if operation.storage is Storage.OVERWRITES:
            codes[0] = self.overwritable(task)
        code = f"{source.name(self.bound(operation))}({self.arguments(operation, codes)})"
        if (
            len(task.types) == 1
            and not operation.primitive.define
            and operation.primitive is not primitives.NATIVE
        ):
            made = [self.result(code, task.types[0])]
        else:
            made = self.results(f"{source.name(arrays_in)}({code})", task.types)
        for x in made if operation.primitive.is_loose else ():
            source.add(f"{x.code} = {source.name(self.spec_of(x).cast)}({x.code})")
        return made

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

    # Pieces of code.

    def spec_of(self, x: Ref) -> Spec:
        return self.placing(x.type.spec)

    def bound(self, operation: Operation) -> Callable[..., Any]:
        assert operation.primitive.bind is not None
        return operation.primitive.bind(self.placing(operation.spec))

    def result(self, code: str, kind: Type) -> Ref:
        return Ref(self.source.assigned(code), kind)

    def results(self, code: str, types: Sequence[Type]) -> list[Ref]:
        """For code that gives a sequence of arrays."""
        made = [Ref(self.source.variable(), kind) for kind in types]
        self.source.add(f"[{', '.join(x.code for x in made)}] = {code}")
        return made

    def array(self, x: Ref) -> str:
        if not x.is_number:
            return x.code
        if x.known is not None:
            return self.source.name(x.known)
        return f"{self.source.name(self.spec_of(x).full)}((), {x.code})"

    def copy(self, x: Ref) -> str:
        """The value in memory of its own."""
        spec = self.spec_of(x)
        if not spec.shares_memory:
            return self.array(x)
        return f"{self.source.name(spec.memory.copy_as_laid_out)}({self.array(x)})"

    def overwritable(self, task: Task, place: int = 0) -> str:
        x = task.operands[place]
        return x.code if task.spent[place] else self.copy(x)

    def key(self, task: Task) -> str:
        """The key of an `index` or a `write`, as a tuple."""
        part = task.operation.positional[1]
        entries = [self.argument(entry, [x.code for x in task.operands]) for entry in part[2]]
        return f"({''.join(f'{entry}, ' for entry in entries)})"

    def argument(self, part: Part, operands: Sequence[str]) -> str:
        if part[0] == HOLE:
            return operands[part[1]]  # type: ignore[no-any-return]
        if not has_holes(part):
            return self.source.name(filled(part, (), self.placing))
        inner = ", ".join(self.argument(one, operands) for one in part[2])
        return f"{self.source.name(part[1])}({inner})"

    def arguments(self, operation: Operation, operands: Sequence[str]) -> str:
        positional = [self.argument(part, operands) for part in operation.positional]
        named = [f"{name}={self.argument(part, operands)}" for name, part in operation.keywords]
        return ", ".join(positional + named)


def _chains(program: Program, paired: Paired) -> dict[int, int]:
    """For the writes that lead from each paired input to its output: the target, and the node."""
    makers = {node.results[0]: (at, node) for at, node in enumerate(program.nodes) if node.results}
    writes: dict[int, int] = {}
    for first, place in paired:
        chain, slot = {}, program.outputs[place]
        while slot in makers and makers[slot][1].operation.primitive is primitives.WRITE:
            at, node = makers[slot]
            slot = node.operands[0]
            chain[slot] = at
        if slot == first:
            writes |= chain
    return writes
