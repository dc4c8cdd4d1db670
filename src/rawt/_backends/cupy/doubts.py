"""Value checks that do not wait for the GPU.

Within a program, a failed check only sets a flag on the device, which is read once at the end. If
it is set the program runs again, waiting at each check, and so raises the proper error.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import cupy

from rawt._backends.cupy.arrays import GPUArray, over
from rawt._backends.cupy.generating import WHOLE_TARGET
from rawt._backends.cupy.launching import launch_over, on_gpu, passed

_flags: ContextVar[dict[int, GPUArray] | None] = ContextVar("rawt_cupy_doubts", default=None)


class Doubt(Exception):
    """A check may have failed."""


@contextmanager
def put_off() -> Iterator[None]:
    token = _flags.set({})
    try:
        yield
    finally:
        _flags.reset(token)


def are_put_off() -> bool:
    return _flags.get() is not None


def has_failed(bad: GPUArray) -> bool:
    """Whether any element is true. While checks are put off, that is only noted."""
    flags = _flags.get()
    flag = None if flags is None else flags.get(bad.gpu)
    if flag is None:
        with on_gpu(bad.gpu):
            flag = over(cupy.zeros(1, bool))
    # One launch, where storing the flags and reducing them would take two.
    launch_over(bad.shape, "if ({1}) {0}[0] = true", passed(WHOLE_TARGET, flag.held, flag), bad)
    if flags is None:
        return bool(flag)
    flags[bad.gpu] = flag
    return False


def settle() -> None:
    """Wait for the checks that were put off."""
    flags = _flags.get()
    while flags:
        if flags.popitem()[1]:
            raise Doubt
