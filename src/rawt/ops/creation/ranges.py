"""Evenly spaced values."""

from __future__ import annotations

import math
from typing import Any

from rawt import _dtypes
from rawt._backends.spec import Spec
from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.casts import converted
from rawt._core.operands import number
from rawt._core.placement import creation_spec
from rawt._typing import BackendLike, Device, DTypeLike, Scalar
from rawt.ops.creation.filling import natural_dtype
from rawt.shapes._arguments import as_int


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
    given = {
        "start": 0 if stop is None else start,
        "stop": start if stop is None else stop,
        "step": step,
    }
    first, end, stride = (number(op, *item, "bif") for item in given.items())
    if stride == 0 or not all(
        type(v) is not float or math.isfinite(v) for v in (first, end, stride)
    ):
        raise ValueError(f"{op}: needs finite bounds and a nonzero step, not {given}")
    natural = natural_dtype(0, first, end, stride)
    spec = creation_spec(op, dtype, device, backend, like, natural)
    _dtypes.require_kind(op, spec.dtype, "iufc", "the dtype")
    exact = natural.kind == "i"
    steps = -((first - end) // stride) if exact else (end - first) / stride
    count = math.ceil(min(max(steps, 0), 2**63))
    spec.require_room(op, (count,))
    if spec.dtype.kind not in "iu" or not (first % 1 == 0 and stride % 1 == 0):
        return _progression(op, spec, count, first, stride)
    first, stride, xp = int(first), int(stride), spec.xp
    for value in (first, first + (count - 1) * stride) if count else ():
        _dtypes.fit_scalar(op, value, spec.dtype)
    values = spec.cast(spec.indices.arange(count))
    if count and (first, stride) != (0, 1):
        # The step alone may not fit, but every value does, so wrapping is harmless.
        values = xp.add(
            xp.multiply(values, spec.constant(_dtypes.wrapped(stride, spec.dtype))),
            spec.constant(first),
        )
    return new(values, spec)


def _progression(
    op: str, spec: Spec, count: int, first: Any, step: Any, last: Any = None
) -> RawTensor:
    """`first + i * step`, worked in the widest float and rounded once."""
    is_complex = complex in (type(first), type(step))
    wide = spec.to(_dtypes.complex128 if is_complex else _dtypes.float64)
    positions = spec.indices.arange(count)
    with spec.quiet():
        if math.isinf(abs(step) * count) and last is not None:
            share = wide.cast(positions) / max(count - 1, 1)
            values = (1 - share) * wide.constant(first) + share * wide.constant(last)
        else:
            values = wide.cast(positions) * wide.constant(step) + wide.constant(first)
    if last is not None and count > 1:
        values = wide.xp.where(positions == count - 1, wide.constant(last), values)
    values = wide.xp.where(positions == 0, wide.constant(first), values)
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
    first, end = number(op, "start", start) * 1.0, number(op, "stop", stop) * 1.0
    count = as_int(op, "num", num, 0)
    spec = creation_spec(op, dtype, device, backend, like, natural_dtype(first, end))
    spec.require_room(op, (count,))
    intervals = max(count - 1 if endpoint else count, 1)
    step = (end - first) / intervals
    if math.isinf(abs(step)):
        step = end / intervals - first / intervals
    return _progression(op, spec, count, first, step, end if endpoint else None)
