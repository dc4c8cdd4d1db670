"""How far apart two tensors are, in any dtypes."""

from __future__ import annotations

from rawt import _dtypes
from rawt._core.base import RawTensor
from rawt._core.casts import converted
from rawt.ops.elementwise.choosing import maximum, minimum, where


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
