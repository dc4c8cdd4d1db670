"""Ops that choose between their operands."""

from __future__ import annotations

from rawt import _dtypes
from rawt._backends.spec import Spec
from rawt._core.base import Operand, RawTensor, TensorLike
from rawt._core.casts import converted, saturated
from rawt._core.deferred import pointwise
from rawt._core.elementwise import REAL, apply, binary
from rawt._core.operands import operand, operand_or_scalar
from rawt._core.promotion import as_array, common_spec, same_place
from rawt._typing import Array, Scalar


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


_FMAX = REAL.defined("f", _fmax).defined("biu", _maximum)


_FMIN = REAL.defined("f", _fmin).defined("biu", _minimum)


_CLIP = REAL.defined("biuf", _clip)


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
    t = operand("clip", x)
    _dtypes.require_kind("clip", t.dtype, "biuf")
    least, greatest = _dtypes.extremes(t.dtype)
    bounds = (least if min is None else min, greatest if max is None else max)
    return apply("clip", _CLIP, t, *(_clip_bound(bound, t._spec) for bound in bounds))


def _clip_bound(value: Operand, spec: Spec) -> RawTensor | Scalar:
    """The value of `spec`'s dtype that stands for a bound of any real dtype."""
    bound = operand_or_scalar("clip", value)
    if not isinstance(bound, RawTensor):
        _dtypes.require_kind("clip", _dtypes.promote_scalar(spec.dtype, bound), "biuf", "a bound")
        return saturated(bound, spec.dtype)
    _dtypes.require_kind("clip", bound.dtype, "biuf", "a bound")
    same_place("clip", spec, bound._spec)
    if bound.dtype is spec.dtype:
        return bound
    if spec.dtype.kind != "f" and bound.dtype.kind != "f":
        bound = clip(bound, *_dtypes.limits(spec.dtype))
    elif spec.dtype.kind == "b":
        bound = bound >= 1
    return converted("clip", bound, bound._spec.to(spec.dtype))


def where(condition: TensorLike, x1: Operand, x2: Operand, /) -> RawTensor:
    """`x1` where `condition` is true, and `x2` elsewhere.

    >>> rawt.where(rawt.asarray([True, False]), 1, 0.5).tolist()
    [1.0, 0.5]
    """
    flags = operand("where", condition)
    flags = converted("where", flags, flags._spec.mask)
    choices = [operand_or_scalar("where", x) for x in (x1, x2)]
    spec = common_spec("where", [flags, *choices])
    arrays = [flags._array, *(as_array("where", item, spec) for item in choices)]
    return pointwise("where", spec.xp.where, spec, arrays)
