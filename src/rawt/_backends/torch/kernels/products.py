"""PyTorch's kernels for products."""

from __future__ import annotations

from functools import cache
from math import prod

import torch
import torch.nn.functional as F

from rawt import _dtypes
from rawt._backends.numpy.kernels.products import WIDENED_ELEMENTS
from rawt._backends.numpy.lending import on_numpy
from rawt._backends.torch.backend import TorchBackend
from rawt._backends.torch.reading import can_read, is_untracked
from rawt._compiler.expanding import HAS_LLVM, THIN
from rawt._core.spec import Spec
from rawt._dtypes import DType
from rawt._typing import Array
from rawt.ops._shared.factors import is_autocast
from rawt.ops.linalg.products import affine_map, dots, narrow_product, widened_product


@cache
def _has_fast_product(dtype: DType) -> bool:
    """Without the processor's help, PyTorch is up to 100 times slower than widening."""
    test = "_is_mkldnn_bf16_supported" if dtype is _dtypes.bfloat16 else "_is_mkldnn_fp16_supported"
    return bool(torch.backends.mkldnn.is_available() and getattr(torch.ops.mkldnn, test)())


def suits_autocast(spec: Spec, x: Array) -> bool:
    """Whether autocast is on, and PyTorch's own op on halves is the way to its speed."""
    return is_autocast(spec) and (not can_read(x) or _has_fast_product(spec.dtype))


@widened_product.register(TorchBackend)
def _half_product(spec: Spec, left: Array, right: Array) -> Array | None:
    """On the CPU its totals are kept in float32 too."""
    if spec.dtype.kind != "f":
        return None
    if not can_read(left):
        return spec.xp.matmul(left, right) if is_autocast(spec) else None
    rows, columns = left.shape[-2:-1], right.shape[1:][-1:]
    are_dots = (prod(rows) == 1 or prod(columns) == 1) and (
        left.stride(-1) == right.stride(-min(right.ndim, 2)) == 1
    )
    return spec.xp.matmul(left, right) if are_dots or _has_fast_product(spec.dtype) else None


@narrow_product.register(TorchBackend)
def _narrow_product(spec: Spec, left: Array, right: Array) -> Array | None:
    if not is_untracked(left, right) or not left.numel():
        return None
    if (
        left.numel() <= THIN * len(right)
        and HAS_LLVM
        and (right.dtype != torch.bfloat16 or _dtypes.HAS_BFLOAT16)
    ):
        return on_numpy(narrow_product)(spec, left, right)
    strips = right.split(max(WIDENED_ELEMENTS // len(right), 1), 1)
    return torch.cat([spec.xp.matmul(left, spec.cast(strip)) for strip in strips], -1)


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
    return F.linear(x, weight, bias) if spec.is_plain or is_autocast(spec) else None
