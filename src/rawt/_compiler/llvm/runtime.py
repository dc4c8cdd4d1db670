"""The machine code that all programs share: taking arrays from Python, threads, and signals.

It reads NumPy's arrays as the macros of NumPy's C API do, and calls only Python's stable C API.
"""

from __future__ import annotations

import os
import platform
import sys
from collections.abc import Callable

from rawt._compiler.llvm.code import POINTER, Code, Module, Value, Variable
from rawt._dtypes import int32, int64

# A launch takes a table of words. These come first; then, for each array, its type, its dtype, its
# rank, and each size with its stride; and then the numbers that the code reads.
FUNCTION, ARRAYS, IS_LONG, POOL, TABLE_HEAD = range(5)
INTERRUPTED, OTHER_LAYOUT = -1, -2  # statuses. A positive one is that of a value check

# The pool is rows of words. The first row is the job, and row `1 + n` is that of thread `n`.
MOST_THREADS, ROW = 256, 16
_IS_TAKEN, _JOB, _JOBS, _HELPING, _TASK, _ARGUMENTS, _WANTED, IS_STOPPING = range(8)
_NEXT, _END, _IS_ASLEEP, LOCK, THREAD_ID, _IS_BUSY, _IS_GUEST = range(7)

_THREADS, _PYTHON, _FUEL, _POOL, _STATE_WORDS = range(5)  # the state of one call
_POLL_NANOSECONDS = 20_000_000  # of estimated work, between two looks at Python's signals
# Times that an idle helper looks for a job before it sleeps. It does not yield meanwhile, or Linux
# would put it behind BLAS's idle threads when the next job comes.
_SPINS = 3000
_YIELD = "SwitchToThread" if os.name == "nt" else "sched_yield"
_PATIENCE = 100  # times that the caller yields, beyond a tile's time, before a helper is overdue
_CORE_WORDS = 16  # of a set of cores. Linux refuses it if the machine has more

_WORD = 8
_HEAD = object.__basicsize__ // _WORD  # the words that every object begins with
_DATA, _RANK, _SIZES, _STRIDES, _, _DTYPE = range(_HEAD, _HEAD + 6)
_TYPE, _ITEMS = _HEAD - 1, tuple.__basicsize__ // _WORD
PYTHON_FUNCTIONS = (
    "PyErr_CheckSignals PyEval_RestoreThread PyEval_SaveThread PyThread_acquire_lock "
    "PyThread_release_lock"
).split()
EXPORTED = "rawt_launch rawt_poll rawt_share rawt_serve rawt_wake".split()


def _call(name: str, result: str, code: Code, *arguments: Value) -> Value:
    text = code.calling(name, result, *arguments)
    if result == "void":
        code.add(text)
        return code.number(0)
    return code.effect(text, {"i32": int32, "ptr": POINTER}.get(result, int64))


def _read(place: Value) -> Value:
    return place.code.effect(f"load atomic i64, {place} seq_cst, align 8")


def _changed(place: Value, how: str, value: Value | int) -> Value:
    """What it held before."""
    return place.code.effect(f"atomicrmw {how} {place}, {place.code.index(value)} seq_cst")


def _row(pool: Value, thread: Value) -> Value:
    return pool.moved((thread + 1) * ROW)


def spent(state: Value, nanoseconds: Value) -> Value:
    """A status, after counting some work."""
    code, status = state.code, Variable(state.code.number(0))
    state.moved(_FUEL).store(fuel := state.moved(_FUEL).load() - nanoseconds)
    with code.when(fuel < 0, is_rare=True):
        status.set(_call("rawt_poll", "i64", code, state))
    return status.get()


def shared(state: Value, task: Value, arguments: Value, *counts: Value) -> Value:
    return _call("rawt_share", "i64", state.code, state, task, arguments, *counts)


