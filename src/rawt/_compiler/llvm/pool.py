"""The threads that help compiled code. They run no Python, and sleep while there is no work."""

from __future__ import annotations

import atexit
import ctypes
import os
import sys
from contextlib import suppress
from threading import Thread, get_native_id

import numpy as np

from rawt._compiler.llvm import engine, runtime

_Function = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_int64)
_new_lock = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_allocate_lock", ctypes.pythonapi))
_take_lock = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int)(
    ("PyThread_acquire_lock", ctypes.pythonapi)
)
_present_core = ctypes.PyDLL(None).sched_getcpu if sys.platform == "linux" else None


class _Pool:
    def __init__(self) -> None:
        self._words = np.zeros((1 + runtime.MOST_THREADS, runtime.ROW), np.int64)
        self.address = self._words.ctypes.data
        self.helpers: list[Thread] = []
        self._avoided: int | None = None  # the core that the helpers keep off

    def _function(self, name: str) -> ctypes._FuncPointer:
        return _Function(engine.shared_code().address(name))

    def _serve(self, function: ctypes._FuncPointer, thread: int) -> None:
        self._words[1 + thread, runtime.THREAD_ID] = get_native_id()
        function(self.address, thread)

    def prepare(self, threads: int) -> None:
        """While BLAS's threads spin, Linux would wake a helper on the caller's own core."""
        if threads > 1 + len(self.helpers):
            self._grow(threads)
        if _present_core and (core := _present_core()) != self._avoided:
            self._avoided, cores = core, os.sched_getaffinity(0)
            with suppress(OSError):  # it is only a hint
                for helper in self.helpers.copy():
                    os.sched_setaffinity(helper.native_id or 0, cores - {core} or cores)

    def _grow(self, threads: int) -> None:
        """A helper that cannot be started is not missed, as the others take its share."""
        with engine.lock, suppress(RuntimeError):
            for thread in range(len(self.helpers) + 1, threads):
                row = self._words[1 + thread]
                if not row[runtime.LOCK]:
                    row[runtime.LOCK] = lock = _new_lock()
                    _take_lock(lock, 0)
                arguments = self._function("rawt_serve"), thread
                helper = Thread(target=self._serve, args=arguments, name="rawt-jit", daemon=True)
                helper.start()
                self.helpers.append(helper)
                self._avoided = None

    def stop(self) -> None:
        with engine.lock:
            if self.helpers:
                self._words[0, runtime.IS_STOPPING] = 1
                self._function("rawt_wake")(self.address, len(self.helpers) + 1)
                while self.helpers:
                    self.helpers.pop().join()
                self._words[0, runtime.IS_STOPPING] = 0

    def before_fork(self) -> None:
        """Both processes start their helpers again when they need them."""
        engine.lock.acquire()
        self.stop()

    def in_child(self) -> None:
        self._words[0] = 0  # any thread that had the pool is gone
        engine.lock.release()


pool = _Pool()
atexit.register(pool.stop)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=pool.before_fork, after_in_parent=engine.lock.release, after_in_child=pool.in_child
    )
