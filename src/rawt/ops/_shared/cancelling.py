"""Arithmetic in which a Python float can cancel the leading digits of wide integers."""

from __future__ import annotations

from typing import Any

from rawt import _dtypes
from rawt._backends.spec import Spec
from rawt._core.base import RawTensor
from rawt._core.casts import converted, saturated
from rawt._core.elementwise import Elementwise
from rawt._core.operands import find_tensor, is_host_number
from rawt._core.weak import WeakTensor
from rawt.ops._shared.offsets import is_rounded

_SMALL = 2**23  # up to here, a number cancels only integers that float32 holds


def _is_double(value: Any) -> bool:
    """A Python float, or a 0-d NumPy array that holds one."""
    if is_host_number(value):
        return bool(value.dtype == _dtypes.float64)
    return type(_dtypes.as_scalar(value)) is float


def _less_integers(op: str, t: RawTensor, origin: Any, floats: Spec) -> RawTensor:
    """`t - origin`, taken exactly before it is rounded."""
    distance = t.maximum(origin) - t.minimum(origin)
    unsigned = converted(op, distance, t._spec.to(_dtypes.UNSIGNED[t.dtype.itemsize]))
    return converted(op, unsigned, floats) * (converted(op, t >= origin, floats) * 2.0 - 1)


def gap(op: str, first: RawTensor, second: RawTensor) -> RawTensor | None:
    """`abs(first - second)`, for floats and integers that the widest float would round; or None."""
    whole, floats = (first, second) if second.dtype.kind == "f" else (second, first)
    wide = whole._spec.widest
    if floats.dtype.kind != "f" or not is_rounded(whole._spec, wide):
        return None
    floats = converted(op, floats, wide)
    nearest = converted(op, floats, whole._spec)
    return abs(_less_integers(op, whole, nearest, wide) + (converted(op, nearest, wide) - floats))


class Cancelling(Elementwise):
    """Where the result's float cannot hold the integers, the op is first done in integers.

    So `seconds - 1.7e9` and `seconds % 60.0` keep their digits on a device with no float64. No plan
    is left for such operands, as the way depends on the number.
    """

    __slots__ = ()

    def validated(self, *values: Any) -> RawTensor:
        is_first = not _is_double(values[0])
        given, number = values if is_first else values[::-1]
        t = find_tensor(self.op, given) if _is_double(number) else None
        if t is None or type(t) is WeakTensor:
            return super().validated(*values)
        spec = t._spec.widest if is_host_number(number) else t._spec.floating
        if spec.dtype is _dtypes.float64 or not is_rounded(t._spec, spec):
            return super().validated(*values)
        return converted(self.op, self._in_integers(t, float(number), is_first), spec)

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
