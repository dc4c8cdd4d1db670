"""Comparisons, tests of single values, and ops that choose between operands."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from rawt import _dtypes
from rawt._backends import Spec
from rawt._core import base as _core
from rawt._core.elementwise import ANY, REAL, Rule, apply, binary, unary
from rawt._typing import Array, Operand, Scalar, TensorLike
from rawt.ops.elementwise.casting import converted, saturated

if TYPE_CHECKING:
    from rawt._tensor.methods import RawTensor


def _never(spec: Spec, x: Array) -> Array:
    return spec.mask.zeros(tuple(x.shape))


def _always(spec: Spec, x: Array) -> Array:
    return spec.mask.full(tuple(x.shape), True)


def _below_zero(spec: Spec, x: Array) -> Array:
    return spec.xp.less(x, spec.constant(0))


def _fmax(spec: Spec, x1: Array, x2: Array) -> Array:
    return spec.xp.where(spec.xp.isnan(x2) | (x1 >= x2), x1, x2)


def _fmin(spec: Spec, x1: Array, x2: Array) -> Array:
    return spec.xp.where(spec.xp.isnan(x2) | (x1 <= x2), x1, x2)


def _maximum(spec: Spec, x1: Array, x2: Array) -> Array:
    return spec.xp.maximum(x1, x2)


def _minimum(spec: Spec, x1: Array, x2: Array) -> Array:
    return spec.xp.minimum(x1, x2)


def _clip(spec: Spec, x: Array, low: Array, high: Array) -> Array:
    return spec.xp.minimum(spec.xp.maximum(x, low), high)


_TEST = ANY._replace(result="bool", on_bools=True)
_ORDER = REAL._replace(result="bool")
_NEVER = _TEST.defined("biufc", _never)
_ALWAYS = _TEST.defined("biufc", _always)
_IS_SPECIAL = _TEST.defined("biu", _never)
_IS_FINITE = _TEST.defined("biu", _always)
_SIGNBIT = _ORDER.defined("biu", _below_zero)
_FMAX = REAL.defined("f", _fmax).defined("biu", _maximum)
_FMIN = REAL.defined("f", _fmin).defined("biu", _minimum)
_CLIP = REAL.defined("biuf", _clip)


def _compare(name: str, x1: Any, x2: Any, rule: Rule) -> RawTensor:
    if type(x1) is type(x2) is _core.tensor_class and x1._spec is x2._spec:
        return binary(name, x1, x2, rule)
    first, second = _core.operand_or_scalar(name, x1), _core.operand_or_scalar(name, x2)
    spec = _core.common_spec(name, [first, second])
    _dtypes.require_kind(name, spec.dtype, rule.kinds)
    for this, other in ((first, second), (second, first)):
        if not isinstance(this, _core.TensorBase):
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


def maximum(x1: Operand, x2: Operand, /) -> RawTensor:
    """The larger operand; NaN if either is NaN."""
    return binary("maximum", x1, x2, REAL)


def minimum(x1: Operand, x2: Operand, /) -> RawTensor:
    """The smaller operand; NaN if either is NaN."""
    return binary("minimum", x1, x2, REAL)


def fmax(x1: Operand, x2: Operand, /) -> RawTensor:
    """The larger operand, skipping NaN.

    >>> rawt.fmax(rawt.asarray([rawt.nan, 5.0]), 1).tolist()
    [1.0, 5.0]
    """
    return binary("fmax", x1, x2, _FMAX)


def fmin(x1: Operand, x2: Operand, /) -> RawTensor:
    """The smaller operand, skipping NaN."""
    return binary("fmin", x1, x2, _FMIN)


def clip(x: TensorLike, /, min: Operand | None = None, max: Operand | None = None) -> RawTensor:
    """Limit `x` to a range, keeping its dtype. Where `min > max` the result is `max`.

    >>> rawt.asarray([0, 100, 200], dtype=rawt.uint8).clip(50, 1000).tolist()
    [50, 100, 200]
    """
    t = _core.operand("clip", x)
    _dtypes.require_kind("clip", t.dtype, "biuf")
    least, greatest = _dtypes.extremes(t.dtype)
    bounds = (least if min is None else min, greatest if max is None else max)
    return apply("clip", _CLIP, t, *(_clip_bound(bound, t._spec) for bound in bounds))


def _clip_bound(value: Operand, spec: Spec) -> RawTensor | Scalar:
    """The value of `spec`'s dtype that stands for a bound of any real dtype."""
    bound = _core.operand_or_scalar("clip", value)
    if not isinstance(bound, _core.TensorBase):
        _dtypes.require_kind("clip", _dtypes.promote_scalar(spec.dtype, bound), "biuf", "a bound")
        return saturated(bound, spec.dtype)
    _dtypes.require_kind("clip", bound.dtype, "biuf", "a bound")
    _core.same_place("clip", spec, bound._spec)
    if bound.dtype is spec.dtype:
        return bound
    if spec.dtype.kind != "f" and bound.dtype.kind != "f":
        bound = clip(bound, *_dtypes.limits(spec.dtype))
    elif spec.dtype.kind == "b":
        bound = greater_equal(bound, 1)
    return converted("clip", bound, bound._spec.to(spec.dtype))


def where(condition: TensorLike, x1: Operand, x2: Operand, /) -> RawTensor:
    """`x1` where `condition` is true, and `x2` elsewhere.

    >>> rawt.where(rawt.asarray([True, False]), 1, 0.5).tolist()
    [1.0, 0.5]
    """
    flags = _core.operand("where", condition)
    flags = converted("where", flags, flags._spec.mask)
    choices = [_core.operand_or_scalar("where", x) for x in (x1, x2)]
    spec = _core.common_spec("where", [flags, *choices])
    arrays = [flags._array, *(_core.as_array("where", item, spec) for item in choices)]
    return _core.pointwise("where", spec.xp.where, spec, arrays)
