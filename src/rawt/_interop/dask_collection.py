"""Dask's collection protocol, through which `dask.compute` and `dask.persist` take a tensor."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from rawt._core.base import MUTABLE, RawTensor, new
from rawt._core.operands import tensor
from rawt._core.spec import Spec
from rawt._interop.accommodations import is_tested_by_xarray


def _lazy_array(t: RawTensor, name: str) -> Any:
    if type(t._spec) is not Spec or t.backend != "dask":
        raise AttributeError(f"{name}: the tensor is not on Dask; move it with to_backend('dask')")
    return t.unwrap()


def forwarded(name: str) -> property:
    """An attribute of the Dask array. A tensor on another backend lacks it."""

    def read(t: RawTensor) -> Any:
        return getattr(_lazy_array(t, name), name)

    return property(read)


def graph(t: RawTensor) -> Callable[[], Any]:
    """Whatever has this is a collection."""
    if is_tested_by_xarray():
        raise AttributeError("__dask_graph__: a tensor is not a Dask array; use unwrap()")
    return _lazy_array(t, "__dask_graph__").__dask_graph__  # type: ignore[no-any-return]


def to_dask_array(t: RawTensor) -> Callable[[], Any]:
    """On Dask, a function that gives the array. `dask.array.asarray` calls it, and stays lazy."""
    return _lazy_array(t, "to_dask_array").copy  # type: ignore[no-any-return]


def _fresh(op: str, array: Any, access: int = MUTABLE) -> RawTensor:
    found = tensor(op, array)
    return new(found._array, found._spec, access)


def _computed(parts: Any, is_one_chunk: bool, finish: Callable[..., Any], *args: Any) -> RawTensor:
    """One chunk alone may come back as the very array that the graph holds."""
    values = finish(parts, *args)
    return _fresh("dask.compute", np.array(values, copy=True if is_one_chunk else None))


def _persisted(
    graph: Any, access: int, rebuild: Callable[..., Any], *args: Any, **options: Any
) -> RawTensor:
    return _fresh("dask.persist", rebuild(graph, *args, **options), access)


def postcompute(t: RawTensor) -> tuple[Any, ...]:
    array = _lazy_array(t, "dask.compute")
    finish, args = array.__dask_postcompute__()
    return _computed, (array.npartitions == 1, finish, *args)


def postpersist(t: RawTensor) -> tuple[Any, ...]:
    rebuild, args = _lazy_array(t, "dask.persist").__dask_postpersist__()
    return _persisted, (t._access, rebuild, *args)
