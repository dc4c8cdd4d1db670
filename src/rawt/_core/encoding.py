"""Values as bytes, for pickles and hashes. docs/stored-data.md has the formats."""

from __future__ import annotations

import hashlib
import struct

import numpy as np

from rawt import _dtypes
from rawt._core.memory import HostArray
from rawt._dtypes import DType
from rawt._typing import Shape


def encoded(host: HostArray, dtype: DType) -> HostArray:
    """A result of `values_of` as little-endian row-major bytes of `dtype`; a view if it is that."""
    if dtype is _dtypes.bfloat16:
        host = (host.view(np.uint32) >> 16).astype(np.uint16)
    return np.ascontiguousarray(host, host.dtype.newbyteorder("<")).reshape(-1).view(np.uint8)


def decode(data: memoryview, dtype: DType, shape: Shape, copy: bool) -> HostArray:
    """The inverse of `encoded`."""
    if dtype is _dtypes.bfloat16:
        return (np.frombuffer(data, "<u2").astype(np.uint32) << 16).view(np.float32).reshape(shape)
    stored = np.frombuffer(data, dtype.dtype.newbyteorder("<"))
    return stored.astype(dtype.dtype, copy=copy).reshape(shape)


def content_hash(host: HostArray, dtype: DType) -> int:
    """The encoding is fixed for good: docs/stored-data.md specifies it."""
    header = dtype.name.encode() + b"\0" + struct.pack(f"<{host.ndim + 1}Q", host.ndim, *host.shape)
    digest = hashlib.blake2b(header, digest_size=8)
    flat = np.ascontiguousarray(host, host.dtype.newbyteorder("=")).reshape(-1)
    if dtype.kind == "b":
        flat = flat.view(np.uint8) != 0
    elif dtype.kind in "fc":
        flat = flat.view(flat.real.dtype).copy()
        with np.errstate(all="ignore"):
            flat[flat == 0] = 0
            flat[np.isnan(flat)] = np.nan
    digest.update(encoded(flat, dtype).data)
    return int.from_bytes(digest.digest(), "little")
