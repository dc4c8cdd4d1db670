"""What may be written, and the one write."""

from __future__ import annotations

from typing import Any

from rawt import _dtypes
from rawt._core.base import BROADCAST, FROZEN, MUTABLE, RawTensor, is_ready, renewed
from rawt._core.operands import beside, operand_or_scalar, unpack
from rawt._core.promotion import as_constant, same_place
from rawt._core.recording import RECORDINGS, known
from rawt._core.spec import Spec
from rawt._core.views import write_to_family
from rawt._core.weak import WeakTensor, as_number_for
from rawt._errors import DTypeError, ImmutableError
from rawt._typing import Array
from rawt.shapes._sizes import is_symbolic_float


def require_mutable(op: str, target: RawTensor) -> RawTensor:
    """The tensor to write to. In a recorded function it may be a stand-in for `target`."""
    if target._spec.may_change or RECORDINGS:
        target = renewed(target)
    if target._access != MUTABLE:
        remedy = "write to a clone()"
        if target._access == FROZEN:
            remedy += ", or allow writes with set_mutable() or rawt.wrap(array, mutable=True)"
        what = "tensor" if target._access == FROZEN else "broadcast"
        raise ImmutableError(f"{op}: this {what} of shape {target.shape} is immutable; {remedy}")
    return target


def unlocked(op: str, target: RawTensor) -> RawTensor:
    """`target`, made mutable."""
    if target._access == BROADCAST or not target._spec.memory.is_writable(target._array):
        raise ImmutableError(
            f"{op}: this tensor of shape {target.shape} lies in read-only memory, or its cells "
            "overlap as in a broadcast, so it cannot be made mutable; write to a clone()"
        )
    target._access = MUTABLE
    target._spec.memory.note_shared(target._array)
    return target


def storable(op: str, value: object, spec: Spec) -> Array:
    """A tensor or a number as an array that may be written into a tensor of `spec`."""
    dtype = spec.dtype
    if type(value) is float and dtype.kind == "f":
        return spec.constant(value)
    if is_ready(value) and value._spec is spec:
        return value._array
    if dtype.kind not in "fc" and is_symbolic_float(value):  # only a whole one can be stored
        value = known(value)
    item, rank = operand_or_scalar(op, beside(op, value, spec)), _dtypes.KIND_RANK[dtype.kind]
    if type(item) is WeakTensor:
        item = as_number_for(op, item, spec)
    if isinstance(item, RawTensor):
        array, source = unpack(op, item)
        same_place(op, spec, source)
        if _dtypes.KIND_RANK[source.dtype.kind] <= rank:
            return spec.cast(array)
        what = f"{source.dtype} values"
    elif _dtypes.KIND_RANK[_dtypes.SCALAR_KINDS[type(item)]] <= rank:
        return as_constant(op, spec, item)
    elif item.imag == 0 and (
        dtype.kind == "f" or (item.real in (0, 1) if rank == 0 else item.real % 1 == 0)
    ):
        return as_constant(op, spec, item.real if dtype.kind == "f" else int(item.real))
    else:
        what = repr(item)
    raise DTypeError(
        f"{op}: {what} cannot be stored in a tensor of {dtype}; cast with astype, "
        "or use the form that returns a new tensor"
    )


def assign(target: RawTensor, key: Any, value: Array) -> RawTensor:
    """The one write. `key` is `...` or slices; `value` has the target's dtype and broadcasts."""
    store(target, target._spec.memory.write(target._array, key, value))
    return target


def store(target: RawTensor, array: Array) -> None:
    """Keep the array that holds the result of a write, where the tensor's views will see it."""
    if target._spec.shares_memory:
        target._array = array
    else:
        write_to_family(target, array)
