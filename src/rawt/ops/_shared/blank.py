"""The result of an op that has nothing to work on."""

from __future__ import annotations

from rawt._core.base import RawTensor, new
from rawt._core.spec import Spec
from rawt._typing import Array, Shape
from rawt.ops._shared.axes import flat


def blank(spec: Spec, shape: Shape, *operands: Array | None) -> RawTensor:
    """Zeros that keep their place in the graph, so that an empty batch has a gradient, of 0."""
    zeros = spec.zeros(tuple(shape))
    for x in operands:
        if x is not None and spec.dtype.kind in "fc" and spec.tracing.may_need_gradient(x):
            zeros = zeros + spec.cast(spec.xp.sum(flat(spec, x)[:0]))
    return new(zeros, spec)
