"""Joining the readers of an op's operands and its function into one call."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from rawt._core.base import RawTensor, new
from rawt._core.spec import Spec
from rawt._errors import explaining
from rawt._typing import Array
from rawt.shapes._basic import broadcast

Function = Callable[..., Array]  # of bare arrays
Reader = Callable[[Any], Array]  # from an operand's array or number to what the function takes


def require_result(op: str, spec: Spec, arrays: Sequence[Any]) -> None:
    """The operands of an elementwise op must broadcast, and its result must fit."""
    spec.require_room(op, broadcast(op, *[getattr(array, "shape", ()) for array in arrays]))


def call_on(op: str, function: Function, spec: Spec, t: RawTensor) -> RawTensor:
    """An elementwise function of one tensor, where only the size of the result can be wrong."""
    refusals = spec.backend.refusals
    if not refusals:
        spec.require_room(op, t.shape)
    try:
        return new(function(t._array), spec)
    except refusals:
        with explaining():
            spec.require_room(op, t.shape)
        raise


def checked_call(op: str, result: Spec, call: Function, *arrays: Array) -> Array:
    require_result(op, result, arrays)
    return call(*arrays)


def in_one_kernel(
    op: str,
    keys: tuple[Any, ...],
    readers: list[Reader | None],
    function: Function,
    spec: Spec,
    result: Spec,
) -> Function:
    """Casts go into the kernel. Numbers are read before it, and become its arguments."""
    casts = [read if isinstance(key, Spec) else None for key, read in zip(keys, readers)]
    numbers = [None if cast else read for cast, read in zip(casts, readers)]
    operands = [key if isinstance(key, Spec) else spec for key in keys]
    return after_reading(
        numbers, spec.scheduler.compiled(op, after_reading(casts, function), operands, result)
    )


def after_reading(readers: list[Reader | None], function: Function) -> Function:
    match readers:
        case _ if not any(readers):
            return function
        case [None, second] if second:
            return lambda x1, x2: function(x1, second(x2))
        case [first, None] if first:
            return lambda x1, x2: function(first(x1), x2)
    needed = [(place, reader) for place, reader in enumerate(readers) if reader]

    def call(*operands: Any) -> Array:
        arrays = list(operands)
        for place, reader in needed:
            arrays[place] = reader(arrays[place])
        return function(*arrays)

    return call
