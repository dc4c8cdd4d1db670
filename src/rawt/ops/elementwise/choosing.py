"""Ops that choose between their operands."""

from __future__ import annotations

from functools import partial
from math import inf
from typing import Any

from rawt import _dtypes
from rawt._config import settings
from rawt._core.base import Operand, RawTensor, TensorLike
from rawt._core.casts import caster, saturated
from rawt._core.composing import Reader
from rawt._core.elementwise import ANY, REAL, Elementwise, Rule
from rawt._core.operands import beside, in_one_place, operand_or_scalar, tensor
from rawt._core.promotion import common_place, common_spec
from rawt._core.spec import Spec
from rawt._core.weak import WeakTensor, settled
from rawt._typing import Array, Scalar


def _fmax(spec: Spec, x1: Array, x2: Array) -> Array:
    return spec.xp.where(spec.xp.isnan(x2) | (x1 >= x2), x1, x2)


def _fmin(spec: Spec, x1: Array, x2: Array) -> Array:
    return spec.xp.where(spec.xp.isnan(x2) | (x1 <= x2), x1, x2)


def _maximum(spec: Spec, x1: Array, x2: Array) -> Array:
    return spec.xp.maximum(x1, x2)


def _minimum(spec: Spec, x1: Array, x2: Array) -> Array:
    return spec.xp.minimum(x1, x2)


def _needs_gradient(spec: Spec, *arrays: Array) -> bool:
    return spec.dtype.kind == "f" and any(map(spec.tracing.may_need_gradient, arrays))


def _clip(spec: Spec, x: Array, *bounds: Any) -> Array:
    xp, detach = spec.xp, spec.tracing.detach
    low, high = (spec.constant(bound) if type(bound) is float else bound for bound in bounds)
    values = xp.minimum(xp.maximum(x, low), high)
    if not _needs_gradient(spec, values):
        return values
    # At a bound all of the gradient goes to `x`, where `maximum` and `minimum` would share it.
    values = detach(values)
    values = xp.where(((x > high) | (low > high)) & ~xp.isnan(values), high, values)
    values = xp.where((x < low) & (low < high), low, values)
    return xp.where((x >= low) & (x <= high), x, values)


def _cap(spec: Spec, x: Array, high: Array) -> Array:
    return _clip(spec, x, -inf, high) if _needs_gradient(spec, x, high) else _minimum(spec, x, high)


def _floor(spec: Spec, x: Array, low: Array) -> Array:
    return _clip(spec, x, low, inf) if _needs_gradient(spec, x, low) else _maximum(spec, x, low)


def _saturating(source: Spec, target: Spec, bound: Array) -> Array:
    """A bound of any real dtype, as the nearest value of the target's."""
    xp = source.xp
    if target.dtype.kind == "b":
        return xp.greater_equal(bound, source.constant(1))
    if source.dtype.kind in "iu" and target.dtype.kind in "iu":
        low, high = (
            source.constant(saturated(end, source.dtype)) for end in _dtypes.limits(target.dtype)
        )
        bound = xp.minimum(xp.maximum(bound, low), high)
    return caster(source, target)(bound)


def _fractional_bound(bound: object) -> ValueError:
    return ValueError(
        f"clip: x holds integers or bools, so it cannot be limited to {bound}; cast x to a float, "
        "or round the bound"
    )


def _whole_bounds(spec: Spec, bound: Array) -> Array:
    is_bad = spec.xp.not_equal(spec.xp.floor(bound), bound)
    return spec.tracing.guard(bound, is_bad, _fractional_bound("a fraction or NaN"))


def _number_bound(spec: Spec, bound: Any) -> Array:
    if spec.dtype.kind != "f" and bound % 1 != 0 and abs(bound) != inf:
        raise _fractional_bound(bound)
    return spec.constant(saturated(bound, spec.dtype))


class _Clip(Elementwise):
    """The input keeps its dtype, and the bounds saturate to that."""

    __slots__ = ()
    first_is_tensor = True

    def _promoted(self, operands: list[RawTensor | Scalar]) -> Spec:
        spec = common_place(self.op, operands)
        _dtypes.require_kind(self.op, spec.dtype, self.rule.kinds)
        for bound in operands[1:]:
            if isinstance(bound, RawTensor):
                dtype = bound.dtype
            else:
                dtype = _dtypes.promote_scalar(spec.dtype, bound)
            _dtypes.require_kind(self.op, dtype, self.rule.kinds, "a bound")
        return spec

    def _reader(self, place: int, key: Spec | type, spec: Spec) -> Reader | None:
        if isinstance(key, Spec):
            target = key.to(spec.dtype)
            return None if key.dtype is spec.dtype else partial(_saturating, key, target)
        if not spec.is_plain:
            return partial(_number_bound, spec)

        def as_float(bound: Any) -> Any:
            if -_dtypes.SAFE_MAGNITUDE < bound < _dtypes.SAFE_MAGNITUDE:
                return float(bound)
            return _dtypes.rounded(saturated(bound, spec.dtype), spec.dtype)

        return as_float


