"""What `jit` looks at in each call: the arguments, and the variables that the function names."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from enum import Enum
from functools import partial
from operator import is_
from pathlib import PurePath
from types import BuiltinFunctionType, CodeType, EllipsisType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from rawt._core.base import RawTensor, renewed
from rawt._dtypes import DType, find_dtype
from rawt._program.tracing.numbers import FLOATS
from rawt._program.trees import members
from rawt._transforms.portable import argument
from rawt.ops.random.generator import Generator

_BY_VALUE = (
    *(int, str, bytes, range, frozenset, EllipsisType, Enum, PurePath, np.generic, DType, np.dtype),
    *(type, FunctionType, BuiltinFunctionType, np.ufunc, ModuleType),
)
_UNBOUND = object()


class Refused(Exception):
    """Its argument is an object that cannot be part of a signature."""


class Static:
    """An argument that was named as static, and so is compared by `==`."""

    def __init__(self, value: Any) -> None:
        self.value = value


def is_immutable(value: Any) -> bool:
    return isinstance(value, (*_BY_VALUE, float, complex, slice)) or find_dtype(value) is not None


def _spelt(value: Any) -> Any:
    """Equal values that differ in type, or in the sign of a zero, may give other results."""
    if isinstance(value, tuple):
        return type(value), *map(_spelt, value)
    return type(value), repr(value) if isinstance(value, (*FLOATS, complex, slice)) else value


def read(
    values: Any, key: list[Any], given: list[Any], arrays: list[Any], inputs: list[Any]
) -> None:
    """Add to a call's key, its tensors or NumPy arrays, their arrays, and its floats and generators."""
    for value in values:
        kind = type(value)
        if kind is RawTensor:
            spec, array = (
                renewed(value)._spec if value._spec.may_change else value._spec,
                value._array,
            )
            key += spec, array.shape, value._access
            given.append(value)
            arrays.append(array)
        elif kind is np.ndarray:
            key += kind, value.dtype, value.shape
            given.append(value)
            arrays.append(value)
        elif kind is float:
            key.append(kind)
            inputs.append(value)
        elif kind is int or kind is bool or kind is str or value is None:
            key += kind, value
        elif (found := members(value)) is not None:
            key += (
                kind,
                _spelt(found[0])
                if found[0] and kind is dict and not all(type(k) is str for k in found[0])
                else found[0] or len(found[1]),
            )
            read(found[1], key, given, arrays, inputs)
        elif isinstance(value, (*FLOATS, Generator)):
            key.append(kind)
            inputs.append(value)
        elif kind is Static:
            key += kind, _spelt(value.value)
        elif (t := argument("jit", value)) is not None:
            key += isinstance(value, RawTensor), type(t), t._spec, t._array.shape, t._access
            given.append(t)
            arrays.append(t._array)
        elif is_immutable(value):
            key.append(_spelt(value))
        else:
            raise Refused(value)


def _global_names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _global_names(constant)


def _functions_in(function: Any) -> Iterator[FunctionType]:
    """The function, and those that it only wraps. rawt's own wrappers name nothing of the user's."""
    if isinstance(function, FunctionType):
        if not function.__globals__.get("__name__", "").startswith("rawt."):
            yield function
    elif not isinstance(function, partial | MethodType):
        yield from filter(lambda call: isinstance(call, FunctionType), [type(function).__call__])
    for name in ("func", "__func__", "__wrapped__"):
        if callable(inner := getattr(function, name, None)):
            yield from _functions_in(inner)


def _content(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return _UNBOUND


class Variables:
    """The closure variables and globals that a function names, and what they are bound to."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._getters: dict[str, Callable[[], Any]] = {}
        for depth, one in enumerate(_functions_in(function)):
            code, space, mark = one.__code__, one.__globals__, " " * depth
            for name in space.keys() & _global_names(code):
                self._getters[f"{name}{mark}"] = partial(space.get, name, _UNBOUND)
            for name, cell in zip(code.co_freevars, one.__closure__ or ()):
                self._getters[f"{name}{mark}\n"] = partial(_content, cell)
        self._values = [get() for get in self._getters.values()]

    def are_unchanged(self) -> bool:
        return all(map(is_, [get() for get in self._getters.values()], self._values))

    def rebound(self) -> str | None:
        """The name of one that now has another value, and not just another object for the same."""
        for (name, get), old in zip(self._getters.items(), self._values):
            now = get()
            is_number = isinstance(now, int | float | complex | str)
            if now is not old and not (is_number and _spelt(now) == _spelt(old)):
                return name.strip()
        return None
