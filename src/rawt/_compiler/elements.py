"""One element of an array, as an expression in the counters of some nested loops."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from rawt._dtypes import DType, bool_


class Affine(NamedTuple):
    """`offset`, plus each counter times its step. Make one with `affine`."""

    offset: int
    steps: tuple[int, ...] = ()

    def step(self, counter: int | None) -> int:
        return self.steps[counter] if counter is not None and counter < len(self.steps) else 0

    def bounds(self, sizes: Sequence[int]) -> tuple[int, int]:
        """The least and the greatest value, where the counters run up to `sizes`."""
        spans = [step * (size - 1) for step, size in zip(self.steps, sizes)]
        falls = sum(span for span in spans if span < 0)
        return self.offset + falls, self.offset + sum(spans) - falls

    def of(self, index: Index) -> Affine:
        """With an expression in the place of each counter."""
        offset = self.offset
        steps: list[int] = []
        for factor, inner in zip(self.steps, index):
            if factor:
                offset += factor * inner.offset
                pairs = zip_longest(steps, inner.steps, fillvalue=0)
                steps = [own + factor * other for own, other in pairs]
        return affine(offset, steps)


Index = tuple[Affine, ...]  # an entry for each axis of an array
ZERO = Affine(0)


def affine(offset: int, steps: Iterable[int]) -> Affine:
    """Equal expressions are equal tuples."""
    kept = list(steps)
    while kept and not kept[-1]:
        kept.pop()
    return Affine(offset, tuple(kept))


def counter(number: int, step: int = 1, offset: int = 0) -> Affine:
    return affine(offset, (*(0,) * number, step))


def identity(shape: Sequence[int]) -> Index:
    return tuple([counter(axis) if size > 1 else ZERO for axis, size in enumerate(shape)])


class Buffer:
    """Memory for `size` elements. That of an array with gaps has no size."""

    def __init__(self, dtype: DType, size: int | None, place: int | None = None) -> None:
        self.dtype, self.size = dtype, size
        self.place = place  # among the arrays of a call; None if the code owns the memory
        self.is_swapped = False  # with another, after each step of a loop

    @property
    def nbytes(self) -> int:
        return (self.size or 0) * self.dtype.itemsize


class Expr(NamedTuple):
    """`op` is the name of an elementwise primitive, or one of these:

    - "constant", whose `data` is the number's `repr`.
    - "index", the value of `at`.
    - "inside", whether `at` is from 0 to `data - 1`.
    - "complex", from its real and imaginary parts.
    - "product", a multiplication that may be fused with the sum that takes it.
    - "load", of the element `at` in the buffer `data`, moved on by each operand but the first. The
      first is a flag. Where it is false nothing is read, and the value means nothing.
    - "routine", the result of a loop, whose `data` has expressions of its own.
    - "parameter", within those, the argument whose number is `data`.
    - "pick", its operand held within `range(size)` and then times `stride`; `data` is those two.
    """

    op: str
    dtype: DType
    operands: tuple[int, ...] = ()  # their numbers in the body
    at: Affine | None = None
    data: Any = None


TRUE = Expr("constant", bool_, data="True")


class Body:
    """The expressions of one loop nest, each after its operands and each only once."""

    def __init__(self, sizes: Sequence[int]) -> None:
        self.sizes = sizes
        self._numbers: dict[Expr, int] = {TRUE: 0}

    @property
    def exprs(self) -> list[Expr]:
        return list(self._numbers)

    def add(self, expr: Expr) -> int:
        return self._numbers.setdefault(expr, len(self._numbers))

    def inside(self, index: Index, shape: Sequence[int]) -> int:
        """Whether an index lies within a shape. It is 0, for `TRUE`, if that is always so."""
        flag = 0
        for at, size in zip(index, shape):
            least, greatest = at.bounds(self.sizes)
            if least < 0 or greatest >= size:
                own = self.add(Expr("inside", bool_, (), at, size))
                flag = self.add(Expr("logical_and", bool_, (flag, own))) if flag else own
        return flag


_COSTS = {
    **dict.fromkeys(("constant", "complex", "real", "imag"), 0),
    **dict.fromkeys(("divide", "reciprocal", "sqrt"), 5),
    **dict.fromkeys("exp expm1 log log1p log2 tanh cosh hypot remainder".split(), 18),
    **dict.fromkeys("sin cos tan asin acos atan atan2 sinh asinh acosh atanh".split(), 28),
    **dict.fromkeys(("pow", "log10", "logaddexp", "floor_divide"), 60),
    "routine": 100,
}


def cost_of(op: str) -> int:
    """Roughly, in additions."""
    return _COSTS.get(op, 1)
