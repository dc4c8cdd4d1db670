"""An einsum as a list of steps, worked out from shapes alone."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import prod
from typing import Literal, NamedTuple

from rawt._typing import Shape
from rawt.shapes._sizes import exceeds, is_symbolic
from rawt.shapes._subscripts import Order, cheapest_order, left_to_right, read_subscripts

_WIDE = 32  # rows or columns that make a matrix product efficient on their own

Action = Literal["operand", "permute", "reshape", "diagonal", "sum", "multiply", "dot", "matmul"]
# Steps work on a stack. "operand" pushes the one with that number, the last three actions join the
# top two and are given the shape that results, and the others change the top one.
Step = tuple[Action, Shape]


class Contraction(NamedTuple):
    steps: list[Step]
    shape: Shape
    is_empty: bool  # some letter has size 0
    products: list[Shape]  # the shape of each, in the order that they are made
    sums_products: bool


class _Term(NamedTuple):
    steps: list[Step]
    letters: str


def _among(letters: str, others: str, wanted: bool = True) -> str:
    return "".join(letter for letter in letters if (letter in others) == wanted)


def _numbers(order: Order) -> list[int]:
    return [order] if isinstance(order, int) else _numbers(order[0]) + _numbers(order[1])


class _Planner:
    def __init__(self, sizes: dict[str, int]) -> None:
        self.sizes = sizes

    def shape(self, groups: Sequence[str]) -> Shape:
        return tuple(prod(self.sizes[letter] for letter in group) for group in groups)

    def cells(self, letters: str) -> int:
        return prod(self.shape(letters))

    def operand(self, number: int, letters: str, shape: Shape) -> _Term:
        """Without repeated letters, or axes that only broadcast."""
        steps: list[Step] = [("operand", (number,))]
        stretched = "".join(c for c, size in zip(letters, shape) if size != self.sizes[c])
        if stretched:
            letters = _among(letters, stretched, False)
            steps.append(("reshape", self.shape(letters)))
        for letter in [letter for letter, n in Counter(letters).items() for _ in range(n - 1)]:
            pair = (letters.index(letter), letters.rindex(letter))
            others = [axis for axis in range(len(letters)) if axis not in pair]
            steps += [("permute", (*others, *pair)), ("diagonal", ())]
            letters = "".join(letters[axis] for axis in others) + letter
        return _Term(steps, letters)

    def arranged(self, term: _Term, *groups: str) -> Iterator[Step]:
        """With one axis for each group of letters, of size 1 if the term has none of them."""
        present = [_among(group, term.letters) for group in groups]
        yield from term.steps
        if "".join(present) != term.letters:
            yield "permute", tuple(map(term.letters.index, "".join(present)))
        if any(len(group) != 1 for group in present):
            yield "reshape", self.shape(present)

    def foldable(self, term: _Term, other: _Term) -> str:
        """The term's own letters to fold into rows or columns. Any that are left will broadcast.

        Folding axes that lie apart would copy the operand.
        """
        own = _among(term.letters, other.letters, False)
        last_run = next(own[at:] for at in range(len(own) + 1) if own[at:] in term.letters)
        return last_run if exceeds(self.cells(last_run), _WIDE - 1) else own

    def product(self, left: _Term, right: _Term, needed: str) -> _Term:
        """Letters that only one term has are all needed."""
        larger = right if exceeds(self.cells(right.letters), self.cells(left.letters)) else left
        inner = _among(larger.letters, needed, False)
        kept = _among("".join(dict.fromkeys(larger.letters + left.letters + right.letters)), needed)
        rows, columns = self.foldable(left, right), self.foldable(right, left)
        batch = _among(kept, rows + columns, False)
        action: Action = "multiply" if not inner else "matmul" if rows + columns else "dot"
        first, second, result = {
            "multiply": [tuple(kept)] * 3,
            "dot": [(*batch, inner), (*batch, inner), tuple(batch)],
            "matmul": [(*batch, rows, inner), (*batch, inner, columns), (*batch, rows, columns)],
        }[action]
        letters = "".join(result)
        steps = [*self.arranged(left, *first), *self.arranged(right, *second)]
        steps.append((action, self.shape(result)))
        if any(len(group) != 1 for group in result):
            steps.append(("reshape", self.shape(letters)))
        return _Term(steps, letters)

    def contracted(self, terms: list[_Term], order: Order, needed: str) -> _Term:
        if isinstance(order, int):
            steps, letters = terms[order]
            axes = tuple(axis for axis, letter in enumerate(letters) if letter not in needed)
            return _Term([*steps, ("sum", axes)] if axes else steps, _among(letters, needed))
        left, right = (
            self.contracted(terms, own, needed + "".join(terms[n].letters for n in _numbers(other)))
            for own, other in (order, order[::-1])
        )
        return self.product(left, right, needed)


def _planned(op: str, subscripts: str, shapes: tuple[Shape, ...], optimize: bool) -> Contraction:
    inputs, output, sizes = read_subscripts(op, subscripts, shapes)
    planner = _Planner(sizes)
    terms = [planner.operand(number, *pair) for number, pair in enumerate(zip(inputs, shapes))]
    order = left_to_right(len(terms))
    if optimize and len(terms) > 2:
        order = cheapest_order([term.letters for term in terms], output, sizes)
    steps = list(planner.arranged(planner.contracted(terms, order, output), *output))
    products = [shape for action, shape in steps if action in ("multiply", "dot", "matmul")]
    sums_products = any(action in ("dot", "matmul") for action, _ in steps)
    return Contraction(steps, planner.shape(output), 0 in sizes.values(), products, sums_products)


_remembered = lru_cache(256)(_planned)


def plan_contraction(
    op: str, subscripts: str, shapes: tuple[Shape, ...], optimize: bool
) -> Contraction:
    has_symbols = any(is_symbolic(size) for shape in shapes for size in shape)
    return (_planned if has_symbols else _remembered)(op, subscripts, shapes, optimize)
