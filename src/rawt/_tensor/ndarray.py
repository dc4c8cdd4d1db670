"""The methods of NumPy's arrays, and their call forms.

The usual call goes straight to an op. One with NumPy's further options goes to NumPy's function of
that name, which comes back to rawt's translation of it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, Literal

import numpy as np

from rawt._core.base import Operand, RawTensor, TensorLike
from rawt._interop.numpy.arguments import require_cast
from rawt._interop.numpy.creation import laid_out
from rawt._interop.numpy.sorting import KINDS
from rawt._interop.numpy.writing import write_flat
from rawt._typing import Device, DTypeLike, Ints
from rawt.ops.elementwise import choosing, rounding
from rawt.ops.elementwise.casting import astype as cast_op
from rawt.ops.elementwise.casting import clone
from rawt.ops.indexing import gathering
from rawt.ops.manipulation import joining, reshaping
from rawt.ops.reductions import searching, sorting, totals
from rawt.ops.statistics import moments
from rawt.shapes._arguments import require_choice


def _numpys(name: str, *args: Any, **options: Any) -> RawTensor:
    given = {key: value for key, value in options.items() if value is not None}
    result: RawTensor = getattr(np, name)(*args, **given)
    return result


def numpys(name: str) -> Callable[..., RawTensor]:
    """The method that is NumPy's function, with the tensor as its first argument."""
    call = getattr(np, name)

    def method(self: RawTensor, /, *args: Any, **options: Any) -> Any:
        return call(self, *args, **options)

    method.__name__, method.__qualname__, method.__module__ = name, f"RawTensor.{name}", "rawt"
    method.__doc__ = f"As `ndarray.{name}`."
    return method


def sum(
    self: RawTensor,
    /,
    axis: Ints | None = None,
    dtype: DTypeLike = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
) -> RawTensor:
    """As `ndarray.sum`."""
    if out is initial is where is None:
        return totals.sum(self, axis=axis, dtype=dtype, keepdims=keepdims)
    return _numpys(
        "sum",
        self,
        axis=axis,
        dtype=dtype,
        out=out,
        keepdims=keepdims,
        initial=initial,
        where=where,
    )


def prod(
    self: RawTensor,
    /,
    axis: Ints | None = None,
    dtype: DTypeLike = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
) -> RawTensor:
    """As `ndarray.prod`."""
    if out is initial is where is None:
        return totals.prod(self, axis=axis, dtype=dtype, keepdims=keepdims)
    return _numpys(
        "prod",
        self,
        axis=axis,
        dtype=dtype,
        out=out,
        keepdims=keepdims,
        initial=initial,
        where=where,
    )


def max(
    self: RawTensor,
    /,
    axis: Ints | None = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
) -> RawTensor:
    """As `ndarray.max`."""
    if out is initial is where is None:
        return totals.max(self, axis=axis, keepdims=keepdims)
    return _numpys("max", self, axis=axis, out=out, keepdims=keepdims, initial=initial, where=where)


def min(
    self: RawTensor,
    /,
    axis: Ints | None = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = None,
) -> RawTensor:
    """As `ndarray.min`."""
    if out is initial is where is None:
        return totals.min(self, axis=axis, keepdims=keepdims)
    return _numpys("min", self, axis=axis, out=out, keepdims=keepdims, initial=initial, where=where)


def all(
    self: RawTensor,
    /,
    axis: Ints | None = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = None,
) -> RawTensor:
    """As `ndarray.all`."""
    if out is where is None:
        return totals.all(self, axis=axis, keepdims=keepdims)
    return _numpys("all", self, axis=axis, out=out, keepdims=keepdims, where=where)


def any(
    self: RawTensor,
    /,
    axis: Ints | None = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = None,
) -> RawTensor:
    """As `ndarray.any`."""
    if out is where is None:
        return totals.any(self, axis=axis, keepdims=keepdims)
    return _numpys("any", self, axis=axis, out=out, keepdims=keepdims, where=where)


