"""What a Replay knows of a value and of a node while it writes their code."""

from __future__ import annotations

from typing import Any, NamedTuple

from rawt._program.form import Node, Operation, Program, Type

SMALL_BYTES = 2**16  # up to here an array may be kept as a constant, and is not freed early

# The primitives that Python spells with a sign.
OPERATORS = {
    "add": "{} + {}", "subtract": "{} - {}", "multiply": "{} * {}", "negative": "-{}",
    "equal": "{} == {}", "not_equal": "{} != {}", "less": "{} < {}", "less_equal": "{} <= {}",
    "greater": "{} > {}", "greater_equal": "{} >= {}",
}  # fmt: skip


class Ref(NamedTuple):
    """How the function refers to a value."""

    code: str
    type: Type
    is_number: bool = False  # a Python int or bool, in place of a 0-d array
    known: Any = None  # the array, if it is the same in every run


class Task(NamedTuple):
    operation: Operation
    operands: list[Ref]
    types: list[Type]  # of the results
    spent: list[bool]  # for each operand, whether its memory may be written
    apart: list[bool]  # for each operand, whether it shares no memory with another
    into: str | None = None  # an array that the result should go to

    def alone(self) -> Program:
        """The node as a program of its own."""
        types, count = (*(x.type for x in self.operands), *self.types), len(self.operands)
        node = Node(self.operation, tuple(range(count)), tuple(range(count, len(types))))
        return Program(types, count, (node,), node.results)
