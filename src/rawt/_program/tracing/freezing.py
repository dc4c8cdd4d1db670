"""From the arguments of a call on the tracing backend to a node's frozen arguments."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from types import BuiltinFunctionType, EllipsisType, FunctionType, MethodType, NoneType
from typing import Any

import numpy as np

from rawt._core.base import RawTensor, new
from rawt._core.kernel import Kernel
from rawt._core.spec import Spec
from rawt._dtypes import DType
from rawt._program.arguments import BUILT, FIXED, HOLE, PLACE, Part, list_of, tuple_of
from rawt._program.form import Program
from rawt._program.tracing.scope import Traced

Frozen = tuple[tuple[Part, ...], tuple[tuple[str, Part], ...]]

_IMMUTABLE = {bool, int, str, bytes, range, type, NoneType, EllipsisType, DType, Program}


class Opaque(Exception):
    """An argument may hide arrays or state, so the call cannot be one node."""


class Verbatim:
    """Marks an argument that is already a part."""

    def __init__(self, part: Part) -> None:
        self.part = part


def _host_array(data: bytes, dtype: Any, shape: tuple[int, ...]) -> Any:
    return np.frombuffer(data, dtype).reshape(shape)


def _partial(function: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    return partial(function, *args, **keywords)


def _dict_of(*pairs: tuple[Any, Any]) -> dict[Any, Any]:
    return dict(pairs)


def _pieces(value: Any) -> tuple[Any, Sequence[Any]]:
    """A function and its arguments, which together make `value` again."""
    kind = type(value)
    if isinstance(value, tuple):
        return kind if hasattr(kind, "_fields") else tuple_of, value
    if kind is list:
        return list_of, value
    if kind is slice:
        return slice, (value.start, value.stop, value.step)
    if kind is float:  # NaN is unequal to itself, and the two zeros are equal
        return float, (repr(value),)
    if kind is complex:
        return complex, (value.real, value.imag)
    if isinstance(value, RawTensor):
        return new, (value._array, value._spec)
    if kind is partial:
        return _partial, (value.func, value.args, value.keywords)
    if kind is MethodType:
        return MethodType, (value.__func__, value.__self__)
    if kind is dict:
        return _dict_of, list(value.items())
    if isinstance(value, np.ndarray | np.generic):
        return _host_array, (value.tobytes(), value.dtype, value.shape)
    raise Opaque(kind)


def frozen_part(value: Any, operands: list[Traced]) -> Part:
    """The traced values within `value` are appended to `operands`."""
    kind = type(value)
    if isinstance(value, Traced):
        operands.append(value)
        return HOLE, len(operands) - 1
    if kind in _IMMUTABLE or (kind is float and value and value == value):
        return FIXED, kind, value
    if kind is Verbatim:
        return value.part  # type: ignore[no-any-return]
    if kind is Spec:
        return (PLACE, value.backend.real(value)) if value.is_recorded else (FIXED, kind, value)
    is_plain_function = kind is FunctionType and "<" not in value.__qualname__
    if is_plain_function or isinstance(value, Kernel | np.dtype | BuiltinFunctionType):
        return FIXED, kind, value
    make, pieces = _pieces(value)
    return BUILT, make, tuple([frozen_part(piece, operands) for piece in pieces])


def frozen(args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[Frozen, list[Any]]:
    operands: list[Traced] = []
    positional = tuple([frozen_part(value, operands) for value in args])
    keywords = tuple([(name, frozen_part(value, operands)) for name, value in kwargs.items()])
    return (positional, keywords), operands
