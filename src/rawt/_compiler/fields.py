"""Field: an array as a rule for its elements, which need not be in memory.

A field may be asked for an element outside its shape, as when it is padded. It then gives a value
that means nothing, and reads no memory for it. So no load can be out of bounds.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod
from typing import NamedTuple

from rawt._compiler.elements import (
    ZERO,
    Affine,
    Body,
    Buffer,
    Expr,
    Index,
    affine,
    cost_of,
    counter,
    identity,
)
from rawt._dtypes import DType, int64
from rawt._typing import Scalar, Shape

Build = Callable[[Body, Index, list[int]], int]  # from the elements that it reads to its own


class Read(NamedTuple):
    field: Field
    at: Index  # in the axes of the field that reads


class Field:
    """`strides` give the order in which its axes would best lie in memory, and are 0 on repeats."""

    number: Scalar | None = None  # of a constant
    is_terms = False  # of a matrix product
    op = ""  # that gave its elements
    is_inexact = False  # its last digit can depend on the code around it

    def __init__(
        self,
        shape: Shape,
        dtype: DType,
        strides: Shape,
        reads: Sequence[Read],
        build: Build,
        cost: int = 1,
        loads: frozenset[Buffer] = frozenset(),
    ) -> None:
        self.shape, self.dtype, self.strides, self.size = shape, dtype, strides, prod(shape)
        self.reads, self.build = reads, build
        self.cost = cost  # of its own step. A field of no cost is never stored unless it must be
        self.loads = loads  # the buffers that `build` reads
        self.sources: frozenset[Buffer] = loads.union(*[x.field.sources for x in reads])
        self.home: Stored | None = None  # where it is stored as soon as it is defined

    def view(self, shape: Shape, index: Index) -> Field:
        strides = _along(affine(0, self.strides).of(index), shape)
        made = Field(shape, self.dtype, strides, [Read(self, index)], _first, 0)
        made.number, made.op = self.number, self.op
        return made


def _first(body: Body, index: Index, operands: list[int]) -> int:
    return operands[0]


def _along(address: Affine, shape: Shape) -> Shape:
    return tuple([address.step(axis) if size > 1 else 0 for axis, size in enumerate(shape)])


class Pick(NamedTuple):
    """A position along an axis that is known only when the code runs."""

    position: Field
    size: int
    stride: int


class Stored(Field):
    """Elements in memory. The positions of its picks are 0-d, and are stored too."""

    def __init__(
        self,
        buffer: Buffer,
        shape: Shape,
        strides: Shape,
        offset: int = 0,
        picks: tuple[Pick, ...] = (),
    ) -> None:
        self.buffer, self.offset, self.picks = buffer, offset, picks
        loads = frozenset([buffer]).union(*[pick.position.loads for pick in picks])
        strides = _along(affine(0, strides), shape)
        super().__init__(shape, buffer.dtype, strides, (), self._load, 1, loads)

    def access(self, body: Body, index: Index, moves: Sequence[int] = ()) -> Expr:
        own = [moved(body, pick, pick.position.build(body, (), [])) for pick in self.picks]
        operands = (body.inside(index, self.shape), *own, *moves)
        address = affine(self.offset, self.strides).of(index)
        return Expr("load", self.dtype, operands, address, self.buffer)

    def _load(self, body: Body, index: Index, operands: list[int]) -> int:
        return body.add(self.access(body, index))

    def view(self, shape: Shape, index: Index, picks: Sequence[Pick] = ()) -> Stored:
        address = affine(self.offset, self.strides).of(index)
        strides = _along(address, shape)
        return Stored(self.buffer, shape, strides, address.offset, (*self.picks, *picks))

    def is_same(self, other: Field) -> bool:
        return type(other) is Stored and self._key == other._key

    @property
    def _key(self) -> tuple[object, ...]:
        return self.buffer, self.shape, self.strides, self.offset, self.picks

    @property
    def is_whole(self) -> bool:
        """Whether it is all of its buffer, with its axes in some order."""
        is_dense = self.strides == dense_strides(self.shape, self.strides)
        return is_dense and self.size == self.buffer.size and not (self.offset or self.picks)


def moved(body: Body, pick: Pick, position: int) -> int:
    return body.add(Expr("pick", int64, (position,), None, (pick.size, pick.stride)))


def repeats(shape: Shape, strides: Shape) -> bool:
    return any(size > 1 and not stride for size, stride in zip(shape, strides))


def axis_order(shape: Shape, strides: Shape) -> list[int]:
    """The axes longer than 1, outermost in memory first."""
    axes = [axis for axis, size in enumerate(shape) if size > 1]
    return axes if repeats(shape, strides) else sorted(axes, key=lambda x: -abs(strides[x]))


def dense_strides(shape: Shape, like: Shape | None = None) -> Shape:
    """With no gaps. The axes are in the order that the strides `like` have, or else row-major."""
    strides, size = [0] * len(shape), 1
    for axis in axis_order(shape, like or (0,) * len(shape))[::-1]:
        strides[axis], size = size, size * shape[axis]
    return tuple(strides)


def dense(shape: Shape, dtype: DType, like: Shape | None = None) -> Stored:
    return Stored(Buffer(dtype, prod(shape)), shape, dense_strides(shape, like))


def constant(number: Scalar, dtype: DType, shape: Shape = ()) -> Field:
    expr = Expr("constant", dtype, data=repr(number))
    field = Field(shape, dtype, (0,) * len(shape), (), lambda body, *_: body.add(expr), 0)
    field.number = number
    return field


def positions(count: int) -> Field:
    def build(body: Body, index: Index, operands: list[int]) -> int:
        return body.add(Expr("index", int64, (), index[0]))

    return Field((count,), int64, (1,), (), build)


def spread(own: Shape, shape: Shape) -> Index:
    """The index that broadcasts one shape to another."""
    lead = len(shape) - len(own)
    return tuple([counter(lead + axis) if size > 1 else ZERO for axis, size in enumerate(own)])


def applied(op: str, dtype: DType, shape: Shape, reads: Sequence[Read]) -> Field:
    """Its axes are in the order of the first operand that has all of them."""

    def build(body: Body, index: Index, operands: list[int]) -> int:
        return body.add(Expr(op, dtype, tuple(operands)))

    layouts = (_along(affine(0, x.field.strides).of(x.at), shape) for x in reads)
    like = next((strides for strides in layouts if not repeats(shape, strides)), None)
    made = Field(shape, dtype, dense_strides(shape, like), reads, build, cost_of(op))
    is_fused = any(x.field.op == "product" for x in reads)
    made.op, made.is_inexact = op, dtype.kind == "f" and (is_fused or made.cost >= cost_of("exp"))
    return made


def relaid(x: Field, like: Shape | None = None) -> Field:
    """The same elements, to be stored in another order."""
    strides = dense_strides(x.shape, like)
    return Field(x.shape, x.dtype, strides, [Read(x, identity(x.shape))], _first, 0)


def overlaid(under: Field, over: Field, starts: Sequence[int]) -> Field:
    """`under`, but with the elements of `over` in a box that begins at `starts`."""
    shape = under.shape
    box = tuple([affine(-start, at.steps) for start, at in zip(starts, identity(shape))])

    def build(body: Body, index: Index, operands: list[int]) -> int:
        flag = body.inside(tuple([at.of(index) for at in box]), over.shape)
        return body.add(Expr("where", under.dtype, (flag, *operands)))

    like = over.strides if repeats(shape, under.strides) else under.strides
    reads = [Read(over, box), Read(under, identity(shape))]
    return Field(shape, under.dtype, dense_strides(shape, like), reads, build, 2)


def picked(x: Stored, axis: int, shape: Shape, position: Field) -> tuple[Stored, Pick]:
    """The first element along the axis, repeated to the shape; and how to move on from there."""
    others = [ZERO if k == axis else at for k, at in enumerate(identity(shape))]
    return x.view(shape, tuple(others)), Pick(position, x.shape[axis], x.strides[axis])


def gathered(x: Stored, axis: int, shape: Shape, where: Read) -> Field:
    """The elements of `x` at the positions that `where` reads, along one axis."""
    first, pick = picked(x, axis, shape, where.field)

    def build(body: Body, index: Index, operands: list[int]) -> int:
        return body.add(first.access(body, index, [moved(body, pick, operands[0])]))

    return Field(shape, x.dtype, dense_strides(shape), [where], build, 4, first.loads)
