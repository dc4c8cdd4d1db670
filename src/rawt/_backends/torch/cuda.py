"""Where PyTorch departs from rawt's rules on CUDA, although it keeps to them on the CPU."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from threading import Lock
from typing import Any

import torch

from rawt import _dtypes
from rawt._backends.torch.private import convolution_without_tf32, is_fake
from rawt._core.primitives import ELEMENTWISE, Primitives, primitives
from rawt._dtypes import DType
from rawt._typing import Array


def _divide(dividend: Array, divisor: Any) -> Array:
    """Given a Python number, PyTorch multiplies by its reciprocal, and 41 / 41 is 0.99999994."""
    if type(divisor) is float:
        rounded = _dtypes.rounded(divisor, _dtypes.as_dtype("divide", dividend.dtype))
        divisor = torch.full((), rounded, dtype=dividend.dtype, device=dividend.device)
    return torch.divide(dividend, divisor)


def _argsort(x: Array, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    """A long lane is sorted by its bits, which puts a NaN first if its sign bit is set."""
    if x.is_floating_point():
        x = torch.where(x.isnan(), torch.nan, x.detach())
    return x.argsort(dim=axis, descending=descending, stable=stable)


def _sort(x: Array, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    return x.gather(axis, _argsort(x, axis, descending, stable))


def _without_autocast(function: Callable[..., Array], *arrays: Array) -> Array:
    """Under it many functions of halves give float32, and some refuse the other half."""
    if not torch.is_autocast_enabled("cuda"):
        return function(*arrays)
    with torch.autocast("cuda", enabled=False):
        return function(*arrays)


def repaired_for_floats(xp: Primitives, dtype: DType) -> Primitives:
    xp = primitives(xp, divide=_divide, argsort=_argsort, sort=_sort)
    if dtype not in _dtypes.HALVES:
        return xp
    plain = {name: partial(_without_autocast, getattr(xp, name)) for name in ELEMENTWISE}
    return primitives(xp, **plain)


_changing_precision = Lock()  # the setting is the process's, and each GPU has an autograd thread


@contextmanager
def _without_tf32() -> Iterator[None]:
    """A level that inherits its setting is left alone, as it could not be put back as it was.

    Once the levels above it say "ieee", one that still says otherwise has a value of its own.
    """
    cudnn = torch.backends.cudnn
    if hasattr(cudnn, "conv"):  # from 2.9, which refuses a mix of the two names
        levels, name, wanted = [torch.backends, cudnn, cudnn.conv], "fp32_precision", "ieee"
    else:
        levels, name, wanted = [cudnn], "allow_tf32", False  # type: ignore[assignment]
    with _changing_precision, ExitStack() as restoring:
        for level in levels:
            if (before := getattr(level, name)) != wanted:
                setattr(level, name, wanted)
                restoring.callback(setattr, level, name, before)
        yield


def convolution(x: Array, kernel: Array, bias: Array | None, geometry: tuple[Any, ...]) -> Array:
    """Never in TF32, which would round float32 to 10 bits."""
    # PyTorch 2.11 has no rule for fake tensors at that entry point, and would run it on real ones.
    is_stand_in = x.is_cuda and is_fake(x)
    result = None if is_stand_in else convolution_without_tf32(x, kernel, bias, *geometry)
    if result is not None:
        return result
    with _without_tf32():
        return torch.convolution(x, kernel, bias, *geometry)


def convolution_backward(g: Array, *others: Any) -> tuple[Array, ...]:
    with _without_tf32():
        return tuple(torch.ops.aten.convolution_backward(g, *others))


class ConvolutionInFullPrecision(torch.autograd.Function):  # type: ignore[misc]
    """`convolution`, whose backward pass would otherwise follow PyTorch's setting for TF32."""

    @staticmethod
    def forward(context: Any, x: Array, kernel: Array, bias: Array | None, geometry: Any) -> Array:
        context.save_for_backward(x, kernel)
        context.geometry, context.bias_shape = geometry, None if bias is None else bias.shape
        return convolution(x, kernel, bias, geometry)

    @staticmethod
    def backward(context: Any, gradient: Array) -> tuple[Array | None, ...]:
        others = (context.bias_shape, *context.geometry, context.needs_input_grad[:3])
        return (*convolution_backward(gradient, *context.saved_tensors, *others), None)
