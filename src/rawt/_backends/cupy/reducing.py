"""A reduction of work that has been put off, by kernels that store none of that work."""

from __future__ import annotations

from math import prod
from typing import Any

import cupy

from rawt import _dtypes
from rawt._backends.cupy.arrays import GPUArray, applied, cast, copied, over
from rawt._backends.cupy.formulas import C_TYPES, formula, wrapping
from rawt._backends.cupy.generating import CELL, Fold, generated_reduction
from rawt._backends.cupy.launching import fits, on_gpu, program_for
from rawt._core.primitives import COMBINES
from rawt._core.summing import axes_of, terms
from rawt._dtypes import DType
from rawt._program.form import Program
from rawt._program.graph import reached
from rawt._typing import Shape
from rawt.ops._shared.axes import along
from rawt.shapes._basic import reduced

# CuPy gives each lane to one block of threads, so a few long lanes would leave most of a GPU idle.
_ENOUGH_LANES, _LONG_LANE = 128, 2**16
_PARTS = 1024  # at least; of such a lane


def _start(name: str, dtype: DType) -> str:
    """The total of no elements, in CUDA C."""
    if name not in ("max", "min"):
        text = "1" if name in ("all", "prod") else "0"
    elif dtype.kind == "f":
        text = f"{'-' * (name == 'max')}__int_as_float(0x7f800000)"
    else:
        text = f"{_dtypes.limits(dtype)[name == 'min'] % 2**64:d}ULL"
    return f"({C_TYPES[dtype.name]})({text})"


def _leaves_idle(shape: Shape, axes: Shape) -> bool:
    length = terms(shape, axes)
    return length > _LONG_LANE and prod(shape) < _ENOUGH_LANES * length


def _as_term(x: GPUArray) -> tuple[Program, list[Any]] | None:
    """With its arguments. None if it reads its elements' coordinates, or too many arrays."""
    calls, inputs = reached([x], ())
    is_plain = all(one.code == CELL for one in inputs) and not any(
        "_ind" in call.operation.option("code") for call in calls
    )
    are_arrays = [isinstance(one.held, cupy.ndarray) for one in inputs]
    if not (any(are_arrays) and is_plain and fits(inputs, x.ndim + 1)):
        return None
    arguments = [
        cupy.broadcast_to(one.held, x.shape) if is_array else one.held
        for one, is_array in zip(inputs, are_arrays)
    ]
    return program_for([x], calls, inputs), arguments


def _folded(
    name: str, program: Program, arguments: list[Any], result: DType, axes: Shape, keepdims: bool
) -> GPUArray:
    dtype = program.output_types[0].spec.dtype
    kind, combine = C_TYPES[dtype.name], formula(COMBINES[name], dtype)[0].format("a", "b")
    fold = Fold(kind, "{}", f"({kind})({combine})", _start(name, dtype), "a", result.name)
    return over(generated_reduction(program, fold)(*arguments, axis=axes, keepdims=keepdims))


def _in_parts(
    name: str, program: Program, arguments: list[Any], shape: Shape, axes: Shape
) -> GPUArray:
    """The longest axis is cut into equal parts and a rest. The totals keep their axes."""
    dtype, cut = program.output_types[0].spec.dtype, max(axes, key=shape.__getitem__)
    length = max(shape[cut] // _PARTS, 1)
    count, left_over = divmod(shape[cut], length)
    split = (*shape[:cut], count, length, *shape[cut + 1 :])
    parts = [
        along(x, cut, slice(count * length)).reshape(split) if x.ndim else x for x in arguments
    ]
    inner = tuple([axis + (axis >= cut) for axis in axes])
    totals = _folded(name, program, parts, dtype, inner, True).held.squeeze(cut + 1)
    whole = total(name, copied(over(totals)), dtype, dtype, axes, True)
    assert whole is not None
    if not left_over:
        return whole
    rest = [along(x, cut, slice(count * length, None)) if x.ndim else x for x in arguments]
    return applied(COMBINES[name], whole, _folded(name, program, rest, dtype, axes, True))


def total(
    name: str, x: GPUArray, dtype: DType, result: DType, axis: Any, keepdims: bool = False
) -> GPUArray | None:
    """Kept in `dtype`. None if `x` is better stored."""
    if x.held is not None or 0 in x.shape or dtype.kind == "c" or result in _dtypes.HALVES:
        return None
    term = _as_term(cast(cast(x, dtype), wrapping(dtype) if name in ("sum", "prod") else dtype))
    if term is None:
        return None
    axes = tuple([one % x.ndim for one in axes_of(axis, x.ndim)])
    with on_gpu(x.gpu):
        if not _leaves_idle(x.shape, axes):
            return _folded(name, *term, result, axes, keepdims)
        totals = cast(_in_parts(name, *term, x.shape, axes), result)
        return totals.viewed(totals.stored().reshape(reduced(x.shape, axes, keepdims)))


def position(name: str, x: GPUArray, *, axis: int) -> GPUArray:
    """Of the first "max" or "min", or of the first NaN. CuPy's own may point at any NaN."""
    if _leaves_idle(x.shape, (axis,)):
        x.stored()  # CuPy can then share out a lane through CUB
    dtype = _dtypes.float32 if x.element in _dtypes.HALVES else x.element
    term = _as_term(cast(copied(x), dtype)) or _as_term(cast(copied(over(x.stored())), dtype))
    assert term is not None
    kind = f"cellwise::Found<{C_TYPES[dtype.name]}>"
    combine = f"cellwise::first<{int(name == 'max')}>(a, b)"
    start = f"{kind}({_start(name, dtype)}, -1)"
    fold = Fold(kind, f"{kind}({{}}, _J)", combine, start, "a.place", "int64")
    with on_gpu(x.gpu):
        return over(generated_reduction(term[0], fold)(*term[1], axis=axis))
