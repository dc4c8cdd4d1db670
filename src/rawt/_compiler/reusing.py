"""Storing a result over an input that the program has been given to overwrite."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from rawt._compiler.elements import Buffer, Expr
from rawt._compiler.fields import Stored
from rawt._compiler.statements import Nest, buffers_of, walk


def _may_take(
    statements: list[Any], users: list[set[Buffer]], result: Buffer, spare: Buffer
) -> bool:
    """Only one nest may store the result, and from then on read just the element it replaces."""
    first = next(at for at, buffers in enumerate(users) if result in buffers)
    nest = statements[first]
    if type(nest) is not Nest or nest.is_running or any(spare in x for x in users[first + 1 :]):
        return False
    (put, *others) = (put for put in nest.puts if put.place.data is result)
    same = put.place._replace(data=spare)
    is_whole = not (others or put.combine) and nest.steps == result.size
    return is_whole and all(access == same for access in nest.accesses if access.data is spare)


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
    found = {}
    users = [{x for inner in walk([one]) for x in buffers_of(inner)} for one in statements]
    for result in results:
        for x in spare:
            is_alike = (x.shape, x.strides, x.dtype) == (result.shape, result.strides, result.dtype)
            if (
                is_alike
                and result.size > 1
                and _may_take(statements, users, result.buffer, x.buffer)
            ):
                _replace(statements, result.buffer, x.buffer)
                found[result] = x
                spare = [other for other in spare if other is not x]
                break
    return found
