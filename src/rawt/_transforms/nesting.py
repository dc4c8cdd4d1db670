"""Reaching the tensors inside containers. PyTorch's compiler traces this file."""

from __future__ import annotations

import copy
import dataclasses
from collections import ChainMap, UserDict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from rawt._core.base import RawTensor


def map_nested(function: Callable[[Any], Any], value: Any, deep: bool = False) -> Any:
    """Apply `function` to the leaves of tuples, lists and dicts, rebuilding only what changes.

    With `deep`, also to those of dataclasses and any mapping.
    """
    changed = _changed(function, value, deep)
    return value if changed is None else changed[0]


def _changed(function: Callable[[Any], Any], value: Any, deep: bool) -> list[Any] | None:
    """The new value in a list, or None if it is the old one."""
    members = _members(value, deep)
    if members is None:
        leaf = function(value)
        return None if leaf is value else [leaf]
    changes = {}
    for key, member in members:
        if (changed := _changed(function, member, deep)) is not None:
            changes[key] = changed[0]
    return [_rebuilt(value, changes)] if changes else None


def _members(value: Any, deep: bool) -> Iterable[tuple[Any, Any]] | None:
    if isinstance(value, (tuple, list)):
        return enumerate(value)
    if isinstance(value, dict) or (deep and isinstance(value, Mapping)):
        return value.items()
    if deep and dataclasses.is_dataclass(value) and not isinstance(value, type):
        names = [field.name for field in dataclasses.fields(value)]
        return [(name, getattr(value, name)) for name in names if hasattr(value, name)]
    return None


def _rebuilt(value: Any, changes: dict[Any, Any]) -> Any:
    kind = type(value)
    if isinstance(value, (tuple, list)):
        items = [changes.get(place, item) for place, item in enumerate(value)]
        return kind._make(items) if hasattr(kind, "_make") else kind(items)
    if kind is dict:
        return value | changes
    if isinstance(value, dict | UserDict | ChainMap):  # their copies share no storage
        rebuilt = copy.copy(value)
        for key, item in changes.items():
            rebuilt[key] = item
        return rebuilt
    if isinstance(value, Mapping):
        return kind({**value, **changes})
    rebuilt = copy.copy(value)  # which calls no `__post_init__`
    for name, item in changes.items():
        object.__setattr__(rebuilt, name, item)  # it may be frozen
    return rebuilt


def unwrapped(value: Any) -> Any:
    return value.unwrap() if isinstance(value, RawTensor) else value
