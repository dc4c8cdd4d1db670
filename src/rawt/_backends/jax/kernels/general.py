"""JAX's kernels for convolution and selection."""

from __future__ import annotations

from functools import partial

import jax
import jax.numpy as jnp

from rawt import _dtypes
from rawt._backends.jax.backend import JaxBackend
from rawt._core.scheduling.tiling import WindowJob
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops.networks._conv_definitions import convolve
from rawt.ops.reductions.sorting import best_of_lanes


@convolve.register(JaxBackend)
def _convolve(
    spec: Spec, job: WindowJob, x: Array, kernel: Array, bias: Array | None = None
) -> list[Array] | None:
    if not spec.is_plain or not x.size:
        return None
    if job.options["groups"] > 1 and spec.dtype is _dtypes.float64:
        return None  # XLA joins the groups with zeros, through which NaN and inf leak
    window = job.window
    result = jax.lax.conv_general_dilated(
        x,
        kernel,
        [axis.stride for axis in window],
        [(axis.before, axis.after) for axis in window],
        rhs_dilation=[axis.dilation for axis in window],
        feature_group_count=job.options["groups"],
        precision="highest",
    )
    return [result if bias is None else result + bias.reshape(-1, *(1,) * len(window))]


@partial(jax.jit, static_argnums=(1, 2))
def _top_k(x: Array, count: int, largest: bool) -> tuple[Array, Array]:
    """XLA puts ties in order, but tells -0 from 0, and one NaN from another."""
    keys = jax.lax.stop_gradient(x)
    keys = jnp.where(keys == 0, 0, keys if largest else -keys)
    keys = jnp.where(jnp.isnan(keys), jnp.copysign(jnp.nan, 1.0 if largest else -1.0), keys)
    indices = jax.lax.top_k(keys.astype(x.dtype), count)[1]
    return jnp.take_along_axis(x, indices, -1), indices


@best_of_lanes.register(JaxBackend)
def _best_of_lanes(spec: Spec, x: Array, count: int, largest: bool) -> tuple[Array, Array] | None:
    if spec.dtype is not _dtypes.float32 or not count or 0 in x.shape:
        return None  # XLA sorts the other dtypes
    values, indices = _top_k(x, count, largest)
    return values, spec.indices.cast(indices)
