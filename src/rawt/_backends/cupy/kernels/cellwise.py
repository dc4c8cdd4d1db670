"""CuPy's kernels for steps that work cell by cell."""

from __future__ import annotations

from typing import Any

from rawt import _dtypes
from rawt._backends.cupy.arrays import expression
from rawt._backends.cupy.backend import CuPyBackend
from rawt._core.elementwise import Plan
from rawt._core.spec import Spec
from rawt._tensor.writes import in_place
from rawt._typing import Array, Shape
from rawt.ops._shared.reducing import reduce_with
from rawt.ops.random._threefry import Key, is_known, threefry
from rawt.ops.reductions.softmax import sum_beyond_one


@in_place.register(CuPyBackend)
def _in_place(spec: Spec, plan: Plan, target: Array, *operands: Any) -> bool:
    target[...] = plan.function(target, *operands)
    return True


@threefry.register(CuPyBackend)
def _threefry(words: Spec, key: Key, low: Array, high: Array) -> tuple[Array, Array]:
    """One step of the generated kernel, where the definition has 130 to be recorded."""
    halves = map(words.constant, key) if is_known(key) else key
    code = "random_bits::threefry({0}, {1}, {2}, {3})"
    both = expression(code, _dtypes.uint64, *halves, low, high)
    return words.cast(both), words.cast(both >> 32)


@sum_beyond_one.register(CuPyBackend)
def _sum_beyond_one(spec: Spec, terms: Array, axes: Shape) -> Array:
    """The two sums as one, of complex numbers."""
    xp, paired = spec.xp, spec.to(_dtypes.complex_twin(spec.dtype))
    ones = xp.floor(terms)
    pairs = expression("cellwise::from_parts({0}, {1})", paired.dtype, terms - ones, ones)
    totals = reduce_with(xp.sum, paired, pairs, axes, True)
    return xp.real(totals) + (xp.imag(totals) - 1)
