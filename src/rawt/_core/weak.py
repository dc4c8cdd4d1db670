"""Numbers that a trace holds in 0-d arrays, and that must still promote as numbers do.

`jit` does this to a function's Python floats, a loop to its index, and other libraries'
compilers to the sizes that they leave free.
"""

from __future__ import annotations

from rawt._config import settings
from rawt._core.base import RawTensor, new
from rawt._core.recording import RECORDINGS, recorder
from rawt._core.spec import Spec
from rawt._dtypes import DType, limits
from rawt._errors import BackendError
from rawt._typing import Array, Scalar


class WeakTensor(RawTensor):
    """Being a subclass, it fails the quick test `type(x) is RawTensor`."""

    __slots__ = ()


SAMPLES: dict[str, Scalar] = {"b": False, "i": 0, "u": 0, "f": 0.0, "c": 0j}


def weakened(t: RawTensor) -> RawTensor:
    tensor = object.__new__(WeakTensor)
    tensor._array, tensor._spec, tensor._access = t._array, t._spec, t._access
    if RECORDINGS and (scope := recorder.get()):
        scope.note(tensor)
    return tensor


def stand_in(operand: RawTensor | Scalar) -> RawTensor | Scalar:
    """For a weak tensor, a number that promotes as it does."""
    return SAMPLES[operand._spec.dtype.kind] if type(operand) is WeakTensor else operand


def settled(op: str, t: RawTensor, spec: Spec) -> RawTensor:
    """A weak tensor as an ordinary one of `spec`, whose kind is no lower than its own."""
    if t._spec.backend is not spec.backend and not spec.is_recorded:
        raise BackendError(
            f"{op}: a number traced by {t._spec.backend.name} meets a tensor on {spec.place}; "
            f"move that with to_backend({t._spec.backend.name!r})"
        )
    number = spec.memory.brought(t._array, spec.device)
    return new(_fitted(op, t._spec.dtype, number, spec), spec, t._access)


def _fitted(op: str, dtype: DType, number: Array, spec: Spec) -> Array:
    """As for a Python int, overflow is an error."""
    array = spec.cast(number)
    if not (dtype.kind in "iu" and spec.dtype.kind in "iu" and settings().check_values):
        return array
    (least, most), (low, high), own = limits(dtype), limits(spec.dtype), spec.to(dtype)
    if low <= least and most <= high:
        return array
    is_low = own.xp.less(number, own.constant(max(low, least)))
    is_high = own.xp.greater(number, own.constant(min(high, most)))
    error = OverflowError(
        f"{op}: an int does not fit {spec.dtype}; use a wider dtype or a smaller number"
    )
    return spec.tracing.guard(array, is_low | is_high, error)


def as_number_for(op: str, t: RawTensor, spec: Spec) -> RawTensor:
    """A weak tensor that is about to be cast to `spec`, which an int must fit."""
    are_whole = type(t) is WeakTensor and t._spec.dtype.kind in "iu" and spec.dtype.kind in "iu"
    return settled(op, t, spec if are_whole else spec.to(t._spec.dtype))
