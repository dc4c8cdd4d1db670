"""Rounding, which keeps the dtype."""

from __future__ import annotations

from rawt import _dtypes
from rawt._core.base import RawTensor, TensorLike
from rawt._core.elementwise import (
    ANY,
    REAL,
    Elementwise,
)
from rawt._core.operands import tensor
from rawt.ops.elementwise import _complex
from rawt.ops.elementwise.arithmetic import unchanged
from rawt.ops.elementwise.choosing import where
from rawt.shapes._arguments import as_int

CEIL = Elementwise("ceil", REAL, {"biu": unchanged})
FLOOR = Elementwise("floor", REAL, {"biu": unchanged})
TRUNC = Elementwise("trunc", REAL, {"biu": unchanged})
ROUND = Elementwise("round", ANY, {"biu": unchanged, "c": _complex.round})


def ceil(x: TensorLike, /) -> RawTensor:
    """Round up, keeping the dtype."""
    return CEIL.unary(x)


def floor(x: TensorLike, /) -> RawTensor:
    """Round down, keeping the dtype."""
    return FLOOR.unary(x)


def trunc(x: TensorLike, /) -> RawTensor:
    """Round toward 0, keeping the dtype."""
    return TRUNC.unary(x)


def _to_multiples(t: RawTensor, unit: int) -> RawTensor:
    """Of integers, exactly. An overflow wraps."""
    wide = t.astype(t._spec.to(_dtypes.uint64 if t.dtype.kind == "u" else _dtypes.int64).dtype)
    if unit > _dtypes.limits(wide.dtype)[1]:
        return (wide * 0).astype(t.dtype)
    multiples, rest = wide // unit, wide % unit
    goes_up = (rest > unit // 2) | ((rest == unit // 2) & (multiples % 2 == 1))
    return ((multiples + goes_up) * unit).astype(t.dtype)


def _to_places(t: RawTensor, decimals: int) -> RawTensor:
    wide, unit = t.astype(t._spec.widest.dtype), 10.0 ** min(abs(decimals), 308)
    with t._spec.quiet():
        result = (wide * unit).round() / unit if decimals > 0 else (wide / unit).round() * unit
        return where(result.isfinite(), result, wide).astype(t.dtype)


def round(x: TensorLike, /, decimals: int = 0) -> RawTensor:
    """Round to the nearest integer or decimal, halves to the even one.

    Args:
        x: any shape and dtype, which the result keeps.
        decimals: how many places to keep; -1 rounds to tens.

    >>> rawt.asarray([0.5, 1.5, 2.5]).round().tolist(), rawt.asarray([15, 26]).round(-1).tolist()
    ([0.0, 2.0, 2.0], [20, 30])
    """
    if not (decimals := as_int("round", "decimals", decimals)):
        return ROUND.unary(x)
    t = tensor("round", x)
    if t.dtype.kind in "fc":
        return _to_places(t, decimals)
    return ROUND.unary(t) if decimals > 0 else _to_multiples(t, 10 ** min(-decimals, 20))
