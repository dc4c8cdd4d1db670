"""Python's operators, and its `round` and `divmod`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, SupportsIndex, TypeVar

from rawt import _dtypes
from rawt._core.base import Operand, RawTensor
from rawt._core.elementwise import Elementwise
from rawt._core.operands import is_operand
from rawt._errors import BackendError
from rawt._tensor.accommodations import is_mixed_by_dask
from rawt.ops.elementwise.arithmetic import floor_divide, remainder
from rawt.ops.elementwise.choosing import where
from rawt.shapes._arguments import as_int

R = TypeVar("R")


def forward(op: Callable[[Any, Any], R]) -> Callable[[RawTensor, Operand], R]:
    def method(self: RawTensor, other: Operand, /) -> Any:
        try:
            return op(self, other)
        except BackendError:
            if is_mixed_by_dask(self, other):
                return op(self.to_backend("numpy"), other)
            if is_operand(other):
                raise
            return NotImplemented

    return method


def planned(op: Elementwise) -> Callable[[RawTensor, Operand], RawTensor]:
    return op.as_binary(forward(op.validated))


def reflected(op: Callable[[Any, Any], R]) -> Callable[[RawTensor, Operand], R]:
    def method(self: RawTensor, other: Operand, /) -> Any:
        try:
            return op(other, self)
        except BackendError:
            if is_operand(other):
                raise
            return NotImplemented

    return method


def quotient_and_remainder(x1: Operand, x2: Operand, /) -> tuple[RawTensor, RawTensor]:
    return floor_divide(x1, x2), remainder(x1, x2)


def _to_multiples(t: RawTensor, unit: int) -> RawTensor:
    """Of integers, exactly. Halves go to the even multiple, and an overflow wraps."""
    wide = t.astype(t._spec.to(_dtypes.uint64 if t.dtype.kind == "u" else _dtypes.int64).dtype)
    if unit > _dtypes.limits(wide.dtype)[1]:
        return (wide * 0).astype(t.dtype)
    multiples, rest = quotient_and_remainder(wide, unit)
    goes_up = (rest > unit // 2) | ((rest == unit // 2) & (multiples % 2 == 1))
    return ((multiples + goes_up) * unit).astype(t.dtype)


def rounded(t: RawTensor, ndigits: SupportsIndex | None = None, /) -> RawTensor:
    """To so many decimal places, keeping the dtype, as NumPy's `round` does."""
    digits = 0 if ndigits is None else as_int("round", "ndigits", ndigits)
    if not digits or (t.dtype.kind in "biu" and digits > 0):
        return t.round()
    if t.dtype.kind in "biu":
        return _to_multiples(t, 10 ** min(-digits, 20))
    wide, unit = t.astype(t._spec.widest.dtype), 10.0 ** min(abs(digits), 308)
    with t._spec.quiet():
        result = (wide * unit).round() / unit if digits > 0 else (wide / unit).round() * unit
        return where(result.isfinite(), result, wide).astype(t.dtype)
