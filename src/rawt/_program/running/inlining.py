"""A pass that puts the programs of some nodes in those nodes' places."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from rawt._program.arguments import fixed_value
from rawt._program.form import Operation, Primitive, Program, Type
from rawt._program.graph import Call, Value, program_of, reached
from rawt._program.primitives import CALL, CHECKPOINT, CUSTOM

_ALL = (CALL, CHECKPOINT, CUSTOM)
Types = tuple[Type, ...]
Replacing = Callable[[Operation, Types, Types], Program | None]  # given its operands and results


def within(operation: Operation, change: Callable[[Program], Program]) -> Operation:
    if not operation.programs:
        return operation
    options = {name: fixed_value(part) for name, part in operation.keywords}
    return operation.with_options(
        **{name: change(x) for name, x in options.items() if type(x) is Program}
    )


def rewritten(program: Program, replacing: Replacing) -> Program:
    """Each node gives way to the program that is found for it. What is not needed is dropped."""
    effects: list[Call[Value]] = []

    def outputs_of(program: Program, inputs: Sequence[Value]) -> list[Value]:
        values = dict(enumerate(inputs))
        for operation, operands, results in program.nodes:
            given = [values[slot] for slot in operands]
            kinds, types = (tuple([program.types[slot] for slot in x]) for x in (operands, results))
            if (inner := replacing(operation, kinds, types)) is not None:
                made = outputs_of(inner, given)
            else:
                call = Call(within(operation, lambda x: rewritten(x, replacing)), given, types)
                made = [Value(kind, call, index) for index, kind in enumerate(types)]
                if operation.line:
                    effects.append(call)
            values.update(zip(results, made))
        return [values[slot] for slot in program.outputs]

    inputs = list(map(Value, program.input_types))
    outputs = outputs_of(program, inputs)
    return program_of(inputs, reached(outputs, effects)[0], outputs)


def inlined(program: Program, kinds: Collection[Primitive] = (CALL,)) -> Program:
    """Each such node gives way to its first program."""
    if program.primitives.isdisjoint(kinds):
        return program
    return rewritten(program, lambda x, *_: x.programs[0] if x.primitive in kinds else None)


def undifferentiated(program: Program) -> Program:
    """Without the nodes that matter only to a derivative."""
    return inlined(program, _ALL)


def for_running(program: Program) -> Program:
    is_watched = any(spec.tracing.takes_gradients for spec in program.specs)
    return inlined(program) if is_watched else undifferentiated(program)
