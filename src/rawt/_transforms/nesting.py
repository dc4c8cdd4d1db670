"""Reaching the tensors inside tuples, lists and dicts."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any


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
