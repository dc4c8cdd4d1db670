"""Writer: goes through a program's nodes, and keeps track of memory, constants and settings."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rawt._config import of_kernels, overridden
from rawt._core.base import RawTensor
from rawt._core.spec import Spec
from rawt._program.arguments import HOLE, Part, Placing, filled, has_holes, same_spec
from rawt._program.form import Node, Operation, Pairs, Program, Storage, Type
from rawt._program.primitives import CONSTANT, FROM_HOST
from rawt._program.running.buffers import Buffers
from rawt._program.running.fusing import Fusion, fused
from rawt._program.running.journal import Paired, saved, undo, writes_to_inputs
from rawt._program.running.refs import SMALL_BYTES, Ref, Task
from rawt._program.running.source import Source
from rawt._typing import Array

Compiled = Callable[..., Sequence[Array]]  # from a program's inputs to its outputs


class Block(NamedTuple):
    """A function, a body or a branch whose nodes have been written."""

    outputs: list[Ref]
    slots: tuple[int, ...]  # of the outputs
    buffers: Buffers


class _Context(NamedTuple):
    """What the code being written runs under. None stands for whatever the caller has."""

    settings: Pairs
    errstate: Pairs | None
    mode: Hashable


def arrays_in(result: Any) -> list[Array]:
    """The arrays among a step's results."""
    if isinstance(result, tuple | list):
        return [array for item in result for array in arrays_in(item)]
    if isinstance(result, RawTensor):
        return [result._array]
    return [result] if hasattr(result, "shape") else []


