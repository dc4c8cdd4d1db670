"""NumPy's kernels for products."""

from __future__ import annotations

import numpy as np

from rawt._backends.numpy.backend import NumPyBackend
from rawt._compiler import eager
from rawt._compiler.expanding import THIN
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops.linalg.products import affine_map, dots, narrow_product, widened_product
from rawt.shapes._basic import blocks

_WIDENED_ELEMENTS = 2**18


@widened_product.register(NumPyBackend)
def _bool_product(spec: Spec, left: Array, right: Array) -> Array | None:
    """Its own stops at the first true term, which beats BLAS where many are."""
    if spec.dtype.kind != "b" or not left.size or not right.size:
        return None
    share = np.count_nonzero(left) / left.size * np.count_nonzero(right) / right.size
    return np.matmul(left, right) if share > 0.1 else None


@narrow_product.register(NumPyBackend)
def _narrow_product(spec: Spec, left: Array, right: Array) -> Array | None:
    """Machine code widens as it reads. For BLAS, a few columns at a time are widened."""
    rows, (depth, width) = left.reshape(-1, len(right)), right.shape
    results = 0 < len(rows) <= THIN and eager.called(narrow_product, spec, [rows, right])
    if results:
        return results[0].reshape(*left.shape[:-1], width)
    result = np.empty((len(rows), width), spec.native)
    for (part,) in blocks((width,), max(_WIDENED_ELEMENTS // depth, 1)):
        columns = eager.pointwise(_cast, spec, right[:, part])
        np.matmul(rows, spec.cast(right[:, part]) if columns is None else columns, result[:, part])
    return result.reshape(*left.shape[:-1], width)


def _cast(spec: Spec, x: Array) -> Array:
    return spec.cast(x)


@affine_map.register(NumPyBackend)
def _affine_map(spec: Spec, x: Array, weight: Array, bias: Array | None) -> Array | None:
    if not spec.is_plain:
        return None
    result = spec.xp.matmul(x, weight.T)
    return result if bias is None else np.add(result, bias, result)


@dots.register(NumPyBackend)
def _dots(spec: Spec, left: Array, right: Array) -> Array | None:
    """BLAS would walk each lane across memory. This keeps running totals, so not for long ones."""
    if not spec.is_plain or left.ndim < 2 or left.shape[-1] > 2**12:
        return None
    has_gaps = max(abs(left.strides[-1]), abs(right.strides[-1])) > 8 * left.itemsize
    return np.einsum("...i,...i->...", left, right) if has_gaps else None
