"""The backward steps of convolution and pooling that are no ops of their own."""

from __future__ import annotations

from math import prod

from rawt import _dtypes
from rawt._core.kernel import Kernel
from rawt._core.scheduling.tiling import WindowJob
from rawt._core.spec import Spec
from rawt._typing import Array, Shape
from rawt.ops._shared.masking import kept_where
from rawt.ops._shared.scatter import scattered
from rawt.ops.networks._conv_definitions import unfolded
from rawt.ops.networks._sliding import padded


def kernel_shape(job: WindowJob, x: Array, g: Array) -> Shape:
    return (g.shape[1], x.shape[1] // job.options["groups"], *(axis.kernel for axis in job.window))


def _of_tile(spec: Spec, job: WindowJob, x: Array, g: Array) -> Array:
    xp, groups, shape = spec.xp, job.options["groups"], kernel_shape(job, x, g)
    count, positions = x.shape[0], prod(g.shape[2:])

    def by_group(array: Array, rows: int) -> Array:
        array = xp.moveaxis(xp.reshape(array, (count, groups, rows, positions)), 0, 2)
        return xp.reshape(array, (groups, rows, count * positions))

    columns = by_group(unfolded(spec, padded(spec, x, job.window, 0), job.window), prod(shape[1:]))
    return xp.reshape(
        xp.matmul(by_group(g, shape[0] // groups), xp.matrix_transpose(columns)), shape
    )


@Kernel
def convolve_backward(spec: Spec, job: WindowJob, x: Array, g: Array) -> Array:
    """The cotangent of a convolution's kernel, from its input and the cotangent of its result."""
    budget = spec.scheduler.tile_bytes(spec)
    if budget is None:
        return _of_tile(spec, job, x, g)
    total = spec.zeros(kernel_shape(job, x, g))
    for key in job.tiles(x.shape, budget // spec.dtype.itemsize):
        source, tile = job.tile(key)
        total = spec.xp.add(total, _of_tile(spec, tile, x[source], g[key]))
    return total


@Kernel
def max_pool_backward(spec: Spec, job: WindowJob, x: Array, y: Array, g: Array) -> Array:
    """Each window's share goes to the first of its elements that is `y`, its maximum."""
    job = job._replace(dtypes=(spec.dtype, spec.to(_dtypes.int64).dtype))
    indices = spec.scheduler.map_windows(job, spec, spec.tracing.detach(x))[1]
    indices, g = (spec.xp.reshape(a, (*a.shape[:2], prod(a.shape[2:]))) for a in (indices, g))
    if any(axis.dilation > 1 for axis in job.window):  # a window may hold nothing but padding
        g = kept_where(spec, indices >= 0, g)
        indices = spec.xp.maximum(indices, spec.indices.constant(0))
    planes = spec.zeros((*x.shape[:2], prod(x.shape[2:])))
    return spec.xp.reshape(scattered(spec, planes, indices, g, 2, "add"), x.shape)