class _Where(Elementwise):
    """The first operand counts by whether it is nonzero."""

    __slots__ = ()
    first_is_tensor = True
    unpromoted = 1

    def _promoted(self, operands: list[RawTensor | Scalar]) -> Spec:
        mask = tensor(self.op, operands[0])._spec.mask
        flags = object.__new__(RawTensor)  # only its spec is read
        flags._spec = mask
        return common_spec(self.op, [flags, *operands[1:]])

    def _reader(self, place: int, key: Spec | type, spec: Spec) -> Reader | None:
        if place or not isinstance(key, Spec):
            return super()._reader(place, key, spec)
        return None if key.dtype.kind == "b" else caster(key, key.mask)


MAXIMUM = Elementwise("maximum", REAL)
MINIMUM = Elementwise("minimum", REAL)
FMAX = Elementwise("fmax", REAL, {"f": _fmax, "biu": _maximum})
FMIN = Elementwise("fmin", REAL, {"f": _fmin, "biu": _minimum})
CLIP = _Clip("clip", REAL, {"biuf": _clip})
_CAP = _Clip("clip", REAL, {"biuf": _cap}, "from above")
_FLOOR = _Clip("clip", REAL, {"biuf": _floor}, "from below")
_WHOLE_BOUNDS = Elementwise("clip", Rule("f", checked_kinds="f"), {"f": _whole_bounds}, "bounds")
WHERE = _Where("where", ANY._replace(on_bools=True, on_halves=True))


def maximum(x1: Operand, x2: Operand, /) -> RawTensor:
    """The larger operand; NaN if either is NaN."""
    return MAXIMUM.binary(x1, x2)


def minimum(x1: Operand, x2: Operand, /) -> RawTensor:
    """The smaller operand; NaN if either is NaN."""
    return MINIMUM.binary(x1, x2)


def fmax(x1: Operand, x2: Operand, /) -> RawTensor:
    """The larger of two values, skipping NaN unless both are NaN.

    Args:
        x1, x2: real tensors, or one and a number. They broadcast and promote.

    >>> rawt.fmax(rawt.asarray([rawt.nan, 5.0]), 1).tolist()
    [1.0, 5.0]
    """
    return FMAX.binary(x1, x2)


def fmin(x1: Operand, x2: Operand, /) -> RawTensor:
    """The smaller of two values, skipping NaN unless both are NaN.

    Args:
        x1, x2: real tensors, or one and a number. They broadcast and promote.

    >>> rawt.fmin(rawt.asarray([rawt.nan, 5.0]), 1).tolist()
    [1.0, 1.0]
    """
    return FMIN.binary(x1, x2)


def clip(x: TensorLike, /, min: Operand | None = None, max: Operand | None = None) -> RawTensor:
    """Limit `x` to a range, keeping its dtype. Where `min > max` the result is `max`.

    Where `x` equals a bound, the gradient goes to `x`. For integers, a bound must be whole.

    >>> rawt.asarray([0, 100, 200], dtype=rawt.uint8).clip(50, 1000).tolist()
    [50, 100, 200]
    """
    if type(x) is not RawTensor:
        x, min, max = in_one_place("clip", (x, min, max))
    t, numbers = tensor("clip", x), _dtypes.SCALAR_KINDS
    if min is None or max is None:
        only = max if min is None else min
        if getattr(only, "ndim", 0):  # for one number, the two-sided kernels are quicker
            return _clipped(_CAP if min is None else _FLOOR, t, only)
        least, greatest = _dtypes.extremes(t.dtype)
        min, max = least if min is None else min, greatest if max is None else max
    if type(min) not in numbers or type(max) not in numbers:
        return _clipped(CLIP, t, min, max)
    return CLIP.apply(t, min, max)


def _clipped(op: _Clip, t: RawTensor, *given: Any) -> RawTensor:
    bounds = [_clip_bound(bound, t._spec) for bound in given]
    floats = [i for i, x in enumerate(bounds) if isinstance(x, RawTensor) and x.dtype.kind == "f"]
    if t.dtype.kind == "f" or not floats or not settings().check_values:
        return op.apply(t, *bounds)
    op._promoted([t, *bounds])  # a bad dtype comes first, as it must where checks are lazy
    for place in floats:
        bounds[place] = _WHOLE_BOUNDS.unary(bounds[place])
    result = op.apply(t, *bounds)
    for place in floats if type(result) is RawTensor else ():
        result._array = t._spec.tracing.spoilt_with(result._array, bounds[place]._array, "clip")
    return result


def _clip_bound(value: Any, spec: Spec) -> Any:
    """A traced number keeps its dtype, or it could wrap before it is saturated."""
    bound = operand_or_scalar("clip", beside("clip", value, spec))
    return settled("clip", bound, spec.to(bound.dtype)) if type(bound) is WeakTensor else bound


def where(condition: TensorLike, x1: Operand, x2: Operand, /) -> RawTensor:
    """`x1` where `condition` is true, and `x2` elsewhere.

    >>> rawt.where(rawt.asarray([True, False]), 1, 0.5).tolist()
    [1.0, 0.5]
    """
    return WHERE.apply(condition, x1, x2)
