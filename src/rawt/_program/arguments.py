"""The arguments of a node, frozen: hashable, and with holes where the arrays were.

A part is a tuple that starts with its kind:

- `(HOLE, n)` is the node's operand number `n`.
- `(PLACE, spec)` is a spec, which may be exchanged if the program runs on another library.
- `(FIXED, type, value)` is an immutable value. The type tells 1 from 1.0 and True.
- `(BUILT, make, parts)` is `make(*parts)`, such as a tuple or a slice.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from rawt._core.spec import Spec

HOLE, PLACE, FIXED, BUILT = "hole", "place", "fixed", "built"
Part = tuple[Any, ...]
Placing = Callable[[Spec], Spec]


def same_spec(spec: Spec) -> Spec:
    return spec


def tuple_of(*items: Any) -> tuple[Any, ...]:
    return items


def list_of(*items: Any) -> list[Any]:
    return list(items)


def filled(part: Part, operands: Sequence[Any], placing: Placing = same_spec) -> Any:
    kind = part[0]
    if kind == FIXED:
        return part[2]
    if kind == BUILT:
        return part[1](*[filled(inner, operands, placing) for inner in part[2]])
    return operands[part[1]] if kind == HOLE else placing(part[1])


def fixed_value(part: Part) -> Any:
    """The value of a part that has no hole."""
    return filled(part, ())


def has_holes(part: Part) -> bool:
    return part[0] == HOLE or (part[0] == BUILT and any(map(has_holes, part[2])))
