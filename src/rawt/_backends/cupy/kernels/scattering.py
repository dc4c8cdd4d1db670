"""CuPy's kernels for scatter, with a thread for each write."""

from __future__ import annotations

from math import prod
from typing import NamedTuple

from rawt import _dtypes
from rawt._backends.cupy.arrays import GPUArray, cast, copied, expression, reads, whole
from rawt._backends.cupy.backend import CuPyBackend
from rawt._backends.cupy.formulas import C_TYPES, wrapping
from rawt._backends.cupy.generating import WHOLE_TARGET
from rawt._backends.cupy.launching import Operand, evaluate, launch_over, passed
from rawt._backends.cupy.positions import coordinates, in_any_shape, row_major
from rawt._core.spec import Spec
from rawt._typing import Array, Shape
from rawt.ops._shared.scatter import scatter_lanes
from rawt.ops.indexing.assignment import put
from rawt.ops.indexing.scattering import scatter_in_place
from rawt.shapes._basic import replaced


class _Writes(NamedTuple):
    """Where the values go, as row-major positions; -1 for an index out of range."""

    positions: GPUArray
    values: GPUArray

    def launch(self, statement: str, *operands: Operand) -> None:
        """In the statement, `{0}` is the position and `i` the number of the write."""
        launch_over(self.values.shape, f"if ({{0}} >= 0) {statement}", self.positions, *operands)


def _writes(shape: Shape, axis: int, indices: GPUArray, values: GPUArray) -> _Writes:
    at = coordinates(shape, values.gpu)
    at[axis] = indices
    is_inside = (indices >= 0) & (indices < shape[axis])
    positions = expression("{0} ? {1} : -1", _dtypes.int64, is_inside, row_major(shape, at))
    return _Writes(positions, values)


def _writable(x: GPUArray) -> Operand:
    return passed(WHOLE_TARGET, x.stored(), x)


def _is_one_number(x: GPUArray) -> bool:
    while x.code == "{0}":
        x = x.operands[0]
    return not x.shape


def _keep_last(spec: Spec, target: GPUArray, writes: _Writes) -> None:
    """`target` may be yet to be computed, and then shares that launch."""
    if _is_one_number(writes.values):
        writes.launch("{1}[{0}] = {2}", _writable(target), writes.values)
        return
    numbers = spec.to(_dtypes.int32 if prod(writes.values.shape) < 2**31 else _dtypes.int64)
    if target.is_stored:  # it may be far larger than the writes
        winners = numbers.empty(target.shape)
        writes.launch("{1}[{0}] = -1", _writable(winners))
    else:
        winners = numbers.full(target.shape, -1)
        evaluate([target, winners])
    writes.launch(
        f"scatter::keep_last({{1}}[{{0}}], {{2}}[{{0}}], {{3}}, ({C_TYPES[numbers.dtype.name]})i)",
        *(_writable(target), _writable(winners), in_any_shape(writes.values)),
    )


def _send(spec: Spec, target: GPUArray, writes: _Writes, reduce: str | None) -> None:
    if reduce is None:
        _keep_last(spec, target, writes)
        return
    bits = C_TYPES[f"uint{min(8 * target.element.itemsize, 64)}"]
    function = "add" if reduce == "add" else f"keep_extreme<{bits}, {int(reduce == 'max')}>"
    values = cast(writes.values, target.element)
    writes.launch(f"scatter::{function}({{1}}[{{0}}], {{2}})", _writable(target), values)


def _products(spec: Spec, base: GPUArray, writes: _Writes) -> GPUArray:
    numbers = spec.to(_dtypes.uint64)
    last, earlier = numbers.zeros(base.shape), numbers.empty((prod(writes.values.shape),))
    writes.launch("{2}[i] = atomicExch(&{1}[{0}], i + 1)", _writable(last), _writable(earlier))
    code = f"scatter::product<{C_TYPES[wrapping(spec.dtype).name]}>({{0}}, {{1}}, {{2}}, {{3}})"
    return expression(code, spec.dtype, base, last, whole(earlier), in_any_shape(writes.values))


@scatter_lanes.register(CuPyBackend)
def _scatter(
    spec: Spec, axis: int, base: Array, indices: Array, values: Array, reduce: str | None
) -> Array:
    writes = _writes(base.shape, axis, indices, values)
    if reduce == "multiply":
        return _products(spec, base, writes)
    # Atomics take at least 32 bits.
    result = cast(base, _dtypes.int32) if reduce and spec.dtype.itemsize < 4 else copied(base)
    _send(spec, result, writes, reduce)
    return spec.cast(result)


@scatter_in_place.register(CuPyBackend)
def _scatter_in_place(
    spec: Spec, target: Array, indices: Array, values: Array, axis: int, reduce: str | None
) -> bool | None:
    has_atomic = reduce is None or (reduce != "multiply" and spec.dtype.itemsize >= 4)
    if not has_atomic or reads([indices, values], target):
        return None
    _send(spec, target, _writes(target.shape, axis, indices, values), reduce)
    return True


@put.register(CuPyBackend)
def _put(spec: Spec, target: Array, positions: Array, rank: int, values: Array) -> bool | None:
    if reads([positions, values], target):
        return None
    indices = spec.xp.reshape(positions, replaced((1,) * values.ndim, 0, *positions.shape))
    rows = replaced(values.shape, 0, prod(target.shape[:rank]))
    _keep_last(spec, target, _writes(rows, 0, indices, values))
    return True
