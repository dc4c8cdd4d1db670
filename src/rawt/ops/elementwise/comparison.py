"""Comparisons, and tests of single values."""

from __future__ import annotations

from typing import Any

from rawt import _dtypes
from rawt._backends import Spec
from rawt._core.base import Operand, RawTensor, TensorLike
from rawt._core.composing import Reader
from rawt._core.elementwise import ANY, REAL, Elementwise
from rawt._core.operands import in_one_place, operand_or_scalar
from rawt._core.promotion import as_constant, is_stand_in
from rawt._core.weak import WeakTensor
from rawt._dtypes import DType
from rawt._typing import Array
from rawt.ops.elementwise.choosing import where


def _never(spec: Spec, x: Array) -> Array:
    return spec.mask.zeros(tuple(x.shape))


def _always(spec: Spec, x: Array) -> Array:
    return spec.mask.full(tuple(x.shape), True)


def _below_zero(spec: Spec, x: Array) -> Array:
    return spec.xp.less(x, spec.constant(0))


def _nearest(number: int, dtype: DType) -> Any:
    low, high = _dtypes.limits(dtype)
    inside = min(max(number, low), high)
    return (
        inside if dtype.kind in "iu" else _dtypes.rounded(float(inside), _dtypes.real_twin(dtype))
    )


class _Comparison(Elementwise):
    """Exact also where no dtype holds both operands."""

    __slots__ = ()

    def _reader(self, place: int, key: Spec | type, spec: Spec) -> Reader | None:
        if key is not int:
            return super()._reader(place, key, spec)
        dtype = _dtypes.real_twin(spec.dtype)
        most = 2 ** _dtypes.FLOAT_FORMATS[dtype][0] if dtype.kind == "f" else None
        low, high = (-most, most) if most else _dtypes.limits(dtype)

        def read(number: int) -> Array:
            if low <= number <= high:
                return spec.constant(number)
            if _nearest(number, dtype) != number:
                raise OverflowError(f"{self.op}: {dtype} does not hold {number}")
            return as_constant(self.op, spec, number)

        return read

    def validated(self, *values: Any) -> RawTensor:
        op = self.op
        first, second = operands = [
            operand_or_scalar(op, value) for value in in_one_place(op, values)
        ]
        if WeakTensor in map(type, operands):
            return self._with_weak(operands)
        spec = self._promoted(operands)
        for this, other in ((first, second), (second, first)):
            if not isinstance(this, RawTensor):
                continue
            # Whether the comparison holds where `this` is the smaller operand.
            holds_below = op == "not_equal" or op.startswith("less" if this is first else "greater")
            if type(other) is int and (nearest := _nearest(other, spec.dtype)) != other:
                return self._across_gap(this, nearest, nearest < other, holds_below)
            if this.dtype.kind == "i" and isinstance(other, RawTensor):
                if not is_stand_in(other._spec, spec):
                    continue
                # No 64-bit type holds both here, but a negative value is below any unsigned one.
                unsigned = [this.astype(_dtypes.uint32) if x is this else x for x in operands]
                return where(this < 0, holds_below, super().validated(*unsigned))
        return super().validated(first, second)

    def _settled(self, weak: RawTensor, spec: Spec) -> RawTensor:
        could_wrap = spec.dtype.kind in "iu" and spec.dtype is not _dtypes.uint64
        return super()._settled(weak, spec.to(weak.dtype) if could_wrap else spec)

    def _across_gap(
        self, t: RawTensor, nearest: Any, rounded_down: bool, holds_below: bool
    ) -> RawTensor:
        """For an int that the dtype cannot hold: no value lies between it and `nearest`."""
        if self.op in ("equal", "not_equal"):
            return (_ALWAYS if holds_below else _NEVER).unary(t)
        if rounded_down:
            return (LESS_EQUAL if holds_below else GREATER).binary(t, nearest)
        return (LESS if holds_below else GREATER_EQUAL).binary(t, nearest)


_TEST = ANY._replace(result="bool", on_bools=True)
_ORDER = REAL._replace(result="bool")

EQUAL = _Comparison("equal", _TEST)
NOT_EQUAL = _Comparison("not_equal", _TEST)
LESS = _Comparison("less", _ORDER)
LESS_EQUAL = _Comparison("less_equal", _ORDER)
GREATER = _Comparison("greater", _ORDER)
GREATER_EQUAL = _Comparison("greater_equal", _ORDER)
ISNAN = Elementwise("isnan", _TEST, {"biu": _never})
ISINF = Elementwise("isinf", _TEST, {"biu": _never})
ISFINITE = Elementwise("isfinite", _TEST, {"biu": _always})
SIGNBIT = Elementwise("signbit", _ORDER._replace(on_bools=True), {"bu": _never, "i": _below_zero})
_NEVER = Elementwise("equal", _TEST, {"biufc": _never}, "never")
_ALWAYS = Elementwise("not_equal", _TEST, {"biufc": _always}, "always")


def equal(x1: Operand, x2: Operand, /) -> RawTensor:
    """`x1 == x2`. A Python int is compared exactly, however large.

    >>> (rawt.asarray([44], dtype=rawt.uint8) == 300).tolist()
    [False]
    """
    return EQUAL.binary(x1, x2)


def not_equal(x1: Operand, x2: Operand, /) -> RawTensor:
    """`x1 != x2`."""
    return NOT_EQUAL.binary(x1, x2)


def less(x1: Operand, x2: Operand, /) -> RawTensor:
    """`x1 < x2`."""
    return LESS.binary(x1, x2)


def less_equal(x1: Operand, x2: Operand, /) -> RawTensor:
    """`x1 <= x2`."""
    return LESS_EQUAL.binary(x1, x2)


def greater(x1: Operand, x2: Operand, /) -> RawTensor:
    """`x1 > x2`."""
    return GREATER.binary(x1, x2)


def greater_equal(x1: Operand, x2: Operand, /) -> RawTensor:
    """`x1 >= x2`."""
    return GREATER_EQUAL.binary(x1, x2)


def isnan(x: TensorLike, /) -> RawTensor:
    """Whether each element, or either part of a complex one, is NaN."""
    return ISNAN.unary(x)


def isinf(x: TensorLike, /) -> RawTensor:
    """Whether each element, or either part of a complex one, is infinite."""
    return ISINF.unary(x)


def isfinite(x: TensorLike, /) -> RawTensor:
    """Whether each element is neither infinite nor NaN."""
    return ISFINITE.unary(x)


def signbit(x: TensorLike, /) -> RawTensor:
    """Whether the sign bit is set, as it is for -0."""
    return SIGNBIT.unary(x)