def _launch(code: Code, table: Value, arrays: Value, threads: Value) -> None:
    count, place = table.moved(ARRAYS).load(), Variable(table.moved(TABLE_HEAD))
    total = arrays.moved(_HEAD).load()
    pointers = code.effect(f"alloca ptr, {total}", POINTER)

    def expect(value: Value) -> None:
        with code.when(place.get().load().differs(value)):
            code.jump(f"ret i64 {OTHER_LAYOUT}")
        place.set(place.get().moved(1))

    with code.loop(0, count) as number:
        array = arrays.moved(number + _ITEMS).load(POINTER)
        expect(array.moved(_TYPE).load())
        expect(array.moved(_DTYPE).load())
        expect(rank := array.moved(_RANK).load(int32).converted("sext", int64))
        with code.loop(0, rank) as axis:
            size, stride = (
                array.moved(k).load(POINTER).moved(axis).load() for k in (_SIZES, _STRIDES)
            )
            expect(size)
            expect((size > 1).choose(stride, 0))
        pointers.moved(number).store(array.moved(_DATA).load(POINTER))
    with code.loop(count, total) as number:  # the code's own memory
        pointers.moved(number).store(
            arrays.moved(number + _ITEMS).load(POINTER).moved(_DATA).load(POINTER)
        )
    state, is_long = code.room(f"[{_STATE_WORDS} x i64]"), table.moved(IS_LONG).load().differs(0)
    state.moved(_THREADS).store(threads)
    state.moved(_PYTHON).store(0)
    state.moved(_FUEL).store(_POLL_NANOSECONDS)
    state.moved(_POOL).store(table.moved(POOL).load())
    with code.when(is_long):
        state.moved(_PYTHON).store(_call("PyEval_SaveThread", "ptr", code))
    function = table.moved(FUNCTION).load(POINTER)
    status = code.effect(f"call i64 {function.name}({state}, {pointers}, {place.get()})")
    with code.when(is_long):
        _call("PyEval_RestoreThread", "void", code, state.moved(_PYTHON).load(POINTER))
    code.add(f"ret {status}")


def _poll(code: Code, state: Value) -> None:
    """If a signal's handler raises, the launch ends with that exception."""
    state.moved(_FUEL).store(_POLL_NANOSECONDS)
    with code.when(state.moved(_PYTHON).load().equals(0)):
        code.jump("ret i64 0")
    _call("PyEval_RestoreThread", "void", code, state.moved(_PYTHON).load(POINTER))
    status = _call("PyErr_CheckSignals", "i32", code)
    state.moved(_PYTHON).store(_call("PyEval_SaveThread", "ptr", code))
    code.add(f"ret {(status < 0).choose(code.number(INTERRUPTED), 0)}")


def _run(task: Value, arguments: Value, tile: Value, thread: Value) -> None:
    task.code.add(f"call void {task.name}({arguments}, {tile}, {thread})")


def _take_tiles(pool: Value, thread: Value, after_each: Callable[[], None]) -> None:
    """A thread starts on its own share, which stays in its cache from job to job. Then it helps."""
    code, count = pool.code, pool.moved(_WANTED).load()
    task, arguments = pool.moved(_TASK).load(POINTER), pool.moved(_ARGUMENTS).load(POINTER)
    with code.loop(0, count) as turn:
        share = _row(pool, (thread + turn) % count)
        with code.forever():
            tile = _changed(share.moved(_NEXT), "add", 1)
            code.leave_unless(tile < share.moved(_END).load())
            _run(task, arguments, tile, thread)
            after_each()


def _wake(code: Code, pool: Value, count: Value) -> None:
    with code.loop(1, count) as thread:
        row = _row(pool, thread)
        is_asleep = row.moved(_IS_ASLEEP)
        with code.when(_read(is_asleep) > 0), code.when(_changed(is_asleep, "xchg", 0) > 0):
            _call("PyThread_release_lock", "void", code, row.moved(LOCK).load(POINTER))
    code.add("ret i64 0")


def _lend_core(row: Value) -> None:
    """A helper that lost its core within a tile, as to BLAS's idle threads, finishes on this one.

    It would otherwise hold up the job for milliseconds.
    """
    code, thread = row.code, row.moved(THREAD_ID).load().converted("trunc", int32)
    size, cores = code.number(_WORD * _CORE_WORDS), f"[{_CORE_WORDS} x i64]"
    own, lent = code.room(cores), code.room(cores)
    with code.when(_call("sched_getaffinity", "i32", code, thread, size, own).equals(0)):
        core = _call("sched_getcpu", "i32", code).converted("sext", int64)
        with code.loop(0, _CORE_WORDS) as word:
            lent.moved(word).store(word.equals(core >> 6).choose(code.number(1) << (core & 63), 0))
        _changed(row.moved(_IS_GUEST), "xchg", 1)
        _call("sched_setaffinity", "i32", code, thread, size, lent)
        with code.forever():
            code.leave_unless(_read(row.moved(_IS_BUSY)) > 0)
            _call(_YIELD, "i32", code)
        _call("sched_setaffinity", "i32", code, thread, size, own)
        _changed(row.moved(_IS_GUEST), "xchg", 0)


def _wait_for_helpers(pool: Value, count: Value, cost: Value) -> None:
    code, patience = pool.code, Variable((cost >> 7) + _PATIENCE)
    with code.forever():
        code.leave_unless(_read(pool.moved(_HELPING)).differs(0))
        _call(_YIELD, "i32", code)
        if sys.platform == "linux":
            patience.set(patience.get() - 1)
            with (
                code.when(patience.get().equals(0), is_rare=True),
                code.loop(1, count) as thread,
                code.when(_read(_row(pool, thread).moved(_IS_BUSY)) > 0),
            ):
                _lend_core(_row(pool, thread))


