"""PyTorch's kernels for elementwise ops, and for writing their results in place."""

from __future__ import annotations

from typing import Any

import torch

from rawt._backends.torch.backend import TorchBackend
from rawt._backends.torch.reading import can_read, is_traced, is_untracked
from rawt._core.elementwise import Plan
from rawt._core.spec import Spec
from rawt._tensor.writes import in_place
from rawt._typing import Array
from rawt.ops._shared.parts import from_parts
from rawt.ops.elementwise.activations import RELU, SIGMOID
from rawt.ops.elementwise.arithmetic import (
    ABS,
    ADD,
    DIVIDE,
    MULTIPLY,
    NEGATIVE,
    SUBTRACT,
)
from rawt.ops.elementwise.choosing import CLIP, FMAX, FMIN
from rawt.ops.elementwise.comparison import GREATER, GREATER_EQUAL, LESS, LESS_EQUAL, NOT_EQUAL
from rawt.ops.elementwise.rounding import CEIL, FLOOR, ROUND
from rawt.ops.elementwise.transcendental import (
    ACOS,
    ASIN,
    ATAN,
    COS,
    EXP,
    LOG,
    LOG10,
    SIN,
    TAN,
    TANH,
)

_IN_PLACE = {
    op: getattr(torch.Tensor, f"{op.name}_")
    for op in (
        *(ABS, CEIL, CLIP, FLOOR, NEGATIVE, ROUND, ADD, SUBTRACT, MULTIPLY, DIVIDE),
        *(ACOS, ASIN, ATAN, COS, EXP, LOG, LOG10, RELU, SIGMOID, SIN, TAN, TANH),
        *(LESS, LESS_EQUAL, GREATER, GREATER_EQUAL, NOT_EQUAL),
    )
}


@in_place.register(TorchBackend)
def _in_place(spec: Spec, plan: Plan, target: Array, *operands: Any) -> bool | None:
    method = _IN_PLACE.get(plan.op)
    is_taken = spec.is_plain or (spec.dtype.kind == "i" and plan.op in (ADD, SUBTRACT, MULTIPLY))
    # Autograd may keep the result, which a later write would then spoil.
    if method is None or not is_taken or spec.tracing.records_history(target) or is_traced():
        return None
    if plan.op is CLIP and not operands[0] <= operands[1]:  # as for a NaN
        return None
    if plan.op is DIVIDE and type(operands[0]) is float and target.is_cuda:
        operands = (spec.constant(operands[0]),)  # see `cuda._divide`
    for x in operands:
        if type(x) is not float and (
            spec.tracing.records_history(x) or spec.memory.may_overlap(target, x)
        ):
            return None
    method(target, *operands)
    return True


@CLIP.register(TorchBackend)
def _clip(spec: Spec, x: Array, low: Any, high: Any) -> Array | None:
    if spec.dtype.kind == "i" and can_read(x) and not low.ndim and not high.ndim:
        low, high = low.item(), high.item()
    elif type(low) is not float or type(high) is not float or spec.tracing.may_need_gradient(x):
        return None  # the gradient of `clamp` at a bound depends on PyTorch's version
    return x.clamp(low, high) if low <= high else None


@FMAX.register(TorchBackend)
def _fmax(spec: Spec, x1: Array, x2: Array) -> Array | None:
    return torch.fmax(x1, x2) if spec.is_plain and is_untracked(x1, x2) else None


@FMIN.register(TorchBackend)
def _fmin(spec: Spec, x1: Array, x2: Array) -> Array | None:
    return torch.fmin(x1, x2) if spec.is_plain and is_untracked(x1, x2) else None


@from_parts.register(TorchBackend)
def _from_parts(spec: Spec, real: Array, imag: Array) -> Array:
    return torch.complex(real, imag)
