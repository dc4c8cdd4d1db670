"""Shaping a loop nest: the order of its loops, its vectors, and the steps that are written out."""

from __future__ import annotations

from functools import partial
from itertools import pairwise
from math import prod
from typing import NamedTuple

from rawt._compiler.elements import (
    TRUE,
    ZERO,
    Affine,
    Buffer,
    Expr,
    Index,
    affine,
    cost_of,
    counter,
)
from rawt._compiler.fields import dense_strides
from rawt._compiler.statements import Nest, Put
from rawt._dtypes import real_twin

SHORT = 4  # a loop of up to so many steps is written out
MOST_INTERLEAVED = 4  # up to this stride, a vector is shuffled out of whole loads
_MOST_WRITTEN_OUT = 600  # instructions
_PART = 2**14  # terms of one part of a long total
_LEAST_PART_ROWS = 32
_FEW_STEPS = 128
_LONG_ROW = 256
_SQUARE = 8
_UNCACHED = 2**20  # elements
_LIGHT = 12  # a cheaper step waits for the total so far, so several totals are kept
_NANOSECONDS = 0.3  # of one instruction
_BYTES_A_NANOSECOND = 60


class Machine(NamedTuple):
    vector_bytes: int
    registers: int
    least_masked: int  # the bytes of the smallest element that it can load under a mask


def _substituted(nest: Nest, index: Index, sizes: list[int], reduced: list[bool]) -> Nest:
    """With new counters. `index` gives the old ones in terms of those."""

    def changed(expr: Expr) -> Expr:
        return expr if expr.at is None else expr._replace(at=expr.at.of(index))

    puts = [put._replace(place=changed(put.place)) for put in nest.puts]
    return Nest(
        sizes, reduced, list(map(changed, nest.exprs)), puts, nest.is_running, nest.is_product
    )


def in_order(nest: Nest, order: list[int]) -> Nest:
    """With those counters alone, and with neighbours as one wherever no expression minds."""
    places = (*nest.exprs, *(put.place for put in nest.puts))
    addresses = {expr.at for expr in places if expr.at is not None}
    runs: list[list[int]] = []
    for inner in order:
        outer, size = runs[-1][-1] if runs else None, nest.sizes[inner]
        if (
            outer is not None
            and nest.reduced[outer] == nest.reduced[inner]
            and all(at.step(outer) == at.step(inner) * size for at in addresses)
        ):
            runs[-1].append(inner)
        else:
            runs.append([inner])
    numbers = {run[-1]: counter(number) for number, run in enumerate(runs)}
    index = tuple([numbers.get(old, ZERO) for old in range(len(nest.sizes))])
    sizes = [prod(nest.sizes[old] for old in run) for run in runs]
    return _substituted(nest, index, sizes, [nest.reduced[run[0]] for run in runs])


def _keeps_order(nest: Nest) -> bool:
    """The parts of a product of floats might overflow although the whole would not."""
    put = nest.puts[0]
    return nest.is_running or (put.combine == "multiply" and put.place.dtype.kind == "f")


def _reach(nest: Nest, at: Affine | None) -> int:
    """The number of different values that it takes."""
    return prod(size for number, size in enumerate(nest.sizes) if at and at.step(number))


def _crosses_rows(nest: Nest, cut: int) -> bool:
    """Whether the totals go down the columns of a large array."""
    at = max((load.at for load in nest.loads), key=partial(_reach, nest), default=None)
    if at is None or SHORT * _reach(nest, at) < nest.steps:
        return False
    order = sorted((k for k, step in enumerate(at.steps) if step), key=lambda k: abs(at.step(k)))
    return order[-1] == cut and not nest.reduced[order[0]]


def crosses_far_rows(nest: Nest, at: Affine) -> bool:
    """Whether a load goes down more long rows than the processor can fetch ahead in."""
    vector = nest.vector
    is_long = (
        vector is not None and not nest.reduced[vector] and nest.sizes[vector] >= 8 * nest.lanes
    )
    return is_long and any(map(at.step, nest.counters(True))) and _reach(nest, at) >= _UNCACHED


