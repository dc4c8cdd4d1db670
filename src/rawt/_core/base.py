"""The tensor's slots, and its one constructor."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, TypeAlias, TypeVar

from rawt._backends import Spec
from rawt._core.slips import WithoutSlips
from rawt._typing import Array, Scalar, SupportsArray

__all__ = ["RawTensor"]

MUTABLE: Final = 0
FROZEN: Final = 1  # `set_mutable` can lift this
BROADCAST: Final = 2  # it cannot lift this

if TYPE_CHECKING:
    from rawt._tensor.methods import RawTensor
else:
    # The ops need the class, and its methods are the ops: `completing` adds them afterwards.
    class RawTensor(WithoutSlips):
        __slots__ = ("__weakref__", "_access", "_array", "_link", "_spec")


TensorLike: TypeAlias = RawTensor | SupportsArray
Operand: TypeAlias = TensorLike | Scalar

_Class = TypeVar("_Class", bound=type)
_allocate = object.__new__


def completing(methods: _Class) -> _Class:
    """Give RawTensor the members of a class, and put it in that class's place."""
    for name, member in vars(methods).items():
        if name not in ("__dict__", "__weakref__"):
            setattr(RawTensor, name, member)
    return RawTensor  # type: ignore[return-value]


def new(array: Array, spec: Spec, access: int = MUTABLE) -> RawTensor:
    """The one constructor. `array` must already be as `spec` says."""
    tensor = _allocate(RawTensor)
    if type(array) is not spec.array_type:
        array = spec.backend.adopted(array)
    tensor._array = array
    tensor._spec = spec
    tensor._access = access
    return tensor
