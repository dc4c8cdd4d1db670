"""GPUArray, which ops get in place of a CuPy array.

Elementwise work on one is put off until its result is needed in memory, and then runs as a single
kernel. All work on one happens on its own GPU, whichever is current, operators included.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import Any

import cupy
import numpy as np

from rawt import _dtypes
from rawt._backends.cupy.formulas import conversion, formula
from rawt._backends.cupy.generating import CELL, WHOLE
from rawt._backends.cupy.launching import Operand, evaluate, inputs_of, passed, store
from rawt._dtypes import DType
from rawt._program.form import Type
from rawt._program.operators import Operators
from rawt._typing import Array, Scalar, Shape
from rawt.shapes._basic import broadcast


class GPUArray(Operand, Operators):
    __slots__ = ()

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.element.dtype

    @property
    def is_stored(self) -> bool:
        return isinstance(self.held, cupy.ndarray)

    def stored(self) -> Array:
        """The CuPy array, which is computed now if it was not yet."""
        if self.held is None:
            evaluate([self])
        return self.held if self.is_stored else copied(self).stored()  # a number stays one

    def viewed(self, array: Array) -> GPUArray:
        """Over another CuPy array of this dtype and GPU."""
        return GPUArray(CELL, self.element, array.shape, self.gpu, (), array)

    def __getitem__(self, key: Any) -> GPUArray:
        return self.viewed(self.stored()[key])

    def __setitem__(self, key: Any, value: GPUArray) -> None:
        target, value = self.stored()[key], cast(value, self.element)
        if any(_is_spoilt(x, target) for x in inputs_of([value])):
            value = copied(value)
            value.stored()
        store([target], [value])

    def __bool__(self) -> bool:
        return bool(on_host(self))

    def __int__(self) -> int:
        return int(on_host(self))

    def applied(self, name: str, *operands: Any) -> GPUArray:
        return applied(name, *operands)

    __hash__ = Operand.__hash__  # by identity, so `==` is never asked in a dict


def over(array: Array) -> GPUArray:
    """A CuPy array, without a copy."""
    element = _dtypes.as_dtype("wrap", array.dtype)
    return GPUArray(CELL, element, array.shape, array.data.device_id, (), array)


def stand_in(place: int, kind: Type) -> GPUArray:
    """For an operand of a kernel that is being `prepared`."""
    return GPUArray(CELL, kind.spec.dtype, kind.shape, kind.spec.device, (), place)


def on_host(x: GPUArray) -> np.ndarray[Any, Any]:
    return np.asarray(x.held if isinstance(x.held, np.generic) else x.stored().get())


def number(value: Scalar, dtype: DType, gpu: int) -> GPUArray:
    """A 0-d array that kernels get by value, so that it costs no launch and no memory."""
    # Numbers that differ in the sign of a zero are equal, but do not print the same.
    is_plain = type(value) is int or (value and type(value) is float)
    held = _scalar(value, "" if is_plain else repr(value), dtype.name)
    return GPUArray(CELL, dtype, (), gpu, (), held)


@lru_cache(maxsize=1024)
def _scalar(value: Scalar, spelling: str, name: str) -> Any:
    dtype = _dtypes.BY_NAME[name]
    return dtype.type(_dtypes.rounded(value, dtype) if dtype.kind in "fc" else value)


def expression(code: str, dtype: DType, *operands: Operand) -> GPUArray:
    """CUDA C for each cell of operands that broadcast."""
    shape = operands[0].shape
    for x in operands:
        if x.shape and x.shape != shape:
            shape = broadcast("cupy", shape, x.shape)
    return GPUArray(code, dtype, shape, operands[0].gpu, operands)


def stretched(x: GPUArray, shape: Shape) -> GPUArray:
    """`x` broadcast to `shape`, in memory of its own if it is ever stored."""
    return GPUArray("{0}", x.element, shape, x.gpu, (x,))


def copied(x: GPUArray) -> GPUArray:
    return stretched(x, x.shape)


def cast(x: GPUArray, dtype: DType) -> GPUArray:
    return x if x.element is dtype else expression(conversion(x.element, dtype), dtype, x)


def is_put_off_cast(x: GPUArray) -> bool:
    """Whether `x` is just the cells of its one operand, perhaps in another real dtype."""
    return x.held is None and x.code in ("{0}", "float({0})") and x.operands[0].shape == x.shape


def _promoted(operands: Sequence[Any]) -> Sequence[GPUArray]:
    first, last = operands[0], operands[-1]
    if type(first) is type(last) is GPUArray and first.element is last.element:
        return operands
    arrays = [x for x in operands if type(x) is GPUArray]
    dtype = _dtypes.promote("cupy", arrays[0].element, arrays[-1].element)
    dtype = reduce(_dtypes.promote_scalar, [x for x in operands if type(x) is not GPUArray], dtype)
    gpu = arrays[0].gpu
    return [cast(x, dtype) if type(x) is GPUArray else number(x, dtype, gpu) for x in operands]


def applied(name: str, *operands: Any) -> GPUArray:
    """An elementwise primitive of one or two operands, of which one may be a Python number."""
    arrays = _promoted(operands)
    return expression(*formula(name, arrays[0].element), *arrays)


def where(condition: GPUArray, x1: GPUArray, x2: GPUArray) -> GPUArray:
    x1, x2 = _promoted((x1, x2))
    return expression("{0} ? {1} : {2}", x1.element, condition, x1, x2)


def whole(x: GPUArray) -> Operand:
    """`x` as an operand that code can index."""
    return passed(WHOLE, x.stored(), x)


def _addresses(array: Array) -> range:
    reaches = [(size - 1) * step for size, step in zip(array.shape, array.strides)]
    start = array.data.ptr + sum(min(reach, 0) for reach in reaches)
    return range(start, start + sum(map(abs, reaches)) + array.itemsize)


def overlap(first: Array, second: Array) -> bool:
    """Of bare arrays. CuPy's own test misses memory that came in through two DLPack imports."""
    one, other = _addresses(first), _addresses(second)
    return one.start < other.stop and other.start < one.stop


def reads(values: Sequence[GPUArray], x: GPUArray) -> bool:
    """Whether computing `values` may read the memory of `x`."""
    held = [one.held for one in inputs_of(values) if isinstance(one.held, cupy.ndarray)]
    return any(overlap(array, x.stored()) for array in held)


def _is_spoilt(x: Operand, target: Array) -> bool:
    """Whether one thread could write a cell of `target` that another has yet to read."""
    array = x.held
    if not isinstance(array, cupy.ndarray):
        return False
    layouts = [(one.data.ptr, one.shape, one.strides, one.itemsize) for one in (array, target)]
    return (x.code != CELL or layouts[0] != layouts[1]) and overlap(array, target)
