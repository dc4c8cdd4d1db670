"""From the arguments of a call to the key of its record, and to that record's inputs."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from enum import Enum
from pathlib import PurePath
from types import BuiltinFunctionType, EllipsisType, FunctionType, ModuleType
from typing import Any

import numpy as np

from rawt._core.backend import Backend
from rawt._core.base import RawTensor, renewed
from rawt._core.libraries import backend_of
from rawt._core.operands import tensor
from rawt._dtypes import DType, find_dtype
from rawt._errors import TraceError
from rawt._program.tracing.numbers import FLOATS
from rawt._program.trees import flatten, members, paths
from rawt._transforms.portable import argument
from rawt.ops.random.generator import Generator
from rawt.shapes._sizes import is_symbolic

INPUTS = (*FLOATS, Generator)  # they go on the call's tape
_IMMUTABLE = (
    *(int, float, complex, str, bytes, range, slice, frozenset, EllipsisType, Enum, PurePath),
    *(np.generic, DType, np.dtype, type, FunctionType, BuiltinFunctionType, np.ufunc, ModuleType),
)


class Refused(Exception):
    """Its argument is an object that cannot be part of a signature."""


class Static:
    """An argument that was named as static, and so is compared by `==`."""

    def __init__(self, value: Any) -> None:
        self.value = value


def is_immutable(value: Any) -> bool:
    return isinstance(value, _IMMUTABLE) or find_dtype(value) is not None


def spelt(value: Any) -> Any:
    """Equal values that differ in type, or in the sign of a zero, may give other results."""
    if isinstance(value, tuple):
        return type(value), *map(spelt, value)
    return type(value), repr(value) if isinstance(value, (*FLOATS, complex, slice)) else value


def _library_of(value: Any) -> Backend | None:
    """The backend, if `value` is a bare array of numbers."""
    is_other = isinstance(value, (tuple, dict, Static, RawTensor, np.generic))
    backend = None if is_other else backend_of("jit", value)
    return None if backend is None or backend.tracing.is_opaque(value) else backend


def read(
    values: Any, key: list[Any], given: list[Any], arrays: list[Any], inputs: list[Any]
) -> None:
    """Add to a call's key, to its tensors or NumPy arrays, to their arrays, and to its `INPUTS`."""
    for value in values:
        kind = type(value)
        if kind is RawTensor:
            spec, array = value._spec, value._array
            key += renewed(value)._spec if spec.may_change else spec, array.shape, value._access
            given.append(value)
            arrays.append(array)
        elif kind is np.ndarray:
            key += kind, value.dtype, value.shape
            given.append(value)
            arrays.append(value)
        elif kind is float or isinstance(value, INPUTS):
            key.append(kind)
            inputs.append(value)
        elif kind is int or kind is bool or kind is str or value is None:
            key += kind, value
        elif kind is tuple or kind is list:
            key += kind, len(value)
            read(value, key, given, arrays, inputs)
        elif (backend := _library_of(value)) is not None:
            key += backend.tracing.is_weak(value), backend.spec_of("jit", value), value.shape
            given.append(value)
            arrays.append(backend.memory.adopted(value))
        elif (found := members(value)) is not None:
            key += kind, found[0] or len(found[1])
            read(found[1], key, given, arrays, inputs)
        elif kind is Static:
            key += kind, spelt(value.value)
        elif isinstance(value, RawTensor):
            t = tensor("jit", value)
            key += type(t), t._spec, t._array.shape, t._access
            given.append(t)
            arrays.append(t._array)
        elif is_immutable(value):
            key.append(spelt(value))
        else:
            raise Refused(value)


def has_symbols(arguments: Any) -> bool:
    """Whether another compiler has left a number or a size among the arguments free."""
    leaves = flatten(arguments)[0]
    sizes = (size for x in leaves if (t := argument("jit", x)) is not None for size in t.shape)
    return any(map(is_symbolic, leaves)) or any(map(is_symbolic, sizes))


def _is_hashable(value: Any) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True


class Parameters:
    """The names of a function's parameters, and which of them are static."""

    def __init__(self, function: Callable[..., Any], static: Iterable[str]) -> None:
        try:
            parameters = list(inspect.signature(function).parameters.values())
        except ValueError:  # some functions written in C have no signature
            parameters = []
        self.static, names = set(static), [one.name for one in parameters]
        self._positional = [one.name for one in parameters if one.kind < one.VAR_POSITIONAL]
        takes_any = any(one.kind is one.VAR_KEYWORD for one in parameters)
        if (unknown := self.static.difference(names)) and not takes_any:
            raise ValueError(
                f"jit: static_argnames has {', '.join(sorted(map(repr, unknown)))}, but the "
                f"function's parameters are {', '.join(names) or 'none'}"
            )

    def _names(self, count: int) -> list[str]:
        named = self._positional[:count]
        return [*named, *(f"argument {place}" for place in range(len(named), count))]

    def marked(self, args: Any, kwargs: Any) -> tuple[Any, Any]:
        def mark(name: str, value: Any) -> Any:
            return Static(value) if name in self.static else value

        positional = tuple(map(mark, self._names(len(args)), args))
        return positional, {name: mark(name, value) for name, value in kwargs.items()}

    def leaves(self, args: Any, kwargs: Any) -> dict[str, Any]:
        """Each leaf of the arguments, by its path."""
        found: dict[str, Any] = {}
        for name, value in (*zip(self._names(len(args)), args), *kwargs.items()):
            leaves, structure = flatten(value)
            found.update(zip(paths(structure, name), leaves))
        return found

    def explained(self, args: Any, kwargs: Any, error: Exception) -> Exception:
        """For an error from reading or hashing the arguments: one that names the argument."""
        for name, leaf in self.leaves(args, kwargs).items():
            if type(error) is Refused and leaf is error.args[0]:
                return TraceError(
                    f"jit: {name} is of type {type(leaf).__name__}, whose changes cannot be seen; "
                    "pass tensors and numbers in tuples, lists, dicts or dataclasses, name it in "
                    "static_argnames if it is hashable, or use rawt.fuse"
                )
            if type(leaf) is Static and not _is_hashable(leaf.value):
                return TraceError(
                    f"jit: {name} is static, but a {type(leaf.value).__name__} cannot be hashed; "
                    "pass an immutable value, or take it out of static_argnames"
                )
        return error
