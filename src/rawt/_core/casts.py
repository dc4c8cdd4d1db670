"""Casts under rawt's rules."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from rawt import _dtypes
from rawt._core.base import RawTensor
from rawt._core.composing import call_on
from rawt._core.kernel import Pointwise
from rawt._core.shortcuts import known_between
from rawt._core.spec import Spec
from rawt._dtypes import DType
from rawt._errors import DTypeError
from rawt._typing import Array, Scalar


@Pointwise
def float_to_integer(source: Spec, dtype: DType, x: Array) -> Array:
    xp, x, target = source.xp, source.cast(x), source.to(dtype)
    low, high = _dtypes.limits(dtype)
    if known_between(source, x, low - 1, high + 1):
        return target.cast(x)
    # Unlike `high`, these two are powers of two or 0, which every float holds.
    floor, ceiling = source.constant(float(low)), source.constant(float(high + 1))
    result = target.cast(xp.where((x >= floor) & (x < ceiling), x, source.constant(0)))
    result = target.xp.where(x < floor, target.constant(low), result)
    return target.xp.where(x >= ceiling, target.constant(high), result)


def _prepared(dtype: DType, spec: Spec) -> Callable[[Array], Array]:
    target = spec.to(dtype)
    if spec.dtype.kind == "f" and dtype.kind in "iu":
        return partial(float_to_integer, spec.working, dtype)
    if dtype.kind == "b" and spec.dtype.kind == "c":
        return target.cast
    return spec.memory.cast_maker(target)


@cache  # bounded by the number of devices and dtypes
def caster(source: Spec, target: Spec) -> Callable[[Array], Array]:
    return source.scheduler.over_cells(partial(_prepared, target.dtype), source, target)


def require_castable(op: str, source: Spec, target: Spec) -> None:
    if source.dtype.kind == "c" and target.dtype.kind not in "bc":
        raise DTypeError(
            f"{op}: casting {source.dtype} to {target.dtype} would drop the imaginary part; "
            "take real(x) or abs(x) first"
        )


def converted(op: str, t: RawTensor, spec: Spec) -> RawTensor:
    """`t` in the dtype of `spec`, which is on its device; `t` itself if it has that dtype."""
    source = t._spec
    if source.dtype is spec.dtype:
        return t
    if source.dtype.kind == "c":
        require_castable(op, source, spec)
    return call_on(op, caster(source, spec), spec, t)


def saturated(value: Any, dtype: DType) -> Scalar:
    """The real number `value` under the rules of a cast that clamps to the range of `dtype`."""
    if dtype.kind == "f" and type(value) is float:
        return value
    low, high = _dtypes.limits(_dtypes.float64 if dtype.kind == "f" else dtype)
    if dtype.kind == "f":
        return float("-inf") if value < low else float("inf") if value > high else float(value)
    return _dtypes.fit_scalar(
        "cast", int(min(max(value, low), high)) if value == value else 0, dtype
    )
