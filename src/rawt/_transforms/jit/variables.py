"""The closure variables and globals that a function names, watched for rebinding."""

from __future__ import annotations

import dis
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from operator import call, is_
from types import CodeType, FunctionType, MethodType
from typing import Any

from rawt._transforms.jit.signatures import spelt

_UNBOUND = object()


@lru_cache(maxsize=256)
def _global_names(code: CodeType) -> frozenset[str]:
    own = {one.argval for one in dis.get_instructions(code) if one.opname == "LOAD_GLOBAL"}
    inner = [_global_names(one) for one in code.co_consts if isinstance(one, CodeType)]
    return frozenset(own.union(*inner))


def _functions_in(function: Any) -> Iterator[FunctionType]:
    """The function, and those that it wraps. rawt's own wrappers name nothing of the user's."""
    own = function if isinstance(function, FunctionType) else type(function).__call__
    if isinstance(own, FunctionType) and not own.__globals__.get("__name__", "").startswith(
        "rawt."
    ):
        yield own
    if isinstance(function, partial | MethodType):
        yield from _functions_in(
            function.func if isinstance(function, partial) else function.__func__
        )
    elif hasattr(function, "__wrapped__"):
        yield from _functions_in(function.__wrapped__)


def _content(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return _UNBOUND


class Variables:
    """What they are bound to now."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._names: list[str] = []
        self._getters: list[Callable[[], Any]] = []
        for one in _functions_in(function):
            names = sorted(one.__globals__.keys() & _global_names(one.__code__))
            self._names += [*names, *one.__code__.co_freevars]
            self._getters += [partial(one.__globals__.get, name, _UNBOUND) for name in names]
            self._getters += [partial(_content, cell) for cell in one.__closure__ or ()]
        self._values = list(map(call, self._getters))

    def rebound(self) -> str | None:
        """The name of one that has another value since, and not just an equal number or string."""
        if all(map(is_, map(call, self._getters), self._values)):
            return None
        for name, now, old in zip(self._names, map(call, self._getters), self._values):
            is_plain = type(now) is type(old) and isinstance(now, int | float | complex | str)
            if now is not old and not (is_plain and spelt(now) == spelt(old)):
                return name
        return None
