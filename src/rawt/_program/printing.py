"""A program as text, for people to read."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from rawt._core.base import new
from rawt._core.spec import Spec
from rawt._program.arguments import BUILT, HOLE, Part, filled, has_holes, list_of, tuple_of
from rawt._program.form import Operation, Program, Type
from rawt._program.primitives import CONSTANT

_LONGEST = 40  # characters of one argument


def _type(kind: Type) -> str:
    return f"{kind.spec.dtype}[{', '.join(map(str, kind.shape))}]"


def _value(value: Any) -> str:
    if isinstance(value, slice):
        ends = ["" if end is None else str(end) for end in (value.start, value.stop)]
        return ":".join(ends if value.step in (None, 1) else [*ends, str(value.step)])
    if type(value) is tuple:
        return f"({', '.join(map(_value, value))}{',' * (len(value) == 1)})"
    if isinstance(value, partial):
        return _value(value.func)
    if isinstance(value, Spec | np.dtype):
        return str(getattr(value, "dtype", value))
    if isinstance(value, np.ndarray):
        value = value.tolist() if value.size <= _LONGEST else f"{value.size} numbers"
    text = getattr(value, "__name__", None) or getattr(value, "name", None) or repr(value)
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 3]}..."


def _argument(part: Part, operands: list[str]) -> str:
    if part[0] == HOLE:
        return operands[part[1]]
    if part[0] != BUILT or not has_holes(part):
        return _value(filled(part, ()))
    make, parts = part[1:]
    inner = ", ".join(_argument(one, operands) for one in parts[: 1 if make is new else None])
    return (
        inner
        if make is new
        else f"[{inner}]"
        if make is list_of
        else (f"{'' if make is tuple_of else _value(make)}({inner})")
    )


def _call(operation: Operation, operands: list[str]) -> str:
    arguments = [_argument(part, operands) for part in operation.positional]
    for name, part in operation.keywords:
        if name != "device" and type(part[-1]) is not Program:
            arguments.append(f"{name}={_argument(part, operands)}")
    return f"{operation.primitive.name}({', '.join(arguments)})"


def _lines(title: str, program: Program, numbers: Iterator[int]) -> Iterator[str]:
    names: dict[int, str] = {}

    def declared(slots: Any) -> str:
        names.update({slot: f"v{next(numbers)}" for slot in slots})
        return ", ".join(f"{names[slot]}: {_type(program.types[slot])}" for slot in slots)

    yield f"{title}({declared(range(program.inputs))}):"
    for operation, operands, results in program.nodes:
        if operation.primitive is CONSTANT:
            names[results[0]] = _argument(operation.positional[0], [])
            continue
        call = _call(operation, [names[slot] for slot in operands])
        yield f"    {declared(results)} = {call}" if results else f"    {call}"
        for name, part in operation.keywords:
            if type(part[-1]) is Program:
                yield from (f"        {line}" for line in _lines(name, part[-1], numbers))
    yield f"    return {', '.join(names[slot] for slot in program.outputs)}".rstrip()


def printed(program: Program) -> str:
    return "\n".join(_lines("program", program, count()))
