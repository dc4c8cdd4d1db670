"""Diagonals, triangles and other matrices that are built from an array."""

from __future__ import annotations

from typing import Any

import numpy as np

from rawt._core.base import RawTensor
from rawt._interop.numpy.arguments import Out, as_tensor, read_only
from rawt._interop.numpy.functions import provides
from rawt._interop.numpy.queries import stand_in
from rawt._typing import DTypeLike
from rawt.ops.creation import grids
from rawt.ops.creation.filling import ones_like
from rawt.ops.elementwise.choosing import where
from rawt.ops.linalg import norms
from rawt.ops.manipulation.joining import stack
from rawt.shapes._arguments import as_int, require_rank


def _with_last(a: RawTensor, axis1: int, axis2: int) -> RawTensor:
    is_in_order = a.ndim == 2 and axis1 == 0 and axis2 == 1
    return a if is_in_order else a.moveaxis((axis1, axis2), (-2, -1))


@provides()
def diagonal(a: RawTensor, offset: int = 0, axis1: int = 0, axis2: int = 1) -> RawTensor:
    return read_only(norms.diagonal(_with_last(a, axis1, axis2), offset=offset))


@provides()
def trace(
    a: RawTensor,
    offset: int = 0,
    axis1: int = 0,
    axis2: int = 1,
    dtype: DTypeLike = None,
    out: Out = None,
) -> RawTensor:
    return norms.trace(_with_last(a, axis1, axis2), offset=offset, dtype=dtype)


@provides()
def diag(v: RawTensor, k: int = 0) -> RawTensor:
    if v.ndim != 1:
        require_rank("diag", v.shape, 2, 2)
        return diagonal(v, k)
    line = v.pad([(k, 0) if k > 0 else (0, -k)])  # each element in its column
    return where(grids.eye(len(line), k=k, dtype=bool, like=v), line, False)


@provides()
def diagflat(v: RawTensor, k: int = 0) -> RawTensor:
    return diag(v.flatten(), k)


@provides()
def tril(m: RawTensor, k: int = 0) -> RawTensor:
    return grids.tril(m.broadcast_to(m.shape * 2) if m.ndim == 1 else m, k=k)


@provides()
def triu(m: RawTensor, k: int = 0) -> RawTensor:
    return grids.triu(m.broadcast_to(m.shape * 2) if m.ndim == 1 else m, k=k)


@provides()
def vander(x: RawTensor, N: int | None = None, increasing: bool = False) -> RawTensor:
    require_rank("vander", x.shape, 1, 1)
    count = len(x) if N is None else as_int("vander", "N", N, 0)
    x = x if x.dtype.kind in "fc" else x.astype(int)
    powers = [ones_like(x)]
    while len(powers) < count:
        powers.append(powers[-1] * x)
    return stack(powers if increasing else powers[::-1], axis=1)[:, :count]


def _indices_from(name: str) -> None:
    @provides(name)
    def indices(arr: RawTensor, *args: Any, **kwargs: Any) -> tuple[RawTensor, ...]:
        found = getattr(np, name)(stand_in(arr), *args, **kwargs)
        return tuple(as_tensor(places, arr).clone() for places in found)


for _name in ("diag_indices_from", "tril_indices_from", "triu_indices_from"):
    _indices_from(_name)
