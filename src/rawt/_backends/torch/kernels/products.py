"""PyTorch's kernels for products."""

from __future__ import annotations

from functools import cache
from math import prod
from typing import Any

import torch
import torch.nn.functional as F

from rawt import _dtypes
from rawt._backends.numpy.lending import on_numpy
from rawt._backends.torch.backend import TorchBackend
from rawt._backends.torch.kernels.widening import is_for_backward
from rawt._backends.torch.reading import can_read, is_transformed
from rawt._compiler.expanding import HAS_LLVM, THIN
from rawt._core.spec import Spec
from rawt._dtypes import DType
from rawt._typing import Array
from rawt.ops._shared.factors import is_autocast
from rawt.ops.linalg.products import LEAST_NARROW, affine_map, dots, narrow_product, widened_product


@cache
def _has_fast_product(dtype: DType) -> bool:
    """Without the processor's help, PyTorch is up to 100 times slower than widening."""
    test = "_is_mkldnn_bf16_supported" if dtype is _dtypes.bfloat16 else "_is_mkldnn_fp16_supported"
    return bool(torch.backends.mkldnn.is_available() and getattr(torch.ops.mkldnn, test)())


def suits_autocast(spec: Spec, x: Array) -> bool:
    """Whether autocast is on, and PyTorch's own op on halves is the way to its speed."""
    return is_autocast(spec) and (not can_read(x) or _has_fast_product(spec.dtype))


def _suits_halves(spec: Spec, left: Array, right: Array) -> bool:
    rows, columns = left.shape[-2:-1], right.shape[1:][-1:]
    are_dots = (prod(rows) == 1 or prod(columns) == 1) and (
        left.stride(-1) == right.stride(-min(right.ndim, 2)) == 1
    )
    return (are_dots and not is_for_backward([left, right])) or _has_fast_product(spec.dtype)


@widened_product.register(TorchBackend)
def _half_product(spec: Spec, left: Array, right: Array) -> Array | None:
    """On the CPU its totals are kept in float32 too."""
    if spec.dtype.kind != "f":
        return None
    if not can_read(left):
        return spec.xp.matmul(left, right) if is_autocast(spec) else None
    if _suits_halves(spec, left, right):
        return spec.xp.matmul(left, right)
    result = _narrow_product(spec.working, left, right) if right.ndim == 2 <= left.ndim else None
    return None if result is None else spec.cast(result)


class _NarrowProduct(torch.autograd.Function):  # type: ignore[misc]
    """It keeps the operands as they are, and each only if the other needs a gradient."""

    @staticmethod
    def forward(ctx: Any, spec: Spec, left: Array, right: Array) -> Array:
        ctx.spec, (_, for_left, for_right) = spec, ctx.needs_input_grad
        ctx.save_for_backward(left if for_right else None, right if for_left else None)
        return narrow_product(spec, spec.cast(left.detach()), right.detach()).detach()

    @staticmethod
    def backward(ctx: Any, g: Array) -> tuple[Array | None, ...]:
        spec, (left, right) = ctx.spec, ctx.saved_tensors
        of_left = None if right is None else narrow_product(spec, g, right.T)
        if left is None:
            return None, of_left, None
        rows, slopes = (x.reshape(-1, x.shape[-1]) for x in (spec.cast(left), g))
        return None, of_left, spec.xp.matmul(slopes.T, rows).T


@narrow_product.register(TorchBackend)
def _narrow_product(spec: Spec, left: Array, right: Array) -> Array | None:
    """`left` may be of halves too."""
    if not (left.numel() and right.numel()):
        return None
    if is_for_backward([left, right]):
        return _NarrowProduct.apply(spec, left, right)
    if is_transformed() or not (can_read(left) and can_read(right)):
        return None
    left, right = spec.cast(left.detach()), right.detach()
    if (
        left.numel() <= THIN * len(right)
        and right.numel() > LEAST_NARROW
        and HAS_LLVM
        and (right.dtype != torch.bfloat16 or _dtypes.HAS_BFLOAT16)
    ):
        return on_numpy(narrow_product)(spec, left, right)
    return narrow_product.generic(spec, left, right)


@dots.register(TorchBackend)
def _dots(spec: Spec, left: Array, right: Array) -> Array | None:
    """A batch of matrix products is slow on integers, and first copies lanes that have gaps."""
    if spec.is_plain and left.ndim == 1 == right.ndim:
        return left.dot(right) if left.is_cpu else None
    has_gaps = left.stride(-1) != 1 or right.stride(-1) != 1
    if not ((spec.is_plain and has_gaps) or spec.dtype.kind == "i") or not can_read(left):
        return None
    # The products are kept, so they must be no more than one operand holds.
    if prod(torch.broadcast_shapes(left.shape, right.shape)) > max(left.numel(), right.numel()):
        return None
    return (left * right).sum(-1, dtype=spec.native)


@affine_map.register(TorchBackend)
def _affine_map(spec: Spec, x: Array, weight: Array, bias: Array | None) -> Array | None:
    """Under autocast `linear` gives autocast's dtype, which is what this then computes in."""
    if spec.is_plain or is_autocast(spec):
        return F.linear(x, weight, bias)
    if bias is None or spec.dtype.kind != "f" or not (can_read(x) and x.numel()):
        return None
    rows = x.reshape(-1, x.shape[-1])  # with more axes it may round before it adds the bias
    if _has_fast_product(spec.dtype):
        return F.linear(rows, weight, bias).reshape(*x.shape[:-1], len(weight))
    result = _narrow_product(spec.working, x, weight.T)
    return None if result is None else spec.cast(result + bias)
