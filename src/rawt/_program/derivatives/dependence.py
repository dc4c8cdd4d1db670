"""Which values of a program a derivative passes through."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from rawt._program.form import Node, Operation, Program, Type
from rawt._program.primitives import CHECKPOINT, COND, SCAN, WHILE
from rawt._program.rewriting import Flags, chosen

# Their slope is 0 wherever they have one.
FLAT = frozenset(
    "ceil detach floor floor_divide rawt.floor_divide rawt.iterate rawt.round round trunc".split()
)

# A set of operands or inputs is an int, with a bit for each.


def _union(sets: Iterable[int]) -> int:
    return reduce(or_, sets, 0)


def _as_set(flags: Iterable[object]) -> int:
    return _union([1 << place for place, flag in enumerate(flags) if flag])


def _among(members: int, sets: Sequence[int]) -> int:
    return _union([one for place, one in enumerate(sets) if members >> place & 1])


def _is_cut(operation: Operation) -> bool:
    """Also true where the function has turned its library's autograd off."""
    tracing = operation.spec.tracing
    if operation.primitive.name in FLAT:
        return True
    if operation.mode == (outer := tracing.mode()):
        return False
    with tracing.in_mode(operation.mode):
        return tracing.has_stopped_watching(outer)


def _of_loop(operation: Operation, results: int) -> list[int]:
    is_scan = operation.primitive is SCAN  # whose body takes the index first
    sets = [one >> is_scan for one in _of_outputs(operation.option("body"))]
    count = operation.option("carries") if is_scan else results
    sets = [one | (place < count) << place for place, one in enumerate(sets)]
    while (grown := [one | _among(one, sets[:count]) for one in sets]) != sets:
        sets = grown
    return sets


def links(operation: Operation, operands: int, types: Sequence[Type]) -> list[int]:
    """For each result, the operands from which a derivative can reach it."""
    primitive = operation.primitive
    if _is_cut(operation):
        sets = [0] * len(types)
    elif primitive in (SCAN, WHILE):
        sets = _of_loop(operation, len(types))
    elif primitive is COND:
        sets = [(a | b) << 1 for a, b in zip(*map(_of_outputs, operation.programs))]
    elif primitive is CHECKPOINT:
        sets = _of_outputs(operation.option("body"))
    else:
        sets = [2**operands - 1] * len(types)
    return [one if kind.is_float else 0 for one, kind in zip(sets, types)]


def _followed(program: Program, first: Sequence[int]) -> tuple[list[int], list[list[int]]]:
    """The set that reaches each slot, from those of the inputs; and each node's links."""
    sets = [one if kind.is_float else 0 for one, kind in zip(first, program.types)]
    sets += [0] * (len(program.types) - len(sets))
    found = []
    for operation, operands, results in program.nodes:
        given, types = [sets[slot] for slot in operands], [program.types[x] for x in results]
        found.append(links(operation, len(given), types) if any(given) else [0] * len(types))
        for slot, members in zip(results, found[-1]):
            sets[slot] = _among(members, given)
    return sets, found


def _of_outputs(program: Program) -> list[int]:
    sets = _followed(program, [1 << slot for slot in range(program.inputs)])[0]
    return [sets[slot] for slot in program.outputs]


class Passage(NamedTuple):
    """The operands and the results of a node that the derivative passes through."""

    node: Node
    varied: Flags
    wanted: Flags


def passages(program: Program, varied: Flags, wanted: Flags) -> list[Passage]:
    """Of the derivative of some outputs with respect to some inputs."""
    reached, all_links = _followed(program, varied)
    needed, found = set(chosen(program.outputs, wanted)), []
    for node, sets in zip(program.nodes[::-1], all_links[::-1]):
        results = tuple([bool(reached[slot]) and slot in needed for slot in node.results])
        sources = _union(chosen(sets, results))
        operands = tuple(
            [bool(reached[x] and sources >> k & 1) for k, x in enumerate(node.operands)]
        )
        needed.update(chosen(node.operands, operands))
        found.append(Passage(node, operands, results))
    return found[::-1]


def varied_carries(
    operation: Operation, types: Sequence[Type], varied: Flags, wanted: Flags
) -> Flags:
    """The carries of a loop that the derivative passes through at some step."""
    sets = links(operation, len(varied), types)
    count = operation.option("carries") if operation.primitive is SCAN else len(types)
    sources, given = _union(chosen(sets, wanted)), _as_set(varied)
    return tuple([bool(sources >> place & 1 and sets[place] & given) for place in range(count)])
