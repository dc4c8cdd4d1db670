"""CuPy's native kernels."""

from __future__ import annotations

from typing import Any

import cupy

from rawt._backends.cupy.backend import CuPyBackend
from rawt._backends.spec import Spec
from rawt._backends.strides import flat_positions
from rawt._core.elementwise import Plan
from rawt._tensor.writes import in_place
from rawt._typing import Array
from rawt.ops._shared.scatter import scatter_lanes


@scatter_lanes.register(CuPyBackend)
def _scatter(
    spec: Spec, axis: int, base: Array, indices: Array, values: Array, reduce: str | None
) -> Array | None:
    # Atomics exist for these alone, and those for min and max drop NaN.
    if reduce != "add" or spec.dtype.kind == "c" or spec.dtype.itemsize < 4:
        return None
    with base.device:
        result = base.copy(order="C")
        positions = flat_positions(spec, base.shape, indices, axis)
        cupy.add.at(result.ravel(), positions, spec.cast(values).ravel())
    return result


@in_place.register(CuPyBackend)
def _in_place(spec: Spec, plan: Plan, target: Array, *operands: Any) -> bool | None:
    function = getattr(spec.backend.xp, plan.op.name, None)
    if not spec.is_plain or not isinstance(function, cupy.ufunc):
        return None
    if any(isinstance(x, cupy.ndarray) and spec.backend.may_overlap(target, x) for x in operands):
        return None
    with target.device:
        function(target, *operands, out=target)
    return True
