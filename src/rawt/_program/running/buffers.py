"""Which values of a program share memory, and when that memory is free to be used again."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from rawt._program.form import Node, Program, Storage
from rawt._program.primitives import COMPILED, COND, INDEX, SCAN, WHILE

_ELSEWHERE = frozenset([-1])  # memory that the program does not own


def overwritten_operands(node: Node) -> list[int]:
    """The places of the operands that a node would like to write to."""
    operation = node.operation
    if operation.storage is Storage.OVERWRITES:
        return [0]
    if operation.primitive not in (SCAN, WHILE, COND, COMPILED):
        return []
    # A scan's body takes the index first, and a branch does not take the flag.
    shift = {SCAN: -1, WHILE: 0, COND: 1, COMPILED: 0}[operation.primitive]
    inputs = {slot for inner in operation.programs for slot in Buffers(inner).written_inputs}
    return sorted(slot + shift for slot in inputs)


class Buffers:
    """A buffer is named by the slot that first holds it.

    The program owns the `donated` inputs. The results of the `constant` nodes outlast a run.
    """

    def __init__(
        self, program: Program, donated: Collection[int] = (), constant: Collection[int] = ()
    ) -> None:
        self._program, self._donated, self._constant = program, donated, constant
        self.last_use = [-1] * len(program.types)
        for at, node in enumerate(program.nodes):
            for slot in (*node.operands, *node.results):
                self.last_use[slot] = at
        for slot in program.outputs:
            self.last_use[slot] = len(program.nodes)
        self.copied: set[int] = set()  # nodes whose views must be copied as they are taken
        self._place()
        written_at = {
            buffer: at
            for at, node in enumerate(program.nodes)
            for place in overwritten_operands(node)
            for buffer in self.homes[node.operands[place]]
        }
        self.written_inputs = [slot for slot in range(program.inputs) if slot in written_at]
        if written_at and self._copy_parts(written_at):
            self._place()

    def _place(self) -> None:
        program = self._program
        self.homes = [frozenset([slot]) for slot in range(len(program.types))]
        self._is_writable = [True] * len(program.types)
        self._owned = set(self._donated)
        for at, (operation, operands, results) in enumerate(program.nodes):
            storage = Storage.SHARED if at in self._constant else operation.storage
            for slot in results:
                if storage in (Storage.FRESH, Storage.OVERWRITES) or at in self.copied:
                    self._owned.add(slot)
                elif storage is Storage.SHARED:
                    self.homes[slot] = _ELSEWHERE.union(*[self.homes[x] for x in operands])
                else:
                    self.homes[slot] = self.homes[operands[0]]
                    is_writable = storage is Storage.VIEW and self._is_writable[operands[0]]
                    self._is_writable[slot] = is_writable
        self._ends: dict[int, int] = {}
        for homes, last in zip(self.homes, self.last_use):
            for buffer in homes:
                self._ends[buffer] = max(self._ends.get(buffer, -1), last)

    def _copy_parts(self, written_at: dict[int, int]) -> bool:
        """A part that is needed after its buffer is written costs less to copy than the whole."""
        reach = self.last_use.copy()
        for at, (operation, operands, results) in reversed(list(enumerate(self._program.nodes))):
            if operation.storage in (Storage.FRESH, Storage.OVERWRITES) or not results:
                continue
            end = max(reach[slot] for slot in results)
            writes = (written_at.get(buffer, -1) for buffer in self.homes[results[0]])
            if operation.primitive is INDEX and any(at < write < end for write in writes):
                self.copied.add(at)
                continue
            for slot in operands if operation.storage is Storage.SHARED else operands[:1]:
                reach[slot] = max(reach[slot], end)
        return bool(self.copied)

    def is_own(self, slot: int) -> bool:
        return self._is_writable[slot] and self.homes[slot] <= self._owned

    def is_spent(self, slot: int, at: int) -> bool:
        """Whether no node after that one reads the value's memory."""
        return all(self._ends[buffer] <= at for buffer in self.homes[slot])

    def overlap(self, first: int, second: int) -> bool:
        return not self.homes[first].isdisjoint(self.homes[second])

    def must_copy(self, outputs: Sequence[int], to_write: Collection[int] = ()) -> set[int]:
        """The places of the outputs that need a copy to have memory of their own.

        Those whose places are in `to_write` must also be writable.
        """
        claimed: set[int] = set()
        places = set()
        for place, slot in enumerate(outputs):
            homes = self.homes[slot]
            is_fit = self.is_own(slot) if place in to_write else homes <= self._owned
            if is_fit and claimed.isdisjoint(homes):
                claimed |= homes
            else:
                places.add(place)
        return places

    def lies_in(self, slot: int, others: Iterable[int]) -> bool:
        return any(self.overlap(slot, other) for other in others)
