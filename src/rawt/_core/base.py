"""The tensor's slots, and its one constructor."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, TypeAlias, TypeGuard, TypeVar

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
    return tensor


def renewed(t: RawTensor) -> RawTensor:
    """`t`, with a new spec if its array has changed dtype or device in place.

    PyTorch lets the owner of any array do that, and `Module.to` does. So an op takes its operands
    through here, or through `is_ready`. One that only takes a view need not: the view is renewed.
    """
    spec = t._spec
    if spec.may_change and type(t) is RawTensor:
        array = t._array
        if array.dtype is not spec.native or (spec.may_move and array.device != spec.device):
            t._spec = spec.backend.spec_of("wrap", array)
    return t


def is_ready(value: object) -> TypeGuard[RawTensor]:
    """The quick test for an ordinary tensor that has the dtype of its spec."""
    return type(value) is RawTensor and not (
        value._spec.may_change and value._array.dtype is not value._spec.native
    )
