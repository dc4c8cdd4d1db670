"""Casts and copies."""

from __future__ import annotations

from rawt._core.base import RawTensor, TensorLike
from rawt._core.casts import converted
from rawt._core.composing import call_on
from rawt._core.operands import tensor
from rawt._typing import Device, DTypeLike
from rawt.ops._shared.viewing import detached


def astype(
    x: TensorLike, /, dtype: DTypeLike, *, copy: bool = True, device: Device = None
) -> RawTensor:
    """Cast to another dtype. Float to integer truncates, saturates, and turns NaN into 0.

    >>> rawt.asarray([-1.5, 300.0, rawt.nan]).astype(rawt.int8).tolist()
    [-1, 127, 0]
    """
    t = tensor("astype", x)
    moved = t if device is None else t.to_device(device)
    result = converted("astype", moved, moved._spec.request("astype", dtype))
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
