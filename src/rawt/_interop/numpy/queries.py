"""Questions about shapes, dtypes and memory. They read no values, and give Python's answers."""

from __future__ import annotations

from typing import Any

import numpy as np

from rawt._core.base import RawTensor
from rawt._core.operands import tensor
from rawt._core.summing import terms
from rawt._core.views import link_of
from rawt._errors import BackendError
from rawt._interop.numpy.fallback import on_numpy
from rawt._interop.numpy.functions import provides
from rawt.shapes._arguments import as_axes


def stand_in(value: Any) -> Any:
    """For a tensor, a NumPy array of its shape and dtype that takes no memory."""
    if not isinstance(value, RawTensor):
        return value
    return np.broadcast_to(np.zeros((), value.dtype.dtype), value.shape)


@provides()
def shape(a: RawTensor) -> tuple[int, ...]:
    return a.shape


@provides()
def ndim(a: RawTensor) -> int:
    return a.ndim


@provides()
def size(a: RawTensor, axis: Any = None) -> int:
    return a.size if axis is None else terms(a.shape, as_axes("size", axis, a.shape))


@provides()
def iscomplexobj(x: RawTensor) -> bool:
    return x.dtype.kind == "c"


@provides()
def isrealobj(x: RawTensor) -> bool:
    return x.dtype.kind != "c"


def _of_dtypes(name: str) -> None:
    def blank(value: Any) -> Any:
        return np.empty(0, value.dtype.dtype) if isinstance(value, RawTensor) else value

    @provides(name)
    def answer(*args: Any, **kwargs: Any) -> Any:
        named = {key: blank(value) for key, value in kwargs.items()}
        return getattr(np, name)(*map(blank, args), **named)


for _name in ("result_type", "can_cast", "common_type"):
    _of_dtypes(_name)


def _may_share(a: RawTensor, b: RawTensor) -> bool:
    """Where arrays are immutable, views still share writes."""
    a, b = tensor("may_share_memory", a), tensor("may_share_memory", b)
    if not (a.size and b.size):
        return False
    if a._spec.shares_memory:
        return a._spec.memory.shares_cells(a._array, b._array)
    return a is b or link_of(a).family is (link_of(b).family or a)


def _of_memory(name: str) -> None:
    @provides(name)
    def answer(*args: Any, **kwargs: Any) -> Any:
        a, b = args[:2]
        if isinstance(a, RawTensor) and isinstance(b, RawTensor) and a.backend == b.backend:
            may_share = _may_share(a, b)
            if not may_share or a is b or (name == "may_share_memory" and len(args) == 2):
                return may_share
            if not a._spec.shares_memory:
                raise BackendError(
                    f"{name}: these are views of a tensor that has no memory to look at; call "
                    "may_share_memory with just the two"
                )
        given = [x.detach() if isinstance(x, RawTensor) else x for x in args]
        return on_numpy(getattr(np, name), given, kwargs)


for _name in ("shares_memory", "may_share_memory"):
    _of_memory(_name)
