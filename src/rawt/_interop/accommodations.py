"""Places where other code takes a tensor for another kind of array, and no protocol will do.

Each is known by who called, which is looked up only on a path that ordinary calls never take.
"""

from __future__ import annotations

import threading
from types import CodeType, FrameType

import numpy as np

from rawt._core.base import RawTensor
from rawt._errors import DTypeError, caller
from rawt.ops.creation.moving import as_number, only_value


def is_tested_by_xarray() -> bool:
    """xarray takes any Dask collection for a Dask array, and then calls that class's methods."""
    frame = caller()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("dask."):
        frame = frame.f_back
    return bool(frame.f_globals.get("__name__", "").startswith("xarray."))


def truth(self: RawTensor) -> bool:
    """`np.testing.assert_equal` takes two tensors for scalars. It passes if this answers True."""
    if self._array.ndim and (frame := caller()).f_code.co_name == "assert_equal":
        given = frame.f_locals
        if frame.f_globals.get("__name__", "").startswith("numpy.testing."):
            actual, desired = (np.asarray(given[name]) for name in ("actual", "desired"))
            np.testing.assert_array_equal(actual, desired, given["err_msg"], strict=given["strict"])
            return True
    return bool(only_value("bool", self))


class _Refused(threading.local):
    """A function in C tries one protocol after another, within one instruction of its caller."""

    last: tuple[str, int, CodeType, int] | None = None


_refused = _Refused()


def note_refusal(protocol: str, t: RawTensor) -> None:
    _refused.last = protocol, id(t), (frame := caller()).f_code, frame.f_lasti


def _was_just_refused(protocol: str, t: RawTensor, frame: FrameType | None) -> bool:
    last, _refused.last = _refused.last, None
    return frame is not None and last == (protocol, id(t), frame.f_code, frame.f_lasti)


def is_converted_by_torch(t: RawTensor) -> bool:
    """`torch.as_tensor` and its like try CUDA's interface, and then call `torch.from_dlpack`."""
    frame = caller()
    is_torch = frame.f_globals.get("__name__") == "torch.utils.dlpack"
    return is_torch and _was_just_refused("__cuda_array_interface__", t, frame.f_back)


def index(self: RawTensor) -> int:
    try:
        return int(as_number("index", self, "iu"))
    except DTypeError:
        note_refusal("__index__", self)
        raise


def is_iterated_by_bytearray(t: RawTensor) -> bool:
    """`bytearray` tries a tensor as a size, as a buffer, and then as an iterable of bytes.

    It cannot be a buffer: Python 3.11 has no hook for that, and `torch.asarray` would read any
    dtype as float32.
    """
    if _refused.last is None or not _was_just_refused("__index__", t, frame := caller()):
        return False
    return "bytearray" in frame.f_code.co_names or any(
        value is bytearray
        for scope in (frame.f_locals, frame.f_globals)
        for value in scope.values()
    )
