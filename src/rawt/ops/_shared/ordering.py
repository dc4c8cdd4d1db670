"""Sorting bare arrays whose dtype every library can order. Ties keep their order."""

from __future__ import annotations

from rawt._backends.spec import Spec
from rawt._core.kernel import Kernel
from rawt._typing import Array


@Kernel
def sorted_values(spec: Spec, x: Array, axis: int, descending: bool) -> Array:
    return spec.xp.sort(x, axis=axis, descending=descending, stable=True)


@Kernel
def sorted_order(spec: Spec, x: Array, axis: int, descending: bool) -> Array:
    return spec.indices.cast(spec.xp.argsort(x, axis=axis, descending=descending, stable=True))
