"""JAX's kernels for convolution, pooling, windows, selection and running results."""

from __future__ import annotations

from functools import partial
from math import prod

import jax
import jax.numpy as jnp

from rawt import _dtypes
from rawt._backends.jax.backend import JaxBackend
from rawt._backends.jax.tracing import is_compiling
from rawt._core.scheduling.tiling import WindowJob
from rawt._core.spec import Spec
from rawt._typing import Array, Shape
from rawt.ops._shared.framing import Reduce, framed_shape, reduced_windows, window_view
from rawt.ops.networks._conv_definitions import convolve
from rawt.ops.networks._window_backward import convolve_backward, kernel_shape, max_pool_backward
from rawt.ops.reductions.running import extreme_of, running_extremes, running_log_totals
from rawt.ops.reductions.sorting import best_of_lanes
from rawt.shapes._sizes import exceeds, is_symbolic
from rawt.shapes._windows import Axis

_MOST_COPIED = 2**20  # elements of windows, that a reduction holds at once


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
    return bool(spec.is_plain and x.size and not leaks and not _has_wide_padding(job))


def _has_wide_padding(job: WindowJob) -> bool:
    return any(exceeds(x, axis.span - 1) for axis in job.window for x in _widths(axis))


def _is_one_filter(spec: Spec, job: WindowJob, x: Array, kernel: Array) -> bool:
    """The CPU takes integers and complex numbers too, slowly but with no copy for each tap."""
    is_taken = spec.dtype.kind in "iuc" and spec.backend.device_type(spec.device) == "cpu"
    is_one = len(job.window) == 1 and kernel.shape[:2] == (1, 1)
    return bool(is_taken and is_one and x.size and not _has_wide_padding(job))


@convolve.register(JaxBackend)
def _convolve(
    spec: Spec, job: WindowJob, x: Array, kernel: Array, bias: Array | None = None
) -> list[Array] | None:
    if not (_has_convolution(spec, job, x) or _is_one_filter(spec, job, x, kernel)):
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


@partial(jax.jit, static_argnums=(1, 2, 3))
def _frames(x: Array, size: int, axis: int, hop: int) -> Array:
    starts = jnp.arange(0, x.shape[axis] - size + 1, hop)
    frame = partial(jax.lax.dynamic_slice_in_dim, x, slice_size=size, axis=axis)
    return jnp.moveaxis(jax.vmap(frame, out_axes=axis)(starts), axis + 1, -1)


@window_view.register(JaxBackend)
def _window_view(spec: Spec, x: Array, size: int, axis: int, hop: int) -> Array | None:
    """It needs a position for each window, and not for each element."""
    shape = framed_shape(x.shape, size, axis, hop)
    if any(map(is_symbolic, shape)) or 0 in shape:
        return None
    spec.require_room("sliding_window_view", shape, "slice the windows before you use them")
    return _frames(x, size, axis, hop)


@reduced_windows.register(JaxBackend)
def _reduced_windows(
    spec: Spec, x: Array, size: int, axis: int, hop: int, reduce: Reduce, axes: Shape
) -> Array | None:
    """A run of windows at a time, or else a run of the places within them."""
    shape = framed_shape(x.shape, size, axis, hop)
    cut = x.ndim if axis in axes else axis
    if cut in axes or not exceeds(prod(shape), _MOST_COPIED):
        return None

    def part(length: int, start: Array) -> Array:
        count, own, step = (length, size, hop) if cut == axis else (shape[axis], length, 1)
        cells = jax.lax.dynamic_slice_in_dim(x, start * step, (count - 1) * hop + own, axis)
        return jnp.moveaxis(
            reduced_windows.generic(spec, cells, own, axis, hop, reduce, axes), cut, 0
        )

    run = max(_MOST_COPIED * shape[cut] // prod(shape), 1)
    whole = shape[cut] // run * run
    if is_compiling():  # XLA would hold the runs of an unrolled loop all at once
        runs = jax.lax.map(jax.checkpoint(partial(part, run)), jnp.arange(0, whole, run))
        parts = [runs.reshape(whole, *runs.shape[2:])]
    else:
        parts = [part(run, start) for start in range(0, whole, run)]
    parts += [part(shape[cut] - whole, whole)] if whole < shape[cut] else []
    return jnp.moveaxis(jnp.concatenate(parts), 0, cut)


@partial(jax.jit, static_argnums=(0, 2, 3))
def _scanned(spec: Spec, x: Array, axis: int, is_max: bool | None) -> Array:
    join = spec.xp.logaddexp if is_max is None else partial(extreme_of, spec, is_max)
    return jax.lax.associative_scan(join, x, axis=axis)


@running_extremes.register(JaxBackend)
def _running_extremes(spec: Spec, x: Array, axis: int, is_max: bool) -> Array | None:
    return _scanned(spec, x, axis, is_max) if exceeds(x.shape[axis], 1) else None


@running_log_totals.register(JaxBackend)
def _running_log_totals(spec: Spec, x: Array, axis: int) -> Array | None:
    return _scanned(spec, x, axis, None) if exceeds(x.shape[axis], 1) else None
