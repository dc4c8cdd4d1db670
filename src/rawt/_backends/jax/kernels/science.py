"""JAX's kernels for statistics, special functions and solvers."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from rawt._backends.jax.backend import JaxBackend
from rawt._backends.numpy.kernels.statistics import has_equal_ends_on_host
from rawt._backends.numpy.lending import on_numpy
from rawt._core.elementwise import Elementwise
from rawt._core.spec import Spec
from rawt._typing import Array, Shape
from rawt.ops.linalg.solvers import substituted
from rawt.ops.special.kernels import ERF, SPECIAL, Special
from rawt.ops.statistics._means import careful_means, doubtful_lanes, has_equal_ends, lane_means
from rawt.ops.statistics._ranks import ranked_cells
from rawt.ops.statistics.histograms import binned
from rawt.shapes._basic import reduced

# On the CPU, XLA sorts and searches many times slower than NumPy.
_step: Any
for _step in (binned, ranked_cells):
    _step.register(JaxBackend)(on_numpy(_step))


def _with_double() -> Any:
    """From JAX 0.8 a part of a trace can have 64-bit mode, if no derivative is taken through it."""
    has_it = hasattr(jax, "enable_x64") and jax.default_backend() in ("cpu", "gpu")
    return jax.enable_x64() if has_it else nullcontext()


def _compiled(op: Elementwise) -> Callable[..., Array]:
    """NumPy's kernel has float64, and is not compiled anew for each shape."""
    compiled, borrowed = jax.jit(op.generic, static_argnums=0), on_numpy(op)

    def native(spec: Spec, *arrays: Array) -> Array:
        values = borrowed(spec, *arrays)
        if values is None:
            with _with_double() if isinstance(op, Special) else nullcontext():
                values = compiled(spec, *arrays)
        return values

    return native


for _op in SPECIAL:
    _op.register(JaxBackend)(_compiled(_op))
_double_erf = _compiled(ERF)


@ERF.register(JaxBackend)
def _erf(spec: Spec, x: Array) -> Array:
    return jax.lax.erf(x) if x.dtype == jnp.float32 else _double_erf(spec, x)


@substituted.register(JaxBackend)
@partial(jax.jit, static_argnums=(0, 3))
def _substituted(spec: Spec, a: Array, b: Array, upper: bool) -> Array:
    batch = jnp.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    a, b = (jnp.broadcast_to(x, batch + x.shape[-2:]) for x in (a, b))
    return jax.lax.linalg.triangular_solve(a, b, left_side=True, lower=not upper)


@has_equal_ends.register(JaxBackend)
def _has_equal_ends(spec: Spec, x: Array, axes: Shape) -> bool | None:
    return has_equal_ends_on_host(spec, spec.memory.to_host(x), axes)


@partial(jax.custom_jvp, nondiff_argnums=(0, 1, 2))
def _means(spec: Spec, axes: Shape, can_overflow: bool, x: Array) -> Array:
    """The further passes run only if the first one leaves a doubt."""
    means = lane_means(spec, axes, x)
    has_doubt = doubtful_lanes(spec, x, axes, means).any() | ~jnp.isfinite(means).all()
    return jax.lax.cond(
        has_doubt, lambda: careful_means.generic(spec, x, axes, can_overflow, True), lambda: means
    )


@_means.defjvp  # type: ignore[untyped-decorator]
def _of_means(spec: Spec, axes: Shape, can_overflow: bool, point: Any, step: Any) -> Any:
    return _means(spec, axes, can_overflow, *point), lane_means(spec, axes, *step)


_compiled_means = jax.jit(_means, static_argnums=(0, 1, 2))


@careful_means.register(JaxBackend)
def _careful_means(spec: Spec, x: Array, axes: Shape, can_overflow: bool, keepdims: bool) -> Array:
    return _compiled_means(spec, axes, can_overflow, x).reshape(reduced(x.shape, axes, keepdims))
