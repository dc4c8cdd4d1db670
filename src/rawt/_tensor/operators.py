"""Python's operators, and its `round` and `divmod`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from rawt._core.base import Operand, RawTensor
from rawt._core.elementwise import Elementwise
from rawt._core.operands import is_operand
from rawt._errors import BackendError
from rawt._interop.accommodations import is_mixed_by_dask

R = TypeVar("R")


def forward(op: Callable[[Any, Any], R]) -> Callable[[RawTensor, Operand], R]:
    def method(self: RawTensor, other: Operand, /) -> Any:
        try:
            return op(self, other)
        except BackendError:
            if is_mixed_by_dask(self, other):
                return op(self.to_backend("numpy"), other)
            if is_operand(other):
                raise
            return NotImplemented

    return method


def planned(op: Elementwise) -> Callable[[RawTensor, Operand], RawTensor]:
    return op.as_binary(forward(op.validated))


def reflected(op: Callable[[Any, Any], R]) -> Callable[[RawTensor, Operand], R]:
    def method(self: RawTensor, other: Operand, /) -> Any:
        try:
            return op(other, self)
        except BackendError:
            if is_operand(other):
                raise
            return NotImplemented

    return method


def rounded(t: RawTensor, ndigits: int | None = None, /) -> RawTensor:
    return t.round(ndigits or 0)
