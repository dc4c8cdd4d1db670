"""Reducing bare arrays over any axes, or none."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rawt import _dtypes
from rawt._core.base import TensorLike, is_ready
from rawt._core.kernel import Kernel
from rawt._core.operands import unpack
from rawt._core.scheduling.reducing import ReductionJob
from rawt._core.spec import Spec
from rawt._errors import ShapeError
from rawt._typing import Array, Shape
from rawt.ops._shared.axes import flat
from rawt.shapes._basic import reduced


def reduce_with(
    function: Callable[..., Array],
    spec: Spec,
    array: Array,
    axes: Shape | None,
    keepdims: bool,
    dtype: Any = None,
) -> Array:
    """A primitive reduction over checked axes, of which there may be none, into `spec`.

    None means all axes.
    """
    if axes == ():
        cells = spec.cast(array)
        return spec.memory.copy_as_laid_out(cells) if cells is array else cells
    if dtype is None:
        return function(array, axis=axes, keepdims=bool(keepdims))
    return function(array, axis=axes, dtype=dtype, keepdims=bool(keepdims))


def run_reduction(job: ReductionJob, spec: Spec, array: Array, keepdims: bool) -> Array:
    """Run a job in `spec` on an array that has cells."""
    shape = reduced(tuple(array.shape), job.axes, keepdims)
    if not job.axes:
        array, job = flat(spec, array)[None, :], job._replace(axes=(0,))
    return spec.xp.reshape(spec.scheduler.map_reduction(job, spec, array), shape)


def require_cells(op: str, shape: Shape, axes: Shape | None) -> None:
    if 0 in shape and (axes is None or any(shape[axis] == 0 for axis in axes)):
        axes = tuple(range(len(shape))) if axes is None else axes
        raise ShapeError(
            f"{op}: shape {tuple(shape)} has no cells along axes {axes} to choose from; "
            "check the size first"
        )


def orderable(op: str, x: TensorLike) -> tuple[Array, Spec, Spec]:
    """The input in a dtype that every library can order, the spec of that, and its own."""
    if is_ready(x) and x._spec.is_plain:
        return x._array, x._spec, x._spec
    array, spec = unpack(op, x)
    _dtypes.require_kind(op, spec.dtype, "biuf")
    working = spec.to(_dtypes.uint8) if spec.dtype.kind == "b" else spec.working
    return working.cast(array), working, spec


@Kernel
def count_true(spec: Spec, flags: Array, axes: Shape | None, keepdims: bool) -> Array:
    return reduce_with(spec.xp.sum, spec, flags, axes, keepdims, spec.native)
