"""Arithmetic in which a Python float can cancel the leading digits of wide integers."""

from __future__ import annotations

from typing import Any

from rawt import _dtypes
from rawt._core.base import RawTensor
from rawt._core.casts import converted, saturated
from rawt._core.elementwise import Elementwise
from rawt._core.operands import find_tensor
from rawt._core.weak import WeakTensor
from rawt.ops._shared.offsets import is_rounded

_SMALL = 2**23  # up to here, a number cancels only integers that float32 holds


class Cancelling(Elementwise):
    """Where the result's float cannot hold the integers, the op is first done in integers.

    So `seconds - 1.7e9` and `seconds % 60.0` keep their digits on a device with no float64. No plan
    is left for such operands, as the way depends on the number.
    """

    __slots__ = ()

    def validated(self, *values: Any) -> RawTensor:
        is_first = type(_dtypes.as_scalar(values[0])) is not float
        given, number = values if is_first else values[::-1]
        t = find_tensor(self.op, given) if type(_dtypes.as_scalar(number)) is float else None
        if t is None or type(t) is WeakTensor:
            return super().validated(*values)
        spec = t._spec.floating
        if spec.dtype is _dtypes.float64 or not is_rounded(t._spec, spec):
            return super().validated(*values)
        return converted(self.op, self._in_integers(t, float(number), is_first), spec)

    def _in_integers(self, t: RawTensor, number: float, is_first: bool) -> RawTensor:
        """In float32 or wider."""
        working = t._spec.floating.working
        origin: Any = saturated(-number if self.op == "add" else number, t.dtype)
        is_sum = self.op in ("add", "subtract")
        if is_sum and abs(number) > _SMALL:
            distance = t.maximum(origin) - t.minimum(origin)
            unsigned = converted(self.op, distance, t._spec.to(_dtypes.UNSIGNED[t.dtype.itemsize]))
            t = converted(self.op, unsigned, working) * ((t >= origin) * 2.0 - 1)
            number += origin if self.op == "add" else -origin
        elif not is_sum and is_first and number and origin == number:
            return converted(self.op, self.binary(t, origin), working)
        t = converted(self.op, t, working)
        return self.binary(t, number) if is_first else self.binary(number, t)
