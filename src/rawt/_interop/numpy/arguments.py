"""From NumPy's loose arguments to tensors and dtypes, and from a result to `out=`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from rawt import _dtypes
from rawt._config import overridden, settings
from rawt._core.base import FROZEN, RawTensor, new
from rawt._core.operands import beside, find_tensor, tensor, unpack
from rawt._core.recording import recorder
from rawt._core.weak import WeakTensor
from rawt._core.writing import require_mutable
from rawt._errors import DTypeError, ShapeError
from rawt.ops._shared.nested import contents_of
from rawt.ops.creation.importing import asarray
from rawt.ops.manipulation.joining import stack
from rawt.shapes._arguments import as_axis
from rawt.shapes._sizes import is_symbolic

# A translation's annotations say how its arguments are read. `RawTensor` takes any array-like.
Floats: TypeAlias = RawTensor  # and the call runs IN_DOUBLE unless it holds floats
Indices: TypeAlias = RawTensor  # and an empty list holds ints
Target: TypeAlias = RawTensor  # is written, so it must be a tensor already
Tensors: TypeAlias = list[RawTensor]
Operand: TypeAlias = Any  # an array-like, or a number that stays one
Out: TypeAlias = None  # the translation never sees it: its result is stored there

IN_DOUBLE = overridden({"namespace_float": "float64", "inferred_float": None})
BARE_WRITE = "a write to a bare array"
_OP = "numpy"


class Unsupported(Exception):
    """A translation does not provide this call, which the message describes."""


def only(name: str, value: Any, *provided: Any) -> None:
    if not any(value is one or (type(value) is type(one) and value == one) for one in provided):
        raise Unsupported(f"{name}={value!r}")


def gives_doubles(t: RawTensor) -> bool:
    """Whether an op on `t` needs no IN_DOUBLE, which takes longer to enter than a small op."""
    dtype = t._spec.dtype
    return dtype.kind in "fc" or (dtype.itemsize >= 4 and settings().inferred_float is None)


def place_of(like: RawTensor) -> dict[str, Any]:
    """The keywords that put a new tensor beside another, without its dtype."""
    return {"backend": like.backend, "device": like._spec.device}


def as_tensor(value: Any, like: RawTensor) -> RawTensor:
    if type(value) is RawTensor:
        return value
    if isinstance(value, np.ndarray):
        return tensor(_OP, beside(_OP, value, tensor(_OP, like)._spec))
    if isinstance(value, np.poly1d):
        raise Unsupported("a poly1d")
    if isinstance(value, list | tuple):
        if contents_of(_OP, value).has_arrays:
            return stack([as_tensor(item, like) for item in value])
    elif type(value) is not WeakTensor and (found := find_tensor(_OP, value)) is not None:
        return found
    with IN_DOUBLE:
        return asarray(value, **place_of(like))


def is_number(value: object) -> bool:
    return type(value) is WeakTensor or is_symbolic(value) or _dtypes.as_scalar(value) is not None


def as_operand(value: Any, like: RawTensor) -> Any:
    return value if type(value) is RawTensor or is_number(value) else as_tensor(value, like)


def as_indices(value: Any, like: RawTensor) -> RawTensor:
    t = as_tensor(value, like)
    return t if t.dtype.kind in "iu" or (t.size and t.dtype.kind != "b") else t.astype(int)


def _as_target(value: Any, like: RawTensor) -> RawTensor:
    if not isinstance(value, RawTensor):
        raise Unsupported(BARE_WRITE)
    return value


def _as_tensors(values: Any, like: RawTensor) -> list[RawTensor]:
    return [x if type(x) is RawTensor else as_tensor(x, like) for x in values]


READERS: dict[str, Callable[[Any, RawTensor], Any]] = {
    "RawTensor": as_tensor,
    "Floats": as_tensor,
    "Indices": as_indices,
    "Target": _as_target,
    "Tensors": _as_tensors,
    "Operand": as_operand,
}


def along_axis(op: str, t: RawTensor, axis: int | None) -> tuple[RawTensor, int]:
    """With no axis, NumPy works on the flattened array."""
    return (t.flatten(), 0) if axis is None else (t, as_axis(op, axis, t.shape))


def on_host(value: Any) -> Any:
    """An argument that decides a shape, as a NumPy array. A record is tied to its values."""
    if isinstance(value, RawTensor):
        return value.to_numpy()
    if isinstance(value, np.ndarray) and (scope := recorder.get()):
        scope.pin_array(value)
    return np.asarray(value)


def has_values(t: RawTensor) -> bool:
    """Whether a result may depend on the values of `t` for its type or its shape."""
    scope = recorder.get()
    if scope is not None:
        return scope.can_read
    return t._spec.memory.is_lazy or t._spec.tracing.has_values(t._array)


def inexact(t: RawTensor) -> RawTensor:
    return t if t.dtype.kind in "fc" else t.astype(t._spec.floating.dtype)


def cast(t: RawTensor, dtype: Any, casting: str = "unsafe") -> RawTensor:
    """`t` itself if it has that dtype, or if that is None."""
    if dtype is None:
        return t
    if casting != "unsafe":
        require_cast(t, dtype, casting)
    return t.astype(dtype, copy=False)


def as_kind(value: Any, like: RawTensor, dtype: _dtypes.DType, casting: str) -> RawTensor:
    """`cast` for any array-like. A Python number needs only to be of a kind that `dtype` holds."""
    kind = _dtypes.SCALAR_KINDS.get(type(value))
    if kind and _dtypes.KIND_RANK[kind] <= _dtypes.KIND_RANK[dtype.kind]:
        return asarray(value, dtype=dtype, **place_of(like))
    return cast(as_tensor(value, like), dtype, casting)


def require_cast(t: RawTensor, dtype: Any, casting: str) -> None:
    wanted = t._spec.request("astype", dtype).dtype
    if not np.can_cast(t.dtype.dtype, wanted.dtype, casting):  # type: ignore[arg-type]
        raise DTypeError(
            f"astype: {t.dtype} cannot be cast to {wanted} under casting={casting!r}; pass "
            "casting='unsafe', or a wider dtype"
        )


def read_only(t: RawTensor) -> RawTensor:
    """For a copy where NumPy gives a view: a write raises, where it would be lost."""
    t._access = max(t._access, FROZEN)
    return t


def require_out(name: str, out: Any) -> None:
    if not isinstance(out, RawTensor):
        raise Unsupported(BARE_WRITE)
    require_mutable(name, out)


def stored(name: str, out: RawTensor, result: RawTensor) -> RawTensor:
    if result.shape != out.shape:
        raise ShapeError(f"{name}: out has shape {out.shape}; give it the result's, {result.shape}")
    out[...] = result
    return out


def guarded(t: RawTensor, is_bad: RawTensor, error: Exception) -> RawTensor:
    """`t`, after a value check that also holds in a recorded or a lazy program."""
    if not settings().check_values:
        return t
    array, spec = unpack(_OP, t)
    return new(spec.tracing.guard(array, is_bad._array, error), spec)
