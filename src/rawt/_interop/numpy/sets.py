"""Distinct values, membership, and operations on sets."""

from __future__ import annotations

from math import prod
from typing import Any

from rawt._core.base import RawTensor
from rawt._interop.numpy.arguments import Unsupported, only
from rawt._interop.numpy.functions import provides
from rawt._interop.numpy.sorting import lexsort
from rawt.ops.creation.filling import zeros_like
from rawt.ops.manipulation.joining import concat
from rawt.ops.reductions import sets
from rawt.shapes._arguments import as_axis


def _standard(name: str) -> None:
    op = getattr(sets, name)

    @provides(name)
    def call(x: RawTensor) -> Any:
        return op(x)


for _name in ("unique_all", "unique_counts", "unique_inverse", "unique_values"):
    _standard(_name)


def _gaps(values: RawTensor) -> int:
    """How many NaNs there are. They sort last."""
    count = int(values.isnan().count_nonzero()) if values.dtype.kind in "fc" else 0
    if count and values.dtype.kind == "c":
        raise Unsupported("complex NaN")
    return count


def _unique_slices(ar: RawTensor, axis: int) -> tuple[RawTensor, ...]:
    only("an empty array", ar.size > 0, True)
    rows = ar.moveaxis(axis, 0)
    rows = rows.reshape((len(rows), prod(rows.shape[1:])))
    order = lexsort(list(rows.unstack(axis=1))[::-1])
    rows, numbers = rows[order], zeros_like(order)
    numbers[order[1:]] = (rows[1:] != rows[:-1]).any(axis=1).cumulative_sum()
    _, first, inverse, counts = numbers.unique_all()
    return ar.take(first, axis=axis), first, inverse, counts


@provides()
def unique(
    ar: RawTensor,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    wanted = (True, return_index, return_inverse, return_counts)
    axis = None if axis is None else as_axis("unique", axis, ar.shape)
    if axis is not None and ar.ndim > 1:
        found = _unique_slices(ar, axis)
    elif not any(wanted[1:]):
        values = sets.unique_values(ar)
        return values[: 1 - gaps] if equal_nan and (gaps := _gaps(values)) > 1 else values
    else:
        values, first, inverse, counts = found = sets.unique_all(ar)
        if equal_nan and (gaps := _gaps(values)) > 1:
            last = len(values) - gaps
            counts[last] = gaps
            found = values[: last + 1], first[: last + 1], inverse.minimum(last), counts[: last + 1]
    results = tuple(t for t, is_wanted in zip(found, wanted) if is_wanted)
    return results if len(results) > 1 else results[0]


@provides()
def isin(
    element: RawTensor,
    test_elements: RawTensor,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: Any = None,
) -> RawTensor:
    only("kind", kind, None, "sort", "table")
    return sets.isin(element, test_elements, invert=invert)


def _distinct(t: RawTensor, is_already: bool) -> RawTensor:
    result: RawTensor = t.flatten() if is_already else unique(t)
    return result


@provides()
def union1d(ar1: RawTensor, ar2: RawTensor) -> RawTensor:
    return _distinct(concat([ar1, ar2], axis=None), False)


@provides()
def setdiff1d(ar1: RawTensor, ar2: RawTensor, assume_unique: bool = False) -> RawTensor:
    values = _distinct(ar1, assume_unique)
    return values[values.isin(ar2, invert=True)]


@provides()
def setxor1d(ar1: RawTensor, ar2: RawTensor, assume_unique: bool = False) -> RawTensor:
    return concat([setdiff1d(ar1, ar2, assume_unique), setdiff1d(ar2, ar1, assume_unique)]).sort()


@provides()
def intersect1d(
    ar1: RawTensor, ar2: RawTensor, assume_unique: bool = False, return_indices: bool = False
) -> Any:
    (first, in_first), (second, in_second) = (unique(t, True) for t in (ar1, ar2))
    is_shared = first.isin(second)
    values = concat([first[is_shared], second[:0]])
    if not return_indices:
        return values
    return values, in_first[is_shared], in_second[second.isin(first)]
