"""JAX's native kernels."""

from __future__ import annotations

import jax
import jax.numpy as jnp

from rawt import _dtypes
from rawt._backends.jax.backend import JaxBackend
from rawt._backends.scheduling.tiling import WindowJob
from rawt._backends.spec import Spec
from rawt._typing import Array
from rawt.ops._shared.scatter import scatter_lanes
from rawt.ops.networks.convolution import convolve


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


@scatter_lanes.register(JaxBackend)
def _scatter(
    spec: Spec, axis: int, base: Array, indices: Array, values: Array, reduce: str | None
) -> Array | None:
    if reduce == "multiply":  # JAX cannot differentiate it where indices repeat
        return None
    key = list(jnp.indices(indices.shape, sparse=True))
    order, key[axis] = key[axis], indices
    if reduce is not None:
        return getattr(base.at[tuple(key)], reduce)(spec.cast(values))
    # JAX lets any of several writers win, so elect the last one first.
    last = jnp.full(base.shape, -1, order.dtype).at[tuple(key)].max(order)
    return jnp.where(last >= 0, jnp.take_along_axis(values, last, axis), base)
