"""A reduction of work that has been put off, as one kernel that stores none of that work."""

from __future__ import annotations

from typing import Any

import cupy

from rawt import _dtypes
from rawt._backends.cupy.arrays import GPUArray, cast, over
from rawt._backends.cupy.formulas import formula, wrapping
from rawt._backends.cupy.generating import CELL, generated_reduction
from rawt._backends.cupy.launching import fits, on_gpu, program_for
from rawt._dtypes import DType
from rawt._program.graph import reached

_COMBINES = {
    "sum": "add",
    "max": "maximum",
    "min": "minimum",
    "any": "logical_or",
    "all": "logical_and",
}


def _start(name: str, dtype: DType) -> str:
    """The total of no elements, in CUDA C."""
    if name not in ("max", "min"):
        return "1" if name == "all" else "0"
    if dtype.kind == "f":
        return f"{'-' * (name == 'max')}__int_as_float(0x7f800000)"
    return f"{_dtypes.limits(dtype)[name == 'min'] % 2**64:d}ULL"


def reduced(
    name: str, x: GPUArray, dtype: DType, result: DType, axis: Any, keepdims: bool = False
) -> GPUArray | None:
    """Totalled in `dtype`. None if `x` is better stored, or reads its elements' coordinates."""
    if x.held is not None or 0 in x.shape or dtype.kind == "c" or result in _dtypes.HALVES:
        return None
    terms = cast(cast(x, dtype), wrapping(dtype) if name == "sum" else dtype)
    calls, inputs = reached([terms], ())
    arrays = [place for place, one in enumerate(inputs) if isinstance(one.held, cupy.ndarray)]
    is_plain = all(one.code == CELL for one in inputs) and not any(
        "_ind" in call.operation.option("code") for call in calls
    )
    if not (arrays and is_plain and fits(inputs, x.ndim)):
        return None
    arguments = [one.held for one in inputs]
    arguments[arrays[0]] = cupy.broadcast_to(arguments[arrays[0]], x.shape)
    combine = formula(_COMBINES[name], terms.element)[0].format("a", "b")
    program, start = program_for([terms], calls, inputs), _start(name, terms.element)
    with on_gpu(x.gpu):
        kernel = generated_reduction(program, combine, start, result.name)
        return over(kernel(*arguments, axis=axis, keepdims=keepdims))
