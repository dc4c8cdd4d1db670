"""Executable: a program as machine code for NumPy's arrays, made for each layout of them."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Collection, Sequence
from functools import cache, partial
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from rawt._compiler import grouping
from rawt._compiler.fields import Stored, axis_order
from rawt._compiler.llvm import engine, runtime
from rawt._compiler.llvm.entry import Entry
from rawt._compiler.llvm.pool import pool
from rawt._compiler.lowering import Lowered
from rawt._compiler.solvers import Doubt
from rawt._compiler.storage import LINE, Storage
from rawt._core.scheduling.threads import thread_limit
from rawt._program.form import Program, Type
from rawt._program.running.source import located
from rawt._typing import Array, Shape

_MOST_LAYOUTS = 8  # of one program. Arrays in any other are copied
_LONG_NANOSECONDS = 2000  # shorter work keeps the GIL, which might take far longer to get back


@cache
def _launcher() -> Callable[..., int]:
    """It is called with the GIL, and releases that itself."""
    kind = ctypes.PYFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.py_object, ctypes.c_int64)
    return kind(engine.shared_code().address("rawt_launch"))


def _maker(x: Stored) -> Callable[[], Array]:
    """Of an empty array with its axes in the same order."""
    order, dtype = axis_order(x.shape, x.strides), x.dtype.dtype
    if order == sorted(order):
        return partial(np.empty, x.shape, dtype)
    order += [axis for axis in range(len(x.shape)) if axis not in order]
    shape, axes = [x.shape[axis] for axis in order], np.argsort(order).tolist()
    return lambda: np.empty(shape, dtype).transpose(axes)


def _described(x: Stored) -> list[int]:
    """As the launcher expects to find the array."""
    axes = [
        n for size, stride in zip(x.shape, x.strides) for n in (size, stride * x.dtype.itemsize)
    ]
    return [id(np.ndarray), id(x.dtype.dtype), len(x.shape), *axes]


class _Plan:
    """For inputs with these strides."""

    def __init__(
        self, program: Program, strides: Sequence[Shape], donated: Collection[int]
    ) -> None:
        lowered = Lowered(program, strides, donated)
        block = lowered.statements
        grouping.group(block, engine.machine())
        storage = Storage(block)
        entry = Entry(block, storage, len(lowered.arrays))
        self.code = engine.machine_code(str(entry.module))
        self.failures, self.constants, self.outputs = (
            lowered.failures,
            lowered.constants,
            lowered.outputs,
        )
        self.makers = list(map(_maker, lowered.results))
        self.threads = min(entry.threads, runtime.MOST_THREADS)
        self.pieces, self.private_bytes = storage.pieces, storage.private_bytes
        is_long = entry.nanoseconds > _LONG_NANOSECONDS
        head = [self.code.address("run"), len(lowered.arrays), is_long, pool.address]
        arrays = [number for x in lowered.arrays for number in _described(x)]
        self._table = np.array([*head, *arrays, *entry.numbers], np.int64)
        self._address, self._launch = self._table.ctypes.data, _launcher()

    def run(self, inputs: Sequence[Array], results: Sequence[Array] = ()) -> list[Array] | None:
        """None if an array is not as it expects."""
        threads = 1 if self.threads == 1 else min(self.threads, thread_limit())
        if threads > 1:
            pool.prepare(threads)
        sizes = *self.pieces, threads * self.private_bytes
        memory = [np.empty(size + LINE, np.uint8) if size else _NO_MEMORY for size in sizes]
        arrays = (*inputs, *self.constants, *(results or [make() for make in self.makers]), *memory)
        status = self._launch(self._address, arrays, threads)
        if status == 0:
            return [arrays[place] for place in self.outputs]
        if status == runtime.OTHER_LAYOUT:
            return None
        kind, message, line = self.failures[status - 1]
        raise located(kind(message), line)


_NO_MEMORY = np.empty(0, np.uint8)


def _plain(x: Any, kind: Type) -> Array:
    """As an ndarray of NumPy's own dtype object, with strides of whole elements."""
    dtype = kind.spec.dtype.dtype
    x = np.asarray(x, dtype).view(dtype)
    return x.copy() if any(stride % x.itemsize for stride in x.strides) else x


def _strides_of(arrays: Sequence[Array]) -> tuple[Shape, ...]:
    return tuple(
        tuple([stride // x.itemsize if size > 1 else 0 for size, stride in zip(x.shape, x.strides)])
        for x in arrays
    )


class Executable:
    """Of a program that has been expanded."""

    def __init__(self, program: Program, donated: Collection[int]) -> None:
        self._program, self._donated = program, donated
        self._plans: dict[tuple[Shape, ...], _Plan] = {}
        self._latest: _Plan | None = None

    def run(self, *inputs: Array, results: Sequence[Array] = ()) -> list[Array]:
        """`results` are row-major arrays to fill, for a program that gives such."""
        plan = self._latest
        outputs = plan.run(inputs, results) if plan else None
        if outputs is not None:
            return outputs
        arrays = list(map(_plain, inputs, self._program.types))
        if _strides_of(arrays) not in self._plans and len(self._plans) >= _MOST_LAYOUTS:
            arrays = [x if x.flags.c_contiguous else x.copy() for x in arrays]
        if (key := _strides_of(arrays)) not in self._plans:
            self._plans[key] = _Plan(self._program, key, self._donated)
        plan = self._latest = self._plans[key]
        outputs = plan.run(arrays, results)
        assert outputs is not None, "an array does not have the shape that was recorded"
        return outputs

    def attempt(self, *inputs: Array) -> list[Array] | None:
        try:
            return self.run(*inputs)
        except Doubt:
            return None


_alive: WeakValueDictionary[object, Executable] = WeakValueDictionary()


def executable(program: Program, donated: tuple[int, ...] = ()) -> Executable:
    """The layers of a network, or the steps of a Python loop, share one."""
    return _alive.setdefault((program, donated), Executable(program, donated))
