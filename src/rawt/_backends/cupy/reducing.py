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


def kernel_for(name: str, x: GPUArray, calls: list[Any], inputs: list[Any]) -> Any:
    combine = formula(_COMBINES[name], x.element)[0].format("a", "b")
    return generated_reduction(program_for([x], calls, inputs), combine, _start(name, x.element))


def reduced(
    name: str, x: GPUArray, dtype: DType, axis: Any, keepdims: bool = False
) -> GPUArray | None:
    """In `dtype`. None if `x` is better stored, or depends on the coordinates of its elements."""
    if x.held is not None or 0 in x.shape or dtype.kind == "c" or dtype in _dtypes.HALVES:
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
    with on_gpu(x.gpu):
        kernel = kernel_for(name, terms, calls, inputs)
        return cast(over(kernel(*arguments, axis=axis, keepdims=keepdims)), dtype)
