"""Tests of whole tensors, which give Python values."""

from __future__ import annotations

import math
from collections.abc import Iterator
from math import inf

from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.casts import converted
from rawt._core.kernel import Shortcut
from rawt._core.operands import in_one_place, number, tensor
from rawt._core.promotion import same_place
from rawt._core.spec import Spec
from rawt._errors import ShapeError
from rawt._typing import Array
from rawt.ops._shared.cancelling import distance
from rawt.shapes._basic import blocks_in_order


def _pair(op: str, a: TensorLike, b: TensorLike) -> tuple[RawTensor, RawTensor]:
    a, b = in_one_place(op, (a, b))
    first, second = tensor(op, a), tensor(op, b)
    same_place(op, first._spec, second._spec)
    return first, second


def _widest(t: RawTensor) -> RawTensor:
    return converted("cast", t, t._spec.widest)


def closeness(
    first: RawTensor, second: RawTensor, rtol: float, atol: float, equal_nan: bool
) -> RawTensor:
    with first._spec.quiet():
        gap = distance("allclose", first, second)
        within = gap <= abs(_widest(second)) * rtol + atol
        close = (gap == 0) | (within & first.isfinite() & second.isfinite())
    return close | (first.isnan() & second.isnan()) if equal_nan else close


def _in_blocks(first: RawTensor, second: RawTensor) -> Iterator[tuple[RawTensor, RawTensor]]:
    """Parts of two tensors of one shape, so that temporaries are small and a test can end early."""
    limit = first._spec.scheduler.block_size(first._spec, first.size)
    if limit is None:
        return iter([(first, second)])
    order = first._spec.memory.memory_order(first._array)
    return ((first[key], second[key]) for key in blocks_in_order(first.shape, limit, order))


def _largest_excess(first: RawTensor, second: RawTensor, spec: Spec, rtol: float = 0) -> float:
    """The largest `abs(a - b) - rtol * abs(b)`, worked in `spec`, if that is quick; else NaN."""
    own = first._spec
    if own.dtype.kind != "f" or second._spec is not own or not own.tracing.can_read(first._array):
        return math.nan
    xp, a, b = spec.xp, spec.cast(first._array), spec.cast(second._array)
    with spec.quiet():
        excess = xp.abs(a - b) - xp.abs(b) * rtol if rtol else xp.abs(a - b)
        return float(spec.memory.item(xp.max(excess))) if first.size else 0.0


@Shortcut
def all_equal(spec: Spec, first: Array, second: Array) -> bool:
    return all((a == b).all() for a, b in _in_blocks(new(first, spec), new(second, spec)))


def equals(a: TensorLike, b: TensorLike, /) -> bool:
    """Whether shape, dtype and every value are equal, as a Python bool. NaN equals nothing.

    Args:
        a, b: tensors on one backend and device. They do not broadcast or promote.

    >>> rawt.equals(rawt.ones(2), rawt.ones(2)), rawt.equals(rawt.ones(2), rawt.ones(1))
    (True, False)
    """
    first, second = _pair("equals", a, b)
    if (first.shape, first.dtype) != (second.shape, second.dtype):
        return False
    return all_equal(first._spec, first._array, second._array)


def allclose(
    a: TensorLike,
    b: TensorLike,
    /,
    rtol: float = 1e-5,
    atol: float = 1e-8,
    *,
    equal_nan: bool = False,
) -> bool:
    """Whether shape and dtype are equal and `abs(a - b) <= atol + rtol * abs(b)` everywhere.

    Args:
        a, b: tensors on one backend and device. They do not broadcast or promote.
        rtol, atol: the relative and absolute tolerances, 0 or more.
        equal_nan: whether NaN is close to NaN.

    Returns:
        A Python bool.

    >>> rawt.allclose(rawt.ones(2), rawt.ones(2) + 1e-6)
    True
    """
    first, second = _pair("allclose", a, b)
    rtol, atol = number("allclose", "rtol", rtol, "bif"), number("allclose", "atol", atol, "bif")
    if not (rtol >= 0 and atol >= 0):
        raise ValueError(f"allclose: rtol={rtol} and atol={atol} must both be 0 or more")
    if (first.shape, first.dtype) != (second.shape, second.dtype):
        return False
    return all(
        # With room to spare, the rounding of the quick form cannot matter.
        _largest_excess(a, b, a._spec.widest, rtol * 0.999) <= atol * 0.999 < inf
        or closeness(a, b, rtol, atol, equal_nan).all()
        for a, b in _in_blocks(first, second)
    )


def max_difference(a: TensorLike, b: TensorLike, /) -> float:
    """The largest `abs(a - b)`, which does not wrap for integers. Equal infinities differ by 0.

    Args:
        a, b: tensors of one shape. Their dtypes may differ.

    Returns:
        A Python float: NaN if either holds a NaN, and 0 if they are empty.

    >>> rawt.max_difference(rawt.asarray([1, 2]), rawt.asarray([4, 2]))
    3.0
    """
    first, second = _pair("max_difference", a, b)
    if first.shape != second.shape:
        raise ShapeError(
            f"max_difference: shapes {first.shape} and {second.shape} differ; broadcast them first"
        )
    largest = 0.0
    for a, b in _in_blocks(first, second) if first.size else ():
        if _largest_excess(a, b, a._spec.working) < largest * 0.999:
            continue
        if math.isnan(found := _largest_excess(a, b, a._spec.widest)):  # which inf - inf is too
            found = float(distance("max_difference", a, b).max())
        largest = found if found > largest or math.isnan(found) else largest
    return largest
