"""When the values of a PyTorch tensor may be looked at."""

from __future__ import annotations

import torch
from torch.autograd.forward_ad import unpack_dual

from rawt._typing import Array


def can_read(x: Array) -> bool:
    """Whether `x` is plain memory on the CPU, with no transform, trace or mode looking on."""
    return bool(
        not torch.compiler.is_compiling()
        and x.is_cpu
        and type(x) in (torch.Tensor, torch.nn.Parameter)
        and not torch._C._are_functorch_transforms_active()
        and not torch._C._len_torch_dispatch_stack()
        and not torch.jit.is_tracing()
        and unpack_dual(x).tangent is None
    )
