"""In-place methods that have no op behind them."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from rawt._core.base import Operand, RawTensor, TensorLike, new
from rawt._core.operands import beside, tensor
from rawt._core.writing import assign, require_mutable, storable
from rawt._errors import ShapeError
from rawt.ops.indexing.slices import slice_at
from rawt.ops.random._drawing import drawn, stream
from rawt.ops.random._keys import Seed, keys_of
from rawt.ops.random._parameters import CHECKS, are_numbers
from rawt.shapes._basic import blocks, require_broadcast
from rawt.shapes._sizes import exceeds


def _overwrite(op: str, target: RawTensor, source: Operand) -> RawTensor:
    require_mutable(op, target)
    array = storable(op, source, target._spec)
    require_broadcast(op, tuple(array.shape), target.shape)
    return assign(target, ..., array)


def fill_(self: RawTensor, /, value: Operand) -> RawTensor:
    """Set every element to a number or a 0-d tensor, and return the tensor."""
    if getattr(value, "ndim", 0):
        raise ShapeError("fill_: value must be one number; use copy_ for a tensor")
    return _overwrite("fill_", self, value)


def copy_(self: RawTensor, /, source: TensorLike) -> RawTensor:
    """Overwrite the tensor with `source`, which may broadcast, and return it."""
    return _overwrite("copy_", self, tensor("copy_", beside("copy_", source, self._spec)))


def add_slice_(self: RawTensor, /, location: Sequence[int], y: TensorLike) -> RawTensor:
    """`add_slice` in place, touching only the block. Returns the tensor."""
    op = "add_slice_"
    require_mutable(op, self)
    addend = tensor(op, y)
    key = slice_at(op, self.shape, location, addend.shape)
    total = storable(op, self[key] + addend, self._spec)
    self[key] = new(total, self._spec)
    return self


def _redraw(op: str, t: RawTensor, seed: Seed, step: object, *given: object) -> RawTensor:
    require_mutable(f"{op}_", t)
    spec, parameters = t._spec, CHECKS[op](t._spec, t.shape, *given)
    keys, limit = keys_of(op, spec, seed, step), spec.scheduler.block_cells(spec)
    if (
        limit is None
        or not exceeds(t.size, limit)
        or not are_numbers(parameters)
        or spec.backend.records_history(t._array)
    ):
        return assign(t, ..., drawn(op, spec, t.shape, keys, parameters))
    values, start = stream(op, keys, parameters), 0
    for key in blocks(t.shape, limit):
        shape = tuple([part.stop - part.start for part in key])
        assign(t, key, spec.xp.reshape(values(spec, start, start + prod(shape)), shape))
        start += prod(shape)
    return t


def uniform_(
    self: RawTensor,
    /,
    low: float | TensorLike = 0.0,
    high: float | TensorLike = 1.0,
    *,
    seed: Seed = None,
    step: int | TensorLike | None = None,
) -> RawTensor:
    """Overwrite the tensor with `rawt.random.uniform` values, and return it."""
    return _redraw("uniform", self, seed, step, low, high)


def normal_(
    self: RawTensor,
    /,
    mean: float | TensorLike = 0.0,
    std: float | TensorLike = 1.0,
    *,
    seed: Seed = None,
    step: int | TensorLike | None = None,
) -> RawTensor:
    """Overwrite the tensor with `rawt.random.normal` values, and return it."""
    return _redraw("normal", self, seed, step, mean, std)


def integers_(
    self: RawTensor,
    /,
    low: int | TensorLike,
    high: int | TensorLike,
    *,
    seed: Seed = None,
    step: int | TensorLike | None = None,
) -> RawTensor:
    """Overwrite the tensor with `rawt.random.integers` values, and return it."""
    return _redraw("integers", self, seed, step, low, high)
