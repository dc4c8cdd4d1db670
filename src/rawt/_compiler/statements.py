"""The steps of compiled code, in the order in which they run."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import prod
from typing import Any, NamedTuple

from rawt._compiler.elements import Affine, Buffer, Expr
from rawt._compiler.fields import Field, Pick, Stored
from rawt._typing import Shape


class Store(NamedTuple):
    """Of a field's elements; or of their totals along some axes, on which the target has size 1.

    A target of the field's own shape gets running totals.
    """

    target: Stored
    field: Field
    combine: str | None = None  # the primitive that makes a total
    axes: Shape = ()
    picks: tuple[Pick, ...] = ()  # each element goes where these say, in order along the axis

    @property
    def is_running(self) -> bool:
        return bool(self.axes) and self.target.shape == self.field.shape

    @property
    def is_product(self) -> bool:
        return bool(self.axes) and self.field.is_terms


class Fence:
    """Memory is overwritten after it, so no work may be put off until then."""


class Check(NamedTuple):
    """If the flag is set, the code ends with this status."""

    flag: Buffer
    status: int


class Swap(NamedTuple):
    first: Buffer
    second: Buffer


class Leave(NamedTuple):
    """Ends the innermost loop unless the flag is set."""

    flag: Buffer


class Loop(NamedTuple):
    counter: Buffer  # which holds the number of steps so far
    length: int | None
    body: list[Any]


class Branch(NamedTuple):
    flag: Buffer
    if_true: list[Any]
    if_false: list[Any]


def blocks_of(statement: object) -> list[list[Any]]:
    if type(statement) is Loop:
        return [statement.body]
    return [statement.if_true, statement.if_false] if type(statement) is Branch else []


class Put(NamedTuple):
    """What a nest does with the value of one of its expressions."""

    place: Expr  # a load of the element to be written
    value: int
    combine: str | None


@dataclass(eq=False)
class Nest:
    """Nested loops, outermost first, with a counter each. No step reads what another writes."""

    sizes: list[int]
    reduced: list[bool]  # for each counter, whether the totals go along it
    exprs: list[Expr]
    puts: list[Put]
    is_running: bool = False
    is_product: bool = False
    limits: dict[int, Affine] = field(default_factory=dict)  # at which some counters stop early
    vector: int | None = None  # the counter that the lanes of a vector go along
    lanes: int = 1
    copies: dict[int, int] = field(default_factory=dict)  # the steps that are written out together
    turned: int | None = None  # the counter along which a square is read, and then transposed
    tile: int | None = None  # the counter along which the work may be cut
    nanoseconds: float = 0.0  # an estimate

    @property
    def steps(self) -> int:
        return prod(self.sizes)

    @property
    def loads(self) -> list[Expr]:
        return [expr for expr in self.exprs if expr.op == "load"]

    @property
    def accesses(self) -> list[Expr]:
        return self.loads + [put.place for put in self.puts]

    def width(self, counter: int | None) -> int:
        """The steps of a counter that one pass through its loop takes."""
        if counter is None:
            return 1
        return self.lanes if counter == self.vector else self.copies.get(counter, 1)

    def counters(self, reduced: bool) -> list[int]:
        return [number for number, flag in enumerate(self.reduced) if flag == reduced]


@dataclass(eq=False)
class Group:
    """Nests that run a tile at a time, so that one finds in the cache what another has stored."""

    nests: list[Nest]
    rows: list[int]  # for each nest, the steps of its `tile` counter in one tile
    paces: dict[Buffer, int | None]  # the elements of each tile, if it keeps to its own
    private: list[Buffer] = field(default_factory=list)  # those of which one tile is enough

    @property
    def tiles(self) -> int:
        return max(
            1 if nest.tile is None else -(-nest.sizes[nest.tile] // rows)
            for nest, rows in zip(self.nests, self.rows)
        )

    @property
    def nanoseconds(self) -> float:
        return sum(nest.nanoseconds for nest in self.nests)


def walk(block: list[Any]) -> Iterator[Any]:
    for statement in block:
        yield statement
        for inner in blocks_of(statement):
            yield from walk(inner)


def buffers_of(statement: Any) -> list[Buffer]:
    """Those that it uses itself, and not through the statements that it holds."""
    if type(statement) is Nest:
        return [access.data for access in statement.accesses]
    if type(statement) is Group:
        return list(statement.paces)
    return [part for part in statement if type(part) is Buffer]
