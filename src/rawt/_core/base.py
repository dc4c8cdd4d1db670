"""What every op stands on: the tensor's slots, operand resolution, one constructor, one assign."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Final

import numpy as np

from rawt import _dtypes
from rawt._backends import Spec, backend_of
from rawt._config import settings
from rawt._errors import BackendError, DTypeError, ImmutableError
from rawt._typing import Array, Scalar, Shape
from rawt.shapes._arguments import require_few_axes
from rawt.shapes._basic import broadcast

if TYPE_CHECKING:
    from rawt._tensor.methods import RawTensor

MUTABLE: Final = 0
FROZEN: Final = 1  # `set_mutable` can lift this
BROADCAST: Final = 2  # it cannot lift this

fusing = ContextVar("rawt_fusing", default=False)


class TensorBase:
    __slots__ = ("__weakref__", "_access", "_array", "_spec")

    _array: Array
    _spec: Spec
    _access: int


@dataclass(eq=False, repr=False, slots=True)
class Deferred:
    """Stands for an array while `fuse` records a function: a call that has not been made yet."""

    function: Any
    arguments: Sequence[Any]
    shape: Shape
    checks_values: bool = False


tensor_class: type[RawTensor]
deferred_class: type[RawTensor]  # a subclass, so that the fast paths' type checks pass it by


def register(cls: type[RawTensor]) -> None:
    global tensor_class, deferred_class
    tensor_class = cls
    deferred_class = type("DeferredTensor", (cls,), {"__slots__": ()})


_allocate = object.__new__
_NumPyScalar = np.generic


def new(array: Array, spec: Spec, access: int = MUTABLE) -> RawTensor:
    """The one constructor. `array` must already be as `spec` says."""
    tensor = _allocate(tensor_class)
    tensor._array = np.asarray(array) if isinstance(array, _NumPyScalar) else array
    tensor._spec = spec
    tensor._access = access
    return tensor


def view(source: RawTensor, array: Array) -> RawTensor:
    """A result that may share `source`'s memory, and so inherits its immutability."""
    return new(array, source._spec, source._access)


def defer(array: Deferred, spec: Spec) -> RawTensor:
    tensor = _allocate(deferred_class)
    tensor._array, tensor._spec, tensor._access = array, spec, FROZEN
    return tensor


def pointwise(
    op: str,
    function: Callable[..., Array],
    spec: Spec,
    arrays: Sequence[Array],
    checks_values: bool = False,
) -> RawTensor:
    """Call an elementwise function now, or record the call if an argument is deferred."""
    shape = broadcast(op, *[getattr(array, "shape", ()) for array in arrays])
    spec.require_room(op, shape)
    if Deferred in map(type, arrays):
        return defer(Deferred(function, arrays, shape, checks_values), spec)
    return new(function(*arrays), spec)


def find_tensor(op: str, value: object) -> RawTensor | None:
    """`value` as a tensor, which is immutable if it was a bare array; None if it is no array."""
    if isinstance(value, tensor_class):
        return value
    backend = backend_of(op, value)
    if backend is None:
        return None
    found = new(value, backend.spec_of(op, value), FROZEN)
    require_few_axes(op, found._array.ndim)
    return found


def find_argument(op: str, value: object) -> RawTensor | None:
    """As `find_tensor`, but a NumPy scalar is left as the number or string that it is."""
    return None if isinstance(value, np.generic) else find_tensor(op, value)


def operand(op: str, value: object) -> RawTensor:
    """`value` as a tensor, deferred or not: for ops that are elementwise or read no data."""
    found = find_tensor(op, value)
    if found is None:
        raise BackendError(
            f"{op}: expected a RawTensor or an array, not {type(value).__name__}; "
            "make one with rawt.asarray"
        )
    return found


def tensor(op: str, value: object) -> RawTensor:
    """`value` as a tensor that holds an array."""
    if type(value) is tensor_class:
        return value
    found = operand(op, value)
    if type(found) is deferred_class:
        raise not_fusable(op)
    return found


def not_fusable(op: str) -> ValueError:
    return ValueError(
        f"fuse: {op} is not an elementwise op that makes a new tensor, so it cannot be fused; "
        "move it out of the fused function, and use where in place of a branch on values"
    )


def unpack(op: str, value: object) -> tuple[Array, Spec]:
    found = value if type(value) is tensor_class else tensor(op, value)
    return found._array, found._spec


def operand_or_scalar(op: str, value: object) -> RawTensor | Scalar:
    if isinstance(value, tensor_class):
        return value
    scalar = _dtypes.as_scalar(value)
    return operand(op, value) if scalar is None else scalar


def tensor_or_scalar(op: str, value: object) -> RawTensor | Scalar:
    scalar = _dtypes.as_scalar(value)
    return tensor(op, value) if scalar is None else scalar


def is_operand(value: object) -> bool:
    return (
        isinstance(value, TensorBase | int | float | complex)
        or backend_of("operator", value) is not None
    )


