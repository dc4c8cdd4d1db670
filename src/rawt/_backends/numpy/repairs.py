"""NumPy's primitives. Most of its wrappers take longer than the work on a small array does."""

from __future__ import annotations

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import numpy as np

from rawt._backends.numpy import products, sums
from rawt._core.linalg_errors import translating
from rawt._core.primitives import Primitives, primitives
from rawt._typing import Array, Shape


def _reduction(ufunc: Any, result: Any = None) -> Callable[..., Array]:
    def reduce(x: Array, axis: Any = None, dtype: Any = result, keepdims: bool = False) -> Array:
        return ufunc.reduce(x, axis, dtype, None, keepdims)

    return reduce


def _take(x: Array, indices: Array, axis: int) -> Array:
    """NumPy's own first copies all of an array that is not contiguous."""
    if (x.flags.c_contiguous and x.flags.aligned) or 2 * indices.size > x.shape[axis]:
        return x.take(indices, axis)
    return np.ascontiguousarray(x[(*(slice(None),) * axis, indices)])


def _sort(x: Array, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    """array-api-compat would reverse the order of -0 and 0 in a descending sort."""
    result = (_flip(x, (axis,)) if descending else x).copy("K")
    result.sort(axis, "stable" if stable else None)
    return _flip(result, (axis,)).copy() if descending else result


def _argsort(x: Array, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    if not descending:
        return x.argsort(axis, "stable")
    return x.shape[axis] - 1 - _flip(_flip(x, (axis,)).argsort(axis, "stable"), (axis,))


def _flip(x: Array, axis: Shape) -> Array:
    key = [slice(None)] * x.ndim
    for one in axis:
        key[one] = slice(None, None, -1)
    return x[tuple(key)]


def _stack(arrays: list[Array], axis: int = 0) -> Array:
    key = (*(slice(None),) * axis, None)
    return np.concatenate([x[key] for x in arrays], axis)


def _diagonal(x: Array, offset: int = 0) -> Array:
    return x.diagonal(offset, -2, -1)


def is_ordinary(matrix: Array) -> bool:
    """For NumPy's elimination, which works in double precision."""
    if matrix.dtype.char in "fF":
        return True
    sizes = np.abs(matrix.diagonal(0, -2, -1))
    return bool(sizes.item(sizes.argmin()) > 1e-150) and products.is_moderate(matrix)


def repaired(library: Any) -> Primitives:
    return primitives(
        library,
        sum=sums.total,
        cumulative_sum=sums.running_total,
        prod=_reduction(np.multiply),
        max=_reduction(np.maximum),
        min=_reduction(np.minimum),
        all=_reduction(np.logical_and, np.bool_),
        any=_reduction(np.logical_or, np.bool_),
        cumulative_prod=np.multiply.accumulate,
        argmax=lambda x, axis: x.argmax(axis),
        argmin=lambda x, axis: x.argmin(axis),
        matmul=products.matmul,
        sign=np.sign,
        ceil=np.ceil,
        floor=np.floor,
        trunc=np.trunc,
        round=np.rint,
        zeros=np.zeros,
        empty=np.empty,
        full=np.full,
        arange=np.arange,
        astype=lambda x, dtype: x.astype(dtype),
        reshape=lambda x, shape: x.reshape(shape),
        permute_dims=lambda x, axes: x.transpose(axes),
        matrix_transpose=attrgetter("mT"),
        sort=_sort,
        argsort=_argsort,
        flip=_flip,
        stack=_stack,
        nonzero=lambda vector: vector.nonzero(),
        take=_take,
        linalg=translating(library.linalg, np.linalg.LinAlgError, diagonal=_diagonal),
    )
