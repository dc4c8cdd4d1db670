"""Loads and stores of vectors, at any stride. A lane that is masked off touches no memory."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from rawt._compiler.llvm.code import Value, suffix_of, type_of
from rawt._compiler.llvm.operations import cast, in_memory
from rawt._compiler.nests import MOST_INTERLEAVED
from rawt._dtypes import DType, bool_, int32, int64


class Place(NamedTuple):
    """Lane `n` is at the element `start + offset + n * stride` of `base`."""

    base: Value
    dtype: DType
    start: Value  # a vector if each lane has its own
    offset: int
    stride: int
    lanes: int
    mask: Value | None

    def pointer(self, more: int = 0) -> Value:
        first = self.base.moved(self.start, self.dtype)
        return first.moved(self.offset + more, self.dtype) if self.offset + more else first

    @property
    def pointers(self) -> Value:
        steps = self.base.code.numbers([n * self.stride for n in range(self.lanes)], int64)
        if self.start.lanes > 1:
            return self.base.moved(self.start + steps + self.offset, self.dtype)
        return self.pointer().moved(steps, self.dtype)

    @property
    def flags(self) -> Value:
        return (self.mask or self.base.code.number(True, bool_)).spread(self.lanes)


def _masked(name: str, dtype: DType, pointer: Value, mask: Value, value: Value | None) -> Value:
    """A store if there is a value."""
    code, lanes = pointer.code, mask.lanes
    name = f"llvm.masked.{name}.{suffix_of(dtype, lanes)}.{suffix_of(pointer.dtype, pointer.lanes)}"
    alignment = code.number(1, int32)
    if value:
        code.add(code.calling(name, "void", value, pointer, alignment, mask))
        return value
    zeros = Value(code, "zeroinitializer", dtype, lanes)
    call = code.calling(name, type_of(dtype, lanes), pointer, alignment, mask, zeros)
    return code.pure(call, dtype, lanes, reads_memory=True)


def _reversed(x: Value) -> Value:
    return x.shuffled(range(x.lanes)[::-1])


def _read(place: Place, dtype: DType) -> Value:
    stride, lanes, mask = place.stride, place.lanes, place.mask
    if place.start.lanes > 1 or not -1 <= stride <= MOST_INTERLEAVED:
        return _masked("gather", dtype, place.pointers, place.flags, None)
    if stride == 0:  # every buffer has a first element
        return (mask.any().choose(place.pointer(), place.base) if mask else place.pointer()).load(
            dtype
        )
    if stride == -1:
        turned = mask and _reversed(place.flags)
        return _reversed(
            _read(place._replace(offset=place.offset + 1 - lanes, stride=1, mask=turned), dtype)
        )
    if stride == 1:
        return (
            _masked("load", dtype, place.pointer(), place.flags, None)
            if mask
            else place.pointer().load(dtype, lanes)
        )
    # What lies between two elements is part of the same allocation.
    cells, code = range(lanes * stride), place.base.code
    if mask:
        off = code.number(False, bool_, lanes)
        wanted = place.flags.shuffled([lanes if n % stride else n // stride for n in cells], off)
    else:
        wanted = code.numbers([n <= (lanes - 1) * stride for n in cells], bool_)
    return _masked("load", dtype, place.pointer(), wanted, None).shuffled(cells[::stride])


def load(place: Place) -> Value:
    return cast(_read(place, in_memory(place.dtype)), place.dtype)


def _write(place: Place, value: Value) -> None:
    if value.lanes == 1 or (place.stride == 1 and place.mask is None):
        place.pointer().store(value)
    elif place.stride == 1:
        _masked("store", value.dtype, place.pointer(), place.flags, value)
    else:
        _masked("scatter", value.dtype, place.pointers, place.flags, value)


def _interleaved(values: list[Value]) -> Value:
    lanes, count = values[0].lanes, len(values)
    while len(values) > 1:
        pairs = zip(values[::2], [*values[1::2], values[-1]])
        values = [first.shuffled(range(2 * first.lanes), second) for first, second in pairs]
    return values[0].shuffled([n % count * lanes + n // count for n in range(lanes * count)])


def store(pairs: list[tuple[Place, Value]]) -> None:
    """Vectors whose lanes fill each other's gaps are stored as one."""
    alike: dict[object, dict[int, tuple[Place, Value]]] = defaultdict(dict)
    for place, value in pairs:
        value = cast(value, in_memory(place.dtype)).spread(place.lanes)
        alike[place.base.name, place.start.name, place.stride][place.offset] = place, value
    for found in alike.values():
        while found:
            place, value = found.pop(first := min(found))
            others = range(first + 1, first + place.stride)
            if (
                place.lanes > 1
                and others
                and len(others) <= len(found)
                and found.keys() >= {*others}
            ):
                value = _interleaved([value, *(found.pop(offset)[1] for offset in others)])
                mask = place.mask and place.flags.shuffled(
                    [n // place.stride for n in range(value.lanes)]
                )
                place = place._replace(stride=1, lanes=value.lanes, mask=mask)
            _write(place, value)
