"""Places where other code takes a tensor for another kind of array, and no protocol will do.

Each is known by who called, which is looked up only on a path that ordinary calls never take.
"""

from __future__ import annotations

import threading
from types import CodeType

import numpy as np

from rawt._backends import host
from rawt._core.base import RawTensor
from rawt._errors import DTypeError, ShapeError, caller
from rawt.ops.creation.moving import as_number, only_value


def is_mixed_by_dask(chunk: RawTensor, other: object) -> bool:
    """For a variance, Dask takes NumPy's mean of a chunk and then subtracts it from the chunk."""
    is_on_host = host.is_host_array(other) and chunk.device_type == "cpu"
    return is_on_host and caller().f_globals.get("__name__") == "dask.array.reductions"


def is_tested_by_xarray() -> bool:
    """xarray takes any Dask collection for a Dask array, and then calls that class's methods."""
    frame = caller()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("dask."):
        frame = frame.f_back
    return bool(frame.f_globals.get("__name__", "").startswith("xarray."))


def truth(self: RawTensor) -> bool:
    """`np.testing.assert_equal` takes two tensors for scalars. It passes if this answers True."""
    try:
        return bool(only_value("bool", self))
    except ShapeError:
        frame = caller()
        module, function = frame.f_globals.get("__name__", ""), frame.f_code.co_name
        if not (module.startswith("numpy.testing.") and function == "assert_equal"):
            raise
    actual, desired = (np.asarray(frame.f_locals[name]) for name in ("actual", "desired"))
    np.testing.assert_array_equal(actual, desired, frame.f_locals["err_msg"])
    return True


# `bytearray(t)` tries `t` as a size, as a buffer, and then as an iterable of bytes. A tensor cannot
# be a buffer: Python 3.11 has no hook for it, and `torch.asarray` would read any dtype as float32.


class _Refused(threading.local):
    size: tuple[int, CodeType, int] | None = None  # the tensor, and the instruction that asked


_refused = _Refused()


def index(self: RawTensor) -> int:
    try:
        return int(as_number("index", self, "iu"))
    except DTypeError:
        if "bytearray" in (frame := caller()).f_code.co_names:
            _refused.size = id(self), frame.f_code, frame.f_lasti
        raise


def is_iterated_by_bytearray(t: RawTensor) -> bool:
    """Whether the call that was just refused `t` as a size now wants its items."""
    size, _refused.size = _refused.size, None
    return size is not None and size == (id(t), (frame := caller()).f_code, frame.f_lasti)
