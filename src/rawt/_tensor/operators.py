"""Python's operators, and its `round` and `divmod`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from rawt._core.base import Operand, RawTensor
from rawt._core.elementwise import Elementwise
from rawt._core.operands import is_operand
from rawt._errors import BackendError, DTypeError
from rawt._interop.numpy.arguments import as_tensor
from rawt.ops.elementwise.arithmetic import MULTIPLY

R = TypeVar("R")
_SEQUENCES = (list, tuple, range)


def _repeats(op: object, count: RawTensor) -> bool:
    """`[0] * count` repeats the list, as it does for one of NumPy's integer scalars."""
    is_product = getattr(op, "__self__", None) is MULTIPLY or op is MULTIPLY.binary
    return is_product and not count.ndim and count.dtype.kind in "iu"


def _operator(op: Callable[[Any, Any], R], is_reflected: bool) -> Callable[[RawTensor, Operand], R]:
    def method(self: RawTensor, other: Operand, /) -> Any:
        if isinstance(other, _SEQUENCES) and _repeats(op, self):
            return NotImplemented
        try:
            return op(other, self) if is_reflected else op(self, other)
        except BackendError:
            if is_operand(other):
                raise
        if not isinstance(other, _SEQUENCES):
            return NotImplemented
        try:  # ops take only lists of numbers, and this may hold tensors
            joined = as_tensor(other, self)
        except DTypeError:
            return NotImplemented
        return method(self, joined)

    return method


def forward(op: Callable[[Any, Any], R]) -> Callable[[RawTensor, Operand], R]:
    return _operator(op, False)


def reflected(op: Callable[[Any, Any], R]) -> Callable[[RawTensor, Operand], R]:
    return _operator(op, True)


def planned(op: Elementwise) -> Callable[[RawTensor, Operand], RawTensor]:
    return op.as_binary(forward(op.validated))


def rounded(t: RawTensor, ndigits: int | None = None, /) -> RawTensor:
    return t.round(ndigits or 0)
