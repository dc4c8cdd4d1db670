"""Distinct values and membership. Values ascend, and every NaN is distinct."""

from __future__ import annotations

from rawt._backends import Spec
from rawt._core.base import Operand, RawTensor, TensorLike, new
from rawt._core.operands import unpack
from rawt._core.promotion import promoted
from rawt._typing import Array
from rawt.ops._shared.axes import flat
from rawt.ops._shared.indices import true_positions
from rawt.ops._shared.results import UniqueAll, UniqueCounts, UniqueInverse


class _Runs:
    """A flattened array in stable sorted order, seen as runs of equal values."""

    def __init__(self, spec: Spec, array: Array) -> None:
        xp, self.spec, self.shape = spec.xp, spec, tuple(array.shape)
        cells = spec.working.cast(flat(spec, array))
        keys = [xp.imag(cells), xp.real(cells)] if spec.dtype.kind == "c" else [cells]
        self.order = spec.indices.cast(xp.argsort(keys[0], stable=True))
        for key in keys[1:]:
            finer = xp.argsort(xp.take(key, self.order, axis=0), stable=True)
            self.order = xp.take(self.order, finer, axis=0)
        self.cells, self.size = xp.take(cells, self.order, axis=0), cells.shape[0]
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
        return new(
            xp.reshape(xp.take(run_numbers, xp.argsort(self.order), axis=0), self.shape), indices
        )


def _runs(op: str, x: TensorLike) -> tuple[_Runs, Array]:
    array, spec = unpack(op, x)
    runs = _Runs(spec, array)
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
    runs, starts = _runs("unique_inverse", x)
    return UniqueInverse(runs.values(starts), runs.inverse())


def unique_all(x: TensorLike, /) -> UniqueAll:
    """The distinct `values`, their first flat `indices`, `inverse_indices` and `counts`."""
    runs, starts = _runs("unique_all", x)
    first = new(runs.spec.xp.take(runs.order, starts, axis=0), runs.spec.indices)
    return UniqueAll(runs.values(starts), first, runs.inverse(), runs.counts(starts))


def isin(x1: Operand, x2: Operand, /, *, invert: bool = False) -> RawTensor:
    """Whether each element of `x1` equals some element of `x2`, or none if `invert`."""
    spec, (values, members) = promoted("isin", x1, x2, numbers=True)
    xp, shape = spec.xp, tuple(values.shape)
    if 0 in members.shape or 0 in shape:
        return new(spec.mask.full(shape, bool(invert)), spec.mask)
    values, members = (spec.working.cast(flat(spec, array)) for array in (values, members))
    if spec.dtype.kind == "c":  # complex numbers cannot be searched, but their ranks can
        ranks = _Runs(spec, xp.concat([values, members])).inverse()._array
        values, members = ranks[: values.shape[0]], ranks[values.shape[0] :]
    members = xp.sort(members)
    nearest = xp.searchsorted(members, values) % members.shape[0]
    compare = xp.not_equal if invert else xp.equal
    return new(xp.reshape(compare(xp.take(members, nearest, axis=0), values), shape), spec.mask)
