"""Storing a result over a temporary, or over an input that the program may overwrite."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from rawt._compiler.block import SMALL_BYTES
from rawt._compiler.elements import Buffer, Expr
from rawt._compiler.fields import Stored
from rawt._compiler.statements import Nest, buffers_of, walk


def _overwritten(statements: list[Any], users: list[set[Buffer]], result: Buffer) -> list[Buffer]:
    """The buffers that its nest reads last of all, and only at the element that it stores."""
    first = next(at for at, buffers in enumerate(users) if result in buffers)
    nest = statements[first]
    if type(nest) is not Nest or nest.is_running or nest.steps != result.size:
        return []
    put = next(put for put in nest.puts if put.place.data is result)
    later = set().union(*users[first + 1 :], (put.place.data for put in nest.puts))
    return [
        buffer
        for buffer in dict.fromkeys(load.data for load in nest.loads)
        if buffer not in later
        and buffer.size == result.size
        and not (put.combine or buffer.is_swapped)
        if all(x == put.place._replace(data=buffer) for x in nest.loads if x.data is buffer)
    ]


def _replace(statements: list[Any], old: Buffer, new: Buffer) -> None:
    def changed(expr: Expr) -> Expr:
        return expr._replace(data=new) if expr.data is old else expr

    for nest in (statement for statement in walk(statements) if type(statement) is Nest):
        nest.exprs = list(map(changed, nest.exprs))
        nest.puts = [put._replace(place=changed(put.place)) for put in nest.puts]


def reused(
    statements: list[Any], results: Sequence[Stored], spare: list[Stored]
) -> dict[Stored, Stored]:
    """For some of the results, the input that now stands in its place."""
    found: dict[Stored, Stored] = {}
    own = {x.buffer for x in results}
    for result in (x for x in results if x.buffer.nbytes > SMALL_BYTES):
        users = [{x for inner in walk([one]) for x in buffers_of(inner)} for one in statements]
        inputs = {
            x.buffer: x for x in spare if (x.shape, x.strides) == (result.shape, result.strides)
        }
        buffers = _overwritten(statements, users, result.buffer)
        if given := [inputs[x] for x in buffers if x in inputs and inputs[x] not in found.values()]:
            _replace(statements, result.buffer, given[0].buffer)
            found[result] = given[0]
        elif temporaries := [x for x in buffers if x.place is None and x not in own]:
            _replace(statements, temporaries[0], result.buffer)
    return found
