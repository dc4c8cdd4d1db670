"""What JAX's transforms and compilers mean for rawt's ops."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np

from rawt._backends.jax import checks, custom, repeating, tracing
from rawt._config import settings
from rawt._core.spec import Spec
from rawt._core.tracing import Advance, CustomRule, OfArrays, Tracing
from rawt._program.tracing.scope import refusal
from rawt._typing import Array, Shape
from rawt.shapes._sizes import is_symbolic


class JaxTracing(Tracing):
    takes_gradients = True

    def has_values(self, array: Array) -> bool:
        return tracing.is_concrete(array)

    def may_need_gradient(self, array: Array) -> bool:
        return not tracing.is_concrete(array)

    def detach(self, array: Array) -> Array:
        return tracing.detached(array)

    def can_read(self, array: Array) -> bool:
        return tracing.can_read(array)

    def is_weak(self, array: Array) -> bool:
        return not tracing.is_concrete(array) and not array.ndim and bool(array.weak_type)

    def is_opaque(self, array: Array) -> bool:
        dtype = array.dtype
        return not isinstance(dtype, np.dtype) and jax.dtypes.issubdtype(dtype, jax.dtypes.prng_key)

    def is_compiling(self) -> bool:
        return tracing.is_compiling()

    def as_rounded(self, spec: Spec, x: Array) -> Array:
        """XLA repeats cheap steps for each use, and may round them anew. It stores a quotient."""
        if not self.is_compiling():
            return x
        return spec.xp.divide(super().as_rounded(spec, x), spec.constant(1))

    def mode(self) -> Hashable:
        return bool(jax.config.jax_enable_x64)

    def fixed(self, shape: Sequence[Any]) -> Shape:
        if any(map(is_symbolic, shape)):
            raise refusal(
                "jax.export", f"a loop needs fixed sizes, not {shape}; export it for each shape"
            )
        return tuple(shape)

    def repeated(
        self,
        spec: Spec,
        advance: Advance,
        most: int,
        state: Sequence[Array],
        others: Sequence[Array],
    ) -> Sequence[Array]:
        if all(map(tracing.can_read, (*state, *others))):
            return super().repeated(spec, advance, most, state, others)
        return jax.lax.while_loop(  # type: ignore[no-any-return]
            lambda carry: (carry[0] < most) & carry[1][0].any(),
            lambda carry: (carry[0] + 1, advance(carry[0], carry[1], others)),
            (np.int32(0), list(state)),
        )[1]

    def repeated_with_gradient(self, spec: Spec, *loop: Any) -> Sequence[Array]:
        """JAX goes back only through a loop of known length. It keeps the state of each step."""
        advance, most, state, others = loop

        def every_step(state: Any, others: Any) -> Any:
            @jax.checkpoint  # type: ignore[untyped-decorator]
            def maybe(state: Any, k: Array) -> Any:
                return jax.lax.cond(
                    state[0], lambda: advance(k, state, others), lambda: state
                ), None

            return jax.lax.scan(maybe, state, np.arange(most, dtype=np.int32))[0]

        function = jax.custom_jvp(partial(self.repeated, spec, advance, most))
        function.defjvp(partial(jax.jvp, every_step))
        return function(list(state), list(others))  # type: ignore[no-any-return]

    def with_slopes(self, kernel: Any, spec: Spec, arrays: Sequence[Array]) -> Array:
        if all(map(tracing.is_concrete, arrays)):
            return kernel.values(spec, *arrays)
        return custom.with_slopes(kernel, spec, *arrays)

    def recomputed(self, function: OfArrays, *arrays: Array) -> Sequence[Array]:
        if all(map(tracing.is_concrete, arrays)):
            return function(*arrays)
        return jax.checkpoint(function)(*arrays)  # type: ignore[no-any-return]

    def with_rule(self, rule: CustomRule, *arrays: Array) -> Sequence[Array]:
        return custom.with_rule(rule, *arrays)

    def repetition(self) -> Hashable:
        return repeating.repetition()

    def guard(self, array: Array, bad: Array, error: Exception) -> Array:
        return checks.guard(array, bad, error)

    def guard_indices(self, indices: Array, bad: Array, error: Exception) -> Array:
        return checks.guard(indices, bad, error, may_mark=True)

    def spoilt_with(self, result: Array, checked: Array, op: str | None = None) -> Array:
        return checks.spoilt_with(result, checked, op) if settings().check_values else result
