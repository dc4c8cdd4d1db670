"""In-place methods that have no op behind them."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from rawt._core.base import Operand, RawTensor, TensorLike, new, renewed
from rawt._core.operands import beside, tensor
from rawt._core.writing import assign, require_mutable, storable
from rawt._errors import ShapeError
from rawt.ops.indexing.slices import slice_at
from rawt.ops.random._drawing import drawn, stream
from rawt.ops.random._keys import Seed, keys_of
from rawt.ops.random._parameters import CHECKS, are_numbers
from rawt.shapes._basic import blocks, require_broadcast


def _overwrite(op: str, target: RawTensor, source: Operand) -> RawTensor:
    t = require_mutable(op, target)
    array = storable(op, source, t._spec)
    require_broadcast(op, tuple(array.shape), t.shape)
    assign(t, ..., array)
    return target


def fill_(self: RawTensor, /, value: Operand) -> RawTensor:
    """Set every element to one value, and return the tensor.

    Args:
        value: a number or a 0-d tensor. The dtype is kept, so 2.5 for integers is a DTypeError.

    >>> rawt.zeros(2).fill_(7).tolist()
    [7.0, 7.0]
    """
    if getattr(value, "ndim", 0):
        raise ShapeError("fill_: value must be one number; use copy_ for a tensor")
    return _overwrite("fill_", self, value)


def copy_(self: RawTensor, /, source: TensorLike) -> RawTensor:
    """Overwrite the tensor with another's values, and return it.

    Args:
        source: broadcasts to its shape and is cast to its dtype. A higher kind is a DTypeError.

    >>> rawt.zeros((2, 2)).copy_(rawt.asarray([1, 2])).tolist()
    [[1.0, 2.0], [1.0, 2.0]]
    """
    return _overwrite("copy_", self, tensor("copy_", beside("copy_", source, renewed(self)._spec)))


def add_slice_(self: RawTensor, /, location: Sequence[int], y: TensorLike) -> RawTensor:
    """Add `y` to one block of the tensor, touching nothing else, and return the tensor.

    Args:
        location: the block's first element, with an int for each axis. Negatives count from the
            end.
        y: gives the block its shape, and must fit. Leading axes that it lacks have size 1.

    >>> rawt.zeros(4).add_slice_([1], rawt.ones(2)).tolist()
    [0.0, 1.0, 1.0, 0.0]
    """
    op = "add_slice_"
    spec = require_mutable(op, self)._spec
    addend = tensor(op, y)
    key = slice_at(op, self.shape, location, addend.shape)
    total = storable(op, self[key] + addend, spec)
    self[key] = new(total, spec)
    return self


def _redraw(op: str, target: RawTensor, seed: Seed, step: object, *given: object) -> RawTensor:
    t = require_mutable(f"{op}_", target)
    spec, parameters = t._spec, CHECKS[op](t._spec, t.shape, *given)
    keys, limit = keys_of(op, spec, seed, step), spec.scheduler.block_size(spec, t.size, t._array)
    if limit is None or not are_numbers(parameters):
        assign(t, ..., drawn(op, spec, t.shape, keys, parameters))
        return target
    values, start = stream(op, keys, parameters), 0
    for key in blocks(t.shape, limit):
        shape = tuple([part.stop - part.start for part in key])
        assign(t, key, spec.xp.reshape(values(spec, start, start + prod(shape)), shape))
        start += prod(shape)
    return target


def uniform_(
    self: RawTensor,
    /,
    low: float | TensorLike = 0.0,
    high: float | TensorLike = 1.0,
    *,
    seed: Seed = None,
    step: int | TensorLike | None = None,
) -> RawTensor:
    """Overwrite a float tensor with uniform floats from `low` up to but never reaching `high`.

    Args:
        low, high: numbers, or tensors that broadcast to its shape; finite, with `low < high`.
        seed: an int, a Generator, which the call advances, or None for a fresh seed.
        step: picks another stream of the same seed. An int or a 0-d integer tensor, which can
            change in compiled code.

    Returns:
        The tensor itself.

    >>> t = rawt.zeros(100).uniform_(2, 3, seed=0)
    >>> bool(((t >= 2) & (t < 3)).all())
    True
    """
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
    """Overwrite a float tensor with normally distributed floats.

    Args:
        mean, std: numbers, or tensors that broadcast to its shape; finite, with `std >= 0`.
        seed: an int, a Generator, which the call advances, or None for a fresh seed.
        step: picks another stream of the same seed. An int or a 0-d integer tensor, which can
            change in compiled code.

    Returns:
        The tensor itself.

    >>> round(rawt.zeros(10_000).normal_(5, 2, seed=0).mean().item())
    5
    """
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
    """Overwrite a real tensor with uniform whole numbers from `low` to `high - 1`.

    Args:
        low, high: ints, or integer tensors that broadcast to its shape, with `low < high`. Its
            dtype must hold every value.
        seed: an int, a Generator, which the call advances, or None for a fresh seed.
        step: picks another stream of the same seed. An int or a 0-d integer tensor, which can
            change in compiled code.

    Returns:
        The tensor itself.

    >>> rawt.zeros(100).integers_(1, 4, seed=0).unique_values().tolist()
    [1.0, 2.0, 3.0]
    """
    return _redraw("integers", self, seed, step, low, high)
