"""The compiler's own definitions, in smaller nodes: of primitives, and of steps that it can better.

Each takes the arguments of its node, and may decline with None.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any

from rawt._compiler import routines
from rawt._compiler.ordering import ORDERINGS
from rawt._compiler.solvers import SOLVERS
from rawt._core.scheduling.tiling import WindowJob
from rawt._core.spec import Spec
from rawt._program.form import Primitive, Storage
from rawt._program.tracing.tracer import like
from rawt._typing import Array
from rawt.ops._shared.axes import places_along, stretched
from rawt.ops._shared.indices import checked_indices, checked_positions
from rawt.ops.indexing.assignment import ASSIGNMENT, for_each_pick, write_cells
from rawt.ops.indexing.keys import Entries, plan_of
from rawt.shapes._basic import replaced
from rawt.shapes._index import picked_shape

WRITE_PICKED = Primitive("write_picked", storage=Storage.OVERWRITES)  # which only machine code runs


def _position(name: str, spec: Spec, x: Array, axis: int) -> Array:
    xp, indices, size = spec.xp, spec.indices, x.shape[axis]
    best = getattr(xp, name)(x, axis=axis, keepdims=True)
    places = places_along(spec, x.ndim, axis % x.ndim, size)
    return xp.min(xp.where((x == best) | (x != x), places, indices.count(size)), axis=axis)


def _max_pool_backward(spec: Spec, job: WindowJob, x: Array, y: Array, g: Array) -> Array:
    """For windows that tile the input. The first maximum of each, or its first NaN, gets all."""
    if not all(
        a.dilation == 1 and a.kernel == a.stride and not a.before and a.reach == a.size
        for a in job.window
    ):
        return None
    xp, indices, rank = spec.xp, spec.indices, len(job.window)
    sizes = [size for axis in job.window for size in (axis.windows, axis.kernel)]
    windows = xp.reshape(x, (*x.shape[:2], *sizes))
    peaks, shares = (one[(..., *(slice(None), None) * rank)] for one in (y, g))
    taps = [size for axis in job.window for size in (1, axis.kernel)]
    places = xp.reshape(indices.arange(prod(taps)), tuple(taps))
    first = xp.where((windows == peaks) | (windows != windows), places, indices.count(prod(taps)))
    for axis in range(3, windows.ndim, 2):
        first = xp.min(first, axis=axis, keepdims=True)
    return xp.reshape(xp.where(places == first, shares, spec.constant(0)), x.shape)


def _write_cells(spec: Spec, x: Array, entries: Entries, source: Array) -> Array:
    """Through index arrays it touches only the cells that it writes."""
    xp, plan = spec.xp, plan_of(ASSIGNMENT, x, entries)
    if not plan.picks or any(pick.is_mask for pick in plan.picks):
        return write_cells.generic(spec, x, entries, source)
    parts = [
        checked_indices(ASSIGNMENT, spec, y, plan.sliced, axis) for y, _, (axis,) in plan.picks
    ]
    shape = picked_shape(ASSIGNMENT, [part.shape for part in parts])
    if (values := for_each_pick(spec, plan, shape, source)) is None:
        return None
    column = replaced((1,) * values.ndim, 0, prod(shape))
    columns = [xp.reshape(stretched(spec.indices, part, shape), column) for part in parts]
    return like(WRITE_PICKED, x, plan.key, tuple(plan.picked_axes), *columns, values)


DEFINITIONS: dict[str, Callable[..., Any]] = {
    "position": lambda _, *arguments: checked_positions.generic(*arguments),
    "argmax": partial(_position, "max"),
    "argmin": partial(_position, "min"),
    "rawt.iterate": routines.defined,
    **SOLVERS,
    **ORDERINGS,
    "rawt.write_cells": _write_cells,
    "rawt.max_pool_backward": _max_pool_backward,
    # These would hold all of the scores. See `attention.py`.
    **dict.fromkeys(("rawt.attended", "rawt.attended_backward"), lambda *arguments: None),
    # The first would copy all windows, and the second takes a pass for each doubling of its reach.
    **dict.fromkeys(("rawt.overlap_added", "rawt.running_log_totals"), lambda *arguments: None),
}
