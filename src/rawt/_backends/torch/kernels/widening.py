"""PyTorch's kernel for a step on halves, whose backward pass widens them again."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch

from rawt._backends.torch import modes
from rawt._backends.torch.backend import TorchBackend
from rawt._backends.torch.reading import can_read, is_transformed
from rawt._config import overridden, snapshot
from rawt._core.spec import Spec
from rawt._core.widening import Step, widened_step
from rawt._typing import Array
from rawt.ops.elementwise.activations import GELU, SILU, TANH_GELU

# PyTorch's own keep just the input, and give what float32 rounds to in both passes.
_ON_BFLOAT16 = (GELU, TANH_GELU, SILU)


def is_for_backward(arrays: Sequence[Array]) -> bool:
    """Whether plain autograd on the CPU records a step on these, and nothing else looks on."""
    is_recorded = torch.is_grad_enabled() and any(x.requires_grad for x in arrays)
    return bool(is_recorded and all(map(can_read, arrays)) and not is_transformed())


class _Repeated(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, function: Callable[..., Array], *arrays: Array) -> Array:
        ctx.function, ctx.mode = overridden(snapshot())(function), (True, *modes.current()[1:])
        ctx.save_for_backward(*arrays)
        return function(*[x.detach() for x in arrays])

    @staticmethod
    def backward(ctx: Any, g: Array) -> tuple[Array | None, ...]:
        arrays, needs = ctx.saved_tensors, ctx.needs_input_grad[1:]
        with modes.entered(ctx.mode):
            result = ctx.function(*arrays)
        wanted = [x for x, is_needed in zip(arrays, needs) if is_needed]
        is_nested = torch.is_grad_enabled()
        found = iter(
            torch.autograd.grad(result, wanted, g, create_graph=is_nested, allow_unused=True)
        )
        return None, *[next(found) if is_needed else None for is_needed in needs]


@widened_step.register(TorchBackend)
def _widened_step(spec: Spec, step: Step, *arguments: Any) -> Array | None:
    """It keeps copies of the arrays, so that a write may come before the backward pass."""
    arrays = [x for x in arguments if torch.is_tensor(x)]
    if not is_for_backward(arrays):
        return None
    copies = [x.clone() for x in arrays]
    has_own = step in _ON_BFLOAT16 and spec.native is torch.bfloat16
    if has_own and (result := spec.kernels[step](spec, *copies)) is not None:
        return result
    others = [... if torch.is_tensor(x) else x for x in arguments]

    def function(*arrays: Array) -> Array:
        given = iter(arrays)
        with spec.quiet():
            return widened_step.generic(
                spec, step, *[next(given) if x is ... else x for x in others]
            )

    return _Repeated.apply(function, *copies)
