"""The tensor's slots, and its one constructor."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, TypeAlias, TypeGuard, TypeVar

from rawt._core.recording import RECORDINGS, recorder
from rawt._core.slips import WithoutSlips
from rawt._core.spec import Spec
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
        array = spec.memory.adopted(array)
    tensor._array = array
    tensor._spec = spec
    tensor._access = access
    if RECORDINGS and (scope := recorder.get()):
        scope.note(tensor)
    return tensor


def renewed(t: RawTensor) -> RawTensor:
    """The tensor that an op must use for `t`. An op takes its operands through here or `is_ready`.

    PyTorch lets the owner of an array change its dtype or device in place, as `Module.to` does, and
    the tensor then gets a new spec. While a function is recorded, a tensor from outside is replaced
    by a traced one.
    """
    spec = t._spec
    if spec.may_change and type(t) is RawTensor:
        array = t._array
        if array.dtype is not spec.native or (spec.may_move and array.device != spec.device):
            t._spec = spec.backend.spec_of("wrap", array)
    return scope.lifted(t) if RECORDINGS and (scope := recorder.get()) else t


def is_ready(value: object) -> TypeGuard[RawTensor]:
    """The quick test for an ordinary tensor that `renewed` would leave as it is."""
    return type(value) is RawTensor and not (
        RECORDINGS or (value._spec.may_change and value._array.dtype is not value._spec.native)
    )
