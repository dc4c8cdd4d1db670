"""Comparisons, and tests of single values."""

from __future__ import annotations

from typing import Any

from rawt import _dtypes
from rawt._backends import Spec
from rawt._core.base import Operand, RawTensor, TensorLike
from rawt._core.elementwise import ANY, REAL, Rule, apply, binary, unary
from rawt._core.operands import operand_or_scalar
from rawt._core.promotion import common_spec
from rawt._typing import Array
from rawt.ops.elementwise.choosing import where


def _never(spec: Spec, x: Array) -> Array:
    return spec.mask.zeros(tuple(x.shape))


def _always(spec: Spec, x: Array) -> Array:
    return spec.mask.full(tuple(x.shape), True)


def _below_zero(spec: Spec, x: Array) -> Array:
    return spec.xp.less(x, spec.constant(0))


_TEST = ANY._replace(result="bool", on_bools=True)
_ORDER = REAL._replace(result="bool")
_NEVER = _TEST.defined("biufc", _never)
_ALWAYS = _TEST.defined("biufc", _always)
_IS_SPECIAL = _TEST.defined("biu", _never)
_IS_FINITE = _TEST.defined("biu", _always)
_SIGNBIT = _ORDER.defined("biu", _below_zero)


def _compare(name: str, x1: Any, x2: Any, rule: Rule) -> RawTensor:
    if type(x1) is type(x2) is RawTensor and x1._spec is x2._spec:
        return binary(name, x1, x2, rule)
    first, second = operand_or_scalar(name, x1), operand_or_scalar(name, x2)
    spec = common_spec(name, [first, second])
    _dtypes.require_kind(name, spec.dtype, rule.kinds)
    for this, other in ((first, second), (second, first)):
        if not isinstance(this, RawTensor):
            continue
        # Whether the comparison holds where `this` is the smaller operand.
        holds_below = name == "not_equal" or name.startswith("less" if this is first else "greater")
        if type(other) is int and (nearest := _nearest(other, spec.dtype)) != other:
            return _compare_with_gap(name, this, nearest, nearest < other, holds_below)
        if (
            this.dtype.kind == "i"
            and getattr(other, "dtype", None) is _dtypes.uint32
            and spec.dtype is _dtypes.int32
        ):
            # No 64-bit type holds both here, but a negative value is below any unsigned one.
            operands = [this.astype(_dtypes.uint32) if x is this else x for x in (first, second)]
            return where(this < 0, holds_below, apply(name, rule, *operands))
    return apply(name, rule, first, second)


def _nearest(number: int, dtype: _dtypes.DType) -> Any:
    low, high = _dtypes.limits(dtype)
    inside = min(max(number, low), high)
    return (
        inside if dtype.kind in "iu" else _dtypes.rounded(float(inside), _dtypes.real_twin(dtype))
    )


def _compare_with_gap(
    name: str, t: RawTensor, nearest: Any, rounded_down: bool, holds_below: bool
) -> RawTensor:
    """Compare with an int that the dtype cannot hold: no value lies between it and `nearest`."""
    if name in ("equal", "not_equal"):
        return apply("always", _ALWAYS, t) if holds_below else apply("never", _NEVER, t)
    if rounded_down:
        return apply("less_equal" if holds_below else "greater", _ORDER, t, nearest)
    return apply("less" if holds_below else "greater_equal", _ORDER, t, nearest)


def equal(x1: Operand, x2: Operand, /) -> RawTensor:
    """`x1 == x2`. A Python int is compared exactly, however large.

    >>> (rawt.asarray([44], dtype=rawt.uint8) == 300).tolist()
    [False]
    """
    return _compare("equal", x1, x2, _TEST)


def not_equal(x1: Operand, x2: Operand, /) -> RawTensor:
    """`x1 != x2`."""
    return _compare("not_equal", x1, x2, _TEST)


def less(x1: Operand, x2: Operand, /) -> RawTensor:
    """`x1 < x2`."""
    return _compare("less", x1, x2, _ORDER)


def less_equal(x1: Operand, x2: Operand, /) -> RawTensor:
    """`x1 <= x2`."""
    return _compare("less_equal", x1, x2, _ORDER)


def greater(x1: Operand, x2: Operand, /) -> RawTensor:
    """`x1 > x2`."""
    return _compare("greater", x1, x2, _ORDER)


def greater_equal(x1: Operand, x2: Operand, /) -> RawTensor:
    """`x1 >= x2`."""
    return _compare("greater_equal", x1, x2, _ORDER)


def isnan(x: TensorLike, /) -> RawTensor:
    """Whether each element, or either part of a complex one, is NaN."""
    return unary("isnan", x, _IS_SPECIAL)


def isinf(x: TensorLike, /) -> RawTensor:
    """Whether each element, or either part of a complex one, is infinite."""
    return unary("isinf", x, _IS_SPECIAL)


def isfinite(x: TensorLike, /) -> RawTensor:
    """Whether each element is neither infinite nor NaN."""
    return unary("isfinite", x, _IS_FINITE)


def signbit(x: TensorLike, /) -> RawTensor:
    """Whether the sign bit is set, as it is for -0."""
    return unary("signbit", x, _SIGNBIT)
