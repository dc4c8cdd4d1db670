"""The protocols through which NumPy reads a tensor's values."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from rawt import _dtypes
from rawt._core.base import RawTensor, new, renewed
from rawt._core.operands import carries_gradient, tensor
from rawt._core.recording import recorder
from rawt._core.spec import Spec
from rawt._errors import BackendError, TraceError
from rawt._interop.numpy.arguments import has_values
from rawt._program.tracing.scope import refusal
from rawt._program.tracing.tracer import FOR_BARE_TARGETS

_ASKED = "NumPy asks for a bare array"
_REMEDIES = (
    "write `bare @ t` for `bare.dot(t)`, np.stack for np.array of tensors, and pass like=x to "
    f"np.asarray; {FOR_BARE_TARGETS}"
)


def host_values(x: RawTensor, name: str, cause: str, remedy: str) -> Any:
    """The values for NumPy, unless that would lose a gradient or a trace, or copy from a GPU."""
    t = tensor(name, x)
    if t.device_type != "cpu":
        raise BackendError(
            f"{name}: {cause}, and the tensor is on {t._spec.place}; copy it with to_numpy(), "
            f"or {remedy}"
        )
    traced = f"{cause}, and NumPy cannot follow a tensor that is being traced or differentiated; "
    traced += remedy
    if t._spec.is_recorded and recorder.get():
        try:
            values = t.to_numpy()
        except TraceError:
            leaving = "; or detach() it to leave its gradient behind" * t._array.is_active
            raise refusal(name, traced + leaving) from None
        if (sample := t._array.sample) is not None:
            _require_no_gradient(new(sample, t._array.type.spec), name, cause, remedy)
        return values
    if not t._spec.is_recorded:
        _require_no_gradient(t, name, cause, remedy)
        if not has_values(t):
            raise TraceError(f"{name}: {traced}")
    return t.to_numpy()


def _require_no_gradient(t: RawTensor, name: str, cause: str, remedy: str) -> None:
    if carries_gradient(t):
        raise BackendError(
            f"{name}: {cause}, and this tensor has a gradient or is being traced, which NumPy and "
            f"SciPy cannot follow; {remedy}. To leave the gradient behind, call detach() or "
            "to_numpy()"
        )


def to_ndarray(x: RawTensor, dtype: Any = None, copy: bool | None = None) -> Any:
    if copy is False and not x._spec.memory.is_in_memory(x._array):
        raise ValueError(
            "numpy.asarray: a lazy tensor, or a lazily conjugated one, has no memory to share; "
            "pass copy=None"
        )
    return np.asarray(host_values(x, "numpy.asarray", _ASKED, _REMEDIES), dtype=dtype, copy=copy)


def _in_host_memory(op: str, x: RawTensor) -> Any:
    """NumPy's view of the cells. Consumers ask with `hasattr`, so it refuses by AttributeError."""
    if type(x._spec) is not Spec or x.device_type != "cpu":
        raise AttributeError(f"{op}: the tensor is not in the CPU's memory; pass to_numpy()")
    x = renewed(x)
    if not (x._spec.memory.is_in_memory(x._array) and x._spec.tracing.has_values(x._array)):
        raise AttributeError(f"{op}: a lazy or traced tensor has no memory; pass to_numpy()")
    return x.to_numpy()


def _described(op: str, x: RawTensor) -> Any:
    """Where these refuse, NumPy goes on to `__array__`, which says why or names bfloat16."""
    if x.dtype is _dtypes.bfloat16:
        raise AttributeError(f"{op}: it has no bfloat16; cast with astype(float32)")
    values = _in_host_memory(op, x)
    if carries_gradient(x):
        raise AttributeError(f"{op}: the tensor requires grad; pass detach()")
    return values


def array_interface(x: RawTensor, /) -> dict[str, Any]:
    values = _described("__array_interface__", x)
    # Without strides, Pillow would want a buffer, which a class cannot offer before Python 3.12.
    return {**values.__array_interface__, "strides": values.strides, "__ref": values}


def array_struct(x: RawTensor, /) -> Any:
    """NumPy asks for this first. Unlike the dict, it keeps memory alive that the tensor drops."""
    return _described("__array_struct__", x).__array_struct__


def strides(x: RawTensor, /) -> tuple[int, ...]:
    """The bytes from one element to the next along each axis, for a tensor in the CPU's memory."""
    return _in_host_memory("strides", x).strides  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Flags:
    c_contiguous: bool
    f_contiguous: bool
    aligned: bool
    writeable: bool

    @property
    def contiguous(self) -> bool:
        return self.c_contiguous

    def __getitem__(self, name: str) -> bool:
        short = {"C": "c_contiguous", "F": "f_contiguous", "A": "aligned", "W": "writeable"}
        return bool(getattr(self, short.get(name, name.lower())))


def flags(x: RawTensor, /) -> Flags:
    """NumPy's `c_contiguous`, `f_contiguous`, `aligned` and `writeable`, in the CPU's memory."""
    own = _in_host_memory("flags", x).flags
    return Flags(own.c_contiguous, own.f_contiguous, own.aligned, x.is_mutable)


def ctypes_handle(x: RawTensor, /) -> Any:
    """NumPy's `ctypes` object, whose `data` is the address of the elements. safetensors reads it.

    Only a row-major tensor in the CPU's memory has one. Nothing guards the address against writes.
    """
    values = _in_host_memory("ctypes", x)
    if not (values.flags.c_contiguous and values.dtype.isnative):
        raise AttributeError("ctypes: the tensor is not row-major in memory; pass clone()")
    return values.ctypes
