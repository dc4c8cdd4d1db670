"""What PyTorch's transforms and compilers mean for rawt's ops."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch.utils.checkpoint import checkpoint

from rawt._backends.torch import checks, iterating, modes, private, repeating, slopes
from rawt._backends.torch.custom import WithRule
from rawt._backends.torch.reading import (
    can_read,
    has_values,
    is_compiling,
    is_transformed,
)
from rawt._core.spec import Spec
from rawt._core.tracing import Advance, CustomRule, OfArrays, Tracing
from rawt._typing import Array, Shape


class TorchTracing(Tracing):
    takes_gradients = True

    def records_history(self, array: Array) -> bool:
        while not array.requires_grad and private.is_wrapped(array):
            array = private.unwrapped_once(array)  # `vmap` hides the flag
        return bool(array.requires_grad and torch.is_grad_enabled())

    def may_need_gradient(self, array: Array) -> bool:
        return self.records_history(array) or is_transformed()

    def detach(self, array: Array) -> Array:
        return array.detach()

    def can_read(self, array: Array) -> bool:
        return can_read(array)

    def is_compiling(self) -> bool:
        return is_compiling()

    def as_rounded(self, spec: Spec, x: Array) -> Array:
        return x if x.is_cpu else super().as_rounded(spec, x)  # Inductor fuses none on the CPU

    def has_values(self, array: Array) -> bool:
        return has_values(array)

    def mode(self) -> Hashable:
        return modes.current()

    def fixed(self, shape: Sequence[Any]) -> Shape:
        return tuple(map(int, shape))

    def in_mode(self, mode: Any) -> AbstractContextManager[object]:
        return nullcontext() if mode in (None, modes.current()) else modes.entered(mode)

    def has_stopped_watching(self, outer_mode: Any) -> bool:
        return bool(outer_mode and outer_mode[0]) and not torch.is_grad_enabled()

    def revalued(self, old: Array, new: Array) -> Array:
        with torch.inference_mode(False), torch.enable_grad():
            result = old.clone()
        with torch.no_grad():
            return result.copy_(new)

    def repeated(
        self,
        spec: Spec,
        advance: Advance,
        most: int,
        state: Sequence[Array],
        others: Sequence[Array],
    ) -> Sequence[Array]:
        return iterating.repeated(spec, advance, most, state, others)

    def with_slopes(self, kernel: Any, spec: Spec, arrays: Sequence[Array]) -> Array:
        # An exported program may later be given input that is tracked.
        is_kept = is_compiling() and checks.is_exporting() and torch.is_grad_enabled()
        if is_kept or any(map(self.may_need_gradient, arrays)):
            return slopes.with_slopes(kernel, spec, arrays)
        return kernel.values(spec, *arrays)

    def recomputed(self, function: OfArrays, *arrays: Array) -> Sequence[Array]:
        if is_transformed() or not all(map(has_values, arrays)):  # where PyTorch cannot do that
            return function(*arrays)
        return checkpoint(function, *arrays, use_reentrant=False)  # type: ignore[no-any-return]

    def with_rule(self, rule: CustomRule, *arrays: Array) -> Sequence[Array]:
        return WithRule.apply(rule, *arrays)[: rule.results]  # type: ignore[no-any-return]

    def repetition(self) -> Hashable:
        return repeating.repetition()

    def mapping_depth(self) -> int:
        return repeating.mapping_depth()

    def is_recomputing(self) -> bool:
        return repeating.is_recomputing()

    def random_key(self, spec: Spec) -> Sequence[Any]:
        return repeating.random_key(spec)

    def guard(self, array: Array, bad: Array, error: Exception) -> Array:
        if (active := checks.active.get()) is not None:
            # Where the check does not count, the value must still be harmless.
            array, bad = torch.where(active, array, torch.zeros_like(array)), bad & active
        if not has_values(bad):
            return checks.guard_traced(self.backend.spec_of("check", array), array, bad, error)
        if bad.any():
            raise error
        return array
