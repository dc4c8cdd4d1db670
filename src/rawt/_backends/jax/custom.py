"""A rule of `custom_vjp`, or a kernel's slopes, for JAX's gradients.

JAX's complex cotangents are conjugated.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from rawt._core.kernel import Sloped
from rawt._core.spec import Spec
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


@partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def with_slopes(kernel: Sloped, spec: Spec, *arrays: Array) -> Array:
    return kernel.values(spec, *map(jnp.asarray, arrays))


@partial(with_slopes.defjvp, symbolic_zeros=True)
def _along_slopes(kernel: Sloped, spec: Spec, point: Any, steps: Any) -> tuple[Array, Array]:
    arrays = list(map(jnp.asarray, point))
    y = with_slopes(kernel, spec, *arrays)
    moving = [x for x in enumerate(steps) if type(x[1]) is not jax.custom_derivatives.SymbolicZero]
    return y, jnp.broadcast_to(
        sum(t * kernel.slope(k, spec, y, *arrays) for k, t in moving), y.shape
    )
