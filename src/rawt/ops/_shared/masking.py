"""Leaving elements out of a gradient, although they may hold inf or NaN."""

from __future__ import annotations

from rawt._core.kernel import Kernel, Pointwise
from rawt._core.shortcuts import known_finite
from rawt._core.spec import Spec
from rawt._typing import Array


@Pointwise
def kept_where(spec: Spec, mask: Array, x: Array) -> Array:
    """Floats where the mask is true, and 0 elsewhere."""
    return spec.xp.where(mask, x, spec.constant(0))


@Kernel
def product_of_kept_rows(spec: Spec, left: Array, right: Array, kept: Array) -> Array:
    """`left.mT @ right` without the rows that are not in the column `kept`, where `right` is 0."""
    xp = spec.xp
    if spec.tracing.can_read(left):
        plain = xp.matmul(xp.matrix_transpose(left), right)
        if known_finite(spec, plain):
            return plain
    return xp.matmul(xp.matrix_transpose(kept_where(spec, kept, left)), right)
