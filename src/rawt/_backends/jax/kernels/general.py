"""JAX's kernels for convolution, pooling and selection."""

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
from rawt.ops.networks._window_backward import convolve_backward, kernel_shape, max_pool_backward
from rawt.ops.reductions.sorting import best_of_lanes
from rawt.shapes._sizes import exceeds, is_symbolic
from rawt.shapes._windows import Axis


def _widths(axis: Axis) -> list[int]:
    """The padding that the windows read. It is negative where they leave elements out."""
    after = axis.reach - axis.size - axis.before
    return [axis.before, axis.after if is_symbolic(after) else after]


def _has_convolution(spec: Spec, job: WindowJob, x: Array) -> bool:
    """In float64 XLA joins the groups with zeros, through which NaN and inf leak.

    With negative padding it reads outside the input. Padding as wide as a window would be negative
    in the gradient.
    """
    leaks = job.options["groups"] > 1 and spec.dtype is _dtypes.float64
    is_wide = any(exceeds(x, axis.span - 1) for axis in job.window for x in _widths(axis))
    return bool(spec.is_plain and x.size and not leaks and not is_wide)


@convolve.register(JaxBackend)
def _convolve(
    spec: Spec, job: WindowJob, x: Array, kernel: Array, bias: Array | None = None
) -> list[Array] | None:
    if not _has_convolution(spec, job, x):
        return None
    window, widths = job.window, list(map(_widths, job.window))
    pairs = [[x if is_symbolic(x) else max(x, 0) for x in pair] for pair in widths]
    if pairs != widths:
        cuts = zip(window, pairs, widths)
        x = x[(..., *(slice(a[0] - b[0], axis.size + b[1] - a[1]) for axis, a, b in cuts))]
    result = jax.lax.conv_general_dilated(
        x,
        kernel,
        [axis.stride for axis in window],
        pairs,
        rhs_dilation=[axis.dilation for axis in window],
        feature_group_count=job.options["groups"],
        precision="highest",
    )
    return [result if bias is None else result + bias.reshape(-1, *(1,) * len(window))]


@convolve_backward.register(JaxBackend)
def _convolve_backward(spec: Spec, job: WindowJob, x: Array, g: Array) -> Array | None:
    if not _has_convolution(spec, job, x):
        return None
    kernel = spec.zeros(kernel_shape(job, x, g))
    return jax.linear_transpose(partial(_convolve, spec, job, x), kernel)([g])[0]


@max_pool_backward.register(JaxBackend)
def _max_pool_backward(spec: Spec, job: WindowJob, x: Array, y: Array, g: Array) -> Array:
    """XLA fuses the choices of the forward step, and is slow to scatter."""
    return jax.vjp(partial(job.run, spec), x)[1]([g])[0]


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
