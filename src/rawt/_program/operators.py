"""Python's operators for a value that stands for an array."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


def _operator(name: str, is_reflected: bool = False) -> Callable[..., Any]:
    if is_reflected:
        return lambda self, other: self.applied(name, other, self)
    return lambda self, *others: self.applied(name, self, *others)


class Operators:
    __slots__ = ()

    def applied(self, name: str, *operands: Any) -> Any:
        """The elementwise primitive of that name."""
        raise NotImplementedError

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __pow__, __rpow__ = _operator("pow"), _operator("pow", True)
    __and__, __rand__ = _operator("bitwise_and"), _operator("bitwise_and", True)
    __or__, __ror__ = _operator("bitwise_or"), _operator("bitwise_or", True)
    __floordiv__, __mod__ = _operator("floor_divide"), _operator("remainder")
    __lshift__, __rshift__ = _operator("bitwise_left_shift"), _operator("bitwise_right_shift")
    __neg__, __invert__ = _operator("negative"), _operator("bitwise_invert")
    __abs__, __xor__ = _operator("abs"), _operator("bitwise_xor")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")
