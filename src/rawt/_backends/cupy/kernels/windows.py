"""Calling the functions of windows.cuh."""

from __future__ import annotations

from rawt import _dtypes
from rawt._backends.cupy.arrays import GPUArray, number, whole
from rawt._backends.cupy.launching import Operand, slots
from rawt._core.scheduling.tiling import WindowJob
from rawt._dtypes import DType
from rawt._typing import Shape


def over_windows(
    function: str, dtype: DType, shape: Shape, x: GPUArray, job: WindowJob, *more: Operand
) -> GPUArray:
    """`function(x, axes, here, *more)` at each cell of `shape`. It cannot be broadcast."""
    operands, axes = [whole(x), *more], []
    for axis in job.window:
        fields = [axis.kernel, axis.stride, axis.dilation, axis.before]
        if "count_include_pad" in job.options:
            fields += axis.counted(job.options["count_include_pad"])
        axes.append(_listed(slots(len(operands), len(fields))))
        operands += [number(field, _dtypes.int64, x.gpu) for field in fields]
    arguments = ["{0}", _listed(axes), "_ind.get()", *slots(1, len(more))]
    return GPUArray(f"windows::{function}({', '.join(arguments)})", dtype, shape, x.gpu, operands)


def _listed(items: list[str]) -> str:
    return "{{" + ", ".join(items) + "}}"
