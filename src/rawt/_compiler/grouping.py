"""Cutting nests into tiles, and running a tile through several nests while it is in the cache.

Threads share out the tiles. Their size depends on the work alone, so a result does not depend on
the number of threads.
"""

from __future__ import annotations

from collections import Counter
from fractions import Fraction
from math import lcm
from typing import Any

from rawt._compiler.elements import Buffer, Expr
from rawt._compiler.nests import Machine, shaped
from rawt._compiler.statements import Group, Nest, blocks_of, buffers_of, walk

_FEW_STEPS = 256  # a nest of up to so many is written where it runs, and is not cut
_TILE_NANOSECONDS, _LEAST_TILE_NANOSECONDS = 3000, 500
_ENOUGH_TILES = 8  # to keep a few threads busy
_MOST_TILE_BYTES = 2**17  # that a tile is made to store, for its vectors to be full


def _pace(nest: Nest, access: Expr) -> int | None:
    """The length of a row, if each step of the `tile` counter keeps to its own row of a buffer."""
    assert access.at is not None
    if nest.tile is None or len(access.operands) > 1:
        return None
    pace = access.at.step(nest.tile)
    sizes = [1 if number == nest.tile else size for number, size in enumerate(nest.sizes)]
    least, greatest = access.at.bounds(sizes)
    return pace if 0 <= least <= greatest < pace and not access.operands[0] else None


def _alone(nest: Nest) -> Group:
    paces: dict[Buffer, int | None] = {}
    for access in nest.accesses:
        pace = _pace(nest, access)
        paces[access.data] = pace if paces.get(access.data, pace) == pace else None
    return Group([nest], [1], paces)


def _written(group: Group) -> set[Buffer]:
    return {put.place.data for nest in group.nests for put in nest.puts}


def _shared(first: Group, second: Group) -> set[Buffer]:
    """The buffers that make the order of the two matter."""
    return (_written(first) & second.paces.keys()) | (_written(second) & first.paces.keys())


def _scaled(group: Group, factor: int) -> Group:
    paces = {buffer: pace and pace * factor for buffer, pace in group.paces.items()}
    return Group(group.nests, [rows * factor for rows in group.rows], paces)


def _joined(first: Group, second: Group) -> Group | None:
    pairs = [(first.paces[buffer], second.paces[buffer]) for buffer in _shared(first, second)]
    ratios = {Fraction(mine, others) if mine and others else None for mine, others in pairs}
    if len(ratios) != 1 or (ratio := ratios.pop()) is None:
        return None
    first, second = _scaled(first, ratio.denominator), _scaled(second, ratio.numerator)
    paces = first.paces | {
        buffer: pace if first.paces.get(buffer, pace) == pace else None
        for buffer, pace in second.paces.items()
    }
    both = Group(first.nests + second.nests, first.rows + second.rows, paces)
    return both if both.tiles >= _ENOUGH_TILES else None


def _gathered(nests: list[Nest]) -> list[Group]:
    """A nest joins the last group that it depends on, if their tiles can be made to match."""
    groups: list[Group] = []
    for own in map(_alone, nests):
        last = next((k for k in reversed(range(len(groups))) if _shared(groups[k], own)), -1)
        if last >= 0 and (both := _joined(groups[last], own)):
            groups[last] = both
        elif groups and 8 * own.nanoseconds < groups[-1].nanoseconds:
            groups.insert(last + 1, own)  # so that it does not come between two that could join
        else:
            groups.append(own)
    return groups


def _sized(group: Group) -> Group | Nest:
    first = group.nests[0]
    if len(group.nests) == 1:
        if first.steps <= _FEW_STEPS:
            return first
        loops = [k for k in first.counters(False) if first.copies.get(k, 1) < first.sizes[k]]
        if loops and group.tiles < _ENOUGH_TILES:
            first.tile = max(loops, key=lambda k: first.sizes[k] // first.width(k))
            group = _alone(first)
    stored = sum((group.paces[x] or 0) * x.dtype.itemsize for x in _written(group))
    unit = 1
    for nest, rows in sorted(zip(group.nests, group.rows), key=lambda x: -x[0].nanoseconds):
        wider = lcm(unit, lcm(nest.width(nest.tile), rows) // rows)
        unit = (
            wider if (unit == 1 and nest.is_product) or wider * stored <= _MOST_TILE_BYTES else unit
        )
    share = group.nanoseconds / _ENOUGH_TILES
    wanted = share if _LEAST_TILE_NANOSECONDS < share < _TILE_NANOSECONDS else _TILE_NANOSECONDS
    units = wanted * group.tiles / max(group.nanoseconds, 1) / unit
    return _scaled(group, unit * 2 ** (max(int(units), 1).bit_length() - 1))


def _grouped(block: list[Any], machine: Machine) -> None:
    statements: list[Any] = []
    nests: list[Nest] = []
    for statement in (*block, None):
        if type(statement) is Nest:
            nests += shaped(statement, machine)
            continue
        for inner in blocks_of(statement):
            _grouped(inner, machine)
        statements += [*map(_sized, _gathered(nests)), statement]
        nests = []
    block[:] = statements[:-1]


def group(block: list[Any], machine: Machine) -> None:
    """Put groups in the place of all but the smallest nests."""
    _grouped(block, machine)
    users = Counter(x for statement in walk(block) for x in set(buffers_of(statement)))
    for statement in walk(block):
        if type(statement) is Group:
            statement.private = [
                buffer
                for buffer, pace in statement.paces.items()
                if pace and users[buffer] == 1 and buffer.place is None and statement.tiles > 1
            ]