def _share(
    code: Code, state: Value, task: Value, arguments: Value, tiles: Value, most: Value, cost: Value
) -> None:
    """Runs a task on each tile. If another call has the pool, this thread does them all."""
    pool, count = state.moved(_POOL).load(POINTER), state.moved(_THREADS).load().at_most(most)
    zero, is_alone, status = code.number(0), Variable(count < 2), Variable(code.number(0))
    with code.when(count > 1):
        is_alone.set(_changed(pool.moved(_IS_TAKEN), "xchg", 1).differs(0))
    with code.when(is_alone.get()):
        with code.loop(0, tiles) as tile:
            _run(task, arguments, tile, zero)
            status.set(spent(state, cost))
            code.leave_unless(status.get().equals(0))
        code.jump(f"ret {status.get()}")
    for word, value in {_TASK: task, _ARGUMENTS: arguments, _WANTED: count}.items():
        pool.moved(word).store(value)
    with code.loop(0, count) as thread:
        _row(pool, thread).moved(_NEXT).store(tiles * thread / count)
        _row(pool, thread).moved(_END).store(tiles * (thread + 1) / count)
    _changed(pool.moved(_JOB), "xchg", _changed(pool.moved(_JOBS), "add", 1) + 1)
    _call("rawt_wake", "i64", code, pool, count)

    def drop_the_rest_if_interrupted() -> None:
        with code.when(spent(state, cost).differs(0)), code.loop(0, count) as thread:
            status.set(INTERRUPTED)
            _changed(_row(pool, thread).moved(_NEXT), "xchg", tiles)

    _take_tiles(pool, zero, drop_the_rest_if_interrupted)
    _changed(pool.moved(_JOB), "xchg", 0)
    _wait_for_helpers(pool, count, cost)
    _changed(pool.moved(_IS_TAKEN), "xchg", 0)
    code.add(f"ret {status.get()}")


def _serve(code: Code, pool: Value, thread: Value) -> None:
    """A helper's life. It counts itself in before it reads a job, so that the job outlasts it."""
    done, spins, row = Variable(code.number(0)), Variable(code.number(0)), _row(pool, thread)

    def is_new(job: Value) -> Value:
        return job.differs(0) & job.differs(done.get())

    with code.forever():
        code.leave_unless(_read(pool.moved(IS_STOPPING)).equals(0))
        with code.when(is_new(_read(pool.moved(_JOB)))):
            _changed(pool.moved(_HELPING), "add", 1)
            with code.when(is_new(job := _read(pool.moved(_JOB)))):
                done.set(job)
                with code.when(thread < pool.moved(_WANTED).load()):
                    _changed(row.moved(_IS_BUSY), "xchg", 1)
                    _take_tiles(pool, thread, lambda: None)
                    _changed(row.moved(_IS_BUSY), "xchg", 0)
                    spins.set(0)
            _changed(pool.moved(_HELPING), "sub", 1)
        with code.when(_read(row.moved(_IS_GUEST)) > 0, is_rare=True):
            _call(_YIELD, "i32", code)
        if platform.machine() in ("x86_64", "AMD64"):
            _call("llvm.x86.sse2.pause", "void", code)
        spins.set(spins.get() + 1)
        with code.when(spins.get() > _SPINS):
            spins.set(0)
            _changed(row.moved(_IS_ASLEEP), "xchg", 1)
            sleeps = Variable(
                ~is_new(_read(pool.moved(_JOB))) & _read(pool.moved(IS_STOPPING)).equals(0)
            )
            with code.when(~sleeps.get()):  # if it has been woken meanwhile, the lock must be taken
                sleeps.set(_changed(row.moved(_IS_ASLEEP), "xchg", 0).equals(0))
            with code.when(sleeps.get()):
                _call(
                    "PyThread_acquire_lock",
                    "i32",
                    code,
                    row.moved(LOCK).load(POINTER),
                    code.number(1, int32),
                )
    code.add("ret i64 0")


def module() -> Module:
    made = Module()
    functions: list[tuple[Callable[..., None], str]] = [
        (_launch, "ppi"), (_poll, "p"), (_share, "pppiii"), (_serve, "pi"), (_wake, "pi"),
    ]  # fmt: skip
    for name, (write, parameters) in zip(EXPORTED, functions):
        code = Code(made, *[(POINTER if letter == "p" else int64, 1) for letter in parameters])
        write(code, *code.parameters)
        made.defined[name] = code.text(name, "i64", "")
    return made
