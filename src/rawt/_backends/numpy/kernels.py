"""NumPy's native kernels. Each returns None to decline."""

from __future__ import annotations

from typing import Any

import numpy as np

from rawt._backends.numpy.backend import NumPyBackend
from rawt._backends.spec import Spec
from rawt._backends.strides import flat_positions
from rawt._core.elementwise import Plan
from rawt._tensor.writes import in_place
from rawt._typing import Array
from rawt.ops._shared.indices import known_in_range
from rawt.ops._shared.scatter import scatter_lanes
from rawt.ops.elementwise.arithmetic import POW
from rawt.ops.elementwise.choosing import CLIP
from rawt.ops.elementwise.transcendental import RELU
from rawt.ops.indexing.keys import put
from rawt.shapes._basic import blocks

_FOLDS = {"add": np.add, "multiply": np.multiply, "min": np.minimum, "max": np.maximum}


@scatter_lanes.register(NumPyBackend)
def _scatter(
    spec: Spec, axis: int, base: Array, indices: Array, values: Array, reduce: str | None
) -> Array:
    result = np.array(base, spec.native, order="C")
    positions = flat_positions(spec, base.shape, indices, axis)
    cells, values = result.reshape(-1), values.reshape(-1)
    if reduce is None:
        cells[positions] = values
        return result
    with np.errstate(all="ignore"):
        for part in blocks(values.shape, 2**16):  # `at` is slow when it has to cast
            _FOLDS[reduce].at(cells, positions[part], spec.cast(values[part]))
    return result


@known_in_range.register(NumPyBackend)
def _in_range(spec: Spec, indices: Array, size: int) -> bool:
    """One pass in place of two: seen as unsigned, a negative index is huge."""
    return bool(indices.view(np.uint64).max() < size)


@put.register(NumPyBackend)
def _put(spec: Spec, target: Array, positions: Array, rank: int, values: Array) -> bool:
    target[np.unravel_index(positions, target.shape[:rank])] = spec.fresh(values, target)
    return True


@RELU.register(NumPyBackend)
def _relu(spec: Spec, x: Array, out: Array | None = None) -> Array | None:
    """`clip` has a vectorised loop for single bounds, and `maximum` has not."""
    return x.clip(spec.constant(0), spec.constant(np.inf), out=out) if spec.is_plain else None


@in_place.register(NumPyBackend)
@np.errstate(all="ignore")  # a warning that is set to raise would come after the write
def _in_place(spec: Spec, plan: Plan, target: Array, *operands: Any) -> bool | None:
    function = plan.function
    if plan.op is RELU:
        return _relu(spec, target, target) is not None
    if plan.op is POW and type(operands[0]) is float and operands[0] != 0.5:
        function, operands = (np.square, ()) if operands[0] == 2 else (np.power, operands)
    if type(function) is not np.ufunc:
        return None
    function(target, *operands, out=target)
    return True


@CLIP.register(NumPyBackend)
def _clip(spec: Spec, x: Array, low: Array, high: Array) -> Array | None:
    # With single bounds NumPy's fast loop ignores a NaN among them in some versions.
    if low.ndim or high.ndim or not low.item() <= high.item():
        return None
    return x.clip(low, high)
