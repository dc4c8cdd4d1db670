"""Bringing operands to one place and one dtype."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from rawt import _dtypes
from rawt._backends.spec import Spec
from rawt._config import settings
from rawt._core.base import RawTensor, TensorLike
from rawt._core.deferred import pointwise
from rawt._core.operands import tensor, unpack
from rawt._errors import BackendError, DTypeError
from rawt._typing import Array, Scalar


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
    specs = [item._spec for item in operands if isinstance(item, RawTensor)]
    if not specs:
        raise BackendError(f"{op}: at least one operand must be a tensor; use rawt.asarray")
    spec = specs[0]
    if len(set(specs)) > 1:
        for other in specs:
            spec = same_place(op, spec, other)
        for dtype in sorted((other.dtype for other in specs), key=_dtypes.promotion_order):
            spec = spec.to(_dtypes.promote(op, spec.dtype, dtype))
    for item in operands:
        if not isinstance(item, RawTensor):
            spec = spec.to(_dtypes.promote_scalar(spec.dtype, item))
    return spec


def as_array(op: str, item: RawTensor | Scalar, spec: Spec) -> Array:
    """An operand in `spec`'s dtype, which is of its kind or a higher one."""
    if not isinstance(item, RawTensor):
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


def as_floats(op: str, x: TensorLike, kinds: str = "biufc") -> tuple[Array, Spec, Spec]:
    """The input in the float that it is worked in, that spec, and the spec of the result."""
    array, spec = unpack(op, x)
    _dtypes.require_kind(op, spec.dtype, kinds)
    result = spec.floating
    return result.working.cast(array), result.working, result
