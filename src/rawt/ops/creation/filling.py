"""Tensors of one value. Each function takes `dtype`, `device`, `backend` and `like`."""

from __future__ import annotations

from typing import Any

from rawt import _dtypes
from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.casts import converted, saturated
from rawt._core.operands import number, tensor, traced_number
from rawt._core.placement import Keywords, creation_spec, keeping_digits
from rawt._core.recording import known
from rawt._core.spec import Spec
from rawt._core.weak import SAMPLES, as_number_for
from rawt._errors import DTypeError
from rawt._typing import BackendLike, Device, DTypeLike, Ints, Scalar, Shape
from rawt.shapes._arguments import as_shape
from rawt.shapes._sizes import is_symbolic


def natural_dtype(*values: Scalar) -> _dtypes.DType:
    types = set(map(type, values))
    kind = "c" if complex in types else "f" if float in types else "i" if int in types else "b"
    return _dtypes.default_of_kind(kind)


def _fill_value(op: str, value: Any) -> RawTensor | Scalar:
    traced = traced_number(op, value)
    return number(op, "fill_value", value) if traced is None else traced


def _natural_fill(given: Any, value: RawTensor | Scalar) -> _dtypes.DType:
    sample = SAMPLES[value.dtype.kind] if isinstance(value, RawTensor) else value
    return keeping_digits(natural_dtype(sample), given)


def _is_float(value: RawTensor | Scalar) -> bool:
    return value.dtype.kind == "f" if isinstance(value, RawTensor) else type(value) is float


def _is_whole(value: Any) -> bool:
    return type(value := known(value)) is float and value.is_integer()


def _filled(op: str, spec: Spec, shape: Shape, value: Any) -> RawTensor:
    spec.require_room(op, shape)
    if value is None:
        return new(spec.empty(shape), spec)
    if isinstance(value, RawTensor):
        cell = converted(op, as_number_for(op, value, spec), spec)._array
        return new(spec.memory.copy(spec.xp.broadcast_to(cell, shape)), spec)
    if type(value) is int and value == 0:
        return new(spec.zeros(shape), spec)
    if type(value) is complex and spec.dtype.kind != "b":
        _dtypes.require_kind(op, spec.dtype, "c", "the dtype for a complex value")
    if type(value) is float and spec.dtype.kind in "iu":
        value = saturated(value, spec.dtype)
    return new(spec.full(shape, _dtypes.fit_scalar(op, value, spec.dtype)), spec)


def _blank(op: str, shape: Ints, value: Any, keywords: Keywords) -> RawTensor:
    dtype, device, backend, like = keywords
    spec = creation_spec(op, dtype, device, backend, like, _dtypes.default_float(), are_whole=True)
    return _filled(op, spec, as_shape(op, shape), value)


def _blank_like(op: str, x: TensorLike, value: Any, keywords: Keywords) -> RawTensor:
    t, (dtype, device, backend, like) = tensor(op, x), keywords
    spec = creation_spec(op, dtype, device, backend, like, t._spec.dtype, t._spec, are_whole=True)
    return _filled(op, spec, tuple(t._array.shape), value)


def empty(
    shape: Ints,
    *,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """Uninitialised memory, in the default float unless told otherwise."""
    return _blank("empty", shape, None, (dtype, device, backend, like))


def empty_like(
    x: TensorLike,
    /,
    *,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """Uninitialised memory, in the shape of `x` and by default its dtype and place."""
    return _blank_like("empty_like", x, None, (dtype, device, backend, like))


def zeros(
    shape: Ints,
    *,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """Zeros, in the default float unless told otherwise."""
    return _blank("zeros", shape, 0, (dtype, device, backend, like))


def zeros_like(
    x: TensorLike,
    /,
    *,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """Zeros, in the shape of `x` and by default its dtype and place."""
    return _blank_like("zeros_like", x, 0, (dtype, device, backend, like))


def ones(
    shape: Ints,
    *,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """Ones, in the default float unless told otherwise."""
    return _blank("ones", shape, 1, (dtype, device, backend, like))


def ones_like(
    x: TensorLike,
    /,
    *,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """Ones, in the shape of `x` and by default its dtype and place."""
    return _blank_like("ones_like", x, 1, (dtype, device, backend, like))


def full(
    shape: Ints,
    fill_value: Scalar,
    *,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """A tensor that holds one value, whose kind gives the default dtype.

    >>> rawt.full((2,), 7)
    RawTensor([7, 7], dtype=int64, backend='numpy')
    """
    value = _fill_value("full", fill_value)
    source = value._spec if isinstance(value, RawTensor) and not is_symbolic(fill_value) else None
    natural = _natural_fill(fill_value, value)
    spec = creation_spec("full", dtype, device, backend, like, natural, source)
    return _filled("full", spec, as_shape("full", shape), value)


def full_like(
    x: TensorLike,
    /,
    fill_value: Scalar,
    *,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """One value, in the shape of `x` and by default its dtype and place."""
    op = "full_like"
    t, value = tensor(op, x), _fill_value(op, fill_value)
    own = t._spec.dtype
    if like is not None and (own.kind not in "fc" or not _is_float(value)):
        own = _natural_fill(fill_value, value)
    spec = creation_spec(op, dtype, device, backend, like, own, t._spec)
    if (
        dtype is None
        and spec.dtype.kind in "iu"
        and _is_float(value)
        and not _is_whole(fill_value if is_symbolic(fill_value) else value)
    ):
        raise DTypeError(
            f"{op}: {spec.dtype}, the dtype of x, cannot hold fill_value {fill_value!r}; "
            "pass a float dtype=, or round the value"
        )
    return _filled(op, spec, tuple(t._array.shape), value)
