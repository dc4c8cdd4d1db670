"""Comparisons, and tests of single values."""

from __future__ import annotations

from typing import Any

from rawt import _dtypes
from rawt._core.base import Operand, RawTensor, TensorLike
from rawt._core.casts import converted
from rawt._core.composing import Reader
from rawt._core.elementwise import ANY, REAL, Elementwise
from rawt._core.operands import compared_operands
from rawt._core.promotion import as_constant, is_stand_in, unrounded_spec
from rawt._core.shortcuts import known_between
from rawt._core.spec import Spec
from rawt._core.weak import WeakTensor
from rawt._dtypes import DType
from rawt._typing import Array, Scalar
from rawt.ops.elementwise.choosing import where


def _never(spec: Spec, x: Array) -> Array:
    return spec.mask.zeros(tuple(x.shape))


def _always(spec: Spec, x: Array) -> Array:
    return spec.mask.full(tuple(x.shape), True)


def _below_zero(spec: Spec, x: Array) -> Array:
    return spec.xp.less(x, spec.constant(0))


def nearest_value(number: Any, dtype: DType) -> Any:
    """A value of `dtype` such that no other lies between it and a real number; 0 for NaN."""
    low, high = _dtypes.limits(dtype)
    inside = min(max(number, low), high) if number == number else 0
    if dtype.kind in "iu":
        return int(inside)
    return _dtypes.rounded(float(inside), _dtypes.real_twin(dtype))


def _holds_exactly(floats: DType, integers: DType) -> bool:
    return _dtypes.FLOAT_FORMATS[_dtypes.real_twin(floats)][0] >= 8 * integers.itemsize


class _Comparison(Elementwise):
    """Exact also where no dtype holds both operands."""

    __slots__ = ()

    def _promoted(self, operands: list[RawTensor | Scalar]) -> Spec:
        spec, tensors = (
            super()._promoted(operands),
            [x for x in operands if isinstance(x, RawTensor)],
        )
        if spec.dtype.kind not in "fc":
            return spec
        if len(tensors) == 1 and tensors[0].dtype.kind in "biu":  # the number is read as an int
            return super()._promoted([tensors[0], 0])
        for t in tensors:
            if t.dtype.kind in "iu" and not _holds_exactly(spec.working.dtype, t.dtype):
                return spec.widest
        return spec

    def _reader(self, place: int, key: Spec | type, spec: Spec) -> Reader | None:
        is_whole = spec.dtype.kind in "iu"
        if key is not int and not (is_whole and key in (float, complex)):
            return super()._reader(place, key, spec)
        dtype = _dtypes.real_twin(spec.dtype)
        most = None if is_whole else 2 ** _dtypes.FLOAT_FORMATS[dtype][0]
        low, high = (-most, most) if most else _dtypes.limits(dtype)

        def read(number: Any) -> Array:
            if key is int and low <= number <= high:
                return spec.constant(number)
            if (nearest := nearest_value(number.real, dtype)) != number:
                raise OverflowError(f"{self.op}: {dtype} does not hold {number}")
            return as_constant(self.op, spec, nearest)

        return read

    def validated(self, *values: Any) -> RawTensor:
        first, second = operands = compared_operands(self.op, *values)
        if WeakTensor in map(type, operands):
            return self._with_weak(operands)
        spec = self._working(self._promoted(operands), operands)
        for this, other in ((first, second), (second, first)):
            if isinstance(this, RawTensor):
                result = self._if_not_held(this, other, spec, this is first)
                if result is not None:
                    return result
        return super().validated(first, second)

    def _if_not_held(
        self, this: RawTensor, other: RawTensor | Scalar, spec: Spec, is_first: bool
    ) -> RawTensor | None:
        """The comparison, if the dtype of `spec` cannot hold both operands."""
        # Whether the comparison holds where `this` is the smaller operand.
        op, kind = self.op, spec.dtype.kind
        holds_below = op == "not_equal" or op.startswith("less" if is_first else "greater")
        if not isinstance(other, RawTensor):
            is_exact = type(other) is int or kind in "iu"
            nearest = nearest_value(other.real, spec.dtype) if is_exact else None
            is_held = nearest is None or nearest == other
            return None if is_held else self._across_gap(this, nearest, other, holds_below)
        if this.dtype.kind == "i" and is_stand_in(other._spec, spec):
            # No 64-bit type holds both here, but a negative value is below any unsigned one.
            unsigned = this.astype(_dtypes.uint32)
            pair = (unsigned, other) if is_first else (other, unsigned)
            return where(this < 0, holds_below, super().validated(*pair))
        if this.dtype.kind in "iu" and kind in "fc" and not _holds_exactly(spec.dtype, this.dtype):
            return self._with_floats(this, other, spec, is_first, holds_below)
        return None

    def _working(self, promoted: Spec, operands: list[RawTensor | Scalar]) -> Spec:
        return unrounded_spec(promoted, operands)

    def _settled(self, weak: RawTensor, spec: Spec) -> RawTensor:
        """A traced number keeps its own dtype wherever the other's could change its value."""
        is_whole, kind = weak.dtype.kind in "iu", spec.dtype.kind
        is_kept = (is_whole or kind in "iu") and not (is_whole and spec.dtype is _dtypes.uint64)
        return super()._settled(weak, spec.to(weak.dtype) if is_kept else spec)

    def _across_gap(self, t: RawTensor, nearest: Any, number: Any, holds_below: bool) -> RawTensor:
        """For a number that the dtype cannot hold: no value lies between it and `nearest`."""
        if self.op in ("equal", "not_equal") or number != number:
            return (_ALWAYS if self.op == "not_equal" else _NEVER).unary(t)
        if nearest < number:
            return (LESS_EQUAL if holds_below else GREATER).binary(t, nearest)
        return (LESS if holds_below else GREATER_EQUAL).binary(t, nearest)

    def _with_floats(
        self, integers: RawTensor, floats: RawTensor, spec: Spec, is_first: bool, holds_below: bool
    ) -> RawTensor:
        """Rounding keeps the order of unequal values, so only a tie is looked at again."""

        def compared(this: RawTensor, other: RawTensor) -> RawTensor:
            return self.binary(this, other) if is_first else self.binary(other, this)

        rounded = converted(self.op, integers, integers._spec.to(spec.dtype))
        result = compared(rounded, floats)
        exact = 2 ** _dtypes.FLOAT_FORMATS[spec.real.dtype][0]
        if type(integers) is RawTensor and known_between(
            integers._spec, integers._array, -exact, exact
        ):
            return result
        whole = converted(self.op, floats.real, floats._spec.to(integers.dtype))
        is_beyond = floats.real > _dtypes.limits(integers.dtype)[1]
        return where(
            rounded == floats, where(is_beyond, holds_below, compared(integers, whole)), result
        )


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
    """`x1 == x2`. Integers are compared exactly, with floats too.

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
