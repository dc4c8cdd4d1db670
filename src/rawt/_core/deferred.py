"""Elementwise calls that are made now, or recorded while `fuse` looks on."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from rawt._core.base import FROZEN, RawTensor, new
from rawt._core.spec import Spec
from rawt._errors import explaining
from rawt._typing import Array, Shape
from rawt.shapes._basic import broadcast

# While `fuse` records a function, the deferred tensors that have been made; otherwise None.
fusing: ContextVar[list[weakref.ref[RawTensor]] | None] = ContextVar("rawt_fusing", default=None)


@dataclass(eq=False, repr=False, slots=True)
class Deferred:
    """Stands for an array while `fuse` records a function: a call that has not been made yet."""

    function: Any
    arguments: Sequence[Any]
    shape: Shape
    checks_values: bool = False

    @property
    def ndim(self) -> int:
        return len(self.shape)


class DeferredTensor(RawTensor):
    """Holds a Deferred. Being a subclass, it fails the quick test `type(x) is RawTensor`."""

    __slots__ = ()


def defer(array: Deferred, spec: Spec) -> RawTensor:
    tensor = object.__new__(DeferredTensor)
    tensor._array, tensor._spec, tensor._access = array, spec, FROZEN
    if (made := fusing.get()) is not None:
        made.append(weakref.ref(tensor))
    return tensor


def require_result(op: str, spec: Spec, arrays: Sequence[Any]) -> Shape:
    """The shape of an elementwise result, which must exist and fit."""
    shape = broadcast(op, *[getattr(array, "shape", ()) for array in arrays])
    spec.require_room(op, shape)
    return shape


def call_or_record(
    op: str,
    function: Callable[..., Array],
    spec: Spec,
    arrays: Sequence[Array],
    checks_values: bool = False,
) -> RawTensor:
    """Call an elementwise function now, or record the call if an argument is deferred."""
    shape = require_result(op, spec, arrays)
    if Deferred in map(type, arrays):
        return defer(Deferred(function, arrays, shape, checks_values), spec)
    return new(function(*arrays), spec)


def not_fusable(op: str) -> ValueError:
    return ValueError(
        f"fuse: {op} is not an elementwise op that makes a new tensor, so it cannot be fused; "
        "move it out of the fused function, and use where in place of a branch on values"
    )


def call_on(op: str, function: Callable[[Array], Array], spec: Spec, t: RawTensor) -> RawTensor:
    """`call_or_record` for one tensor, where only the size of the result can be wrong."""
    refusals = spec.backend.refusals
    if type(t) is not RawTensor or not refusals:
        return call_or_record(op, function, spec, [t._array])
    try:
        return new(function(t._array), spec)
    except refusals:
        with explaining():
            spec.require_room(op, t.shape)
        raise
