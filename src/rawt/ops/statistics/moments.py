"""Means and spreads, which neither overflow on the way nor mind a large offset."""

from __future__ import annotations

from functools import partial
from math import prod

from rawt import _dtypes
from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.kernel import Kernel
from rawt._core.operands import unpack
from rawt._core.spec import Spec
from rawt._core.summing import terms
from rawt._typing import Array, Ints, Shape
from rawt.ops._shared.framing import needs_copy, of_windows
from rawt.ops._shared.offsets import distances, first_elements, is_rounded
from rawt.ops._shared.reducing import reduce_with
from rawt.ops.statistics import _spreads
from rawt.ops.statistics._means import FEW_ELEMENTS, means_of
from rawt.shapes._arguments import as_axes
from rawt.shapes._basic import reduced
from rawt.shapes._sizes import is_symbolic


@Kernel
def arithmetic_means(result: Spec, given: Spec, x: Array, axes: Shape, keepdims: bool) -> Array:
    spec = result.working
    with spec.quiet():
        if 0 in x.shape or not axes:
            total = reduce_with(spec.xp.sum, spec, x, axes, keepdims, spec.native)
            return result.cast(spec.xp.divide(total, spec.count(terms(x.shape, axes))))
        return result.cast(means_of(given, spec, x, axes, keepdims))


def mean(x: TensorLike, /, *, axis: Ints | None = None, keepdims: bool = False) -> RawTensor:
    """The arithmetic mean; NaN over no elements. Integers give a float."""
    if needs_copy(x):
        return of_windows("mean", mean, x, axis, keepdims)
    array, given = unpack("mean", x)
    result = given.floating
    axes = as_axes("mean", axis, array.shape)
    return new(arithmetic_means(result, given, array, axes, bool(keepdims)), result)


def _spread(
    op: str, x: TensorLike, axis: Ints | None, correction: float, ddof: float, keepdims: bool
) -> RawTensor:
    if needs_copy(x):
        again = partial(_spread, op, correction=correction, ddof=ddof)
        return of_windows(op, again, x, axis, keepdims)
    array, given = unpack(op, x)
    result = given.floating.real
    axes, correction = as_axes(op, axis, array.shape), _spreads.as_correction(op, correction, ddof)
    count = terms(array.shape, axes)
    if 0 in array.shape or not (is_symbolic(count) or count > correction):
        return new(result.full(reduced(tuple(array.shape), axes, keepdims), float("nan")), result)
    return new(spreads(result, given, array, op, axes, correction, bool(keepdims)), result)


@Kernel
def spreads(
    result: Spec, given: Spec, x: Array, op: str, axes: Shape, correction: float, keepdims: bool
) -> Array:
    spec, tracing = result.working, result.tracing
    wide = spec.widest
    if (
        given.dtype is _dtypes.float32
        and wide is not spec
        and tracing.can_read(x)
        and not tracing.may_need_gradient(x)
        and axes
        and prod(x.shape) <= FEW_ELEMENTS
    ):
        with spec.quiet():
            return spec.cast(
                _spreads.plain_spread(wide, wide.cast(x), axes, correction, keepdims, op == "std")
            )
    if is_rounded(given, spec) and axes:
        x = distances(given, spec, x, first_elements(x, axes))
    summarise = _spreads.moments
    if given.dtype.kind == "f" and wide is not spec and tracing.is_compiling():
        summarise, spec = _spreads.wide_moments, wide  # a compiler widens as it reads
    with spec.quiet():
        return result.cast(_spreads.spread(op, summarise, spec, x, axes, correction, keepdims))


def var(
    x: TensorLike,
    /,
    *,
    axis: Ints | None = None,
    correction: int | float = 0.0,
    ddof: int | float = 0,
    keepdims: bool = False,
) -> RawTensor:
    """The variance, divided by the count less `correction`; NaN if that is not positive.

    Args:
        x: any shape and dtype. Integers give a float, and complex numbers a real one.
        axis: one axis or several; all by default.
        correction, ddof: two names for what is taken off the count; 1 for a sample's variance.
        keepdims: keep the reduced axes, with size 1.

    >>> rawt.asarray([1, 3, 5]).var(correction=1).item()
    4.0
    """
    return _spread("var", x, axis, correction, ddof, keepdims)


def std(
    x: TensorLike,
    /,
    *,
    axis: Ints | None = None,
    correction: int | float = 0.0,
    ddof: int | float = 0,
    keepdims: bool = False,
) -> RawTensor:
    """The standard deviation; NaN if the count less `correction` is not positive.

    Args:
        x: any shape and dtype. Integers give a float, and complex numbers a real one.
        axis: one axis or several; all by default.
        correction, ddof: two names for what is taken off the count; 1 for a sample's variance.
        keepdims: keep the reduced axes, with size 1.

    >>> rawt.asarray([1, 3, 5]).std(correction=1).item()
    2.0
    """
    return _spread("std", x, axis, correction, ddof, keepdims)
