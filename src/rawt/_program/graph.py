"""A program while it is being made: values that each know the call that gives them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import count
from operator import attrgetter
from typing import Any, Generic, TypeVar

from rawt._program.form import Node, Operation, Program, Type

V = TypeVar("V", bound="Value")
_clock = count()


class Value:
    """Result number `index` of a call, or an input if it has none."""

    __slots__ = ("call", "index", "type")

    def __init__(self, kind: Type, call: Call[Any] | None = None, index: int = 0) -> None:
        self.type, self.call, self.index = kind, call, index


class Call(Generic[V]):
    __slots__ = ("operands", "operation", "order", "types")

    def __init__(self, operation: Operation, operands: Sequence[V], types: Sequence[Type]) -> None:
        self.operation, self.operands, self.types = operation, operands, types
        self.order = next(_clock)


def now() -> int:
    """A number above the order of each call so far, and below that of each later one."""
    return next(_clock)


def is_input(value: Value) -> bool:
    return value.call is None


def reached(
    outputs: Iterable[V], effects: Iterable[Call[V]], stops_at: Callable[[V], bool] = is_input
) -> tuple[list[Call[V]], list[V]]:
    """The calls that are needed, in the order they were made, and the values they start from."""
    calls, leaves = set(effects), {}
    pending = [*outputs, *(value for call in effects for value in call.operands)][::-1]
    while pending:  # a chain may be too long for recursion
        value = pending.pop()
        if stops_at(value):
            leaves[id(value)] = value
        elif value.call not in calls:
            assert value.call is not None
            calls.add(value.call)
            pending += value.call.operands[::-1]
    return sorted(calls, key=attrgetter("order")), list(leaves.values())


def program_of(
    inputs: Sequence[V],
    calls: Sequence[Call[V]],
    outputs: Sequence[V],
    input_types: Sequence[Type] = (),
) -> Program:
    types = list(input_types or [value.type for value in inputs])
    given = {id(value): slot for slot, value in enumerate(inputs)}
    first_slots: dict[Call[V] | None, int] = {}

    def slot_of(value: V) -> int:
        slot = given.get(id(value))
        return first_slots[value.call] + value.index if slot is None else slot

    nodes = []
    for call in calls:
        first = first_slots[call] = len(types)
        types += call.types
        operands = tuple(map(slot_of, call.operands))
        nodes.append(Node(call.operation, operands, tuple(range(first, len(types)))))
    return Program(tuple(types), len(inputs), tuple(nodes), tuple(map(slot_of, outputs)))
