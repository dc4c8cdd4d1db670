"""Distinct values and membership. Values ascend, and every NaN is distinct."""

from __future__ import annotations

from rawt._core.base import Operand, RawTensor, TensorLike, new
from rawt._core.kernel import Kernel
from rawt._core.operands import compared_operands, unpack
from rawt._core.promotion import promoted_unrounded
from rawt._core.spec import Spec
from rawt._core.weak import WeakTensor
from rawt._typing import Array
from rawt.ops._shared.axes import flat
from rawt.ops._shared.indices import true_positions
from rawt.ops._shared.ordering import in_dtype_of, sorted_order, sorted_values
from rawt.ops._shared.results import UniqueAll, UniqueCounts, UniqueInverse
from rawt.ops._shared.scatter import scattered
from rawt.ops.elementwise.comparison import equal, not_equal


class _Runs:
    """A flattened array in stable sorted order, seen as runs of equal values."""

    def __init__(self, spec: Spec, array: Array, with_order: bool) -> None:
        working, self.spec, self.shape = spec.working, spec, tuple(array.shape)
        xp, cells = working.xp, working.cast(flat(spec, array))
        if spec.dtype.kind == "c":
            order = sorted_order(spec.real, xp.imag(cells), 0, False)
            finer = sorted_order(spec.real, xp.take(xp.real(cells), order, axis=0), 0, False)
            self.order = xp.take(order, finer, axis=0)
        else:
            self.order = sorted_order(working, cells, 0, False) if with_order else None
        if self.order is None:
            self.cells = sorted_values(working, cells, 0, False)
        else:
            self.cells = xp.take(cells, self.order, axis=0)
        self.size = cells.shape[0]
        self.is_first = spec.mask.full((min(self.size, 1),), True)
        if self.size > 1:
            self.is_first = xp.concat(
                [self.is_first, xp.not_equal(self.cells[1:], self.cells[:-1])]
            )

    def starts(self) -> Array:
        return true_positions(self.spec, self.is_first)

    def values(self, starts: Array) -> RawTensor:
        return new(self.spec.cast(self.spec.xp.take(self.cells, starts, axis=0)), self.spec)

    def counts(self, starts: Array) -> RawTensor:
        indices = self.spec.indices
        edges = indices.xp.concat([starts, indices.full((1,), self.size)])
        return new(edges[1:] - starts if self.size else indices.zeros((0,)), indices)

    def inverse(self) -> RawTensor:
        xp, indices = self.spec.xp, self.spec.indices
        run_numbers = xp.cumulative_sum(indices.cast(self.is_first), axis=0) - 1
        inverse = scattered(indices, indices.zeros((self.size,)), self.order, run_numbers, 0, None)
        return new(xp.reshape(inverse, self.shape), indices)


def _runs(op: str, x: TensorLike, with_order: bool = False) -> tuple[_Runs, Array]:
    array, spec = unpack(op, x)
    runs = _Runs(spec, array, with_order)
    return runs, runs.starts()


def unique_values(x: TensorLike, /) -> RawTensor:
    """The distinct values, ascending; complex ones by real part, then imaginary."""
    runs, starts = _runs("unique_values", x)
    return runs.values(starts)


def unique_counts(x: TensorLike, /) -> UniqueCounts:
    """The distinct `values` and their `counts`."""
    runs, starts = _runs("unique_counts", x)
    return UniqueCounts(runs.values(starts), runs.counts(starts))


def unique_inverse(x: TensorLike, /) -> UniqueInverse:
    """The distinct `values`, and the `inverse_indices` into them that rebuild `x`."""
    runs, starts = _runs("unique_inverse", x, with_order=True)
    return UniqueInverse(runs.values(starts), runs.inverse())


def unique_all(x: TensorLike, /) -> UniqueAll:
    """The distinct `values`, their first flat `indices`, `inverse_indices` and `counts`."""
    runs, starts = _runs("unique_all", x, with_order=True)
    first = new(runs.spec.xp.take(runs.order, starts, axis=0), runs.spec.indices)
    return UniqueAll(runs.values(starts), first, runs.inverse(), runs.counts(starts))


@Kernel
def is_member(spec: Spec, values: Array, members: Array) -> Array:
    """Both are vectors that have cells."""
    if spec.dtype.kind == "c":  # complex numbers cannot be searched, but their ranks can
        ranks = _Runs(spec, spec.xp.concat([values, members]), True).inverse()._array
        return is_member(spec.indices, ranks[: values.shape[0]], ranks[values.shape[0] :])
    xp, members = spec.xp, sorted_values(spec, members, 0, False)
    nearest = spec.indices.cast(xp.searchsorted(members, values)) % members.shape[0]
    return xp.equal(xp.take(members, nearest, axis=0), values)


def isin(x1: Operand, x2: Operand, /, *, invert: bool = False) -> RawTensor:
    """Whether each element of `x1` equals some element of `x2`, or none if `invert`."""
    x1, x2 = compared_operands("isin", x1, x2)
    if not isinstance(x2, RawTensor) or type(x2) is WeakTensor:
        return (not_equal if invert else equal)(x1, x2)
    if mixed := in_dtype_of("isin", x2, x1):
        nearest, sought = mixed
        is_in = isin(nearest, x2) & (nearest == sought)
        return ~is_in if invert else is_in
    _, spec, (values, members) = promoted_unrounded("isin", x1, x2, numbers=True)
    xp, shape = spec.xp, tuple(values.shape)
    if 0 in members.shape or 0 in shape:
        return new(spec.mask.full(shape, bool(invert)), spec.mask)
    values, members = (spec.working.cast(flat(spec, array)) for array in (values, members))
    found = is_member(spec.working, values, members)
    return new(xp.reshape(~found if invert else found, shape), spec.mask)
