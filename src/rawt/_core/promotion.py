"""Bringing operands to one place and one dtype."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from rawt import _dtypes
from rawt._config import settings
from rawt._core.base import RawTensor, TensorLike, is_ready
from rawt._core.operands import in_one_place, operand_or_scalar, tensor, unpack
from rawt._core.spec import Spec
from rawt._core.weak import WeakTensor, settled, stand_in
from rawt._core.widening import spares_memory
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


def common_place(op: str, operands: Sequence[RawTensor | Scalar]) -> Spec:
    """A spec, whose dtype is the first tensor's, on the backend and device of the operands."""
    specs = [item._spec for item in operands if isinstance(item, RawTensor)]
    if not specs:
        raise BackendError(f"{op}: at least one operand must be a tensor; use rawt.asarray")
    spec = specs[0]
    for other in specs:
        spec = spec if other is spec else same_place(op, spec, other)
    return spec


def common_spec(op: str, operands: Sequence[RawTensor | Scalar]) -> Spec:
    """Where the operands are, with the dtype that they promote to."""
    spec = common_place(op, operands)
    dtypes = [item._spec.dtype for item in operands if isinstance(item, RawTensor)]
    if any(dtype is not spec.dtype for dtype in dtypes):
        dtypes.sort(key=_dtypes.promotion_order)
        for dtype in dtypes:
            spec = spec.to(_dtypes.promote(op, spec.dtype, dtype))
    if len(dtypes) == len(operands):
        return spec
    numbers = [item for item in operands if not isinstance(item, RawTensor)]
    return spec.to(_dtypes.promote_scalars(spec.dtype, numbers))


def unrounded_spec(spec: Spec, operands: Sequence[RawTensor | Scalar]) -> Spec:
    """Where to work on operands that promote to `spec`: in float32, if half would round some."""
    if spec.dtype not in _dtypes.HALVES:
        return spec
    for item in operands:
        if not isinstance(item, RawTensor) or item._spec.dtype.kind in "iu":
            return spec.working
    return spec


def as_constant(op: str, spec: Spec, number: Scalar) -> Array:
    """A number, whose kind is no higher than that of `spec`, as a 0-d array."""
    return spec.constant(_dtypes.fit_scalar(op, number, spec.dtype))


def is_stand_in(source: Spec, spec: Spec) -> bool:
    return source.dtype is _dtypes.uint32 and spec.dtype is _dtypes.int32


def widener(op: str, source: Spec, spec: Spec) -> Callable[[Array], Array] | None:
    """The cast to a dtype that `source` has been promoted to; None if it has that dtype."""
    if source.dtype is spec.dtype:
        return None
    return partial(_as_stand_in, op, spec) if is_stand_in(source, spec) else spec.cast


def _as_stand_in(op: str, spec: Spec, array: Array) -> Array:
    """uint32 in the int32 that stands in for int64, which holds only half of its values."""
    signed = spec.cast(array)
    if not settings().check_values:
        return signed
    error = DTypeError(
        f"{op}: a uint32 value of 2**31 or more meets a signed integer, and {spec.place} has no "
        "int64 to hold both; cast one with astype, or enable 64 bits (JAX: jax_enable_x64)"
    )
    return spec.tracing.guard(signed, signed < 0, error)


def promoted(op: str, *values: Any, numbers: bool = False) -> tuple[Spec, list[Array]]:
    """Tensors that hold arrays, and numbers if those are allowed, as arrays of one dtype."""
    if arrays := _of_one_spec(values):
        return values[0]._spec, arrays
    operands, spec = _with_common_spec(op, values, numbers)
    return spec, [_as_array(op, item, spec) for item in operands]


def promoted_unrounded(
    op: str, *values: Any, numbers: bool = False
) -> tuple[Spec, Spec, list[Array]]:
    """`promoted` for arithmetic: the spec of the result, the spec of the arrays, and the arrays.

    The two specs differ where halves meet integers or numbers. The arrays are then float32.
    """
    if arrays := _of_one_spec(values):
        spec = values[0]._spec
        return spec, spec, arrays
    operands, result = _with_common_spec(op, values, numbers)
    spec = unrounded_spec(result, list(map(stand_in, operands)))
    return result, spec, [_as_array(op, item, spec) for item in operands]


def _of_one_spec(values: Sequence[Any]) -> list[Array] | None:
    """The arrays of tensors that need no check and no cast."""
    arrays, spec = [], getattr(values[0], "_spec", None)
    for value in values:
        if not is_ready(value) or value._spec is not spec:
            return None
        arrays.append(value._array)
    return arrays


def _with_common_spec(
    op: str, values: Sequence[object], numbers: bool
) -> tuple[list[RawTensor | Scalar], Spec]:
    read = operand_or_scalar if numbers else tensor
    operands = [read(op, x) for x in in_one_place(op, values)]
    operands = [tensor(op, x) if isinstance(x, RawTensor) else x for x in operands]
    stand_ins = list(map(stand_in, operands))
    has_tensor = any(isinstance(x, RawTensor) for x in stand_ins)
    return operands, common_spec(op, stand_ins if has_tensor else operands)


def _as_array(op: str, item: RawTensor | Scalar, spec: Spec) -> Array:
    if not isinstance(item, RawTensor):
        return as_constant(op, spec, item)
    if type(item) is WeakTensor:
        return settled(op, item, spec)._array
    widen = widener(op, item._spec, spec)
    if widen is None:
        return item._array
    spec.require_room(op, item._array.shape)
    return widen(item._array)


def as_floats(op: str, x: TensorLike, kinds: str = "biufc") -> tuple[Array, Spec, Spec]:
    """The input in float32 or wider, the spec of that, and the spec of the result."""
    array, spec = unpack(op, x)
    if spec.is_plain:
        return array, spec, spec
    _dtypes.require_kind(op, spec.dtype, kinds)
    result = spec.floating
    return result.working.cast(array), result.working, result


def all_as_floats(
    op: str, first: object, *others: object, keeps_halves: bool = False
) -> tuple[list[Any], Spec, Spec]:
    """`as_floats` for real tensors that promote together. Any but the first may be None.

    An op that `keeps_halves` may get them as they are, and takes its step with `in_floats`.
    """
    spec, given, found = promoted_unrounded(op, first, *[x for x in others if x is not None])
    result = working = spec
    if not (spec.is_plain or (keeps_halves and given is spec and spares_memory(spec, found))):
        _dtypes.require_kind(op, spec.dtype, "biuf")
        result, working = spec.floating, spec.floating.working
        found = [working.cast(array) for array in found]
    for place, x in enumerate(others, 1):
        if x is None:
            found.insert(place, None)
    return found, working, result
