"""`__array_function__`: finding a NumPy function's translation, and reading its arguments."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from itertools import repeat
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np

from rawt._core.base import RawTensor
from rawt._dtypes import SCALAR_KINDS, DType
from rawt._errors import DTypeError
from rawt._interop.numpy.arguments import (
    IN_DOUBLE,
    READERS,
    Unsupported,
    gives_doubles,
    require_out,
    stored,
)
from rawt._interop.numpy.fallback import after_refusal, on_numpy

F = TypeVar("F", bound=Callable[..., Any])

# What NumPy's functions have as a default, and other libraries pass on.
_NOT_GIVEN = inspect.signature(np.sum).parameters["keepdims"].default
_ARRAYS = (RawTensor, np.ndarray, np.memmap)
_AS_THEY_ARE = ("RawTensor", "Floats", "Target", "Operand")  # a tensor needs no reading for these


class Translation:
    """A function with NumPy's signature, or with the part of it that rawt provides."""

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        code, hints = function.__code__, function.__annotations__
        count = code.co_argcount + code.co_kwonlyargcount
        kinds = {
            key: hint.removesuffix(" | None") for key, hint in hints.items() if key != "return"
        }
        self.name, self.function = name, function
        self.positional = code.co_varnames[: code.co_argcount]
        self.keywords = frozenset(code.co_varnames[code.co_posonlyargcount : count])
        self.takes_any_keyword = bool(code.co_flags & inspect.CO_VARKEYWORDS)
        self.rest = code.co_varnames[count] if code.co_flags & inspect.CO_VARARGS else None
        self.readers = {key: READERS[kind] for key, kind in kinds.items() if kind in READERS}
        self.floats = [key for key, kind in kinds.items() if kind == "Floats"]
        self.needed = {key for key in self.readers if hints[key] in ("RawTensor", "Floats")}
        self.takes_like = self.readers.pop("like", None) is not None
        self.takes_out = kinds.get("out") == "Out"

        # A call is direct if it starts with tensors, and has nothing else to be read.
        in_order = [kinds[key] for key in self.positional]
        self.joins = in_order[:1] == ["Tensors"]
        leading = self.joins + _run([kind in _AS_THEY_ARE for kind in in_order])
        plain = _run([kind not in (*READERS, "Out") for kind in in_order[leading:]])
        least = len(in_order) - len(function.__defaults__ or ())
        self.counts = frozenset(range(max(least, 1), leading + plain + 1))
        self.plain = self.keywords - {*self.readers, "out"}
        # Which leading arguments may be numbers; None where there is just one tensor to test.
        self.numbers: Iterable[bool] | None = [kind == "Operand" for kind in in_order[:leading]]
        if self.joins:
            self.numbers = repeat(False)
        elif self.numbers == [False]:
            self.numbers = None

    def has_tensors(self, args: Any, numbers: Iterable[bool]) -> bool:
        """Whether the leading arguments need no reading."""
        if self.joins and type(args[0]) not in (list, tuple):
            return False
        for value, may_be_number in zip(args[0] if self.joins else args, numbers):
            kind = type(value)
            if kind is not RawTensor and not (may_be_number and kind in SCALAR_KINDS):
                return False
        return True

    def _widen(self, values: list[Any], kwargs: dict[str, Any], own: DType, wanted: DType) -> None:
        """With no `dtype`, NumPy adds and multiplies in that of `out`, if that is wider."""
        if "dtype" not in self.keywords or own is wanted or not np.can_cast(own, wanted):
            return
        if "dtype" in self.positional[: len(values)]:
            place = self.positional.index("dtype")
            values[place] = wanted if values[place] is None else values[place]
        elif kwargs.get("dtype") is None:
            kwargs["dtype"] = wanted

    def read_and_call(self, x: RawTensor, args: Any, given: dict[str, Any]) -> Any:
        extra, readers = args[len(self.positional) :], self.readers
        if extra and self.rest is None:
            raise Unsupported(f"{len(args)} positional arguments")
        values = list(args)
        kwargs = {key: value for key, value in given.items() if value is not _NOT_GIVEN}
        if not (self.takes_any_keyword or self.keywords.issuperset(kwargs)):
            raise Unsupported(f"the keyword {min(kwargs.keys() - self.keywords)}")
        out, is_float = kwargs.pop("out", None) if self.takes_out else None, True
        for place, (key, value) in enumerate(zip(self.positional, args)):
            if value is _NOT_GIVEN:
                values[place] = inspect.signature(self.function).parameters[key].default
            elif key == "out":
                out, values[place] = value, None
            elif key in readers and (value is not None or key in self.needed):
                values[place] = value = readers[key](value, x)
                is_float = is_float and (key not in self.floats or gives_doubles(value))
        if extra and self.rest in readers:
            values[-len(extra) :] = [readers[self.rest](value, x) for value in extra]
        for key, value in kwargs.items():
            if key in readers and value is not None:
                kwargs[key] = value = readers[key](value, x)
                is_float = is_float and (key not in self.floats or gives_doubles(value))
        if self.takes_like:
            kwargs["like"] = x
        if out is not None:
            require_out(self.name, out)
            self._widen(values, kwargs, x.dtype, out.dtype)
        if is_float:
            result = self.function(*values, **kwargs)
        else:
            with IN_DOUBLE:
                result = self.function(*values, **kwargs)
        return result if out is None else stored(self.name, out, result)


def _run(flags: list[bool]) -> int:
    return [*flags, False].index(False)


TRANSLATIONS: dict[Any, Translation] = {}
PROVIDED: dict[str, str] = {}  # the family of each name, for the reference


def provides(*names: str) -> Callable[[F], F]:
    """A decorator for the translation of NumPy's functions of these names, such as "linalg.inv".

    With no name it takes the function's own. One that this version of NumPy lacks is left out.
    """

    def register(function: F) -> F:
        for name in names or [function.__name__]:
            PROVIDED[name] = function.__module__.rpartition(".")[2]
            module, _, short = f"np.{name}".rpartition(".")
            owner = attrgetter(module[3:])(np) if "." in module else np
            if short in vars(owner):
                TRANSLATIONS.setdefault(vars(owner)[short], Translation(f"numpy.{name}", function))
        return function

    return register


def array_function(x: RawTensor, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
    found = TRANSLATIONS.get(function)
    if found is None or (len(types) > 1 and not _are_plain_arrays(types)):
        return on_numpy(function, args, kwargs)
    try:
        if (
            len(args) not in found.counts
            or (found.floats and not (x._spec.is_plain or gives_doubles(x)))
            or not (
                type(args[0]) is RawTensor
                if found.numbers is None
                else found.has_tensors(args, found.numbers)
            )
        ):
            return found.read_and_call(x, args, kwargs)
        if not (kwargs or found.takes_like):
            return found.function(*args)
        for key in kwargs:
            if key not in found.plain or kwargs[key] is _NOT_GIVEN:
                return found.read_and_call(x, args, kwargs)
        if found.takes_like:
            return found.function(*args, like=x, **kwargs)
        return found.function(*args, **kwargs)
    except (Unsupported, DTypeError) as error:
        refusal = error
    except IndexError as error:
        if ": axis " in str(error):
            raise np.exceptions.AxisError(str(error)) from None  # an IndexError and a ValueError
        raise
    return after_refusal(refusal, function, args, kwargs)


def _are_plain_arrays(types: Any) -> bool:
    """A masked array, or another library's, has a meaning of its own to add."""
    return all(kind in _ARRAYS or issubclass(kind, RawTensor) for kind in types)
