"""einsum, as diagonals, sums and matrix products."""

from __future__ import annotations

from collections import Counter
from math import prod
from typing import Literal, NamedTuple

from rawt._backends.spec import Spec
from rawt._core.base import Operand, RawTensor, new
from rawt._core.promotion import promoted
from rawt._typing import Array
from rawt.ops._shared.reducing import reduce_with
from rawt.ops.linalg.products import dots, product
from rawt.shapes._arguments import require_choice
from rawt.shapes._sizes import exceeds
from rawt.shapes._subscripts import Order, cheapest_order, left_to_right, read_subscripts

_WIDE = 32  # rows or columns that make a matrix product efficient on their own


class Term(NamedTuple):
    array: Array
    letters: str

    def size(self, letters: str) -> int:
        return prod(self.array.shape[self.letters.index(letter)] for letter in letters)


def _among(letters: str, others: str, wanted: bool = True) -> str:
    return "".join(letter for letter in letters if (letter in others) == wanted)


def _arranged(spec: Spec, term: Term, *groups: str) -> Array:
    """With one axis for each group of letters, of size 1 if the term has none of them."""
    present = [_among(group, term.letters) for group in groups]
    order = tuple(map(term.letters.index, "".join(present)))
    return spec.xp.reshape(spec.xp.permute_dims(term.array, order), tuple(map(term.size, present)))


def _distinct(spec: Spec, term: Term, sizes: dict[str, int]) -> Term:
    """Without repeated letters, or axes that only broadcast."""
    for letter in [letter for letter, n in Counter(term.letters).items() for _ in range(n - 1)]:
        pair = (term.letters.index(letter), term.letters.rindex(letter))
        others = [axis for axis in range(len(term.letters)) if axis not in pair]
        array = spec.xp.linalg.diagonal(
            spec.xp.permute_dims(term.array, (*others, *pair)), offset=0
        )
        term = Term(array, "".join(term.letters[axis] for axis in others) + letter)
    kept = "".join(c for c, size in zip(term.letters, term.array.shape) if size == sizes[c])
    if kept == term.letters:
        return term
    return Term(spec.xp.reshape(term.array, tuple(map(term.size, kept))), kept)


def _summed(spec: Spec, term: Term, needed: str) -> Term:
    axes = tuple(axis for axis, letter in enumerate(term.letters) if letter not in needed)
    if not axes:
        return term
    total, dtype = (spec.xp.any, None) if spec.dtype.kind == "b" else (spec.xp.sum, spec.native)
    array = reduce_with(total, spec, term.array, axes, False, dtype)
    return Term(spec.backend.adopted(array), _among(term.letters, needed))


def _foldable(term: Term, own: str) -> str:
    """The letters to fold into rows or columns; the rest of `own` will broadcast.

    Folding axes that lie apart would copy the operand.
    """
    start = len(own)
    while start and own[start - 1 :] in term.letters:
        start -= 1
    return own[start:] if exceeds(term.size(own[start:]), _WIDE - 1) else own


def _multiplied(op: str, spec: Spec, left: Term, right: Term, needed: str) -> Term:
    """Letters that only one term has are all needed."""
    larger = right if exceeds(right.size(right.letters), left.size(left.letters)) else left
    inner = _among(larger.letters, needed, False)
    letters = _among(left.letters, inner, False) + _among(right.letters, left.letters, False)
    sizes = {c: size for term in (left, right) for c, size in zip(term.letters, term.array.shape)}
    spec.require_room(op, tuple(sizes[letter] for letter in letters))
    if not inner:
        letters = larger.letters + _among(letters, larger.letters, False)
        multiply = spec.xp.logical_and if spec.dtype.kind == "b" else spec.xp.multiply
        array = multiply(*(_arranged(spec, term, *letters) for term in (left, right)))
        return Term(spec.backend.adopted(array), letters)
    rows = _foldable(left, _among(left.letters, right.letters, False))
    columns = _foldable(right, _among(right.letters, left.letters, False))
    batch = _among(letters, rows + columns, False)
    if not rows + columns and spec.dtype.kind != "c":  # `dots` would conjugate
        array = dots(spec, *(_arranged(spec, term, *batch, inner) for term in (left, right)))
    else:
        first, second = (
            _arranged(spec, left, *batch, rows, inner),
            _arranged(spec, right, *batch, inner, columns),
        )
        array = product(spec, first, second)
    letters = batch + rows + columns
    return Term(spec.xp.reshape(array, tuple(sizes[letter] for letter in letters)), letters)


def _numbers(order: Order) -> list[int]:
    return [order] if isinstance(order, int) else _numbers(order[0]) + _numbers(order[1])


def _contracted(op: str, spec: Spec, terms: list[Term], order: Order, needed: str) -> Term:
    if isinstance(order, int):
        return _summed(spec, terms[order], needed)
    left, right = (
        _contracted(
            op, spec, terms, own, needed + "".join(terms[n].letters for n in _numbers(other))
        )
        for own, other in (order, order[::-1])
    )
    return _multiplied(op, spec, left, right, needed)


def einsum(
    subscripts: str, /, *operands: Operand, optimize: bool | Literal["greedy", "optimal"] = True
) -> RawTensor:
    """Multiply tensors and sum over the letters that the output lacks, as NumPy's einsum does.

    `subscripts` has a letter for each axis of each operand, as in "bij,bjk->bik". A letter that
    repeats in one operand takes a diagonal, "..." stands for axes that broadcast, and without
    "->" the output is the letters that occur once, in alphabetical order. The operands are
    multiplied two at a time as matrices: in the cheapest order, or without `optimize` from left
    to right. Integers keep their dtype.

    >>> a = rawt.asarray([[1, 2], [3, 4]])
    >>> rawt.einsum("ij,kj->ik", a, a).tolist(), rawt.einsum("ii", a).item()
    ([[5, 11], [11, 25]], 5)
    """
    op = "einsum"
    if not isinstance(subscripts, str) or not operands:
        raise ValueError(
            f"{op}: give a string of subscripts and then the tensors, as in "
            "einsum('ij,jk->ik', a, b)"
        )
    require_choice(op, "optimize", optimize, (False, True, "greedy", "optimal"))
    result, arrays = promoted(op, *operands, numbers=True)
    spec = result.working if result.dtype.kind == "f" else result
    inputs, output, sizes = read_subscripts(op, subscripts, [tuple(x.shape) for x in arrays])
    if 0 in sizes.values():
        shape = tuple(sizes[letter] for letter in output)
        result.require_room(op, shape)
        return new(result.zeros(shape), result)
    terms = [_distinct(spec, Term(spec.cast(x), own), sizes) for x, own in zip(arrays, inputs)]
    order = left_to_right(len(terms))
    if optimize and len(terms) > 2:
        order = cheapest_order([term.letters for term in terms], output, sizes)
    with spec.quiet():
        array, letters = _contracted(op, spec, terms, order, output)
        array = result.cast(spec.xp.permute_dims(array, tuple(map(letters.index, output))))
    return new(result.fresh(array, arrays[0]) if len(arrays) == 1 else array, result)
