"""JAX's kernels for statistics, special functions and solvers."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from rawt._backends.jax.backend import JaxBackend
from rawt._backends.numpy.lending import on_numpy
from rawt._backends.spec import Spec
from rawt._typing import Array
from rawt.ops._shared.hosting import has_double
from rawt.ops.elementwise.special import DIGAMMA, ERF, ERFC, ERFINV, LGAMMA
from rawt.ops.linalg.solvers import substituted
from rawt.ops.statistics._ranks import ranked_cells
from rawt.ops.statistics.histograms import binned

# On the CPU, XLA sorts and searches many times slower than NumPy.
_step: Any
for _step in (binned, ranked_cells):
    _step.register(JaxBackend)(on_numpy(_step))


def _if_in_double(compiled: Callable[[Spec, Array], Array], spec: Spec, x: Array) -> Array | None:
    return compiled(spec, x) if has_double(spec) else None


for _op in (ERF, ERFC, ERFINV):
    _op.register(JaxBackend)(jax.jit(_op.generic, static_argnums=0))

for _op in (LGAMMA, DIGAMMA):
    _op.register(JaxBackend)(partial(_if_in_double, jax.jit(_op.generic, static_argnums=0)))


@substituted.register(JaxBackend)
@partial(jax.jit, static_argnums=(0, 3))
def _substituted(spec: Spec, a: Array, b: Array, upper: bool) -> Array:
    batch = jnp.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    a, b = (jnp.broadcast_to(x, batch + x.shape[-2:]) for x in (a, b))
    return jax.lax.linalg.triangular_solve(a, b, left_side=True, lower=not upper)
