"""When the values of a PyTorch tensor may be looked at."""

from __future__ import annotations

from typing import Any

import torch
from torch._subclasses.fake_tensor import is_fake
from torch.autograd import forward_ad

from rawt._typing import Array

_PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)


def _is_in_mode(key: Any) -> bool:
    return torch._C._get_dispatch_mode(key) is not None


def is_compiling() -> bool:
    """Under `torch.compile`, `torch.export`, `make_fx` or `torch.jit.trace`, in this thread."""
    if torch._C._len_torch_dispatch_stack():
        modes = torch._C._TorchDispatchModeKey
        # PyTorch's own flag is also set in threads that do not compile.
        if _is_in_mode(modes.PROXY) or (torch.compiler.is_compiling() and _is_in_mode(modes.FAKE)):
            return True
    return bool(torch._C._is_tracing())


def is_traced() -> bool:
    return is_compiling() or bool(torch._C._are_functorch_transforms_active())


def is_transformed() -> bool:
    """Under `torch.func` or forward-mode differentiation, for which some kernels have no rules."""
    return bool(torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0)


def has_memory(x: Array) -> bool:
    """Whether `x` is its own storage, on any device, and not a stand-in for another tensor."""
    return type(x) in _PLAIN_TYPES and not torch._C._functorch.is_functorch_wrapped_tensor(x)


def has_values(x: Array) -> bool:
    is_wrapped = torch._C._functorch.is_functorch_wrapped_tensor(x)
    return not (x.is_meta or is_wrapped or is_compiling() or is_fake(x))


def can_read(x: Array) -> bool:
    """Whether `x` is plain memory on the CPU, with no transform, trace or mode looking on."""
    return bool(
        x.is_cpu
        and type(x) in _PLAIN_TYPES
        and not torch._C._are_functorch_transforms_active()
        and not torch._C._len_torch_dispatch_stack()
        and not torch._C._is_tracing()
        and (forward_ad._current_level < 0 or forward_ad.unpack_dual(x).tangent is None)
    )


def is_untracked(first: Array, *others: Array) -> bool:
    """Whether the tensors can be read, and no gradient of any kind depends on them."""
    for x in others:  # what `can_read` finds out about the process holds for them all
        if type(x) not in _PLAIN_TYPES or x.requires_grad:
            return False
    return can_read(first) and not first.requires_grad and forward_ad._current_level < 0


def batched_like(x: Array, other: Array) -> Array:
    """A copy of `x` that has every batch that `vmap` has given to `other`."""
    return torch.where(other.new_ones((), dtype=torch.bool), x, x)
