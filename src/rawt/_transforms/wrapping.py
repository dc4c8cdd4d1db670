"""What rawt's decorators share."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


def with_own_code(wrapper: F) -> F:
    """PyTorch's compiler keeps its programs, and its failures, by code object, and only a few.

    The wrappers that one decorator makes would otherwise all share one.
    """
    wrapper.__code__ = wrapper.__code__.replace(co_name=wrapper.__name__)
    return wrapper


def require_functions(op: str, **functions: object) -> None:
    for name, function in functions.items():
        if not callable(function):
            raise TypeError(f"{op}: {name} must be a function, not {type(function).__name__}")


def standing_for(f: Any, run: Callable[..., Any], op: str, *options: Any) -> Callable[..., Any]:
    """A function with the name and parameters of `f`: `run(op, f, *options, args, kwargs)`."""

    @wraps(f, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        return run(op, f, *options, args, kwargs)

    return with_own_code(call)
