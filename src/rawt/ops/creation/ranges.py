"""Evenly spaced values."""

from __future__ import annotations

import math
from functools import partial
from math import inf
from typing import Any, NamedTuple

from rawt import _dtypes
from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.casts import converted, require_castable
from rawt._core.host import host_spec
from rawt._core.kernel import Kernel
from rawt._core.operands import number
from rawt._core.placement import creation_spec, keeping_digits
from rawt._core.spec import Spec
from rawt._typing import Array, BackendLike, Device, DTypeLike, Scalar
from rawt.ops._shared.hosting import has_double
from rawt.ops.creation.filling import natural_dtype
from rawt.shapes._arguments import as_int, as_size
from rawt.shapes._index import is_position
from rawt.shapes._sizes import greater_of, is_symbolic, steps_between


def arange(
    start: int | float,
    /,
    stop: int | float | None = None,
    step: int | float = 1,
    *,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """`start, start + step, ...` up to `stop`, which is left out; from 0 if given one number.

    >>> rawt.arange(1, 8, 3).tolist()
    [1, 4, 7]
    """
    op = "arange"
    bounds = (0, start) if stop is None else (start, stop)
    if any(map(is_symbolic, bounds)) and all(map(is_position, bounds)) and is_position(step):
        spec = creation_spec(op, dtype, device, backend, like, _dtypes.int64)
        return _between_sizes(op, spec, *bounds, as_int(op, "step", step))
    first = 0 if stop is None else number(op, "start", start, "bif")
    end = number(op, "stop", start if stop is None else stop, "bif")
    stride = number(op, "step", step, "bif")
    if stride == 0 or not (-inf < first < inf and -inf < end < inf and -inf < stride < inf):
        given = {"start": first, "stop": end, "step": stride}
        raise ValueError(f"{op}: needs finite bounds and a nonzero step, not {given}")
    natural = keeping_digits(natural_dtype(0, first, end, stride), start, stop, step)
    spec = creation_spec(op, dtype, device, backend, like, natural)
    _dtypes.require_kind(op, spec.dtype, "iufc", "the dtype")
    steps = -((first - end) // stride) if natural.kind == "i" else (end - first) / stride
    count = math.ceil(min(max(steps, 0), 2**63))
    spec.require_room(op, (count,))
    if first % 1 == 0 and stride % 1 == 0:
        if spec.dtype.kind in "iu":
            return new(_whole_numbers(op, spec, count, int(first), int(stride)), spec)
        is_exact = spec.is_plain and abs(first) + abs(stride) * (count or 1) <= 2**24
        if is_exact and str(first) != "-0.0":
            values = spec.arange(count)
            if (first, stride) != (0, 1):
                values = values * float(stride) + float(first)
            return new(values, spec)
    return _progression(op, spec, count, first, stride)


def _between_sizes(op: str, spec: Spec, first: Any, end: Any, stride: int) -> RawTensor:
    """For ints, of which a compiler has left one free."""
    _dtypes.require_kind(op, spec.dtype, "iufc", "the dtype")
    if not stride:
        raise ValueError(f"{op}: the step is 0; use a nonzero step")
    indices, count = spec.indices, greater_of(steps_between(first, end, stride), 0)
    return new(spec.cast(indices.arange(count) * stride + indices.count(first)), spec)


def _whole_numbers(op: str, spec: Spec, count: int, first: int, stride: int) -> Array:
    if count:
        _dtypes.fit_scalar(op, first, spec.dtype)
        _dtypes.fit_scalar(op, first + (count - 1) * stride, spec.dtype)
    is_own = spec.dtype is _dtypes.int64 or (spec.dtype is _dtypes.int32 and count < 2**31)
    values = spec.arange(count) if is_own else spec.cast(spec.indices.arange(count))
    if count and stride != 1:
        # The step alone may not fit, but every value does, so wrapping is harmless.
        values = spec.xp.multiply(values, spec.constant(_dtypes.wrapped(stride, spec.dtype)))
    return spec.xp.add(values, spec.constant(first)) if count and first else values


class Progression(NamedTuple):
    size: int
    first: Any
    step: Any
    last: Any  # None unless the last term is given

    def terms(self, spec: Spec, start: int, stop: int) -> Array:
        return progression_terms(spec, self, start, stop)


@Kernel
def progression_terms(spec: Spec, progression: Progression, start: int, stop: int) -> Array:
    """Terms `start:stop` of a progression, worked in the widest float and rounded once."""
    count, first, step, last = progression
    wide = spec.to(_dtypes.complex128 if complex in (type(first), type(step)) else _dtypes.float64)
    if spec.dtype.kind in "iu" and not has_double(spec):  # float32 would round large integers
        on_host = progression_terms(host_spec(spec.dtype), progression, start, stop)
        return spec.memory.from_host(on_host, spec)
    positions = wide.real.arange(stop - start)
    positions = wide.cast(positions + start if start else positions)
    with spec.quiet():
        if math.isinf(abs(step) * count) and last is not None:
            share = positions / max(count - 1, 1)
            values = (1 - share) * wide.constant(first) + share * wide.constant(last)
        else:
            values = positions * wide.constant(step) + wide.constant(first)
    if start == 0 < stop:
        values = spec.memory.write(values, (slice(0, 1),), wide.constant(first))
    if last is not None and stop == count > 1:
        values = spec.memory.write(values, (slice(stop - start - 1, None),), wide.constant(last))
    return converted("cast", new(values, wide), spec)._array


def _progression(
    op: str, spec: Spec, count: int, first: Any, step: Any, last: Any = None
) -> RawTensor:
    if complex in (type(first), type(step)):
        require_castable(op, spec.to(_dtypes.complex128), spec)
    terms = Progression(count, first, step, last).terms
    return new(spec.scheduler.map_positions(terms, spec, (count,)), spec)


def _is_held(value: Any, dtype: _dtypes.DType) -> bool:
    low, high = _dtypes.limits(dtype)
    return type(value) is not complex and bool(low <= value <= high and value % 1 == 0)


def _whole_terms(first: int, last: int, intervals: int, spec: Spec, start: int, stop: int) -> Array:
    """Evenly spaced integers, truncated as a cast would. A float could not hold large ones."""
    whole = spec.indices
    if whole.dtype is not _dtypes.int64:
        on_host = _whole_terms(first, last, intervals, host_spec(spec.dtype), start, stop)
        return spec.memory.from_host(on_host, spec)
    step, rest = divmod(last - first, intervals)
    base, carried = divmod(start * (last - first), intervals)
    places = whole.arange(stop - start)
    fractions = places * rest + carried
    # The step alone may not fit, but every value does, so wrapping is harmless.
    step, base = (_dtypes.wrapped(value, whole.dtype) for value in (step, first + base))
    values = places * step + base + fractions // intervals
    if spec.dtype.kind == "i":
        values = values + whole.cast((values < 0) & (fractions % intervals != 0))
    return spec.cast(values)


def _free_many(op: str, spec: Spec, first: Any, end: Any, count: int, endpoint: bool) -> RawTensor:
    """`linspace` for a count that a compiler has left free."""
    wide = spec.to(_dtypes.complex128 if complex in (type(first), type(end)) else _dtypes.float64)
    # Not `greater_of`: PyTorch takes a free size for 2 or more, and then runs the program on 1.
    intervals = wide.real.xp.maximum(
        wide.real.count(count - 1 if endpoint else count), wide.real.constant(1)
    )
    positions = wide.real.arange(count)
    values = wide.cast(positions) * (wide.constant(end - first) / intervals) + wide.constant(first)
    values = wide.xp.where(positions == intervals, wide.constant(end), values)
    return converted(op, new(values, wide), spec)


def linspace(
    start: Scalar,
    stop: Scalar,
    /,
    num: int,
    *,
    dtype: DTypeLike = None,
    device: Device = None,
    endpoint: bool = True,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """`num` evenly spaced values from `start` to `stop`, which is included if `endpoint`.

    >>> rawt.linspace(0, 1, 5).tolist()
    [0.0, 0.25, 0.5, 0.75, 1.0]
    """
    op = "linspace"
    ends = number(op, "start", start), number(op, "stop", stop)
    first, end = ends[0] * 1.0, ends[1] * 1.0
    natural = keeping_digits(natural_dtype(first, end), start, stop)
    spec = creation_spec(op, dtype, device, backend, like, natural)
    count = as_size(op, "num", num, 0)
    spec.require_room(op, (count,))
    if is_symbolic(count):
        return _free_many(op, spec, first, end, count, endpoint)
    intervals = max(count - 1 if endpoint else count, 1)
    if spec.dtype.kind in "iu" and all(_is_held(value, spec.dtype) for value in ends):
        terms = partial(_whole_terms, int(ends[0]), int(ends[1]), intervals)
        return new(spec.scheduler.map_positions(terms, spec, (count,)), spec)
    step = (end - first) / intervals
    if math.isinf(abs(step)):
        step = end / intervals - first / intervals
    return _progression(op, spec, count, first, step, end if endpoint else None)
