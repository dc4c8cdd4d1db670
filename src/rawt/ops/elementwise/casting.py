"""Casts and copies."""

from __future__ import annotations

from rawt import _dtypes
from rawt._config import settings
from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.casts import converted
from rawt._core.composing import call_on
from rawt._core.operands import tensor
from rawt._typing import Device, DTypeLike
from rawt.ops._shared.viewing import detached


def _within_32_bits(t: RawTensor) -> RawTensor:
    """For a cast to Python's `int`, where int32 stands in for int64."""
    if not (settings().check_values and (t.dtype.kind == "f" or t.dtype is _dtypes.uint32)):
        return t
    error = OverflowError(
        f"astype: a value does not fit int32, and {t._spec.place} has no int64 as it is set up; "
        "ask for int32 to saturate, or enable 64 bits (JAX: jax_enable_x64)"
    )
    is_outside = (t >= 2**31) | (t < -(2**31))
    return new(t._spec.tracing.guard(t._array, is_outside._array, error), t._spec)


def astype(
    x: TensorLike, /, dtype: DTypeLike, *, copy: bool = True, device: Device = None
) -> RawTensor:
    """Cast to another dtype. Float to integer truncates, saturates, and turns NaN into 0.

    >>> rawt.asarray([-1.5, 300.0, rawt.nan]).astype(rawt.int8).tolist()
    [-1, 127, 0]
    """
    t = tensor("astype", x)
    moved = t if device is None else t.to_device(device)
    spec = moved._spec.request("astype", dtype)
    if dtype is int and spec.dtype is _dtypes.int32:
        moved = _within_32_bits(moved)
    result = converted("astype", moved, spec)
    if copy and result is t:
        return call_on("astype", t._spec.memory.copy_as_laid_out, t._spec, t)
    return result


def clone(x: TensorLike, /) -> RawTensor:
    """A mutable copy in fresh, row-major memory, with the same shape and dtype.

    >>> t = rawt.zeros(2)
    >>> t.clone().add_(1).tolist(), t.tolist()
    ([1.0, 1.0], [0.0, 0.0])
    """
    t = tensor("clone", x)
    return call_on("clone", t._spec.memory.copy, t._spec, t)


def detach(x: TensorLike, /) -> RawTensor:
    """A view with the same shape, dtype and values, through which no gradient flows back.

    >>> import torch
    >>> rawt.wrap(torch.ones(2, requires_grad=True)).detach().unwrap().requires_grad
    False
    """
    return detached(tensor("detach", x))
