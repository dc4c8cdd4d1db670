"""Tests of whole tensors, which give Python values."""

from __future__ import annotations

from rawt import _dtypes
from rawt._core.base import RawTensor, TensorLike
from rawt._core.casts import converted
from rawt._core.operands import number, tensor
from rawt._core.promotion import same_place
from rawt._errors import ShapeError
from rawt.ops.elementwise.choosing import maximum, minimum, where


def _pair(op: str, a: TensorLike, b: TensorLike) -> tuple[RawTensor, RawTensor]:
    first, second = tensor(op, a), tensor(op, b)
    same_place(op, first._spec, second._spec)
    return first, second


def _widest(t: RawTensor) -> RawTensor:
    return converted("cast", t, t._spec.widest)


def distance(first: RawTensor, second: RawTensor) -> RawTensor:
    """`abs(first - second)` in the widest float. It never wraps, and inf is 0 from inf."""
    kinds = {first.dtype.kind, second.dtype.kind}
    if kinds in ({"i"}, {"u"}):
        gap = maximum(first, second) - minimum(first, second)
        return _widest(gap.astype(_dtypes.UNSIGNED[gap.dtype.itemsize]))
    first, second = _widest(first), _widest(second)
    with first._spec.quiet():
        return where(first == second, 0, abs(first - second))


def closeness(
    first: RawTensor, second: RawTensor, rtol: float, atol: float, equal_nan: bool
) -> RawTensor:
    with first._spec.quiet():
        within = distance(first, second) <= abs(_widest(second)) * rtol + atol
        close = (first == second) | (within & first.isfinite() & second.isfinite())
    return close | (first.isnan() & second.isnan()) if equal_nan else close


def equals(a: TensorLike, b: TensorLike, /) -> bool:
    """Whether shape, dtype and every value are equal. NaN equals nothing."""
    first, second = _pair("equals", a, b)
    return (first.shape, first.dtype) == (second.shape, second.dtype) and bool(
        (first == second).all()
    )


def allclose(
    a: TensorLike,
    b: TensorLike,
    /,
    rtol: float = 1e-5,
    atol: float = 1e-8,
    *,
    equal_nan: bool = False,
) -> bool:
    """Whether shape and dtype are equal and `abs(a - b) <= atol + rtol * abs(b)` everywhere.

    >>> rawt.allclose(rawt.ones(2), rawt.ones(2) + 1e-6)
    True
    """
    first, second = _pair("allclose", a, b)
    rtol, atol = number("allclose", "rtol", rtol, "bif"), number("allclose", "atol", atol, "bif")
    if not (rtol >= 0 and atol >= 0):
        raise ValueError(f"allclose: rtol={rtol} and atol={atol} must both be 0 or more")
    if (first.shape, first.dtype) != (second.shape, second.dtype):
        return False
    return bool(closeness(first, second, rtol, atol, equal_nan).all())


def max_difference(a: TensorLike, b: TensorLike, /) -> float:
    """The largest `abs(a - b)` between tensors of one shape; NaN if either holds a NaN.

    >>> rawt.max_difference(rawt.asarray([1, 2]), rawt.asarray([4, 2]))
    3.0
    """
    first, second = _pair("max_difference", a, b)
    if first.shape != second.shape:
        raise ShapeError(
            f"max_difference: shapes {first.shape} and {second.shape} differ; broadcast them first"
        )
    return float(distance(first, second).max()) if first.size else 0.0
