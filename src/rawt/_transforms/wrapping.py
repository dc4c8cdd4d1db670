"""What rawt's decorators share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


def with_own_code(wrapper: F) -> F:
    """PyTorch's compiler keeps its programs, and its failures, by code object, and only a few.

    The wrappers that one decorator makes would otherwise all share one.
    """
    wrapper.__code__ = wrapper.__code__.replace(co_name=wrapper.__name__)
    return wrapper
