"""Arrays whose cells depend on where they stand: ranges, gathers and reshapes, all put off."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

from rawt import _dtypes
from rawt._backends.cupy.arrays import GPUArray, cast, expression, number, stretched, whole
from rawt._backends.cupy.launching import Operand, slots
from rawt._program.graph import reached
from rawt._typing import Shape
from rawt.shapes._basic import replaced

_ROW_MAJOR = "{0}[{1}]"  # CuPy's CArray takes one position, whatever its strides


def coordinate(size: int, later_axes: int, gpu: int) -> GPUArray:
    """The numbers below `size`, along an axis that has `later_axes` after it."""
    shape = (size, *(1,) * later_axes)
    if size == 1:  # it may be broadcast
        return stretched(number(0, _dtypes.int64, gpu), shape)
    return GPUArray(f"_ind.get()[_ind.ndim - {later_axes + 1}]", _dtypes.int64, shape, gpu)


def coordinates(shape: Shape, gpu: int) -> list[GPUArray]:
    return [coordinate(size, len(shape) - 1 - axis, gpu) for axis, size in enumerate(shape)]


def row_major(shape: Shape, at: Sequence[GPUArray]) -> GPUArray:
    position = at[0]
    for size, index in zip(shape[1:], at[1:]):
        position = position * size + index
    return position


def cells_at(x: GPUArray, at: Sequence[GPUArray], outside: GPUArray | None = None) -> GPUArray:
    """One index for each axis of `x`. Where they miss it, the result is `outside` or else 0."""
    outside = number(0, x.element, x.gpu) if outside is None else outside
    code = f"cellwise::cell_or({', '.join(slots(0, 2 + len(at)))})"
    indices = [cast(index, _dtypes.int64) for index in at]
    return expression(code, x.element, whole(x), outside, *indices)


def take_along_axis(x: GPUArray, indices: GPUArray, *, axis: int) -> GPUArray:
    at = coordinates(x.shape, x.gpu)
    at[axis] = indices
    return cells_at(x, at)


def take(x: GPUArray, indices: GPUArray, *, axis: int) -> GPUArray:
    lane = reshape(indices, replaced((1,) * x.ndim, axis, *indices.shape))
    return take_along_axis(x, lane, axis=axis)


def reshape(x: GPUArray, shape: Shape) -> GPUArray:
    if x.held is None and (result := _recomputed(x, shape)) is not None:
        return result
    array = x.stored()
    if array.flags.c_contiguous:
        return x.viewed(array.reshape(shape))
    view = array.view()
    try:
        view.shape = shape
    except AttributeError:  # the strides do not allow it
        return expression(_ROW_MAJOR, x.element, whole(x), _positions(shape, x.gpu))
    return x.viewed(view)


def in_any_shape(x: GPUArray) -> Operand:
    """`x` as an operand that code can index by row-major position."""
    source: Operand = x.operands[0] if x.code == _ROW_MAJOR else whole(x)
    return source


def _positions(shape: Shape, gpu: int) -> GPUArray:
    return row_major(shape, coordinates(shape, gpu)) if shape else number(0, _dtypes.int64, gpu)


def _recomputed(x: GPUArray, shape: Shape) -> GPUArray | None:
    """The same expression over reshaped operands; None if it depends on its axes."""
    if x.shape == shape:
        return x
    calls, inputs = reached([x], ())
    results = {value.call: value for call in calls for value in call.operands} | {x.call: x}
    reshaped: dict[Any, Any] = {}
    for value in (*inputs, *(results[call] for call in calls)):
        if value.operands and "_ind" in value.code:  # it reads its coordinates itself
            return None
        if prod(value.shape) == 1 and len(value.shape) <= len(shape):
            reshaped[value] = value
        elif value.operands:
            operands = [reshaped[operand] for operand in value.operands]
            reshaped[value] = GPUArray(value.code, value.element, shape, x.gpu, operands)
        elif value.held is None and x.ndim == 1:
            reshaped[value] = _positions(shape, x.gpu)
        elif type(value) is GPUArray and value.is_stored and value.shape == x.shape:
            reshaped[value] = reshape(value, shape)
        else:
            return None
    return stretched(reshaped[x], shape)
