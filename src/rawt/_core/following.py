"""Tensors over arrays whose dtype or device may be changed in place.

`torch.nn.Module.to` does that to parameters, which are a subclass of the library's array, and to
their gradients, which are not.
"""

from __future__ import annotations

from rawt._backends.spec import Spec
from rawt._core.base import RawTensor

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


def up_to_date(t: RawTensor) -> RawTensor:
    """`t`, whose spec is renewed if its array has changed dtype in place.

    Only `dtype`, casts, hashes, pickles and bytes ask, so other ops still work in the old dtype.
    """
    spec = t._spec
    if spec.may_be_retyped and type(t) is RawTensor and t._array.dtype != spec.native:
        t._spec = spec.backend.spec_of("wrap", t._array)
    return t


def following(t: RawTensor) -> RawTensor:
    """`t`, made to follow its array if that is of such a subclass."""
    usual, array = t._spec.array_type, t._array
    is_subclass = usual is not None and type(array) is not usual and isinstance(array, usual)
    if is_subclass and t._spec.backend.has_values(array):
        t.__class__ = FollowingTensor
    return t
