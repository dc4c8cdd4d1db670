"""Sorting, partitioning and searching. Every sort is stable, which any `kind` allows."""

from __future__ import annotations

from typing import Any

import numpy as np

from rawt._core.base import RawTensor
from rawt._interop.numpy.arguments import Operand, Tensors, along_axis, on_host, only
from rawt._interop.numpy.functions import provides
from rawt.ops.reductions import sorting

KINDS = ("stable", "quicksort", "mergesort", "heapsort")


def _sorts(name: str, partition: str) -> None:
    op = getattr(sorting, name)

    @provides(name)
    def sort(
        a: RawTensor,
        axis: int | None = -1,
        kind: Any = None,
        order: Any = None,
        *,
        stable: bool | None = None,
    ) -> Any:
        if kind is not None or order is not None:
            only("kind", kind, None, *(KINDS if stable is None else ()))
            only("order", order, None)
        return op(a.flatten()) if axis is None else op(a, axis=axis)

    @provides(partition)
    def partitioned(
        a: RawTensor, kth: Any, axis: int | None = -1, kind: Any = "introselect", order: Any = None
    ) -> Any:
        """A sorted lane is partitioned at every place."""
        only("kind", kind, "introselect")
        (t, axis), places = along_axis(partition, a, axis), on_host(kth)
        only("the kind of kth", places.dtype.kind, "i", "u")
        size = t.shape[axis]
        if t.size and np.any((places < -size) | (places >= size)):
            raise ValueError(f"{partition}: kth is {kth}; use {-size} to {size - 1}")
        return sort(t, axis, None, order)


_sorts("sort", "partition")
_sorts("argsort", "argpartition")


@provides()
def lexsort(keys: Tensors, axis: int = -1) -> RawTensor:
    only("the keys' shapes", len({key.shape for key in keys}) == 1 and keys[0].ndim > 0, True)
    order = keys[0].argsort(axis=axis)
    for key in keys[1:]:
        finer = key.take_along_axis(order, axis=axis).argsort(axis=axis)
        order = order.take_along_axis(finer, axis=axis)
    return order


@provides()
def searchsorted(
    a: RawTensor, v: Operand, side: Any = "left", sorter: RawTensor | None = None
) -> RawTensor:
    return sorting.searchsorted(a, v, side=side, sorter=sorter)
