"""Reducing bare arrays over any axes, or none."""

from __future__ import annotations

from typing import Any

from rawt._backends.scheduling.reducing import ReductionJob
from rawt._backends.spec import Spec
from rawt._errors import ShapeError
from rawt._typing import Array, Shape
from rawt.ops._shared.axes import flat
from rawt.shapes._basic import reduced


def reduce_with(
    name: str, spec: Spec, array: Array, axes: Shape, keepdims: bool, **options: Any
) -> Array:
    """The standard's reduction `name`, whatever a library makes of an empty tuple of axes."""
    if not axes:
        lanes = getattr(spec.xp, name)(flat(spec, array)[None, :], axis=(0,), **options)
        return spec.xp.reshape(lanes, tuple(array.shape))
    axis = None if len(axes) == array.ndim and not keepdims else axes
    return getattr(spec.xp, name)(array, axis=axis, keepdims=bool(keepdims), **options)


def run_reduction(job: ReductionJob, spec: Spec, array: Array, keepdims: bool) -> Array:
    """Run a job in `spec` on an array that has cells."""
    shape = reduced(tuple(array.shape), job.axes, keepdims)
    if not job.axes:
        array, job = flat(spec, array)[None, :], job._replace(axes=(0,))
    return spec.xp.reshape(spec.scheduler.map_reduction(job, spec, array), shape)


def require_cells(op: str, shape: Shape, axes: Shape) -> None:
    if any(shape[axis] == 0 for axis in axes):
        raise ShapeError(
            f"{op}: shape {tuple(shape)} has no cells along axes {axes} to choose from; "
            "check the size first"
        )
