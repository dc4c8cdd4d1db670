"""Tensors over arrays whose dtype or device may be changed in place.

`torch.nn.Module.to` does that to parameters, which are a subclass of the library's array.
"""

from __future__ import annotations

from rawt._backends.spec import Spec
from rawt._core.base import RawTensor
from rawt._errors import DTypeError

_spec_slot = vars(RawTensor)["_spec"]


class FollowingTensor(RawTensor):
    """It looks its spec up at each use. Being a subclass, it fails `type(x) is RawTensor`."""

    __slots__ = ()

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """A pickle must not name this class."""
        return RawTensor

    @property
    def _spec(self) -> Spec:  # type: ignore[override]
        spec: Spec = _spec_slot.__get__(self)
        return spec.backend.spec_of("wrap", self._array)


def require_unchanged(op: str, t: RawTensor) -> None:
    """For any other tensor, before its bytes leave under the name of its dtype."""
    spec = t._spec
    if (found := spec.backend.spec_of(op, t._array).dtype) is not spec.dtype:
        raise DTypeError(
            f"{op}: the array was {spec.dtype} when it was wrapped and is now {found}; "
            "wrap it again"
        )


def following(t: RawTensor) -> RawTensor:
    """`t`, made to follow its array if that is of such a subclass."""
    usual, array = t._spec.array_type, t._array
    is_subclass = usual is not None and type(array) is not usual and isinstance(array, usual)
    if is_subclass and t._spec.backend.has_values(array):
        t.__class__ = FollowingTensor
    return t
