"""A PyTorch tensor's memory on the CPU: its order, and NumPy's view of it."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import numpy as np

from rawt import _dtypes
from rawt._dtypes import DType
from rawt._typing import Array


def memory_order(x: Array) -> list[int]:
    """The axes, outermost in memory first."""
    return sorted(range(x.ndim), key=x.stride, reverse=True)


def ends(x: Array) -> tuple[Any, Any]:
    """The least and greatest values. PyTorch's reduction is vectorised only without gaps."""
    least, greatest = (
        x if x.is_contiguous() else x.permute(memory_order(x)).contiguous()
    ).aminmax()
    return least.item(), greatest.item()


def borrowed(x: Array, dtype: DType) -> Array:
    """NumPy's view of a readable tensor; of bfloat16, its bits.

    `x.numpy()` would forbid the tensor's owner ever to resize it.
    """
    interface = {
        "version": 3,
        "data": (x.data_ptr(), False),
        "shape": tuple(x.shape),
        "strides": None if x.is_contiguous() else tuple([n * dtype.itemsize for n in x.stride()]),
        "typestr": f"={'u' if dtype is _dtypes.bfloat16 else dtype.kind}{dtype.itemsize}",
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=x))
