"""Loads and stores of vectors, at any stride. A lane that is masked off touches no memory."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, NamedTuple

from rawt._compiler.llvm.code import Value, Variable, suffix_of, type_of
from rawt._compiler.llvm.engine import machine
from rawt._compiler.llvm.operations import cast, in_memory
from rawt._compiler.nests import MOST_INTERLEAVED
from rawt._compiler.storage import LINE
from rawt._dtypes import DType, bool_, int32, int64, real_twin, uint8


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
    if pointer.lanes == 1:
        # For AVX2, LLVM 22 can turn a load whose mask is a constant into one that reads too far. It
        # cannot know that this flag is never set.
        mask = mask | code.parameters[0].converted("ptrtoint", int64).equals(0)
    if value:
        code.add(code.calling(name, "void", value, pointer, alignment, mask))
        return value
    zeros = Value(code, "zeroinitializer", dtype, lanes)
    call = code.calling(name, type_of(dtype, lanes), pointer, alignment, mask, zeros)
    return code.pure(call, dtype, lanes, reads_memory=True)


def _reversed(x: Value) -> Value:
    return x.shuffled(range(x.lanes)[::-1])


def _contiguous(place: Place, dtype: DType) -> Value:
    pointer, lanes = place.pointer(), place.lanes
    if place.mask is None:
        return pointer.load(dtype, lanes)
    if place.mask.lanes == 1:
        return place.mask.choose(pointer, pointer.code.zeros()).load(dtype, lanes)
    if dtype.itemsize >= machine().least_masked:
        return _masked("load", dtype, pointer, place.flags, None)
    code, is_cut = pointer.code, (~place.flags).any()  # then it takes a lane at a time
    result = Variable(Value(code, "zeroinitializer", dtype, lanes))
    with code.when(~is_cut):
        result.set(pointer.load(dtype, lanes))
    with code.when(is_cut):
        result.set(_by_lanes(place, dtype))
    return result.get()


def _by_lanes(place: Place, dtype: DType, value: Value | None = None) -> Value:
    """A loop, where LLVM would write out a branch for each lane. A store if there is a value."""
    code = place.base.code
    cells, flags = (code.room(type_of(kind, place.lanes)) for kind in (dtype, uint8))
    cells.store(value or Value(code, "zeroinitializer", dtype, place.lanes))
    flags.store(cast(place.flags, uint8))
    with code.loop(0, place.lanes) as lane, code.when(flags.moved(lane, uint8).load(uint8) > 0):
        ends = place.pointer().moved(lane * place.stride, dtype), cells.moved(lane, dtype)
        source, target = ends[::-1] if value else ends
        target.store(source.load(dtype))
    return cells.load(dtype, place.lanes)


def _read(place: Place, dtype: DType) -> Value:
    stride, lanes, mask = place.stride, place.lanes, place.mask
    if place.start.lanes > 1:
        return _masked("gather", dtype, place.pointers, place.flags, None)
    if stride == 0:  # every buffer has a first element
        pointer = mask.any().choose(place.pointer(), place.base) if mask else place.pointer()
        return pointer.load(dtype)
    if stride == 1:
        return _contiguous(place, dtype)
    if stride == -1:
        turned = mask and _reversed(place.flags)
        return _reversed(
            _contiguous(
                place._replace(offset=place.offset + 1 - lanes, stride=1, mask=turned), dtype
            )
        )
    if mask and dtype.itemsize < max(machine().least_masked, 4):
        return _by_lanes(place, dtype)
    if not 0 < stride <= MOST_INTERLEAVED:
        return _masked("gather", dtype, place.pointers, place.flags, None)
    # What lies between two elements is part of the same allocation.
    cells, pointer = range(lanes * stride), place.pointer()
    if mask:
        off = pointer.code.number(False, bool_, lanes)
        wanted = place.flags.shuffled([lanes if n % stride else n // stride for n in cells], off)
        return _masked("load", dtype, pointer, wanted, None).shuffled(cells[::stride])
    half, lead = lanes // 2 * stride, stride - 1  # the second half ends with the last element
    first, second = pointer.load(dtype, half), pointer.moved(half - lead, dtype).load(dtype, half)
    return first.shuffled([n + lead * (n >= half) for n in cells[::stride]], second)


def load(place: Place) -> Any:
    """A pair of values for a complex dtype, as everywhere."""
    if place.dtype.kind == "c":
        return tuple(map(load, _parts(place)))
    return cast(_read(place, in_memory(place.dtype)), place.dtype)


def load_square(place: Place) -> list[Value]:
    """The vectors at the place and just after it, from whole loads along their other direction."""
    count, dtype = place.lanes, in_memory(place.dtype)
    rows = [place.pointer(n * place.stride).load(dtype, count) for n in range(count)]
    gap = 1
    while gap < count:  # exchange ever larger blocks across the diagonal
        lower = [n + (count - gap) * bool(n & gap) for n in range(count)]
        for n in (n for n in range(count) if not n & gap):
            pair = rows[n], rows[n + gap]
            rows[n], rows[n + gap] = (
                pair[0].shuffled([k + more for k in lower], pair[1]) for more in (0, gap)
            )
        gap *= 2
    return [cast(row, place.dtype) for row in rows]


def prefetch(place: Place) -> None:
    """What the next step but one along the vector's counter will load."""
    code, size = place.base.code, place.dtype.itemsize
    for start in range(0, place.lanes, max(LINE // size, 1)):
        hints = (
            code.number(hint, int32) for hint in (0, 2, 1)
        )  # to be read, from the second cache
        code.hint(
            code.calling("llvm.prefetch.p0", "void", place.pointer(2 * place.lanes + start), *hints)
        )


def _parts(place: Place) -> list[Place]:
    """Of complex elements."""
    first = place._replace(
        dtype=real_twin(place.dtype),
        start=place.start * 2,
        offset=2 * place.offset,
        stride=2 * place.stride,
    )
    return [first, first._replace(offset=first.offset + 1)]


def _write(place: Place, value: Value) -> None:
    if place.start.lanes > 1:
        _masked("scatter", value.dtype, place.pointers, place.flags, value)
    elif value.lanes == 1 or (place.stride == 1 and place.mask is None):
        place.pointer().store(value)
    elif place.mask and value.dtype.itemsize < machine().least_masked:
        _by_lanes(place, value.dtype, value)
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


def store(pairs: list[tuple[Place, Any]]) -> None:
    """Vectors whose lanes fill each other's gaps are stored as one."""
    alike: dict[object, dict[int, tuple[Place, Value]]] = defaultdict(dict)
    pairs = [
        one for x in pairs for one in (zip(_parts(x[0]), x[1]) if x[0].dtype.kind == "c" else [x])
    ]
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
