"""New arrays: those that take `like=`, the `*_like` functions, and ranges between tensors."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from rawt._config import settings
from rawt._core.base import RawTensor, new
from rawt._core.operands import unpack
from rawt._interop.numpy.arguments import (
    IN_DOUBLE,
    Operand,
    Unsupported,
    as_tensor,
    cast,
    guarded,
    inexact,
    only,
    place_of,
)
from rawt._interop.numpy.functions import provides
from rawt._typing import DTypeLike
from rawt.ops._shared.nested import contents_of
from rawt.ops._shared.viewing import is_row_major
from rawt.ops.creation import filling, grids, importing, ranges
from rawt.ops.elementwise.choosing import where
from rawt.ops.manipulation.reshaping import broadcast_arrays
from rawt.shapes._arguments import as_int, as_shape, require_choice
from rawt.shapes._basic import with_rank

_ORDERS = (None, "C", "F", "A", "K")


def _keywords(like: RawTensor, dtype: Any, device: Any) -> dict[str, Any]:
    return {"dtype": dtype, "backend": like.backend, "device": device or like._spec.device}


def _or_double(dtype: Any) -> Any:
    return settings().default_float or float if dtype is None else dtype


def _made(
    make: Callable[..., RawTensor], shape: Any, order: Any, dtype: Any, device: Any, like: RawTensor
) -> RawTensor:
    dtype = _or_double(dtype)
    if order == "F":
        return make(
            as_shape("numpy", shape)[::-1], dtype=dtype, device=device, like=like
        ).transpose()
    if order not in _ORDERS:
        require_choice("numpy", "order", order, _ORDERS)
    return make(shape, dtype=dtype, device=device, like=like)


def _blanks(name: str) -> None:
    make: Callable[..., RawTensor] = getattr(filling, name)
    make_like: Callable[..., RawTensor] = getattr(filling, f"{name}_like")

    @provides(name)
    def blank(
        shape: Any,
        dtype: DTypeLike = None,
        order: str = "C",
        *,
        device: Any = None,
        like: RawTensor,
    ) -> RawTensor:
        return _made(make, shape, order, dtype, device, like)

    @provides(f"{name}_like")
    def blank_like(
        a: RawTensor,
        dtype: DTypeLike = None,
        order: str = "K",
        subok: bool = True,
        shape: Any = None,
        *,
        device: Any = None,
    ) -> RawTensor:
        if dtype is shape is device is None and order == "K":
            return make_like(a)
        dtype = a.dtype if dtype is None else dtype
        return _made(make, a.shape if shape is None else shape, order, dtype, device, a)


for _name in ("empty", "zeros", "ones"):
    _blanks(_name)


@provides()
def full(
    shape: Any,
    fill_value: Operand,
    dtype: DTypeLike = None,
    order: str = "C",
    *,
    device: Any = None,
    like: RawTensor,
) -> RawTensor:
    if type(fill_value) in (bool, int, float):
        dtype = type(fill_value) if dtype is None and type(fill_value) is not float else dtype
        return _made(
            partial(filling.full, fill_value=fill_value), shape, order, dtype, device, like
        )
    values = cast(as_tensor(fill_value, like), dtype)
    result = _made(filling.empty, shape, order, values.dtype, device, like)
    result[...] = values
    return result


@provides()
def full_like(
    a: RawTensor,
    fill_value: Operand,
    dtype: DTypeLike = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Any = None,
) -> RawTensor:
    if (
        dtype is shape is device is None
        and order == "K"
        and a._spec.is_plain
        and type(fill_value) in (int, float)
    ):
        return filling.full_like(a, fill_value)
    shape, dtype = a.shape if shape is None else shape, a.dtype if dtype is None else dtype
    return full(shape, fill_value, dtype, order, device=device, like=a)


def copied(t: RawTensor) -> RawTensor:
    """In the layout that it has."""
    array, spec = unpack("copy", t)
    return new(spec.memory.copy_as_laid_out(array), spec)


def laid_out(t: RawTensor, order: Any, copy: bool | None) -> RawTensor:
    require_choice("numpy", "order", order, _ORDERS)
    if order == "F":
        return laid_out(t.transpose(), "C", copy).transpose()
    if order != "C":
        return copied(t) if copy else t
    if copy or not is_row_major(t):
        if copy is False:
            raise ValueError("numpy.asarray: that order needs a copy; pass copy=None")
        return t.clone()
    return t


@provides()
def array(
    object: Any,
    dtype: DTypeLike = None,
    *,
    copy: bool | None = True,
    order: Any = "K",
    subok: bool = False,
    ndmin: int = 0,
    like: RawTensor,
) -> RawTensor:
    t = asarray(object, dtype, order, copy=copy, like=like)
    return t.reshape(with_rank(t.shape, ndmin)) if ndmin > t.ndim else t


@provides("asarray", "asanyarray")
def asarray(
    a: Any,
    dtype: DTypeLike = None,
    order: Any = None,
    *,
    device: Any = None,
    copy: bool | None = None,
    like: RawTensor,
) -> RawTensor:
    if isinstance(a, list | tuple) and contents_of("numpy.asarray", a).has_arrays:
        a = as_tensor(a, like)
    with IN_DOUBLE:
        t = importing.asarray(a, copy=copy, **_keywords(like, dtype, device))
    return laid_out(t, order, False if copy is False else None)


@provides()
def ascontiguousarray(a: Any, dtype: DTypeLike = None, *, like: RawTensor) -> RawTensor:
    return array(a, dtype, copy=None, order="C", ndmin=1, like=like)


@provides()
def asfortranarray(a: Any, dtype: DTypeLike = None, *, like: RawTensor) -> RawTensor:
    return array(a, dtype, copy=None, order="F", ndmin=1, like=like)


@provides()
def copy(a: RawTensor, order: Any = "K", subok: bool = False) -> RawTensor:
    return copied(a) if order == "K" else laid_out(a, order, True)


@provides()
def astype(
    x: RawTensor, dtype: DTypeLike, /, *, copy: bool = True, device: Any = None
) -> RawTensor:
    return x.astype(dtype, copy=copy, device=device)


def _read_by_numpy(name: str) -> None:
    @provides(name)
    def read(*args: Any, like: RawTensor, **kwargs: Any) -> RawTensor:
        return importing.asarray(getattr(np, name)(*args, **kwargs), **place_of(like))


for _name in "frombuffer fromfile fromfunction fromiter fromstring genfromtxt loadtxt".split():
    _read_by_numpy(_name)


@provides()
def arange(
    start: Any = 0,
    stop: Any = None,
    step: Any = None,
    dtype: DTypeLike = None,
    *,
    device: Any = None,
    like: RawTensor,
) -> RawTensor:
    step = 1 if step is None else step
    if dtype is None and type(start) is type(step) is int and (stop is None or type(stop) is int):
        return ranges.arange(start, stop, step, dtype=int, device=device, like=like)
    with IN_DOUBLE:
        return ranges.arange(start, stop, step, **_keywords(like, dtype, device))


@provides()
def eye(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: DTypeLike = None,
    order: str = "C",
    *,
    device: Any = None,
    like: RawTensor,
) -> RawTensor:
    made = grids.eye(N, M, k=k, dtype=_or_double(dtype), device=device, like=like)
    return made if order == "C" else laid_out(made, order, None)


@provides()
def identity(n: int, dtype: DTypeLike = None, *, like: RawTensor) -> RawTensor:
    return eye(n, dtype=dtype, like=like)


@provides()
def tri(
    N: int, M: int | None = None, k: int = 0, dtype: DTypeLike = None, *, like: RawTensor
) -> RawTensor:
    return grids.tril(_made(filling.ones, (N, N if M is None else M), "C", dtype, None, like), k=k)


def _ends(start: Any, stop: Any, like: RawTensor) -> tuple[RawTensor, RawTensor]:
    with IN_DOUBLE:
        zero = filling.zeros_like(inexact(as_tensor(stop - start, like)))
        return zero + start, zero + stop


@provides()
def linspace(
    start: Operand,
    stop: Operand,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DTypeLike = None,
    axis: int = 0,
    *,
    device: Any = None,
    like: RawTensor,
) -> Any:
    only("device", device, None)
    (first, last), count = _ends(start, stop, like), as_int("linspace", "num", num, 0)
    intervals = count - 1 if endpoint else count
    places = ranges.arange(count, **place_of(like)).reshape((count,) + (1,) * first.ndim)
    step = (last - first) / max(intervals, 1)
    values = places * step + first
    if endpoint and count > 1:
        values = where(places == intervals, last, values)
    if dtype is not None and like._spec.request("linspace", dtype).dtype.kind in "iu":
        values = values.floor()
    values = cast(values.moveaxis(0, axis), dtype)
    return (values, step if intervals > 0 else step * np.nan) if retstep else values


@provides()
def logspace(
    start: Operand,
    stop: Operand,
    num: int = 50,
    endpoint: bool = True,
    base: Operand = 10.0,
    dtype: DTypeLike = None,
    axis: int = 0,
    *,
    like: RawTensor,
) -> RawTensor:
    if getattr(base, "ndim", 0):
        raise Unsupported("an array as the base")
    return cast(base ** linspace(start, stop, num, endpoint, axis=axis, like=like), dtype)


@provides()
def geomspace(
    start: Operand,
    stop: Operand,
    num: int = 50,
    endpoint: bool = True,
    dtype: DTypeLike = None,
    axis: int = 0,
    *,
    like: RawTensor,
) -> RawTensor:
    first, last = _ends(start, stop, like)
    only("the kind of the ends", first.dtype.kind, "f")
    error = ValueError("geomspace: the ends must not be 0; use linspace")
    sign = guarded(first, (first == 0) | (last == 0), error).sign()
    values = sign * logspace(
        (first * sign).log10(), (last * sign).log10(), num, endpoint, like=like
    )
    values[-1:] = last if endpoint else values[-1:]
    values[:1] = first
    return cast(values.moveaxis(0, axis), dtype)


@provides()
def meshgrid(
    *xi: RawTensor, copy: bool = True, sparse: bool = False, indexing: str = "xy"
) -> tuple[RawTensor, ...]:
    require_choice("meshgrid", "indexing", indexing, ("xy", "ij"))
    axes = list(range(len(xi)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    lines = tuple(
        x.reshape(tuple(x.size if i == axis else 1 for i in range(len(xi))))
        for x, axis in zip(xi, axes)
    )
    lines = lines if sparse else broadcast_arrays(*lines)
    return tuple(x.clone() for x in lines) if copy else lines
