"""A loop that each element takes on its own, as one expression of a nest."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from rawt._compiler.block import Block
from rawt._compiler.elements import Body, Expr, Index, cost_of
from rawt._compiler.fields import Field, Read, applied, spread
from rawt._compiler.rules import Call
from rawt._core.iterating import Arrays, Step, shape_of
from rawt._core.spec import Spec
from rawt._dtypes import int32
from rawt._program.form import Primitive, Program, Type
from rawt._program.rewriting import recorded
from rawt._program.tracing.control import holding
from rawt._typing import Array

# Its operands are the flags of the open elements, the carries and the others. `body` is one step,
# for one element. Only machine code runs it.
ROUTINE = Primitive("routine")


class Routine(NamedTuple):
    """The `data` of an expression "routine". Its parameters are the step's arguments."""

    exprs: tuple[Expr, ...]
    outputs: tuple[int, ...]  # whether the element is done, and its next carries
    most: int


def defined(
    spec: Spec, step: Step, most: int, is_open: Array, carries: Arrays, others: Arrays
) -> Array:
    operands = [is_open, *carries, *others]
    types = [Type((), x.type.spec) for x in (spec.to(int32).constant(0), *operands[1:])]
    body = recorded(partial(step, spec), types)
    kind = Type(shape_of(*operands), carries[0].type.spec)
    return holding(ROUTINE, operands, [kind], body=body, most=most)[0]


def _parameter(place: int, kind: Type) -> Field:
    expr = Expr("parameter", kind.spec.dtype, data=place)
    return Field((), expr.dtype, (), (), lambda body, *_: body.add(expr), 0)


def lowered(call: Call, run: Callable[[Block, Program, Sequence[Field]], list[Field]]) -> Field:
    """`run` lowers a program in a block."""
    program, block, own = call.operation.option("body"), Block(), Body(())
    outputs = run(block, program, [_parameter(*pair) for pair in enumerate(program.input_types)])
    numbers: dict[Field, int] = {}

    def number(field: Field) -> int:
        if field not in numbers:
            numbers[field] = field.build(own, (), [numbers[x] for x, _ in field.reads])
        return numbers[field]

    for field in block.items:
        assert isinstance(field, Field), "a step may do only elementwise work"
        for x in (*(read.field for read in field.reads), field):
            number(x)
    results = tuple(map(number, outputs))
    routine = Routine(tuple(own.exprs), results, call.operation.option("most"))

    def build(body: Body, index: Index, operands: list[int]) -> int:
        return body.add(Expr("routine", call.dtype, tuple(operands), None, routine))

    reads = [Read(x, spread(x.shape, call.shape)) for x in call.operands]
    made = applied("routine", call.dtype, call.shape, reads)
    made.build, made.cost = build, cost_of("routine")
    return call.block.add(made)
