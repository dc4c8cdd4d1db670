"""The statements of a program as one module, whose function `run` returns a status.

Sizes that the code need not know are read from a table, so that it can serve other sizes too.
"""

from __future__ import annotations

from math import inf
from typing import Any

from rawt._compiler.elements import Buffer
from rawt._compiler.llvm import runtime
from rawt._compiler.llvm.code import POINTER, Code, Module, Value, Variable
from rawt._compiler.llvm.loops import NestWriter
from rawt._compiler.statements import (
    Branch,
    Check,
    Group,
    Leave,
    Loop,
    Nest,
    Swap,
    buffers_of,
    walk,
)
from rawt._compiler.storage import LINE, Storage
from rawt._dtypes import int64, uint8

_SHARED_NANOSECONDS = 2500  # of a group's work, for each thread that it is worth
_WAKING_NANOSECONDS = 25_000  # of a program's work, to pay for waking any


def _threads_for(group: Group) -> int:
    return max(min(group.tiles, int(group.nanoseconds / _SHARED_NANOSECONDS)), 1)


class Entry:
    def __init__(self, block: list[Any], storage: Storage, arena: int) -> None:
        """From `arena` on, a call's arrays are the pieces of `storage`, and the threads' room."""
        self.module, self.storage = Module(), storage
        self.numbers: list[int] = []
        self.threads = 1  # the most that it can use
        self._groups: dict[str, str] = {}
        self._code = code = Code(self.module, *[(POINTER, 1)] * 3)
        self._state, arrays, self._table = code.parameters
        pieces = [arrays.moved(arena + k).load(POINTER) for k in range(len(storage.pieces) + 1)]
        *self._pieces, self._rooms = (
            x.moved(-x.converted("ptrtoint", int64) & LINE - 1, uint8) for x in pieces
        )
        self._pointers = {x: Variable(self._first_pointer(x, arrays)) for x in storage.buffers}
        self._block(block)
        code.add("ret i64 0")
        statements = list(walk(block))
        work = sum(x.nanoseconds for x in statements if type(x) is Group)
        self.nanoseconds = inf if Loop in map(type, statements) else work
        self.threads = self.threads if self.nanoseconds > _WAKING_NANOSECONDS else 1
        self.module.defined["run"] = code.text("run", "i64", "")

    def _first_pointer(self, buffer: Buffer, arrays: Value) -> Value:
        if buffer.place is not None:
            return arrays.moved(buffer.place).load(POINTER)
        if buffer in self.storage.shared:
            piece, offset = self.storage.shared[buffer]
            return self._pieces[piece].moved(self._number(offset), uint8)
        return self._code.room(f"[{buffer.nbytes} x i8], align 8")

    def _number(self, number: int) -> Value:
        self.numbers.append(min(number, 2**63 - 1))
        return self._table.moved(len(self.numbers) - 1).load()

    def _is_set(self, flag: Buffer) -> Value:
        return self._pointers[flag].get().load(uint8).differs(0)

    def _end_unless_zero(self, status: Value) -> None:
        with self._code.when(status.differs(0), is_rare=True):
            self._code.jump(f"ret {status}")

    def _block(self, block: list[Any]) -> None:
        code, pointers = self._code, self._pointers
        for statement in block:
            kind = type(statement)
            if kind is Nest:
                NestWriter(
                    code, statement, {x: pointers[x].get() for x in buffers_of(statement)}
                ).write()
            elif kind is Group:
                self._group(statement)
            elif kind is Check:
                with code.when(self._is_set(statement.flag), is_rare=True):
                    code.jump(f"ret i64 {statement.status}")
            elif kind is Swap:
                first, second = (pointers[x].get() for x in statement)
                pointers[statement.first].set(second)
                pointers[statement.second].set(first)
            elif kind is Leave:
                code.leave_unless(self._is_set(statement.flag))
            elif kind is Branch:
                is_set = self._is_set(statement.flag)
                for flag, inner in ((is_set, statement.if_true), (~is_set, statement.if_false)):
                    with code.when(flag):
                        self._block(inner)
            else:
                self._loop(statement)

    def _loop(self, loop: Loop) -> None:
        """Now and then it lets Python handle its signals."""
        code = self._code
        cost = 4 + sum(x.nanoseconds for x in loop.body if type(x) in (Nest, Group))
        with code.loop(0, self._number(2**63 if loop.length is None else loop.length)) as step:
            self._pointers[loop.counter].get().store(step)
            self._block(loop.body)
            self._end_unless_zero(runtime.spent(self._state, self._number(int(cost))))

    def _group(self, group: Group) -> None:
        code, given = self._code, []
        inner = Code(self.module, (POINTER, 1), (int64, 1), (int64, 1))
        table, tile, thread = inner.parameters

        def passed(value: Value) -> Value:
            given.append(value)
            return table.moved(len(given) - 1).load(value.dtype)

        pointers = {
            x: passed(self._pointers[x].get()) for x in group.paces if x not in group.private
        }
        if group.private:
            room = passed(self._rooms)
            room = room.moved(thread * passed(self._number(self.storage.private_bytes)), uint8)
            for x in group.private:  # so that this tile's elements fall within the thread's room
                start = room.moved(self.storage.private[x], uint8)
                pointers[x] = start.moved(tile * -(group.paces[x] or 0), x.dtype)
        for nest, rows in zip(group.nests, group.rows):
            span = None
            if nest.tile is not None and group.tiles > 1:
                size = passed(self._number(nest.sizes[nest.tile]))
                span = (tile * rows).at_most(size), (tile * rows + rows).at_most(size)
            NestWriter(inner, nest, pointers, span, rows).write()
        inner.add("ret void")
        name = self._groups.setdefault(inner.text("", "void"), f"group{len(self._groups)}")
        self.module.defined[name] = inner.text(name, "void", traits="noinline")
        arguments = code.room(f"[{len(given)} x i64]")
        for place, value in enumerate(given):
            arguments.moved(place).store(value)
        if group.tiles == 1:
            code.add(code.calling(name, "void", arguments, code.number(0), code.number(0)))
            return
        self.threads = max(self.threads, threads := _threads_for(group))
        counts = map(self._number, (group.tiles, threads, int(group.nanoseconds / group.tiles) + 1))
        function = Value(code, f"@{name}", POINTER)
        self._end_unless_zero(runtime.shared(self._state, function, arguments, *counts))
