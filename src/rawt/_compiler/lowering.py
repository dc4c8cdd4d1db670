"""From a program of basic nodes to statements."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

from rawt._compiler import routines, windows  # noqa: F401 (importing adds its rules)
from rawt._compiler.block import Block
from rawt._compiler.elements import Buffer
from rawt._compiler.fields import Field, Stored, constant, dense, dense_strides, relaid
from rawt._compiler.reusing import reused
from rawt._compiler.rules import RULES, Call, any_true, at_key
from rawt._compiler.scheduling import scheduled
from rawt._compiler.statements import Branch, Check, Leave, Loop, Store
from rawt._dtypes import int64
from rawt._program.form import Line, Program, Type
from rawt._typing import Array, Shape


class Failure(NamedTuple):
    """What a value check raises."""

    kind: type[Exception]
    message: str
    line: Line | None


def _is_own(x: Stored) -> bool:
    return x.is_whole and not x.buffer.is_swapped and x.buffer.place is None


class Lowered:
    """The arrays of a call are the inputs, the `constants`, and one for each of the `results`."""

    def __init__(
        self, program: Program, strides: Sequence[Shape], donated: Collection[int]
    ) -> None:
        """The strides of the inputs are in elements. The `donated` ones may be overwritten."""
        self.failures: list[Failure] = []
        self.constants: list[Array] = []
        self.arrays: list[Stored] = []
        inputs = list(map(self._array, program.input_types, strides))
        block = Block(inputs[place].buffer for place in donated)
        values = self._run(block, program, inputs)
        spare = [inputs[place] for place in donated if not inputs[place].buffer.is_swapped]
        results: list[Stored] = []
        for value in values:
            is_turned = block.changes_layout and value.strides != dense_strides(value.shape)
            x = block.stored(block.add(relaid(value)) if is_turned else value)
            if same := [own for own in spare if own.is_same(x)]:
                spare.remove(x := same[0])
            elif not _is_own(x) or any(x.buffer is other.buffer for other in results):
                x = block.copied(x)
            results.append(x)
        self.statements = scheduled(block.items)
        moved = reused(self.statements, [x for x in results if x.buffer.place is None], spare)
        self.results = [x for x in results if x.buffer.place is None and x not in moved]
        for x in self.results:
            x.buffer.place = len(self.arrays)
            self.arrays.append(x)
        self.outputs = [moved.get(x, x).buffer.place or 0 for x in results]  # among the arrays

    def _array(self, kind: Type, strides: Shape) -> Stored:
        x = Stored(Buffer(kind.spec.dtype, kind.size, len(self.arrays)), kind.shape, strides)
        if not x.is_whole:
            x.buffer.size = None
        self.arrays.append(x)
        return x

    def _run(self, block: Block, program: Program, inputs: Sequence[Field]) -> list[Field]:
        last_use = {slot: at for at, node in enumerate(program.nodes) for slot in node.operands}
        last_use |= dict.fromkeys(program.outputs, len(program.nodes))
        live = block.live
        live.update({slot: x for slot, x in enumerate(inputs) if slot in last_use})
        for at, (operation, operands, results) in enumerate(program.nodes):
            given = [live[slot].home or live[slot] for slot in operands]
            for slot in {slot for slot in operands if last_use[slot] == at}:
                del live[slot]
            call = Call(block, operation, given, [program.types[slot] for slot in results])
            own: Callable[[Call], Any] | None = getattr(self, f"_on_{call.name}", None)
            made = own(call) if own else [RULES[call.name](call)]
            live.update({slot: x for slot, x in zip(results, made) if slot in last_use})
        return [live[slot] for slot in program.outputs]

    def _on_from_host(self, call: Call) -> list[Field]:
        self.constants.append(call.argument(0).astype(call.dtype.dtype, order="C"))
        return [self._array(call.types[0], dense_strides(call.shape))]

    def _on_guard(self, call: Call) -> list[Field]:
        self.failures.append(Failure(call.argument(2), call.argument(3), call.operation.line))
        flag = call.block.flag(any_true(call.block, call.operands[1]))
        call.block.items.append(Check(flag, len(self.failures)))
        return call.operands[:1]

    _on_guard_indices = _on_guard

    def _on_routine(self, call: Call) -> list[Field]:
        return [routines.lowered(call, self._run)]

    def _carries(self, call: Call, count: int) -> tuple[list[Stored], list[Field], Block]:
        """With the other operands, and the block for the body."""
        block, operands = call.block, call.operands
        carries = [block.claimed(operands, place) for place in range(count)]
        others = [block.stored(x) if x.reads else x for x in operands[count:]]
        return carries, others, Block(x.buffer for x in carries)

    def _on_scan(self, call: Call) -> list[Stored]:
        option = call.operation.option
        program, count, start, length = map(option, ("body", "carries", "start", "length"))
        carries, others, body = self._carries(call, count)
        stacks = [dense(kind.shape, kind.spec.dtype) for kind in call.types[count:]]
        steps = dense((), int64)
        name, first = ("subtract", start + length - 1) if option("reverse") else ("add", start)
        index = body.stored(body.applied(name, int64, constant(first, int64), steps))
        xs = [call.block.stored(x) for x in others[: option("xs")]]
        given = [body.cast(index, program.types[0].spec.dtype), *carries]
        given += [*(at_key(body, x, (index,)) for x in xs), *others[len(xs) :]]
        outputs = self._run(body, program, given)
        for stack, y in zip(stacks, outputs[count:]):
            row = at_key(body, stack, (index,))
            assert type(row) is Stored
            body.items.append(Store(row, y))
        body.overwrite(carries, outputs[:count], True)
        call.block.items.append(Loop(steps.buffer, length, body.items))
        return carries + stacks

    def _on_while(self, call: Call) -> list[Stored]:
        test, program, most = map(call.operation.option, ("test", "body", "max_steps"))
        carries, others, body = self._carries(call, len(call.types))
        asking = Block()
        (flag,) = self._run(asking, test, [*carries, *others])
        asking.items.append(Leave(asking.flag(flag)))
        body.overwrite(carries, self._run(body, program, [*carries, *others]), True)
        call.block.items.append(Loop(Buffer(int64, 1), most, asking.items + body.items))
        return carries

    def _on_cond(self, call: Call) -> list[Stored]:
        """A result that a branch has made in an operand's memory stays there."""
        block, operands = call.block, call.operands[1:]
        flag, spare = block.flag(call.operands[0]), []
        for place in range(len(operands)):
            if own := block.reused(operands, place, (operands[place].size - 1) // 2):
                spare.append(own)
                operands[place] = own
        given = [block.stored(x) if x.reads else x for x in operands]
        branches = [Block(x.buffer for x in spare) for _ in range(2)]
        first, second = (
            self._run(branch, call.operation.option(name), given)
            for branch, name in zip(branches, ("if_true", "if_false"))
        )
        targets = []
        for one, other in zip(first, second):
            same = [x for x in spare if x.is_same(one) or x.is_same(other)]
            targets.append(same[0] if same else dense(one.shape, one.dtype, one.strides))
            spare = [x for x in spare if x is not targets[-1]]
        for branch, values in zip(branches, (first, second)):
            branch.overwrite(targets, values, False)
        block.items.append(Branch(flag, *(branch.items for branch in branches)))
        block.owned.update(x.buffer for x in targets)
        return targets


def has_rule(name: str) -> bool:
    return name in RULES or hasattr(Lowered, f"_on_{name}")
