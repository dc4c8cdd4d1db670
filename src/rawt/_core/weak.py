"""Numbers that a trace holds in 0-d arrays, and that must still promote as numbers do.

JAX does this to a function's Python arguments, and every compiler to the sizes that it leaves free.
"""

from __future__ import annotations

from rawt._backends.spec import Spec
from rawt._core.base import RawTensor, new
from rawt._errors import BackendError
from rawt._typing import Scalar


class WeakTensor(RawTensor):
    """Being a subclass, it fails the quick test `type(x) is RawTensor`."""

    __slots__ = ()


SAMPLES: dict[str, Scalar] = {"b": False, "i": 0, "u": 0, "f": 0.0, "c": 0j}


def weakened(t: RawTensor) -> RawTensor:
    tensor = object.__new__(WeakTensor)
    tensor._array, tensor._spec, tensor._access = t._array, t._spec, t._access
    return tensor


def stand_in(operand: RawTensor | Scalar) -> RawTensor | Scalar:
    """For a weak tensor, a number that promotes as it does."""
    return SAMPLES[operand._spec.dtype.kind] if type(operand) is WeakTensor else operand


def settled(op: str, t: RawTensor, spec: Spec) -> RawTensor:
    """A weak tensor as an ordinary one of `spec`, whose kind is no lower than its own."""
    if t._spec.backend is not spec.backend:
        raise BackendError(
            f"{op}: a number traced by {t._spec.backend.name} meets a tensor on {spec.place}; "
            f"move that with to_backend({t._spec.backend.name!r})"
        )
    return new(spec.cast(spec.backend.brought(t._array, spec.device)), spec, t._access)
