"""A rule of `custom_vjp`, for JAX's gradients. JAX's complex cotangents are conjugated."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from rawt._core.tracing import CustomRule, closure_error
from rawt._typing import Array


def _is_float(x: Array) -> bool:
    return bool(jnp.issubdtype(x.dtype, jnp.inexact))


@jax.custom_jvp  # type: ignore[untyped-decorator]
def _from_outside(x: Array) -> Array:
    return x


@_from_outside.defjvp  # type: ignore[untyped-decorator]
def _refuse(*_: Any) -> Any:
    raise closure_error("jax.grad")


def with_rule(rule: CustomRule, *arrays: Array) -> Sequence[Array]:
    floats = list(map(_is_float, arrays))

    def forward(*given: Array) -> tuple[list[Array], list[Array]]:
        outputs = list(rule.forward(*given))
        return outputs[: rule.results], outputs[rule.results :]

    def backward(residuals: list[Array], given: list[Array]) -> tuple[Array | None, ...]:
        cotangents = [jnp.conj(g) for g in given if _is_float(g)]
        found = map(jnp.conj, rule.backward(*residuals, *cotangents))
        return tuple([next(found, None) if is_float else None for is_float in floats])

    function = jax.custom_vjp(lambda *given: forward(*given)[0])
    function.defvjp(forward, backward)
    outside = [_from_outside(x) if _is_float(x) else x for x in arrays[rule.arguments :]]
    return function(*arrays[: rule.arguments], *outside)  # type: ignore[no-any-return]
