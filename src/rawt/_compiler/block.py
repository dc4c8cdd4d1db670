"""Block: the fields and statements of a program, a loop's body or a branch, as they are made."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from rawt._compiler import fields
from rawt._compiler.elements import ZERO, Affine, Buffer, Index, affine, identity
from rawt._compiler.fields import Field, Read, Stored, dense, dense_strides, spread
from rawt._compiler.statements import Fence, Store, Swap
from rawt._dtypes import DType
from rawt._typing import Shape
from rawt.shapes._basic import broadcast

F = TypeVar("F", bound=Field)
SMALL_BYTES = 512  # a buffer up to this size lies on the stack, or in registers


class Block:
    def __init__(self, owned: Iterable[Buffer] = ()) -> None:
        self.items: list[Any] = []
        self.owned = set(owned)  # the buffers that it may overwrite
        self.changes_layout = False  # from the row-major one that an eager op would give
        self.live: dict[int, Field] = {}  # by slot, the values that later nodes will use

    def add(self, field: F) -> F:
        if field.reads:
            self.items.append(field)
        return field

    def view(self, x: Field, shape: Shape, index: Index) -> Field:
        return self.add(x.view(shape, index))

    def broadcast(self, x: Field, shape: Shape) -> Field:
        return x if x.shape == shape else self.view(x, shape, spread(x.shape, shape))

    def applied(self, op: str, dtype: DType, *operands: Field) -> Field:
        shape: Shape = ()
        for x in operands:
            shape = broadcast(op, shape, x.shape)
        reads = [Read(x, spread(x.shape, shape)) for x in operands]
        return self.add(fields.applied(op, dtype, shape, reads))

    def cast(self, x: Field, dtype: DType) -> Field:
        if x.dtype is dtype:
            return x
        field = self.applied("astype", dtype, x)
        if not x.reads and x.dtype.itemsize <= dtype.itemsize:
            field.cost = 0  # a wider copy would take longer to read
        return field

    def reshaped(self, x: Field, shape: Shape) -> Field:
        if type(x) is Stored:
            x = _coalesced(x)
        index = _split(x.shape, shape)
        if index is None:
            return self.reshaped(self.stored(self.add(fields.relaid(x))), shape)
        return self.view(x, shape, index)

    def stored(self, x: Field) -> Stored:
        """In memory that is only to be read."""
        if type(x) is Stored:
            return x
        if x.home is None and x.reads:
            x.home = dense(x.shape, x.dtype, x.strides)
        return x.home or self.copied(x)

    def flag(self, x: Field) -> Buffer:
        return self.copied(x).buffer

    def copied(self, x: Field, like: Shape | None = None) -> Stored:
        """In new memory, which may be overwritten."""
        target = dense(x.shape, x.dtype, x.strides if like is None else like)
        self.items.append(Store(target, x))
        self.owned.add(target.buffer)
        return target

    def reused(self, operands: list[Field], place: int, most: int) -> Stored | None:
        """An operand that may be overwritten once copies of at most so many elements are made.

        Those copies take the place of the other values that would have been lost.
        """
        x = operands[place]
        if type(x) is not Stored or x.buffer not in self.owned:
            return None
        others = [*self.live.values(), *operands[:place], *operands[place + 1 :]]
        readers = {id(y): y for y in others if x.buffer in y.sources}
        if fields.repeats(x.shape, x.strides) or sum(y.size for y in readers.values()) > most:
            return None
        copies = {key: self.copied(y) for key, y in readers.items()}
        self.live.update({slot: copies[id(y)] for slot, y in self.live.items() if id(y) in copies})
        operands[:] = [copies.get(id(y), y) for y in operands]
        return x

    def claimed(self, operands: list[Field], place: int) -> Stored:
        """An operand in memory that may be overwritten."""
        x = operands[place]
        operands[place] = own = self.reused(operands, place, x.size - 1) or self.copied(x)
        return own

    def overwrite(self, targets: Sequence[Stored], values: Sequence[Field], swaps: bool) -> None:
        """All at once. If it `swaps`, a large target may change memory with a copy of its value."""
        pairs = [(target, x) for target, x in zip(targets, values) if not target.is_same(x)]
        written = {target.buffer for target, _ in pairs}
        last: list[Any] = []
        for target, x in pairs:
            if written.isdisjoint(x.sources):
                last.insert(0, Store(target, x))
                continue
            copy = self.copied(x, target.strides)
            if swaps and target.is_whole and target.buffer.nbytes > SMALL_BYTES:
                target.buffer.is_swapped = copy.buffer.is_swapped = True
                last.append(Swap(target.buffer, copy.buffer))
            else:
                last.insert(0, Store(target, copy))
        self.items += [Fence(), *last]

    def reduced(self, combine: str, x: Field, axes: Shape, is_running: bool = False) -> Field:
        """The axes are kept."""
        axes = tuple(sorted(axis for axis in axes if x.shape[axis] > 1))
        if not axes:
            return x
        shape = tuple([1 if k in axes and not is_running else n for k, n in enumerate(x.shape)])
        target = dense(shape, x.dtype, x.strides)
        self.items.append(Store(target, x, combine, axes))
        return target


def _coalesced(x: Stored) -> Stored:
    """With neighbouring axes as one wherever their strides allow."""
    shape: list[int] = []
    strides: list[int] = []
    for size, stride in zip(x.shape, x.strides):
        if size > 1 and shape and strides[-1] == size * stride:
            shape[-1], strides[-1] = shape[-1] * size, stride
        elif size > 1:
            shape.append(size)
            strides.append(stride)
    return Stored(x.buffer, tuple(shape), tuple(strides), x.offset, x.picks)


def _split(own: Shape, shape: Shape) -> Index | None:
    """The index of a reshape that only splits axes; None for any other."""
    index: list[Affine] = []
    axis = 0
    for size in own:
        first, count = axis, 1
        while count < size:
            count, axis = count * shape[axis], axis + 1
        if count != size:
            return None
        steps = (*(0,) * first, *dense_strides(shape[first:axis]))
        index.append(affine(0, steps).of(identity(shape)) if size > 1 else ZERO)
    return tuple(index)
