"""einsum's subscripts: reading them, and choosing the order of the products."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache
from itertools import combinations
from math import prod
from typing import NamedTuple

from rawt._errors import ShapeError
from rawt._typing import Shape
from rawt.shapes._sizes import is_symbolic

_TERM = re.compile(r"([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)")
_FIRST_UNNAMED = 0x100  # the axes under an ellipsis get letters from here, counted from the right
_MOST_TO_SEARCH = 8  # operands; trying every order takes 3 ** n steps
_USUAL_SIZE = 64  # of a size that is a compiler's symbol

Order = int | tuple["Order", "Order"]  # an operand's number, or the product of two parts


class Equation(NamedTuple):
    inputs: list[str]  # a letter for each axis
    output: str
    sizes: dict[str, int]


def _unnamed(count: int) -> str:
    return "".join(chr(_FIRST_UNNAMED + place) for place in reversed(range(count)))


def read_subscripts(op: str, subscripts: str, shapes: Sequence[Shape]) -> Equation:
    def refusal(remedy: str, kind: type[ValueError] = ValueError) -> ValueError:
        listed = ", ".join(map(str, shapes))
        return kind(f"{op}: subscripts {subscripts!r} do not fit shapes {listed}; {remedy}")

    def parts(term: str) -> tuple[str, ...]:
        if (match := _TERM.fullmatch(term)) is None:
            raise refusal(f"{term!r} may hold only letters and one '...'")
        return match.groups("")

    left, arrow, right = subscripts.replace(" ", "").partition("->")
    terms, inputs, spare = left.split(","), [], 0
    if len(terms) != len(shapes):
        raise refusal(f"give one term for each operand, not {len(terms)} for {len(shapes)}")
    sizes: dict[str, int] = {}
    for term, shape in zip(terms, shapes):
        before, dots, after = parts(term)
        count = len(shape) - len(before) - len(after)
        if count < 0 or (count and not dots):
            raise refusal(f"give {term!r} one letter for each axis of {shape}", ShapeError)
        letters = before + _unnamed(count) + after
        spare = max(spare, count)  # the most axes under any ellipsis
        inputs.append(letters)
        for letter, size in zip(letters, shape):
            known = sizes.setdefault(letter, size)
            if size != shape[letters.index(letter)] or (size != known and size != 1 and known != 1):
                name = repr(letter) if letter.isascii() else "an axis under '...'"
                raise refusal(f"{name} must have one size, not {known} and {size}", ShapeError)
            sizes[letter] = size if known == 1 else known
    if not arrow:
        once = sorted(letter for letter in sizes if left.count(letter) == 1)
        return Equation(inputs, _unnamed(spare) + "".join(once), sizes)
    before, dots, after = parts(right)
    output = before + _unnamed(spare) + after
    if spare and not dots:
        raise refusal("the output needs a '...' for the axes that have no letter")
    if len(set(output)) < len(output) or not set(output) <= sizes.keys():
        raise refusal("each letter of the output must be in an input, and be given once")
    return Equation(inputs, output, sizes)


def left_to_right(count: int) -> Order:
    order: Order = 0
    for number in range(1, count):
        order = (order, number)
    return order


def cheapest_order(inputs: Sequence[str], output: str, sizes: dict[str, int]) -> Order:
    """By the number of multiplications: the best order of a few operands, a greedy one of many."""
    cells = {letter: _USUAL_SIZE if is_symbolic(size) else size for letter, size in sizes.items()}
    everything = frozenset(range(len(inputs)))

    @cache
    def letters(part: frozenset[int]) -> set[str]:
        """Those that the product of some operands has to keep."""
        needed = set(output).union(*(inputs[number] for number in everything - part))
        return needed & set().union(*(inputs[number] for number in part))

    def count(*parts: frozenset[int]) -> int:
        return prod(cells[letter] for letter in set().union(*map(letters, parts)))

    @cache
    def best(part: frozenset[int]) -> tuple[int, Order]:
        first, *rest = sorted(part)
        choices: list[tuple[int, Order]] = []
        for others in (set(c) for size in range(len(rest)) for c in combinations(rest, size)):
            one, other = frozenset({first} | others), part - others - {first}
            (cost, order), (other_cost, other_order) = best(one), best(other)
            choices.append((cost + other_cost + count(one, other), (order, other_order)))
        return min(choices, key=lambda choice: choice[0], default=(0, first))

    def growth(pair: tuple[frozenset[int], frozenset[int]]) -> tuple[bool, int, int]:
        one, other = pair
        gain = count(one | other) - count(one) - count(other)
        return letters(one).isdisjoint(letters(other)), gain, count(one, other)

    if len(inputs) <= _MOST_TO_SEARCH:
        return best(everything)[1]
    orders: dict[frozenset[int], Order] = {frozenset({number}): number for number in everything}
    while len(orders) > 1:
        one, other = min(combinations(orders, 2), key=growth)
        orders[one | other] = (orders.pop(one), orders.pop(other))
    return orders[everything]
