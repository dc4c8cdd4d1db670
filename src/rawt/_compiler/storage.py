"""Laying out the code's own buffers in a few pieces of memory, which they use in turn."""

from __future__ import annotations

from bisect import bisect
from itertools import count, pairwise
from typing import Any

from rawt._compiler.block import SMALL_BYTES
from rawt._compiler.elements import Buffer
from rawt._compiler.statements import Group, Loop, Swap, blocks_of, buffers_of, walk

LINE = 64  # bytes of a cache line, at which each buffer starts
_RECYCLED_BYTES = 2**24  # glibc maps a piece of twice this anew each time, which takes long
Spans = dict[Buffer, tuple[int, int]]  # the first and the last statement that needs each


def _spans(block: list[Any]) -> Spans:
    """A buffer that is used both within a loop and outside it is needed all through the loop."""
    spans: Spans = {}
    loops: list[tuple[int, int]] = []
    clock = count()

    def visit(statements: list[Any]) -> None:
        for statement in statements:
            now = next(clock)
            for buffer in buffers_of(statement):
                spans[buffer] = spans.get(buffer, (now,))[0], now
            for inner in blocks_of(statement):
                visit(inner)
            if type(statement) is Loop:
                loops.append((now, next(clock)))

    visit(block)
    for start, end in loops:
        for buffer, (first, last) in spans.items():
            if first <= start <= last or first <= end <= last:
                spans[buffer] = min(first, start), max(last, end)
    # Either of two buffers that are swapped may end up with the other's memory.
    families: dict[Buffer, set[Buffer]] = {}
    for one, other in (statement for statement in walk(block) if type(statement) is Swap):
        family = families.get(one, {one}) | families.get(other, {other})
        families.update(dict.fromkeys(family, family))
    return spans | {
        buffer: (min(spans[x][0] for x in family), max(spans[x][1] for x in family))
        for buffer, family in families.items()
    }


def _packed(spans: Spans, sizes: dict[Buffer, int]) -> tuple[dict[Buffer, int], int]:
    """The offset of each buffer, and the bytes that all take."""
    offsets: dict[Buffer, int] = {}
    alive: list[tuple[int, int, int]] = []  # start, end, and last use
    total = 0
    for buffer in sorted(sizes, key=lambda x: spans[x][0]):
        first, last = spans[buffer]
        alive = sorted(piece for piece in alive if piece[2] >= first)
        # The extra line keeps buffers of one size from falling on the same sets of the cache.
        size, offset = (sizes[buffer] // LINE + 2) * LINE, 0
        for start, end, _ in alive:
            if start - offset >= size:
                break
            offset = end
        alive.append((offset, offset + size, last))
        offsets[buffer], total = offset, max(total, offset + size)
    return offsets, total


def _cuts(offsets: dict[Buffer, int], sizes: dict[Buffer, int]) -> list[int]:
    """Where pieces of the memory start. No buffer lies across two."""
    starts, end = [0], 0
    for buffer, offset in sorted(offsets.items(), key=lambda pair: pair[1]):
        if offset >= end and offset + sizes[buffer] - starts[-1] > _RECYCLED_BYTES and offset:
            starts.append(offset)
        end = max(end, offset + sizes[buffer])
    return starts


class Storage:
    """Each shared buffer has a piece and an offset. Each thread has room for its own tile too."""

    def __init__(self, block: list[Any]) -> None:
        self.private: dict[Buffer, int] = {}
        self.private_bytes = 0
        for group in (statement for statement in walk(block) if type(statement) is Group):
            sizes = {x: (group.paces[x] or 0) * x.dtype.itemsize for x in group.private}
            offsets, size = _packed(_spans(group.nests), sizes)
            self.private |= offsets
            self.private_bytes = max(self.private_bytes, size)
        spans = _spans(block)
        self.buffers = [x for x in spans if x not in self.private]
        sizes = {x: x.nbytes for x in self.buffers if x.place is None and x.nbytes > SMALL_BYTES}
        offsets, total = _packed(spans, sizes)
        starts = _cuts(offsets, sizes)
        self.pieces = [end - start for start, end in pairwise([*starts, total])]  # their bytes
        self.shared = {
            x: (piece := bisect(starts, offset) - 1, offset - starts[piece])
            for x, offset in offsets.items()
        }
