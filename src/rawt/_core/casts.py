"""Casts under rawt's rules."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from rawt import _dtypes
from rawt._backends import quiet
from rawt._backends.spec import Spec
from rawt._core.base import RawTensor
from rawt._core.deferred import pointwise
from rawt._core.shortcuts import known_between
from rawt._dtypes import DType
from rawt._errors import DTypeError
from rawt._typing import Array, Scalar


def _float_to_integer(dtype: DType, spec: Spec, x: Array) -> Array:
    xp, source, target = spec.xp, spec.working, spec.to(dtype)
    x, (low, high) = source.cast(x), _dtypes.limits(dtype)
    if known_between(source, x, low - 1.0, high + 1.0):
        return target.cast(x)
    # Unlike `high`, these two are powers of two or 0, which every float holds.
    floor, ceiling = source.constant(float(low)), source.constant(float(high + 1))
    result = target.cast(xp.where((x >= floor) & (x < ceiling), x, source.constant(0)))
    result = target.xp.where(x < floor, target.constant(low), result)
    return target.xp.where(x >= ceiling, target.constant(high), result)


def _plain_cast(dtype: DType, spec: Spec, x: Array) -> Array:
    with quiet():
        return spec.to(dtype).cast(x)


@cache
def _caster(source: Spec, target: Spec) -> Callable[[Array], Array]:
    saturating = source.dtype.kind == "f" and target.dtype.kind in "iu"
    function = partial(_float_to_integer if saturating else _plain_cast, target.dtype)
    caster: Callable[[Array], Array] = source.backend.pointwise(function, source, target)
    return caster


def converted(op: str, t: RawTensor, spec: Spec) -> RawTensor:
    """`t` in the dtype of `spec`, which is on its device; `t` itself if it has that dtype."""
    if t.dtype is spec.dtype:
        return t
    if t.dtype.kind == "c" and spec.dtype.kind not in "bc":
        raise DTypeError(
            f"{op}: casting {t.dtype} to {spec.dtype} would drop the imaginary part; "
            "take real(x) or abs(x) first"
        )
    return pointwise(op, _caster(t._spec, spec), spec, [t._array])


def saturated(value: Any, dtype: DType) -> Scalar:
    """The real number `value` under the rules of a cast that clamps to the range of `dtype`."""
    low, high = _dtypes.limits(_dtypes.float64 if dtype.kind == "f" else dtype)
    if dtype.kind == "f":
        return float("-inf") if value < low else float("inf") if value > high else float(value)
    return _dtypes.fit_scalar(
        "cast", int(min(max(value, low), high)) if value == value else 0, dtype
    )
