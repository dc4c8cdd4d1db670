"""Wrapping the functions of xarray's that mistake a tensor or its dtype for NumPy's."""

from __future__ import annotations

from functools import wraps
from typing import Any

import numpy as np

from rawt._core.base import RawTensor
from rawt._dtypes import DType
from rawt.ops.elementwise.dtypes import isdtype


def _assign_by_axis(t: RawTensor, key: tuple[Any, ...], value: Any) -> None:
    """`key` has an int, a slice or a vector of indices for each axis."""
    is_kept = [isinstance(entry, slice | np.ndarray) for entry in key]
    view = t[tuple([slice(None) if kept else entry for entry, kept in zip(key, is_kept)])]
    rest = [entry for entry, kept in zip(key, is_kept) if kept]
    if sum(isinstance(entry, np.ndarray) for entry in rest) > 1:
        rest = list(np.ix_(*[np.arange(size)[entry] for size, entry in zip(view.shape, rest)]))
    view[tuple(rest)] = value


def register_writes() -> None:
    """xarray indexes each axis by itself.

    It reads from an Array API array in that way, but hands the same key to `__setitem__`, which
    pairs the indices up as NumPy does.
    """
    from xarray.core.indexing import ArrayApiIndexingAdapter as Adapter

    original = Adapter._oindex_set

    @wraps(original)
    def assign(self: Any, indexer: Any, value: Any) -> None:
        if isinstance(self.array, RawTensor):
            _assign_by_axis(self.array, indexer.tuple, value)
        else:
            original(self, indexer, value)

    Adapter._oindex_set = assign


def register_dtypes() -> None:
    """xarray finds a fill value only for NumPy's dtypes, and may ask NumPy for a dtype's kind."""
    from xarray.core import dtypes

    own_promote, own_test = dtypes.maybe_promote, dtypes.isdtype

    @wraps(own_promote)
    def promote(dtype: Any, *args: Any, **kwargs: Any) -> Any:
        return own_promote(dtype.dtype if type(dtype) is DType else dtype, *args, **kwargs)

    @wraps(own_test)
    def test(dtype: Any, kind: Any, *args: Any, **kwargs: Any) -> Any:
        if type(dtype) is DType:
            return isdtype(dtype, kind)
        return own_test(dtype, kind, *args, **kwargs)

    dtypes.maybe_promote, dtypes.isdtype = promote, test