def interior(nest: Nest) -> tuple[range, dict[Expr, bool]] | None:
    """The longest stretch of the vector's counter that meets no edge of a pad, a shift or a join.

    With the flags that are then the same all along it.
    """
    vector = nest.vector or 0
    size, stretches = nest.sizes[vector], {}
    for expr in nest.exprs:
        if expr.op == "inside" and expr.at and expr.at.steps == counter(vector).steps:
            stretches[expr] = range(-expr.at.offset, expr.data - expr.at.offset)
    cuts = sorted(
        {0, size, *(x for own in stretches.values() for x in (own.start, own.stop) if 0 < x < size)}
    )
    start, stop = max(pairwise(cuts), key=lambda pair: pair[1] - pair[0])
    start = -(-start // nest.lanes) * nest.lanes
    if not stretches or stop - start < nest.lanes:
        return None
    return range(start, stop), {expr: start in own for expr, own in stretches.items()}


def _part_length(nest: Nest) -> int | None:
    """Of the parts of its outermost total, if that has few lanes or goes across long rows."""
    if not any(nest.reduced) or _keeps_order(nest) or nest.steps < 2 * _PART:
        return None
    cut = nest.reduced.index(True)
    length = max(_PART * nest.sizes[cut] // nest.steps, 1)
    if _crosses_rows(nest, cut):
        length = max(length, _LEAST_PART_ROWS)
    elif prod(nest.sizes[number] for number in nest.counters(False)) >= 8:
        return None
    elif cut == len(nest.sizes) - 1:
        length = 2 ** length.bit_length()
    return length if 2 * length <= nest.sizes[cut] else None


def _in_parts(nest: Nest, length: int) -> tuple[Nest, Nest]:
    """One nest for the totals of the parts, and one for their total."""
    cut, kept = nest.reduced.index(True), nest.counters(False)
    count, rank = -(-nest.sizes[cut] // length), len(nest.sizes)
    index = [counter(number + 1) for number in range(rank)]
    index[cut] = affine(0, (length, *(0,) * cut, 1))
    sizes = [count, *nest.sizes[:cut], length, *nest.sizes[cut + 1 :]]
    first = _substituted(nest, tuple(index), sizes, [False, *nest.reduced])
    if nest.sizes[cut] % length:
        first.limits = {cut + 1: affine(nest.sizes[cut], [-length])}
    shape = (count, *(nest.sizes[number] for number in kept))
    address = affine(0, dense_strides(shape))
    in_first = (counter(0), *(counter(number + 1) for number in kept))
    in_second = tuple([counter(kept.index(k) + 1) if k in kept else ZERO for k in range(rank)])
    second = Nest(list(shape), [True, *[False] * len(kept)], [TRUE], [])
    for number, (place, value, combine) in enumerate(nest.puts):
        if combine:
            assert place.at is not None
            parts = Expr("load", place.dtype, (0,), address, Buffer(place.dtype, prod(shape)))
            first.puts[number] = Put(parts._replace(at=address.of(in_first)), value, combine)
            result = place._replace(at=place.at.of(in_second))
            second.puts.append(Put(result, len(second.exprs), combine))
            second.exprs.append(parts)
    return first, in_order(second, list(range(len(shape))))


def _varying(nest: Nest, number: int) -> list[bool]:
    """For each expression, whether it depends on a counter."""
    flags: list[bool] = []
    for expr in nest.exprs:
        flags.append(bool(expr.at and expr.at.step(number)) or any(flags[x] for x in expr.operands))
    return flags


def _sets_limit(nest: Nest, number: int) -> bool:
    """Its steps cannot be taken together, as they differ in how far another counter runs."""
    return any(limit.step(number) for limit in nest.limits.values())


def _widths(nest: Nest, most: int) -> list[int]:
    """The numbers of registers that a vector may span, the greatest first."""
    varies = _varying(nest, nest.vector or 0)
    is_plain = all(
        x.at and x.at.step(nest.vector) in (0, 1) and not any(varies[k] for k in x.operands[1:])
        for x in nest.loads
    )
    widths = [2**k for k in range(most.bit_length())] if is_plain else [1]
    return [width for width in widths[::-1] if width == 1 or width * nest.lanes <= 128]


def _natural_lanes(nest: Nest, machine: Machine) -> int:
    floats = [max(real_twin(x.dtype).itemsize, 4) for x in nest.exprs if x.dtype.kind in "fc"]
    widest = max(x.dtype.itemsize for x in nest.accesses)
    return machine.vector_bytes // (min(floats) if floats else widest)


def _fitted(lanes: int, size: int) -> int:
    return min(lanes, 2 ** (size - 1).bit_length())


def _step_cost(nest: Nest, vector: int | None, lanes: int) -> float:
    """Of one step of the innermost loop, if a vector goes along that counter."""
    terms = prod(nest.sizes[number] for number in nest.counters(True))
    varies = [False] * len(nest.exprs) if vector is None else _varying(nest, vector)

    def of_access(access: Expr) -> float:
        assert access.at is not None
        stride = access.at.step(vector)
        is_near = -1 <= stride <= MOST_INTERLEAVED and not any(
            varies[x] for x in access.operands[1:]
        )
        cost = (1 if stride in (0, 1) else 1 + abs(stride)) if is_near else 1.5 * lanes
        shared = min(nest.steps // _reach(nest, access.at), SHORT) if nest.is_product else 1
        return cost / shared

    cost = sum(of_access(x) if x.op == "load" else cost_of(x.op) for x in nest.exprs)
    for put in nest.puts:
        is_last = put.combine and not nest.is_running
        cost += 1 + of_access(put.place) / (terms if is_last else 1)
        if is_last and vector is not None and nest.reduced[vector]:
            cost += 12 * lanes / terms  # to add up the lanes
    return cost


def _choose_vector(nest: Nest, machine: Machine) -> None:
    natural = _natural_lanes(nest, machine)
    best = 1.5 * _step_cost(nest, None, 1)
    if best * nest.steps > _MOST_WRITTEN_OUT or max(nest.sizes, default=0) >= 2 * SHORT:
        for number, size in reversed(list(enumerate(nest.sizes))):
            is_serial = (nest.reduced[number] and _keeps_order(nest)) or _sets_limit(nest, number)
            if size > (2 if nest.steps > _FEW_STEPS else SHORT) and not is_serial:
                lanes = _fitted(natural, size)
                cost = _step_cost(nest, number, lanes) * -(-size // lanes) / size
                if cost < best:
                    best, nest.vector, nest.lanes = cost, number, lanes
    nest.nanoseconds = best * nest.steps * _NANOSECONDS


def _even_copies(size: int, most: int) -> int:
    """Nearly `most`, with few steps repeated at the end."""
    if size <= most:
        return size
    return min(range(most, max(most // 2, 1), -1), key=lambda n: -(-size // n) * (n + 1), default=1)


def _block_product(nest: Nest, machine: Machine) -> None:
    """Keep many totals in registers, so that each load serves several."""
    vector, room = nest.vector, machine.registers * 3 // 4  # with more totals, LLVM spills some
    assert vector is not None
    streams = [load.at for load in nest.loads if load.at and load.at.step(vector)]
    sharing = [
        number
        for number in nest.counters(False)[::-1]
        if number != vector
        and not _sets_limit(nest, number)
        and any(not at.step(number) for at in streams)
    ]
    rows = nest.sizes[sharing[0]] if sharing else 1
    if nest.reduced[vector]:
        largest = max(streams, key=partial(_reach, nest), default=ZERO)
        if nest.sizes[vector] >= _LONG_ROW and nest.steps <= SHORT * _reach(nest, largest):
            sharing = [k for k in sharing if not largest.step(k)]  # one stream is fetched best
        for number in sorted(sharing[:2], key=nest.sizes.__getitem__):
            nest.copies[number] = _even_copies(nest.sizes[number], min(room, SHORT))
            room //= nest.copies[number]
        spare = max(SHORT // prod(nest.copies.values()), 1)
        nest.lanes *= _widths(nest, min(spare, nest.sizes[vector] // nest.lanes or 1))[0]
        return
    widths = _widths(nest, min(room // min(rows, 6), 4 if rows > 1 else 8))
    size = nest.sizes[vector]
    width = min(widths, key=lambda n: -(-size // (n * nest.lanes)) * (n + 0.5))
    nest.lanes *= width
    if sharing:
        nest.copies[sharing[0]] = _even_copies(rows, min(room // width, 14))


def _block_transpose(nest: Nest) -> None:
    """Take a square at a time, if a load goes across the rows of the stores. It is then turned."""
    far = [x.at for x in nest.loads if x.at and abs(x.at.step(nest.vector)) > MOST_INTERLEAVED]
    along = [
        k
        for k, size in enumerate(nest.sizes)
        if size >= _SQUARE and any(at.step(k) == 1 for at in far)
    ]
    is_light = sum(cost_of(expr.op) for expr in nest.exprs) <= 2 * _LIGHT
    if along and is_light and nest.lanes >= _SQUARE:
        nest.copies[along[0]], nest.turned, nest.lanes = _SQUARE, along[0], _SQUARE


def _interleave(nest: Nest, machine: Machine) -> None:
    """An elementary function is a long chain of steps, so a few vectors go through it at once."""
    calls = [expr.op for expr in nest.exprs if cost_of(expr.op) > _LIGHT]
    is_long = nest.vector is not None and nest.sizes[nest.vector] >= 8 * nest.lanes
    if calls and is_long and not nest.copies:
        nest.lanes *= _widths(nest, machine.registers // 8 if calls == ["pow"] else 2)[0]


def _write_out(nest: Nest) -> None:
    cost, vector = sum(cost_of(expr.op) for expr in nest.exprs) + len(nest.puts), nest.vector
    for number, size in reversed(list(enumerate(nest.sizes))):
        copies = size * prod(nest.copies.values())
        if number in (vector, *nest.copies, *nest.limits) or _sets_limit(nest, number):
            continue
        if nest.reduced[number] and not nest.puts[-1].combine and nest.is_running:
            fits = False  # a step of a scatter may load what the last one stored
        elif vector is None:
            fits = size < 2 * SHORT and copies * cost <= _MOST_WRITTEN_OUT
        else:
            own, along = _varying(nest, number), _varying(nest, vector)
            shares = any(in_lanes and not varies for varies, in_lanes in zip(own, along))
            is_useful = number > vector or shares
            fits = is_useful and size <= SHORT and copies <= 16 and not nest.is_product
        if fits:
            nest.copies[number] = size


def shaped(nest: Nest, machine: Machine) -> list[Nest]:
    """The nests that do its work. How they add up a total does not depend on any threads."""
    if (length := _part_length(nest)) is not None:
        first, second = _in_parts(nest, length)
        return [_arranged(first, machine), *shaped(second, machine)]
    return [_arranged(nest, machine)]


def _arranged(nest: Nest, machine: Machine) -> Nest:
    _choose_vector(nest, machine)
    if nest.vector is not None and nest.is_product:
        _block_product(nest, machine)
        nest.nanoseconds /= 3 if nest.copies else 1
    elif nest.vector is not None and any(nest.reduced):
        cost = _step_cost(nest, nest.vector, nest.lanes) / len(nest.puts)
        most = (4 if len(nest.puts) == 1 else 2) if cost < _LIGHT else 1
        nest.lanes *= _widths(nest, min(most, nest.sizes[nest.vector] // (2 * nest.lanes) or 1))[0]
    elif nest.vector is not None:
        _block_transpose(nest)
    _interleave(nest, machine)
    _write_out(nest)
    moved = sum(_reach(nest, x.at) * x.dtype.itemsize for x in nest.accesses)
    nest.nanoseconds = max(nest.nanoseconds, moved / _BYTES_A_NANOSECOND)
    loops = [k for k in nest.counters(False) if nest.copies.get(k, 1) < nest.sizes[k]]
    nest.tile = loops[0] if loops else None
    return nest
