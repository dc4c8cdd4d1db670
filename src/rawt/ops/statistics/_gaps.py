"""The cells that hold NaN, for the reductions that skip them."""

from __future__ import annotations

from rawt._core.kernel import Kernel
from rawt._core.spec import Spec
from rawt._core.summing import terms
from rawt._typing import Array, Shape
from rawt.ops._shared.reducing import count_true


@Kernel
def zeroed(spec: Spec, x: Array) -> tuple[Array, Array]:
    """`x` as `spec` has it with 0 in place of NaN, and where those gaps are."""
    x = spec.cast(x)
    gaps = spec.xp.isnan(x)
    return spec.xp.where(gaps, spec.constant(0), x), gaps


def count_numbers(spec: Spec, gaps: Array, axes: Shape) -> Array:
    """How many cells of each lane are no gaps, as real floats that keep the axes."""
    whole = spec.indices
    return spec.real.cast(
        whole.count(terms(gaps.shape, axes)) - count_true(whole, gaps, axes, True)
    )
