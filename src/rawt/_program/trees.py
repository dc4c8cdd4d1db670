"""Nested containers as a flat list of leaves and a hashable structure."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple


class Branch(NamedTuple):
    kind: type
    keys: tuple[Any, ...] | None  # of a dict's items or a dataclass's fields
    children: tuple[Structure, ...]
    factory: Any = None  # of a defaultdict


Structure = Branch | None  # None is a leaf
_NOTHING = Branch(type(None), None, ())


def members(value: Any) -> tuple[tuple[Any, ...] | None, Sequence[Any]] | None:
    """The keys and the items of a container; None for a leaf."""
    if isinstance(value, (tuple, list)):
        return None, value
    if isinstance(value, dict):
        return tuple(value), list(value.values())
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = [field.name for field in dataclasses.fields(value) if hasattr(value, field.name)]
        names = tuple(dict.fromkeys([*fields, *getattr(value, "__dict__", ())]))
        return names, [getattr(value, name) for name in names]
    return None


def _structure(value: Any, leaves: list[Any]) -> Structure:
    if value is None:
        return _NOTHING
    found = members(value)
    if found is None:
        leaves.append(value)
        return None
    children = tuple([_structure(item, leaves) for item in found[1]])
    factory = value.default_factory if isinstance(value, defaultdict) else None
    return Branch(type(value), found[0], children, factory)


def flatten(value: Any) -> tuple[list[Any], Structure]:
    """Of tuples, lists, dicts and dataclasses. None is a container with nothing in it."""
    leaves: list[Any] = []
    return leaves, _structure(value, leaves)


def _built(structure: Structure, leaves: Iterator[Any]) -> Any:
    if structure is None:
        return next(leaves)
    kind, keys, children, factory = structure
    items = [next(leaves) if child is None else _built(child, leaves) for child in children]
    if keys is None:
        if kind is tuple or kind is list:
            return kind(items)
        return None if kind is type(None) else getattr(kind, "_make", kind)(items)
    if issubclass(kind, dict):
        rebuilt = kind(factory) if issubclass(kind, defaultdict) else kind()
        for key, item in zip(keys, items):
            rebuilt[key] = item
        return rebuilt
    instance: Any = object.__new__(kind)  # which calls no `__post_init__`
    for name, item in zip(keys, items):
        object.__setattr__(instance, name, item)  # it may be frozen
    return instance


def unflatten(structure: Structure, leaves: Sequence[Any]) -> Any:
    return leaves[0] if structure is None else _built(structure, iter(leaves))


def _labels(branch: Branch) -> list[str]:
    names = getattr(branch.kind, "_fields", None) if branch.keys is None else branch.keys
    if names is None or issubclass(branch.kind, dict):
        return [f"[{key!r}]" for key in names or range(len(branch.children))]
    return [f".{name}" for name in names]


def paths(structure: Structure, root: str) -> list[str]:
    """How to reach each leaf, such as `carry['h'][0]`."""
    if structure is None:
        return [root]
    pairs = zip(structure.children, _labels(structure))
    return [path for child, label in pairs for path in paths(child, root + label)]


class Mismatch(Exception):
    """Its arguments are a path, what was expected there, and what was found."""


def described(structure: Structure) -> str:
    if structure is None or structure == _NOTHING:
        return "a tensor" if structure is None else "None"
    if structure.keys is None:
        return f"a {structure.kind.__name__} of {len(structure.children)}"
    return f"a {structure.kind.__name__} with {', '.join(map(repr, structure.keys)) or 'nothing'}"


def leaves_like(structure: Structure, value: Any, path: str) -> list[Any]:
    """The leaves of `value` in the order of `structure`. Its dicts may be in another order."""
    found = members(value)
    if structure is None and found is None and value is not None:
        return [value]
    if structure == _NOTHING and value is None:
        return []
    if structure is not None and found is not None and type(value) is structure.kind:
        keys, items = found
        if len(items) == len(structure.children) and set(keys or ()) == set(structure.keys or ()):
            by_key = dict(zip(keys or (), items))
            items = items if structure.keys is None else [by_key[key] for key in structure.keys]
            triples = zip(structure.children, items, _labels(structure))
            return [
                x for child, item, label in triples for x in leaves_like(child, item, path + label)
            ]
    raise Mismatch(path, described(structure), described(flatten(value)[1]))
