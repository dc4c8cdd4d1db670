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


@Kernel
def sorted_values(spec: Spec, x: Array, axis: int, descending: bool) -> Array:
    return spec.xp.sort(x, axis=axis, descending=descending, stable=True)


@Kernel
def sorted_order(spec: Spec, x: Array, axis: int, descending: bool) -> Array:
    return spec.indices.cast(spec.xp.argsort(x, axis=axis, descending=descending, stable=True))


def in_dtype_of(
    op: str, table: RawTensor, sought: Any
) -> tuple[RawTensor, RawTensor | Scalar] | None:
    """Where integers meet floats, `sought` as its nearest in the table's dtype, and as given.

    Promoting both to a float would round the integers. None for any other kinds.
    """
    kind = (
        sought.dtype.kind if isinstance(sought, RawTensor) else _dtypes.SCALAR_KINDS[type(sought)]
    )
    if {table.dtype.kind, kind} not in ({"i", "f"}, {"u", "f"}):
        return None
    if not isinstance(sought, RawTensor):
        return new(table._spec.full((), saturated(sought, table.dtype)), table._spec), sought
    own = (
        settled(op, sought, table._spec.to(sought.dtype)) if type(sought) is WeakTensor else sought
    )
    return converted(op, own, own._spec.to(table.dtype)), sought
