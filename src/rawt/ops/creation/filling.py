"""New tensors. Each function takes `dtype`, `device`, `backend` and `like`."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from rawt import _dtypes
from rawt._backends import Spec, quiet
from rawt._core import base as _core
from rawt._core.base import new
from rawt._core.settings import creation_spec
from rawt._typing import Array, BackendLike, Device, DTypeLike, Ints, Scalar, Shape, TensorLike
from rawt.ops.creation.importing import asarray
from rawt.ops.elementwise.casting import converted, saturated
from rawt.shapes._arguments import as_int, as_shape, require_choice, require_rank
from rawt.shapes._basic import replaced

if TYPE_CHECKING:
    from rawt._tensor.methods import RawTensor


def number(op: str, name: str, value: Any, kinds: str = "bifc") -> Any:
    """A Python number from a scalar or a 0-d tensor."""
    scalar = _dtypes.as_scalar(value)
    if scalar is None and getattr(value, "shape", None) == ():
        scalar = _core.tensor(op, value).item()
    if scalar is None or _dtypes.SCALAR_KINDS[type(scalar)] not in kinds:
        wanted = "a number" if "c" in kinds else "a real number"
        raise ValueError(f"{op}: {name} must be {wanted}, not {value!r}")
    return scalar


def _natural_dtype(*values: Scalar) -> _dtypes.DType:
    kinds = [_dtypes.SCALAR_KINDS[type(value)] for value in values]
    return _dtypes.default_of_kind(max(kinds, key=_dtypes.KIND_RANK.__getitem__))


def _filled(op: str, spec: Spec, shape: Shape, value: Any) -> RawTensor:
    spec.require_room(op, shape)
    if value is None:
        return new(spec.empty(shape), spec)
    if type(value) is complex and spec.dtype.kind != "b":
        _dtypes.require_kind(op, spec.dtype, "c", "the dtype for a complex value")
    if type(value) is float and spec.dtype.kind in "iu":
        value = saturated(value, spec.dtype)
    is_zero = type(value) is int and value == 0
    value = _dtypes.fit_scalar(op, value, spec.dtype)
    return new(spec.zeros(shape) if is_zero else spec.full(shape, value), spec)


def _blank(op: str, shape: Ints, value: Any, keywords: tuple[Any, Any, Any, Any]) -> RawTensor:
    spec = creation_spec(op, *keywords, _dtypes.default_float())
    return _filled(op, spec, as_shape(op, shape), value)


def _blank_like(
    op: str, x: TensorLike, value: Any, keywords: tuple[Any, Any, Any, Any]
) -> RawTensor:
    t = _core.operand(op, x)
    return _filled(op, creation_spec(op, *keywords, t.dtype, t._spec), t.shape, value)


def empty(
    shape: Ints,
    *,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """Uninitialised memory, in the default float unless told otherwise."""
    return _blank("empty", shape, None, (dtype, device, backend, like))


def empty_like(
    x: TensorLike,
    /,
    *,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """Uninitialised memory, in the shape of `x` and by default its dtype and place."""
    return _blank_like("empty_like", x, None, (dtype, device, backend, like))


def zeros(
    shape: Ints,
    *,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """Zeros, in the default float unless told otherwise."""
    return _blank("zeros", shape, 0, (dtype, device, backend, like))


def zeros_like(
    x: TensorLike,
    /,
    *,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """Zeros, in the shape of `x` and by default its dtype and place."""
    return _blank_like("zeros_like", x, 0, (dtype, device, backend, like))


def ones(
    shape: Ints,
    *,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """Ones, in the default float unless told otherwise."""
    return _blank("ones", shape, 1, (dtype, device, backend, like))


def ones_like(
    x: TensorLike,
    /,
    *,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """Ones, in the shape of `x` and by default its dtype and place."""
    return _blank_like("ones_like", x, 1, (dtype, device, backend, like))


def full(
    shape: Ints,
    fill_value: Scalar,
    *,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """A tensor that holds one value, whose kind gives the default dtype.

    >>> rawt.full((2,), 7)
    RawTensor([7, 7], dtype=int64, backend='numpy')
    """
    value = number("full", "fill_value", fill_value)
    spec = creation_spec("full", dtype, device, backend, like, _natural_dtype(value))
    return _filled("full", spec, as_shape("full", shape), value)


def full_like(
    x: TensorLike,
    /,
    fill_value: Scalar,
    *,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """One value, in the shape of `x` and by default its dtype and place."""
    value = number("full_like", "fill_value", fill_value)
    return _blank_like("full_like", x, value, (dtype, device, backend, like))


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
    natural = _natural_dtype(0, first, end, stride)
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
    with quiet():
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
    spec = creation_spec(op, dtype, device, backend, like, _natural_dtype(first, end))
    spec.require_room(op, (count,))
    intervals = max(count - 1 if endpoint else count, 1)
    step = (end - first) / intervals
    if math.isinf(abs(step)):
        step = end / intervals - first / intervals
    return _progression(op, spec, count, first, step, end if endpoint else None)


def diagonal_offsets(spec: Spec, rows: int, columns: int, k: int) -> tuple[Array, Array]:
    """Row numbers moved by `k`, and column numbers: they are equal on the k-th diagonal."""
    shifted = spec.indices.arange(rows) + max(min(k, columns), -rows)
    return spec.xp.reshape(shifted, (rows, 1)), spec.indices.arange(columns)


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """A matrix with ones on the k-th diagonal and zeros elsewhere."""
    shape = as_shape("eye", (n_rows, n_rows if n_cols is None else n_cols))
    spec = creation_spec("eye", dtype, device, backend, like, _dtypes.default_float())
    spec.require_room("eye", shape)
    rows, columns = diagonal_offsets(spec, shape[0], shape[1], as_int("eye", "k", k))
    return new(spec.cast(spec.xp.equal(rows, columns)), spec)


def _triangle(op: str, x: TensorLike, k: int, keywords: tuple[Any, Any, Any, Any]) -> RawTensor:
    dtype, device, backend, like = keywords
    t = asarray(_core.tensor(op, x), dtype=dtype, device=device, backend=backend, like=like)
    require_rank(op, t.shape, 2)
    spec = t._spec
    rows, columns = diagonal_offsets(spec, t.shape[-2], t.shape[-1], as_int(op, "k", k))
    keep = columns <= rows if op == "tril" else columns >= rows
    return new(spec.xp.where(keep, t._array, spec.constant(0)), spec)


def tril(
    x: TensorLike,
    /,
    *,
    k: int = 0,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """Matrices with zeros above the k-th diagonal."""
    return _triangle("tril", x, k, (dtype, device, backend, like))


def triu(
    x: TensorLike,
    /,
    *,
    k: int = 0,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """Matrices with zeros below the k-th diagonal."""
    return _triangle("triu", x, k, (dtype, device, backend, like))


def meshgrid(
    *arrays: TensorLike,
    indexing: str = "xy",
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> tuple[RawTensor, ...]:
    """A coordinate grid for each vector; "xy" swaps the first two axes and "ij" does not."""
    op = "meshgrid"
    require_choice(op, "indexing", indexing, ("xy", "ij"))
    vectors = [
        asarray(_core.tensor(op, x), dtype=dtype, device=device, backend=backend, like=like)
        for x in arrays
    ]
    axes = list(range(len(vectors)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    shape, grids = tuple(vectors[axis].size for axis in axes), []
    for axis, vector in zip(axes, vectors):
        spec = _core.same_place(op, vector._spec, vectors[0]._spec)
        require_rank(op, vector.shape, 1, 1)
        spec.require_room(op, shape)
        line = spec.xp.reshape(vector._array, replaced((1,) * len(shape), axis, vector.size))
        grids.append(new(spec.backend.copy(spec.xp.broadcast_to(line, shape)), spec))
    return tuple(grids)