def argmax(
    self: RawTensor, /, axis: int | None = None, out: Any = None, *, keepdims: bool = False
) -> RawTensor:
    """As `ndarray.argmax`."""
    if out is None:
        return searching.argmax(self, axis=axis, keepdims=keepdims)
    return _numpys("argmax", self, axis=axis, out=out, keepdims=keepdims)


def argmin(
    self: RawTensor, /, axis: int | None = None, out: Any = None, *, keepdims: bool = False
) -> RawTensor:
    """As `ndarray.argmin`."""
    if out is None:
        return searching.argmin(self, axis=axis, keepdims=keepdims)
    return _numpys("argmin", self, axis=axis, out=out, keepdims=keepdims)


def mean(
    self: RawTensor,
    /,
    axis: Ints | None = None,
    dtype: DTypeLike = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = None,
) -> RawTensor:
    """As `ndarray.mean`."""
    if dtype is out is where is None:
        return moments.mean(self, axis=axis, keepdims=keepdims)
    return _numpys("mean", self, axis=axis, dtype=dtype, out=out, keepdims=keepdims, where=where)


def var(
    self: RawTensor,
    /,
    axis: Ints | None = None,
    dtype: DTypeLike = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    correction: float = 0.0,
    where: Any = None,
    mean: Any = None,
) -> RawTensor:
    """As `ndarray.var`."""
    if dtype is out is where is mean is None:
        return moments.var(self, axis=axis, correction=correction, ddof=ddof, keepdims=keepdims)
    return _numpys(
        "var",
        self,
        axis=axis,
        dtype=dtype,
        out=out,
        ddof=ddof,
        correction=correction or None,
        keepdims=keepdims,
        where=where,
        mean=mean,
    )


def std(
    self: RawTensor,
    /,
    axis: Ints | None = None,
    dtype: DTypeLike = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    correction: float = 0.0,
    where: Any = None,
    mean: Any = None,
) -> RawTensor:
    """As `ndarray.std`."""
    if dtype is out is where is mean is None:
        return moments.std(self, axis=axis, correction=correction, ddof=ddof, keepdims=keepdims)
    return _numpys(
        "std",
        self,
        axis=axis,
        dtype=dtype,
        out=out,
        ddof=ddof,
        correction=correction or None,
        keepdims=keepdims,
        where=where,
        mean=mean,
    )


def _to_sort(t: RawTensor, axis: int | None, kind: str | None, order: Any) -> tuple[RawTensor, int]:
    """Every sort is stable, which any `kind` allows. A tensor has no fields to `order` by."""
    if kind is not None or order is not None:
        require_choice("sort", "kind", kind, (None, *KINDS))
        require_choice("sort", "order", order, (None,))
    return (t.flatten(), 0) if axis is None else (t, axis)


def sort(
    self: RawTensor,
    /,
    axis: int | None = -1,
    kind: str | None = None,
    order: Any = None,
    *,
    descending: bool = False,
    stable: bool = True,
) -> RawTensor:
    """A sorted copy, as from `rawt.sort`. Unlike NumPy's method, it changes nothing."""
    t, axis = _to_sort(self, axis, kind, order)
    return sorting.sort(t, axis=axis, descending=descending, stable=stable)


def argsort(
    self: RawTensor,
    /,
    axis: int | None = -1,
    kind: str | None = None,
    order: Any = None,
    *,
    descending: bool = False,
    stable: bool = True,
) -> RawTensor:
    """As `ndarray.argsort`."""
    t, axis = _to_sort(self, axis, kind, order)
    return sorting.argsort(t, axis=axis, descending=descending, stable=stable)


def reshape(
    self: RawTensor, /, shape: Any, *sizes: int, order: str = "C", copy: bool | None = None
) -> RawTensor:
    """As `ndarray.reshape`: the sizes may come one by one."""
    if sizes:
        shape = (shape, *sizes)
    if order == "C":
        return reshaping.reshape(self, shape, copy=copy)
    return _numpys("reshape", self, shape, order, copy=copy)


