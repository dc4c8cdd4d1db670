"""Sorting and searching. Every library can order the dtypes here, and ties keep their order."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rawt import _dtypes
from rawt._core.base import RawTensor, new
from rawt._core.casts import converted, saturated
from rawt._core.kernel import Kernel
from rawt._core.spec import Spec
from rawt._core.weak import WeakTensor, settled
from rawt._typing import Array, Scalar, Shape
from rawt.shapes._sizes import is_within

_MIXED = ({"i", "f"}, {"u", "f"})
_LONGEST_LANE = 2**31  # that a symbolic size is taken to allow


@Kernel
def sorted_values(spec: Spec, x: Array, axis: int, descending: bool) -> Array:
    return spec.xp.sort(x, axis=axis, descending=descending, stable=True)


@Kernel
def sorted_order(spec: Spec, x: Array, axis: int, descending: bool) -> Array:
    return spec.indices.cast(spec.xp.argsort(x, axis=axis, descending=descending, stable=True))


def leading_count(whole: Spec, shape: Shape, length: int, holds: Callable[[Array], Array]) -> Array:
    """Binary searches: how many of `length` places `holds` is true of. Those must come first."""
    xp, step, last = whole.xp, 1, whole.count(length - 1)
    while not is_within(length, 2 * step - 1) and step < _LONGEST_LANE // 2:
        step *= 2
    found = whole.zeros(shape)
    while step:
        found = xp.where(holds(xp.minimum(found + (step - 1), last)), found + step, found)
        step //= 2
    return xp.minimum(found, last + 1)


def in_dtype_of(
    op: str, table: RawTensor, sought: Any
) -> tuple[RawTensor, RawTensor | Scalar] | None:
    """`sought` as its nearest in the table's dtype, and as given; None if promotion would do.

    It would not where integers meet floats, or an int that may not fit.
    """
    if not isinstance(sought, RawTensor):
        kinds = {table.dtype.kind, _dtypes.SCALAR_KINDS[type(sought)]}
        is_int = type(sought) is int and kinds <= {"i", "u"}
        if kinds not in _MIXED and not (is_int and saturated(sought, table.dtype) != sought):
            return None
        return new(table._spec.full((), saturated(sought, table.dtype)), table._spec), sought
    kinds, own = {table.dtype.kind, sought.dtype.kind}, sought
    if type(sought) is WeakTensor:
        own = settled(op, sought, table._spec.to(sought.dtype))
    if type(sought) is WeakTensor and kinds <= {"i", "u"}:
        own = own.clip(*_dtypes.limits(table.dtype))
    elif kinds not in _MIXED:
        return None
    return converted(op, own, own._spec.to(table.dtype)), sought
