"""When the values of a PyTorch tensor may be looked at."""

from __future__ import annotations

import torch
from torch.autograd import forward_ad

from rawt._backends.torch.private import (
    are_transforms_active,
    is_fake,
    is_jit_tracing,
    is_recording,
    is_wrapped,
    may_have_modes,
    may_have_tangents,
)
from rawt._typing import Array

_PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)


def is_compiling() -> bool:
    """Under `torch.compile`, `torch.export`, `make_fx` or `torch.jit.trace`, in this thread."""
    return bool(may_have_modes() and is_recording()) or is_jit_tracing()


def is_traced() -> bool:
    return is_compiling() or are_transforms_active()


def is_transformed() -> bool:
    """Under `torch.func` or forward-mode differentiation, for which some kernels have no rules."""
    return are_transforms_active() or may_have_tangents()


def has_memory(x: Array) -> bool:
    """Whether `x` is its own storage, on any device, and not a stand-in for another tensor."""
    return type(x) in _PLAIN_TYPES and not is_wrapped(x)


def has_values(x: Array) -> bool:
    return not (x.is_meta or is_wrapped(x) or is_compiling() or is_fake(x))


def can_read(x: Array) -> bool:
    """Whether `x` is plain memory on the CPU, with no transform, trace or mode looking on."""
    return bool(
        x.is_cpu
        and type(x) in _PLAIN_TYPES
        and not are_transforms_active()
        and not may_have_modes()
        and not is_jit_tracing()
        and (not may_have_tangents() or forward_ad.unpack_dual(x).tangent is None)
    )


def is_untracked(first: Array, *others: Array) -> bool:
    """Whether the tensors can be read, and no gradient of any kind depends on them."""
    for x in others:  # what `can_read` finds out about the process holds for them all
        if type(x) not in _PLAIN_TYPES or x.requires_grad:
            return False
    return can_read(first) and not first.requires_grad and not may_have_tangents()


def batched_like(x: Array, other: Array) -> Array:
    """A copy of `x` that has every batch that `vmap` has given to `other`."""
    return torch.where(other.new_ones((), dtype=torch.bool), x, x)
