"""Value checks under PyTorch's transforms and compilers."""

from __future__ import annotations

import torch

from rawt._backends.torch.reading import has_values, is_compiling
from rawt._typing import Array


def _in_any_batch(bad: Array) -> Array:
    """One flag, free of `torch.func`'s wrappers, for all the batches that `vmap` has added."""
    functorch, flags = torch._C._functorch, bad.any()
    if not functorch.is_functorch_wrapped_tensor(flags):
        return flags
    while functorch.is_functorch_wrapped_tensor(flags):
        flags = functorch.get_unwrapped(flags)
    with torch._C._DisableFuncTorch():
        return flags.any()


def _drops_assertions() -> bool:
    """ONNX, to which any exported program may go, has none, and nor has `torch.jit.trace`."""
    is_exporting = getattr(torch.compiler, "is_exporting", None)
    return bool(torch.jit.is_tracing() or (is_exporting is not None and is_exporting()))


def guard_traced(array: Array, bad: Array, error: Exception) -> Array:
    """`Backend.guard` where `bad` is a stand-in. A transform has the values beneath it."""
    failed = _in_any_batch(bad)
    if has_values(failed):
        if failed:
            raise error
        return array
    if not is_compiling():  # a fake or meta tensor has no values, and nor has its result
        return array
    with torch._C._DisableFuncTorch():
        # Inductor pastes the message into C++ source.
        torch._assert_async(~failed, str(error).replace('"', "'"))
    if not _drops_assertions():
        return array
    # Runtimes check indices, and this one is out of range if the check failed.
    return array[None][failed.reshape(1).long()][0]
