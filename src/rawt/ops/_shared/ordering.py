"""Sorting and searching. Every library can order the dtypes here, and ties keep their order."""

from __future__ import annotations

from typing import Any

from rawt import _dtypes
from rawt._backends.spec import Spec
from rawt._core.base import RawTensor, new
from rawt._core.casts import converted, saturated
from rawt._core.kernel import Kernel
from rawt._core.weak import WeakTensor, settled
from rawt._typing import Array, Scalar

_MIXED = ({"i", "f"}, {"u", "f"})


@Kernel
def sorted_values(spec: Spec, x: Array, axis: int, descending: bool) -> Array:
    return spec.xp.sort(x, axis=axis, descending=descending, stable=True)


@Kernel
def sorted_order(spec: Spec, x: Array, axis: int, descending: bool) -> Array:
    return spec.indices.cast(spec.xp.argsort(x, axis=axis, descending=descending, stable=True))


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
