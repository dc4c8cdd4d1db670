"""`portable`: the way in and out for library authors."""

from __future__ import annotations

import copy
from collections.abc import Callable
from functools import wraps
from typing import Any

from rawt._config import overridden
from rawt._core.base import RawTensor
from rawt._core.operands import find_tensor
from rawt._core.promotion import same_place


def map_nested(function: Callable[[Any], Any], value: Any) -> Any:
    """Apply `function` to the leaves of tuples, lists and dicts, rebuilding only what changes."""
    if not isinstance(value, tuple | list | dict):
        return function(value)
    old = list(value.values() if isinstance(value, dict) else value)
    new = [map_nested(function, item) for item in old]
    if all(after is before for after, before in zip(new, old)):
        return value
    if isinstance(value, dict):
        rebuilt = copy.copy(value)
        for key, item in zip(value, new):
            rebuilt[key] = item
        return rebuilt
    return getattr(type(value), "_make", type(value))(new)


def portable(function: Callable[..., Any]) -> Callable[..., Any]:
    """Let a function written for RawTensors take any library's arrays and return the same kind.

    Arrays among the arguments, in tuples, lists and dicts too, are wrapped as immutable, and
    their backend and device are the default during the call. Results are unwrapped the same way,
    unless an argument was a RawTensor.

    >>> @rawt.portable
    ... def centre(x):
    ...     return x - x.mean()
    >>> centre(np.array([1.0, 3.0]))
    array([-1.,  1.])
    """
    op = getattr(function, "__name__", "portable")

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        place, keep_wrapped = None, False

        def wrap(value: Any) -> Any:
            nonlocal place, keep_wrapped
            t = find_tensor(op, value)
            if t is None:
                return value
            place = same_place(op, place or t._spec, t._spec)
            keep_wrapped |= t is value
            return t

        args, kwargs = map_nested(wrap, (args, kwargs))
        changes = {} if place is None else {"backend": place.backend.name, "device": place.device}
        with overridden(changes):
            result = function(*args, **kwargs)
        return result if keep_wrapped else map_nested(_unwrapped, result)

    return call


def _unwrapped(value: Any) -> Any:
    return value.unwrap() if isinstance(value, RawTensor) else value