def flatten(
    self: RawTensor,
    /,
    start_axis: int | str = 0,
    end_axis: int = -1,
    *,
    order: Literal["C", "F"] = "C",
) -> RawTensor:
    """As `rawt.flatten`, so a view where it can be. With the order first, it is NumPy's copy."""
    if isinstance(start_axis, str):
        return _numpys("ravel", self, start_axis).clone()
    return reshaping.flatten(self, start_axis, end_axis, order=order)


def astype(
    self: RawTensor,
    /,
    dtype: DTypeLike,
    order: str = "K",
    casting: str = "unsafe",
    subok: bool = True,
    copy: bool = True,
    *,
    device: Device = None,
) -> RawTensor:
    """As `ndarray.astype`, with the casts of `rawt.astype`."""
    if casting != "unsafe":
        require_cast(self, dtype, casting)
    result = cast_op(self, dtype, copy=copy, device=device)
    return result if order == "K" else laid_out(result, order, None)


def copy(self: RawTensor, /, order: str = "C") -> RawTensor:
    """As `ndarray.copy`."""
    return clone(self) if order == "C" else laid_out(self, order, True)


def clip(
    self: RawTensor, /, min: Operand | None = None, max: Operand | None = None, out: Any = None
) -> RawTensor:
    """As `rawt.clip`, which keeps the dtype, with NumPy's `out`."""
    return choosing.clip(self, min, max) if out is None else _numpys("clip", self, min, max, out)


def round(self: RawTensor, /, decimals: int = 0, out: Any = None) -> RawTensor:
    """As `ndarray.round`."""
    return rounding.round(self, decimals) if out is None else _numpys("round", self, decimals, out)


def take(
    self: RawTensor, /, indices: Any, axis: int | None = None, out: Any = None, mode: str = "raise"
) -> RawTensor:
    """As `ndarray.take`."""
    is_plain = isinstance(indices, RawTensor) and (axis is not None or self.ndim == 1)
    if is_plain and out is None and mode == "raise":
        return gathering.take(self, indices, axis=axis)
    return _numpys("take", self, indices, axis, out, mode)


def repeat(self: RawTensor, /, repeats: Any, axis: int | None = None) -> RawTensor:
    """As `ndarray.repeat`."""
    if isinstance(repeats, list | tuple | np.ndarray):
        return _numpys("repeat", self, repeats, axis)
    return joining.repeat(self, repeats, axis=axis)


def searchsorted(
    self: RawTensor,
    /,
    v: Any,
    side: Literal["left", "right"] = "left",
    sorter: TensorLike | None = None,
) -> RawTensor:
    """As `ndarray.searchsorted`."""
    if sorter is not None:
        return _numpys("searchsorted", self, v, side, sorter)
    return sorting.searchsorted(self, v, side=side, sorter=sorter)


def compress(
    self: RawTensor, /, condition: Any, axis: int | None = None, out: Any = None
) -> RawTensor:
    """As `ndarray.compress`."""
    return _numpys("compress", condition, self, axis, out)


def fill(self: RawTensor, /, value: Operand) -> None:
    """As `ndarray.fill`, for a value that the dtype holds."""
    self.fill_(value)


def partition(self: RawTensor, /, kth: Ints, axis: int = -1, *args: Any, **options: Any) -> None:
    """As `ndarray.partition`, in place."""
    self[...] = _numpys("partition", self, kth, axis, *args, **options)


class Flat:
    """The elements in row-major order, to be read, written and iterated over."""

    def __init__(self, t: RawTensor) -> None:
        self.base = t

    def __len__(self) -> int:
        return self.base.size

    def __iter__(self) -> Iterator[RawTensor]:
        return iter(self.copy())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(self.copy(), dtype)

    def __getitem__(self, key: Any) -> RawTensor:
        return self.base.flatten()[key].clone()

    def __setitem__(self, key: Any, values: Any) -> None:
        write_flat(self.base, key, values)

    def copy(self) -> RawTensor:
        return self.base.flatten().clone()
