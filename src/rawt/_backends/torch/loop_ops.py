"""Loops and branches as PyTorch's own ops, for its compilers.

The ops take no aliases, and need the same strides at every step. Their gradients are right only if
every result is a float that depends on a tracked input. So each op also gets an anchor, a zero
that is tracked if anything is, and every result is tied to that.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from rawt._backends.torch.checks import is_exporting
from rawt._backends.torch.masking import Arrays, apart, is_float, tracked_if
from rawt._program.form import Operation, Type
from rawt._program.running.writer import Compiled
from rawt._typing import Array


class _Ties:
    """Turns results into what an op can differentiate, and back, where it may have to."""

    def __init__(self, operation: Operation, arrays: Arrays) -> None:
        # An exported program may later be given input that is tracked.
        is_needed = is_exporting() and operation.mode[0]  # type: ignore[index]
        floats = [x.real if x.is_complex() else x for x in arrays if is_needed and is_float(x)]
        self._is_needed = bool(floats)
        self.anchor = torch.zeros((), dtype=torch.float32, device=operation.spec.device)
        for x in floats:
            self.anchor = self.anchor + x.unsqueeze(0)[:0].sum().to(self.anchor)

    def packed(self, anchor: Array, arrays: Arrays) -> list[Array]:
        """The anchor, then the arrays."""
        if self._is_needed:
            floats = map(_as_floats, arrays)
            arrays = [torch.where(anchor == 0, x, anchor.to(x.dtype)) for x in floats]
        return apart([anchor, *arrays])

    def unpacked(self, arrays: Arrays, types: Sequence[Type]) -> Arrays:
        if not self._is_needed:
            return arrays
        return [_from_floats(x, kind.spec.native) for x, kind in zip(arrays, types)]


def _as_floats(x: Array) -> Array:
    """An integer or a complex number becomes two floats, along a new last axis."""
    if is_float(x):
        return torch.stack([x.real, x.imag], -1) if x.is_complex() else x
    return torch.stack([x.long() >> 32, x.long() & 2**32 - 1], -1).double()


def _from_floats(x: Array, dtype: Any) -> Array:
    if dtype.is_floating_point:
        return x
    if dtype.is_complex:
        return torch.complex(x[..., 0], x[..., 1])
    return (x[..., 0].long() << 32 | x[..., 1].long()).to(dtype)


def scan(operation: Operation, types: list[Type], body: Compiled, *arrays: Array) -> Arrays:
    kept, mapped, start, length, reverse = map(
        operation.option, ("carries", "xs", "start", "length", "reverse")
    )
    index = operation.option("body").types[0].spec
    xs = [index.arange(length) + start, *arrays[kept : kept + mapped]]
    ties = _Ties(operation, arrays)

    def step(anchor: Array, *given: Array) -> list[Array]:
        carries = ties.unpacked(given[:kept], types)
        return ties.packed(anchor, body(given[kept], *carries, *given[kept + 1 :]))

    _, *results = torch.ops.higher_order.scan(
        step,
        ties.packed(ties.anchor, arrays[:kept]),
        apart([x.flip(0) if reverse else x for x in xs]),
        tuple(apart(arrays[kept + mapped :])),
    )
    ys = [y.flip(0) if reverse else y for y in results[kept:]]
    return ties.unpacked([*results[:kept], *ys], types)


def while_loop(
    operation: Operation, types: list[Type], test: Compiled, body: Compiled, *arrays: Array
) -> Arrays:
    kept, most = len(types), operation.option("max_steps")
    ties, starts = _Ties(operation, arrays), test(*arrays)[0] & (most != 0)

    def goes_on(steps: Array, anchor: Array, *given: Array) -> Array:
        (flag,) = test(*ties.unpacked(given[:kept], types), *given[kept:])
        return flag.clone() if most is None else flag & (steps < most)

    def step(steps: Array, anchor: Array, *given: Array) -> tuple[Array, ...]:
        carries = body(*ties.unpacked(given[:kept], types), *given[kept:])
        return steps + 1, *ties.packed(anchor, carries)

    # If no step is taken, the op gives the gradient of one.
    inputs, steps = tracked_if(starts, arrays), arrays[0].new_zeros((), dtype=torch.int64)
    state = steps, *ties.packed(tracked_if(starts, [ties.anchor])[0], inputs[:kept])
    _, _, *results = torch.ops.higher_order.while_loop(
        goes_on, step, state, tuple(apart(inputs[kept:]))
    )
    return [torch.where(starts, *pair) for pair in zip(ties.unpacked(results, types), arrays)]


def cond(
    operation: Operation, types: list[Type], if_true: Compiled, if_false: Compiled, *arrays: Array
) -> Arrays:
    flag, ties = arrays[0], _Ties(operation, arrays)

    def run(branch: Compiled, anchor: Array, *given: Array) -> tuple[Array, ...]:
        return tuple(ties.packed(anchor, branch(*given)))

    _, *results = torch.ops.higher_order.cond(
        flag, partial(run, if_true), partial(run, if_false), (ties.anchor, *apart(arrays[1:]))
    )
    return ties.unpacked(results, types)
