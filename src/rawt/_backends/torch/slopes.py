"""The slopes that a kernel states, for PyTorch's autograd and its transforms."""

from __future__ import annotations

from collections.abc import Sequence
from contextvars import ContextVar
from math import nan
from typing import Any

import torch
from numpy.polynomial.legendre import leggauss

from rawt._backends.torch import private
from rawt._backends.torch.checks import is_exporting
from rawt._backends.torch.reading import is_compiling
from rawt._core.kernel import Sloped
from rawt._core.spec import Spec
from rawt._typing import Array

_order: ContextVar[int | None] = ContextVar("rawt_torch_order", default=None)


class _WithSlopes(torch.autograd.Function):  # type: ignore[misc]
    generate_vmap_rule = True

    @staticmethod
    def forward(kernel: Sloped, spec: Spec, *arrays: Array) -> Array:
        return kernel.values(spec, *[x.detach() for x in arrays])

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Array) -> None:
        ctx.kernel, ctx.spec, *arrays = inputs
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(output, *arrays)
        ctx.save_for_forward(output, *arrays)

    @staticmethod
    def backward(ctx: Any, g: Array) -> tuple[Array | None, ...]:
        saved, needs = ctx.saved_tensors, ctx.needs_input_grad[2:]
        found = [
            (g * ctx.kernel.slope(place, ctx.spec, *saved)).sum_to_size(x.shape)
            if needs[place] and g is not None
            else None
            for place, x in enumerate(saved[1:])
        ]
        return None, None, *found

    @staticmethod
    def jvp(ctx: Any, *tangents: Array) -> Array:
        saved, moving = ctx.saved_tensors, [x for x in enumerate(tangents[2:]) if x[1] is not None]
        terms = (t * ctx.kernel.slope(place, ctx.spec, *saved) for place, t in moving)
        return sum(terms, torch.zeros_like(saved[0]))


def _steps(arrays: Sequence[Array]) -> list[Array]:
    """Zeros that have the arrays' gradients."""
    return [torch.where(x.isfinite(), x - x.detach(), 0) for x in arrays]


def _to_order(order: int, kernel: Sloped, spec: Spec, y: Array, arrays: Sequence[Array]) -> Array:
    """`y` plus the integral of the slopes along steps of length 0, which have the gradients.

    Gauss's rule makes so many derivatives exact.
    """
    starts, steps, total = [x.detach() for x in arrays], _steps(arrays), y
    token = _order.set(order - 1)
    try:
        for point, weight in zip(*leggauss((order + 1) // 2)) if order else ():
            between = [
                x + step * (float(point + 1) / 2) if slope and order > 1 else x
                for x, step, slope in zip(starts, steps, kernel.slopes)
            ]
            own = _to_order(order - 1, kernel, spec, y, between)
            for place, (step, slope) in enumerate(zip(steps, kernel.slopes)):
                # An exported program cannot raise in its backward pass.
                term = step * (kernel.slope(place, spec, own, *between) if slope else nan)
                total = total + torch.where(term.isfinite(), term, 0) * float(weight / 2)
    finally:
        _order.reset(token)
    return total


def with_slopes(kernel: Sloped, spec: Spec, arrays: Sequence[Array]) -> Array:
    """An export drops a Function's rules, and one forward mode within another loses its terms."""
    order = _order.get()
    if is_exported := order is None and is_compiling() and is_exporting():
        order = 2
    if order is None and (levels := private.count_derivatives())[0] > 1:
        order = sum(levels) + 1
    if order is None:
        return _WithSlopes.apply(kernel, spec, *arrays)
    unsloped = [x.detach() if slope else x for x, slope in zip(arrays, kernel.slopes)]
    y = _to_order(order, kernel, spec, _WithSlopes.apply(kernel, spec, *unsloped), arrays)
    # The power is 0, and so are two of its derivatives. It spoils the third, which would be wrong.
    return y - sum(_steps(arrays)) ** 2.5 if is_exported else y
