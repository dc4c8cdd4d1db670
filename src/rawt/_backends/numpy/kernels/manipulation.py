"""NumPy's kernels for rearranging cells."""

from __future__ import annotations

from rawt._backends.numpy.backend import NumPyBackend
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops._shared.borders import Pairs
from rawt.ops.manipulation.joining import repeat_cells
from rawt.ops.manipulation.padding import bordered


@repeat_cells.register(NumPyBackend)
def _repeat_cells(spec: Spec, array: Array, counts: int | Array, axis: int, total: int) -> Array:
    return spec.cast(array.repeat(counts, axis))


@bordered.register(NumPyBackend)
def _bordered(spec: Spec, array: Array, pairs: Pairs, mode: str, fill: Array) -> Array | None:
    """As in `np.pad`, a column-major array stays so, which saves transposing it."""
    return bordered.generic(spec, array.T, pairs[::-1], mode, fill).T if array.flags.fnc else None
