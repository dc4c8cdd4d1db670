"""A rule of `custom_vjp`, for PyTorch's autograd."""

from __future__ import annotations

from typing import Any

import torch

from rawt._core.tracing import CustomRule, closure_error
from rawt._typing import Array


def _is_float(x: Array) -> bool:
    return bool(x.is_floating_point() or x.is_complex())


class WithRule(torch.autograd.Function):  # type: ignore[misc]
    """It gives the residuals too, as `torch.func` lets it save only inputs and outputs."""

    generate_vmap_rule = True

    @staticmethod
    def forward(rule: CustomRule, *arrays: Array) -> tuple[Array, ...]:
        return tuple(rule.forward(*arrays))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Array, ...]) -> None:
        rule, *arrays = inputs
        ctx.rule, ctx.floats = rule, list(map(_is_float, output[: rule.results]))
        ctx.mark_non_differentiable(*output[rule.results :])
        ctx.save_for_backward(*arrays, *output[rule.results :])

    @staticmethod
    def backward(ctx: Any, *given: Array) -> tuple[Array | None, ...]:
        rule, needs, saved = ctx.rule, ctx.needs_input_grad[1:], ctx.saved_tensors
        if any(needs[rule.arguments :]):
            raise closure_error("backward")
        arrays, residuals = saved[: len(needs)], saved[len(needs) :]
        if torch.is_grad_enabled():  # for a higher derivative, the residuals need their history
            residuals = rule.forward(*arrays)[rule.results :]
        found = iter(rule.backward(*residuals, *[g for g, f in zip(given, ctx.floats) if f]))
        return None, *[next(found, None) if _is_float(x) else None for x in arrays]
