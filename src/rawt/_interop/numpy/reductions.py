"""Sums, products, extremes and running totals, with their forms that skip NaN."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rawt import _dtypes
from rawt._core.base import RawTensor
from rawt._interop.numpy.arguments import Operand, Out, as_tensor, cast, guarded, only
from rawt._interop.numpy.functions import provides
from rawt._typing import DTypeLike
from rawt.ops.elementwise import choosing
from rawt.ops.elementwise.choosing import where as select
from rawt.ops.reductions import searching, totals
from rawt.ops.statistics import skipping
from rawt.shapes._arguments import as_axes
from rawt.shapes._basic import reduced, require_broadcast


def masked(a: RawTensor, where: RawTensor | None, others: Any) -> RawTensor:
    if where is None:
        return a
    only("the dtype of where", where.dtype.name, "bool")
    require_broadcast("where", where.shape, a.shape)
    return select(where, a, others)


def _starting(initial: Any, result: RawTensor) -> RawTensor:
    return cast(as_tensor(initial, result), result.dtype)


def _without_nan(a: RawTensor, value: int) -> RawTensor:
    return select(a.isnan(), value, a) if a.dtype.kind in "fc" else a


@provides()
def sum(
    a: RawTensor,
    axis: Any = None,
    dtype: DTypeLike = None,
    out: Out = None,
    keepdims: bool = False,
    initial: Operand = None,
    where: RawTensor | None = None,
) -> RawTensor:
    a = a if where is None else masked(a, where, False)
    total = totals.sum(a, axis=axis, dtype=dtype, keepdims=keepdims)
    return total if initial is None else total + _starting(initial, total)


@provides()
def prod(
    a: RawTensor,
    axis: Any = None,
    dtype: DTypeLike = None,
    out: Out = None,
    keepdims: bool = False,
    initial: Operand = None,
    where: RawTensor | None = None,
) -> RawTensor:
    a = a if where is None else masked(a, where, True)
    total = totals.prod(a, axis=axis, dtype=dtype, keepdims=keepdims)
    return total if initial is None else total * _starting(initial, total)


@provides()
def nansum(
    a: RawTensor,
    axis: Any = None,
    dtype: DTypeLike = None,
    out: Out = None,
    keepdims: bool = False,
    initial: Operand = None,
    where: RawTensor | None = None,
) -> RawTensor:
    total = skipping.nansum(masked(a, where, False), axis, dtype=dtype, keepdims=keepdims)
    return total if initial is None else total + _starting(initial, total)


@provides()
def nanprod(
    a: RawTensor,
    axis: Any = None,
    dtype: DTypeLike = None,
    out: Out = None,
    keepdims: bool = False,
    initial: Operand = None,
    where: RawTensor | None = None,
) -> RawTensor:
    return prod(_without_nan(a, 1), axis, dtype, None, keepdims, initial, where)


def _extreme(
    names: str, find: Callable[..., RawTensor], choose: Callable[..., RawTensor]
) -> Callable[..., RawTensor]:
    @provides(*names.split())
    def extreme(
        a: RawTensor,
        axis: Any = None,
        out: Out = None,
        keepdims: bool = False,
        initial: Operand = None,
        where: RawTensor | None = None,
    ) -> RawTensor:
        if initial is None:
            if where is not None:
                raise ValueError(
                    f"{find.__name__}: where needs a value to start from; pass initial"
                )
            return find(a, axis=axis, keepdims=keepdims)
        start = _starting(initial, a)
        if a.size:
            return choose(find(masked(a, where, start), axis=axis, keepdims=keepdims), start)
        shape = reduced(a.shape, as_axes(find.__name__, axis, a.shape), keepdims)
        return start.broadcast_to(shape).clone()

    return extreme


max = _extreme("max amax", totals.max, choosing.maximum)
min = _extreme("min amin", totals.min, choosing.minimum)
_extreme("nanmax", skipping.nanmax, choosing.fmax)
_extreme("nanmin", skipping.nanmin, choosing.fmin)


@provides()
def ptp(a: RawTensor, axis: Any = None, out: Out = None, keepdims: bool = False) -> RawTensor:
    return max(a, axis, None, keepdims) - min(a, axis, None, keepdims)


@provides()
def all(
    a: RawTensor,
    axis: Any = None,
    out: Out = None,
    keepdims: bool = False,
    *,
    where: RawTensor | None = None,
) -> RawTensor:
    return totals.all(a if where is None else masked(a, where, True), axis=axis, keepdims=keepdims)


@provides()
def any(
    a: RawTensor,
    axis: Any = None,
    out: Out = None,
    keepdims: bool = False,
    *,
    where: RawTensor | None = None,
) -> RawTensor:
    return totals.any(a if where is None else masked(a, where, False), axis=axis, keepdims=keepdims)


@provides()
def count_nonzero(a: RawTensor, axis: Any = None, *, keepdims: bool = False) -> RawTensor:
    return totals.count_nonzero(a, axis=axis, keepdims=keepdims)


def _searches(find: Callable[..., RawTensor], worst: int) -> None:
    name = find.__name__

    @provides(name)
    def search(
        a: RawTensor, axis: int | None = None, out: Out = None, *, keepdims: bool = False
    ) -> RawTensor:
        return find(a, axis=axis, keepdims=keepdims)

    @provides(f"nan{name}")
    def skipping_nan(
        a: RawTensor, axis: int | None = None, out: Out = None, *, keepdims: bool = False
    ) -> RawTensor:
        if a.dtype.kind != "f":
            return find(a, axis=axis, keepdims=keepdims)
        gaps, error = a.isnan(), ValueError(f"nan{name}: a lane holds only NaN; leave it out")
        found = find(
            select(gaps, _dtypes.extremes(a.dtype)[worst], a), axis=axis, keepdims=keepdims
        )
        return guarded(found, gaps.all(axis=axis, keepdims=keepdims), error)


_searches(searching.argmax, 0)
_searches(searching.argmin, 1)


def _running(total: Callable[..., RawTensor], identity: int) -> Callable[..., RawTensor]:
    short = total.__name__.replace("ulative_", "")

    @provides(total.__name__)
    def standard(
        x: RawTensor,
        /,
        *,
        axis: int | None = None,
        dtype: DTypeLike = None,
        out: Out = None,
        include_initial: bool = False,
    ) -> RawTensor:
        x = x if x.ndim else x[None]
        return total(x, axis=axis, dtype=dtype, include_initial=include_initial)

    @provides(short)
    def running(
        a: RawTensor, axis: int | None = None, dtype: DTypeLike = None, out: Out = None
    ) -> RawTensor:
        is_whole = (axis is None and a.ndim > 1) or not a.ndim
        return total(a.flatten() if is_whole else a, axis=axis, dtype=dtype)

    @provides(f"nan{short}")
    def skipping_nan(
        a: RawTensor, axis: int | None = None, dtype: DTypeLike = None, out: Out = None
    ) -> RawTensor:
        return running(_without_nan(a, identity), axis, dtype)

    return running


cumsum = _running(totals.cumulative_sum, 0)
cumprod = _running(totals.cumulative_prod, 1)