class Writer:
    """One object writes one function. `Replay` adds the code for each kind of node."""

    warns = True  # the library reports floating-point errors through NumPy's errstate
    least_blocks = 2  # for fewer, blocks do not pay

    def __init__(self, placing: Placing = same_spec, reuses_memory: bool = True) -> None:
        """`placing` gives the spec to run each node in. Under autograd no memory may be reused."""
        self.placing, self.reuses_memory = placing, reuses_memory
        self.source = Source()
        self._context = _Context(of_kernels(), None, None)

    def node(self, task: Task) -> list[Ref]:
        """Write the code of one node."""
        raise NotImplementedError

    def keeps_constants(self, spec: Spec) -> bool:
        """An array of PyTorch's or JAX's belongs to the mode or the trace that it was made in."""
        return not spec.tracing.takes_gradients and not spec.memory.is_lazy

    def is_fused(self, kind: Type) -> bool:
        """Whether elementwise nodes that give this type are gathered into runs."""
        spec, share = self.placing(kind.spec), kind.size // self.least_blocks
        return self.reuses_memory and spec.scheduler.block_size(spec, share) is not None

    def in_runs(self, program: Program) -> Program:
        return fused(Fusion(program, self.is_fused))

    def may_warn(self, operation: Operation) -> bool:
        """Whether the node's code depends on NumPy's errstate."""
        return operation.storage is Storage.FRESH or bool(operation.primitive.define)

    def finish(self) -> None:
        """Write what comes after a function's last node."""

    def another(self, kind: type[Writer] | None = None) -> Writer:
        """For a function that this one will call from the node being written."""
        other = (kind or type(self))(self.placing, self.reuses_memory)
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
            outputs, slots, buffers = self.block(program, self._kept(inputs, paired), paired=paired)
            order = list(dict.fromkeys([*(place for _, place in paired), *range(len(slots))]))
            shared = {order[k] for k in buffers.must_copy([slots[place] for place in order])}
            self.finish()
            source.add(f"return [{', '.join(self.codes(outputs, shared))}]")
        if paired:
            with source.under("except BaseException"):
                source.add(f"{source.name(undo)}(journal); raise")
        return source.function([x.code for x in inputs])

    def _kept(self, inputs: list[Ref], paired: Paired) -> list[Ref]:
        """Autograd may keep an input for its backward pass, and the caller will write to it."""
        written = () if self.reuses_memory else dict(paired)
        return [
            self.result(self.copy(x), x.type) if slot in written else x
            for slot, x in enumerate(inputs)
        ]

    def filling(self, program: Program) -> Callable[..., None]:
        """For an elementwise program: a function that also takes an array for each output."""
        inputs = self.parameters(program)
        into = {slot: self.source.variable() for slot in program.outputs}
        self._written(program, inputs, (), (), into)
        self.source.add("return")
        return self.source.function([*(x.code for x in inputs), *into.values()])

    def parameters(self, program: Program) -> list[Ref]:
        return [Ref(self.source.variable(), kind) for kind in program.types[: program.inputs]]

    def block(
        self,
        program: Program,
        inputs: list[Ref],
        donated: Collection[int] = (),
        paired: Paired = (),
    ) -> Block:
        """The memory of the `donated` inputs may be reused."""
        return self._written(self.in_runs(program), inputs, donated, paired, {})

    def _written(
        self,
        program: Program,
        inputs: list[Ref],
        donated: Collection[int],
        paired: Paired,
        into: dict[int, str],
    ) -> Block:
        source, refs = self.source, dict(enumerate(inputs))
        constant = self._constant_nodes(program, into)
        buffers, outer, line = Buffers(program, donated, constant), self._context, source.users_line
        journaled = writes_to_inputs(program, paired, buffers)
        with ExitStack() as context:
            for at, node in enumerate(program.nodes):
                source.users_line = node.operation.line or line
                task = self._task(node, at, program, refs, buffers, into)
                if at in constant:
                    refs.update(zip(node.results, self._folded(task)))
                    continue
                self._enter(node.operation, outer, context)
                if at in journaled:
                    task = self._journaling(task)
                made = self.node(task)
                if at in buffers.copied:
                    made = [self.result(self.copy(made[0]), task.types[0])]
                if task.into:
                    write, code = (
                        source.name(self.spec_of(made[0]).memory.write),
                        self.array(made[0]),
                    )
                    source.add(f"if {code} is not {task.into}: {write}({task.into}, ..., {code})")
                refs.update(zip(node.results, made))
                done = {x for x in (*node.operands, *node.results) if buffers.last_use[x] == at}
                self._release([refs[x] for x in done if x >= program.inputs or x in donated])
        self._context, source.users_line = outer, line
        return Block([refs[slot] for slot in program.outputs], program.outputs, buffers)

    def _task(
        self,
        node: Node,
        at: int,
        program: Program,
        refs: dict[int, Ref],
        buffers: Buffers,
        into: dict[int, str],
    ) -> Task:
        operation, slots, results = node
        is_free = [buffers.is_own(x) and buffers.is_spent(x, at) and x not in into for x in slots]
        sharers = Counter(buffer for x in slots for buffer in buffers.homes[x])
        return Task(
            operation,
            [refs[x] for x in slots],
            [program.types[x] for x in results],
            [self.reuses_memory and one for one in is_free],
            [all(sharers[buffer] == 1 for buffer in buffers.homes[x]) for x in slots],
            into.get(results[0]) if results else None,
        )

    def _release(self, refs: list[Ref]) -> None:
        held = [x for x in refs if x.known is None and not self.spec_of(x).memory.is_lazy]
        if large := [x.code for x in held if x.type.nbytes > SMALL_BYTES]:
            self.source.add(f"{' = '.join(large)} = None")

    def _enter(self, operation: Operation, outer: _Context, context: ExitStack) -> None:
        """Put the node under the settings that it was recorded under."""
        tracing, errstate = self.placing(operation.spec).tracing, self._context.errstate
        if self.may_warn(operation):
            errstate = (self.warns and operation.errstate) or outer.errstate
        is_as_outside = outer.mode is None and tracing.mode() in (None, operation.mode)
        wanted = _Context(operation.settings, errstate, None if is_as_outside else operation.mode)
        if wanted == self._context:
            return
        context.close()
        self._context, name, managers = wanted, self.source.name, []
        if wanted.settings != outer.settings:
            managers.append(name(overridden(dict(wanted.settings))))
        if errstate not in (None, outer.errstate):
            managers.append(f"{name(partial(np.errstate, **dict(errstate or ())))}()")
        if wanted.mode not in (None, outer.mode):
            managers.append(f"{name(partial(tracing.in_mode, wanted.mode))}()")
        if managers:
            context.enter_context(self.source.under(f"with {', '.join(managers)}"))

    def _journaling(self, task: Task) -> Task:
        """Save the elements that a write replaces, and let it write to the input itself."""
        spec = self.spec_of(task.operands[0])
        if not (self.reuses_memory and spec.shares_memory):
            return task
        arguments = f"{task.operands[0].code}, {self.key(task)}"
        self.source.add(f"journal.append({self.source.name(partial(saved, spec))}({arguments}))")
        return task._replace(spent=[True, *task.spent[1:]])

    def _constant_nodes(self, program: Program, into: Collection[int]) -> set[int]:
        """Those that are worked out now, and not in each run."""
        nodes: set[int] = set()
        known: set[int] = set()
        for at, (operation, operands, results) in enumerate(program.nodes):
            if operation.line or operation.programs or operation.storage is Storage.OVERWRITES:
                continue
            is_small = all(program.types[x].nbytes <= SMALL_BYTES for x in results)
            is_wanted = (is_small or operation.primitive is FROM_HOST) and known.issuperset(
                operands
            )
            if (
                is_wanted
                and results[0] not in into
                and self.keeps_constants(self.placing(operation.spec))
            ):
                nodes.add(at)
                known.update(results)
        return nodes

    def _folded(self, task: Task) -> list[Ref]:
        operation, arrays = task.operation, [x.known for x in task.operands]
        args = [filled(part, arrays, self.placing) for part in operation.positional]
        kwargs = {name: filled(part, arrays, self.placing) for name, part in operation.keywords}
        with overridden(dict(operation.settings)), np.errstate(all="ignore"):
            results = arrays_in(self.bound(operation)(*args, **kwargs))
        refs = []
        for array, kind in zip(results, task.types):
            if operation.primitive is not CONSTANT:
                spec = self.placing(kind.spec)
                array = spec.memory.adopted(spec.cast(array))
            if kind.bounds and kind.bounds[0] == kind.bounds[1]:
                refs.append(Ref(f"({kind.bounds[0]:d})", kind, True, array))
            else:
                refs.append(Ref(self.source.name(array), kind, False, array))
        return refs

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

    def called(self, function: Callable[..., Sequence[Array]], task: Task) -> list[Ref]:
        """The node as a function from its operands to its results."""
        arguments = ", ".join(map(self.array, task.operands))
        return self.results(f"{self.source.name(function)}({arguments})", task.types)

    def array(self, x: Ref) -> str:
        if not x.is_number:
            return x.code
        if x.known is not None:
            return self.source.name(x.known)
        return f"{self.source.name(self.spec_of(x).full)}((), {x.code})"

    def truth(self, flag: Ref) -> str:
        """The condition of an `if`."""
        return flag.code

    def copy(self, x: Ref) -> str:
        """The value in memory of its own."""
        spec = self.spec_of(x)
        if not spec.shares_memory:
            return self.array(x)
        return f"{self.source.name(spec.memory.copy_as_laid_out)}({self.array(x)})"

    def codes(self, values: Sequence[Ref], copied: Collection[int]) -> list[str]:
        """The values as arrays, with copies at some places."""
        return [self.copy(x) if k in copied else self.array(x) for k, x in enumerate(values)]

    def overwritable(self, task: Task) -> str:
        """The first operand, or a copy if it is still needed."""
        return task.operands[0].code if task.spent[0] else self.copy(task.operands[0])

    def key(self, task: Task) -> str:
        """The key of an `index` or a `write`, as a tuple."""
        codes = [x.code for x in task.operands]
        entries = [self.argument(entry, codes) for entry in task.operation.positional[1][2]]
        return f"({''.join(f'{entry}, ' for entry in entries)})"

    def argument(self, part: Part, operands: Sequence[str]) -> str:
        if part[0] == HOLE:
            return operands[int(part[1])]
        if not has_holes(part):
            return self.source.name(filled(part, (), self.placing))
        inner = ", ".join(self.argument(one, operands) for one in part[2])
        return f"{self.source.name(part[1])}({inner})"

    def arguments(self, operation: Operation, operands: Sequence[str]) -> str:
        positional = [self.argument(part, operands) for part in operation.positional]
        named = [f"{name}={self.argument(part, operands)}" for name, part in operation.keywords]
        return ", ".join(positional + named)
