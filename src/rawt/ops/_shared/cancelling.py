"""Differences in which the leading digits of wide integers cancel."""

from __future__ import annotations

from typing import Any

from rawt import _dtypes
from rawt._core.base import RawTensor
from rawt._core.casts import converted, saturated
from rawt._core.elementwise import Elementwise
from rawt._core.operands import find_tensor, is_host_number
from rawt._core.recording import known
from rawt._core.spec import Spec
from rawt._core.weak import WeakTensor
from rawt.ops._shared.offsets import is_rounded
from rawt.ops.elementwise.choosing import where
from rawt.shapes._sizes import is_symbolic_float

_SMALL = 2**23  # up to here, a number cancels only integers that float32 holds


def _is_double(value: Any) -> bool:
    """A Python float, or a 0-d NumPy array that holds one."""
    if is_host_number(value):
        return bool(value.dtype == _dtypes.float64)
    return type(_dtypes.as_scalar(value)) is float


def _less_integers(op: str, t: RawTensor, origin: Any, floats: Spec) -> RawTensor:
    """`t - origin`, taken exactly before it is rounded."""
    span = t.maximum(origin) - t.minimum(origin)
    unsigned = converted(op, span, t._spec.to(_dtypes.UNSIGNED[span.dtype.itemsize]))
    return converted(op, unsigned, floats) * (converted(op, t >= origin, floats) * 2.0 - 1)


def distance(op: str, first: RawTensor, second: RawTensor) -> RawTensor:
    """`abs(first - second)` in the widest float. It never wraps, and inf is 0 from inf."""
    first, second = sorted((first, second), key=lambda t: "iubfc".index(t.dtype.kind))
    kinds, wide = first.dtype.kind + second.dtype.kind, first._spec.widest
    if kinds in ("ii", "uu"):
        return abs(_less_integers(op, first, second, wide))
    floats = [converted(op, t, t._spec.widest) for t in (first, second)]
    if kinds in ("if", "uf") and is_rounded(first._spec, wide):
        low, high = _dtypes.limits(first.dtype)
        inside = floats[1].clip(float(low), high * (1 - 2.0**-23))  # a float holds its whole part
        nearest = converted(op, inside, first._spec)
        rest = converted(op, nearest, wide) - floats[1]
        return abs(_less_integers(op, first, nearest, wide) + rest)
    with wide.quiet():
        rounded = where(floats[0] == floats[1], 0, abs(floats[0] - floats[1]))
    if kinds != "iu":
        return rounded
    unsigned = converted(op, first, first._spec.to(_dtypes.UNSIGNED[first.dtype.itemsize]))
    return where(first < 0, rounded, distance(op, unsigned, second))


class Cancelling(Elementwise):
    """Where the result's float cannot hold the integers, the op is first done in integers.

    So `seconds - 1.7e9` and `seconds % 60.0` keep their digits on a device with no float64. No plan
    is left for such operands, as the way depends on the number.
    """

    __slots__ = ()

    def validated(self, *values: Any) -> RawTensor:
        if any(map(is_symbolic_float, values)) and any(map(self._may_cancel, values)):
            values = tuple(map(known, values))
        is_first = not _is_double(values[0])
        given, number = values if is_first else values[::-1]
        t = find_tensor(self.op, given) if _is_double(number) else None
        if t is None or type(t) is WeakTensor:
            return super().validated(*values)
        spec = t._spec.widest if is_host_number(number) else t._spec.floating
        if spec.dtype is _dtypes.float64 or not is_rounded(t._spec, spec):
            return super().validated(*values)
        return converted(self.op, self._in_integers(t, float(number), is_first), spec)

    def _may_cancel(self, value: Any) -> bool:
        t = find_tensor(self.op, value)
        if t is None or type(t) is WeakTensor or t._spec.floating.dtype is _dtypes.float64:
            return False
        return is_rounded(t._spec, t._spec.floating)

    def _in_integers(self, t: RawTensor, number: float, is_first: bool) -> RawTensor:
        """In float32 or wider."""
        working = t._spec.floating.working
        origin: Any = saturated(-number if self.op == "add" else number, t.dtype)
        is_sum = self.op in ("add", "subtract")
        if is_sum and abs(number) > _SMALL:
            t = _less_integers(self.op, t, origin, working)
            number += origin if self.op == "add" else -origin
        elif not is_sum and is_first and number and origin == number:
            return converted(self.op, self.binary(t, origin), working)
        t = converted(self.op, t, working)
        return self.binary(t, number) if is_first else self.binary(number, t)