def same_place(op: str, first: Spec, second: Spec) -> Spec:
    """`first`, or its twin on `second`'s device if it has none of its own."""
    if first.backend is not second.backend:
        remedy = f"to_backend({first.backend.name!r})"
    elif first.device is None:
        return second.to(first.dtype)
    elif second.device is None or first.device == second.device:
        return first
    else:
        remedy = "to_device"
    raise BackendError(
        f"{op}: operands are on {first.place} and {second.place}; move one with {remedy}"
    )


def common_spec(op: str, operands: Sequence[RawTensor | Scalar]) -> Spec:
    """Where the operands are, with the dtype that they promote to."""
    specs = [item._spec for item in operands if isinstance(item, TensorBase)]
    if not specs:
        raise BackendError(f"{op}: at least one operand must be a tensor; use rawt.asarray")
    spec = specs[0]
    if len(set(specs)) > 1:
        for other in specs:
            spec = same_place(op, spec, other)
        for dtype in sorted((other.dtype for other in specs), key=_dtypes.promotion_order):
            spec = spec.to(_dtypes.promote(op, spec.dtype, dtype))
    for item in operands:
        if not isinstance(item, TensorBase):
            spec = spec.to(_dtypes.promote_scalar(spec.dtype, item))
    return spec


def as_array(op: str, item: RawTensor | Scalar, spec: Spec) -> Array:
    """An operand in `spec`'s dtype, which is of its kind or a higher one."""
    if not isinstance(item, TensorBase):
        return spec.constant(_dtypes.fit_scalar(op, item, spec.dtype))
    if item._spec.dtype is spec.dtype:
        return item._array
    if item._spec.dtype is _dtypes.uint32 and spec.dtype is _dtypes.int32:
        return pointwise(op, partial(_as_stand_in, op, spec), spec, [item._array], True)._array
    return pointwise(op, spec.cast, spec, [item._array])._array


def _as_stand_in(op: str, spec: Spec, array: Array) -> Array:
    """uint32 in the int32 that stands in for int64, which holds only half of its values."""
    signed = spec.cast(array)
    if not settings().check_values:
        return signed
    error = DTypeError(
        f"{op}: a uint32 value of 2**31 or more meets a signed integer, and {spec.place} has no "
        "int64 to hold both; cast one with astype, or enable 64 bits (JAX: jax_enable_x64)"
    )
    return spec.backend.guard(signed, signed < 0, error)


def promoted(op: str, *values: object) -> tuple[Spec, list[Array]]:
    """Tensors that hold arrays, cast to their common dtype."""
    tensors = [tensor(op, value) for value in values]
    spec = common_spec(op, tensors)
    return spec, [as_array(op, item, spec) for item in tensors]


def require_mutable(op: str, target: RawTensor) -> None:
    if fusing.get():
        raise not_fusable(op)
    if target._access != MUTABLE:
        remedy = "write to a clone()"
        if target._access == FROZEN:
            remedy += ", or allow writes with set_mutable() or rawt.wrap(array, mutable=True)"
        what = "tensor" if target._access == FROZEN else "broadcast"
        raise ImmutableError(f"{op}: this {what} of shape {target.shape} is immutable; {remedy}")


def unlocked(op: str, target: RawTensor) -> RawTensor:
    """`target`, made mutable."""
    if target._access == BROADCAST or not target._spec.backend.is_writable(target._array):
        raise ImmutableError(
            f"{op}: this tensor of shape {target.shape} lies in read-only memory, or its cells "
            "overlap as in a broadcast, so it cannot be made mutable; write to a clone()"
        )
    target._access = MUTABLE
    return target


def storable(op: str, value: object, spec: Spec) -> Array:
    """A tensor or a number as an array that may be written into a tensor of `spec`."""
    item, dtype = operand_or_scalar(op, value), spec.dtype
    rank = _dtypes.KIND_RANK[dtype.kind]
    if isinstance(item, TensorBase):
        array, source = unpack(op, item)
        same_place(op, spec, source)
        if _dtypes.KIND_RANK[source.dtype.kind] <= rank:
            return spec.cast(array)
        what = f"{source.dtype} values"
    elif _dtypes.KIND_RANK[_dtypes.SCALAR_KINDS[type(item)]] <= rank:
        return as_array(op, item, spec)
    elif item.imag == 0 and (
        dtype.kind == "f" or (item.real in (0, 1) if rank == 0 else item.real % 1 == 0)
    ):
        return as_array(op, item.real if dtype.kind == "f" else int(item.real), spec)
    else:
        what = repr(item)
    raise DTypeError(
        f"{op}: {what} cannot be stored in a tensor of {dtype}; cast with astype, "
        "or use the form that returns a new tensor"
    )


def assign(target: RawTensor, key: Any, value: Array) -> RawTensor:
    """The one write. `key` is `...` or slices; `value` has the target's dtype and broadcasts."""
    target._array = target._spec.backend.write(target._array, key, value)
    return target
