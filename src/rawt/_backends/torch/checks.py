"""Value checks under PyTorch's transforms and compilers."""

from __future__ import annotations

import builtins
from contextvars import ContextVar

import torch

from rawt import _errors
from rawt._backends.torch import private
from rawt._backends.torch.reading import has_values, is_compiling
from rawt._core.spec import Spec
from rawt._typing import Array


def _passed(failed: Array, error: str, message: str) -> Array:
    if failed:
        raise (getattr(_errors, error, None) or getattr(builtins, error))(message)
    return ~failed


# On the CPU, Inductor may put an assertion inside a parallel loop, where it aborts the process.
# An operator that it does not know runs between its kernels.
_library = torch.library.Library("rawt", "FRAGMENT")
_library.define("passed(Tensor failed, str error, str message) -> Tensor")
_library.impl("passed", _passed, "CPU")
_library.impl("passed", lambda failed, error, message: torch.empty_like(failed), "Meta")


# Under `vmap`: which members of the batch take the branch or the step that is running.
active: ContextVar[Array | None] = ContextVar("rawt_torch_active", default=None)


def in_any_member(flag: Array) -> Array:
    """Under `vmap`, one flag for the whole batch."""
    return _unwrapped(_unwrapped(flag.any()).any())


def _unwrapped(x: Array) -> Array:
    """Under `vmap` that is the whole batch."""
    while private.is_wrapped(x):
        x = private.unwrapped_once(x)
    return x


def is_exporting() -> bool:
    """Whether the program may be run without rawt."""
    return bool(private.is_jit_tracing() or getattr(torch.compiler, "is_exporting", lambda: True)())


def guard_traced(spec: Spec, array: Array, bad: Array, error: Exception) -> Array:
    """`Backend.guard` where `bad` is a stand-in. A transform has the values beneath it."""
    failed = in_any_member(bad)
    if has_values(failed):
        if failed:
            raise error
        return array
    if not is_compiling():  # a fake or meta tensor has no values, and nor has its result
        return array
    may_leave_rawt = is_exporting()
    if failed.is_cpu and not may_leave_rawt:
        passed = torch.ops.rawt.passed(failed, type(error).__name__, str(error))
        return spec.xp.where(passed, array, array)  # so that the check is kept, and comes first
    # The message may be pasted into C++ source.
    private.assert_in_graph(~failed, str(error).replace('"', "'"))
    if not may_leave_rawt:
        return array
    # ONNX drops assertions. Its runtimes check indices, and this one is out of range on failure.
    return spec.xp.take(array[None], failed.reshape(1).long(), axis=0)[0]
