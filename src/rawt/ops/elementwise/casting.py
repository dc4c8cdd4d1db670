"""Casts, and questions about dtypes."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

from rawt import _dtypes
from rawt._backends import Spec, quiet
from rawt._core import base as _core
from rawt._core.elementwise import known_between
from rawt._dtypes import DType
from rawt._errors import DTypeError
from rawt._typing import Array, Device, DTypeLike, Scalar, TensorLike
from rawt.shapes._arguments import require_choice

if TYPE_CHECKING:
    from rawt._tensor.methods import RawTensor

KIND_NAMES = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}


def _float_to_integer(dtype: DType, spec: Spec, x: Array) -> Array:
    xp, source, target = spec.xp, spec.working, spec.to(dtype)
    x, (low, high) = source.cast(x), _dtypes.limits(dtype)
    if known_between(source, x, low - 1.0, high + 1.0):
        return target.cast(x)
    # Unlike `high`, these two are powers of two or 0, which every float holds.
    floor, ceiling = source.constant(float(low)), source.constant(float(high + 1))
    result = target.cast(xp.where((x >= floor) & (x < ceiling), x, source.constant(0)))
    result = target.xp.where(x < floor, target.constant(low), result)
    return target.xp.where(x >= ceiling, target.constant(high), result)


def _plain_cast(dtype: DType, spec: Spec, x: Array) -> Array:
    with quiet():
        return spec.to(dtype).cast(x)


@cache
def _caster(source: Spec, target: Spec) -> Callable[[Array], Array]:
    saturating = source.dtype.kind == "f" and target.dtype.kind in "iu"
    function = partial(_float_to_integer if saturating else _plain_cast, target.dtype)
    caster: Callable[[Array], Array] = source.backend.pointwise(function, source, target)
    return caster


def converted(op: str, t: RawTensor, spec: Spec) -> RawTensor:
    """`t` in the dtype of `spec`, which is on its device; `t` itself if it has that dtype."""
    if t.dtype is spec.dtype:
        return t
    if t.dtype.kind == "c" and spec.dtype.kind not in "bc":
        raise DTypeError(
            f"{op}: casting {t.dtype} to {spec.dtype} would drop the imaginary part; "
            "take real(x) or abs(x) first"
        )
    return _core.pointwise(op, _caster(t._spec, spec), spec, [t._array])


def saturated(value: Any, dtype: DType) -> Scalar:
    """The real number `value` under the rules of a cast that clamps to the range of `dtype`."""
    low, high = _dtypes.limits(_dtypes.float64 if dtype.kind == "f" else dtype)
    if dtype.kind == "f":
        return float("-inf") if value < low else float("inf") if value > high else float(value)
    return _dtypes.fit_scalar(
        "cast", int(min(max(value, low), high)) if value == value else 0, dtype
    )


def astype(
    x: TensorLike, dtype: DTypeLike, /, *, copy: bool = True, device: Device = None
) -> RawTensor:
    """Cast to another dtype. Float to integer truncates, saturates, and turns NaN into 0.

    >>> rawt.asarray([-1.5, 300.0, rawt.nan]).astype(rawt.int8).tolist()
    [-1, 127, 0]
    """
    t = _core.operand("astype", x)
    moved = t if device is None else t.to_device(device)
    result = converted("astype", moved, moved._spec.request("astype", dtype))
    return clone(t) if copy and result is t else result


def clone(x: TensorLike, /) -> RawTensor:
    """A mutable copy in fresh memory."""
    t = _core.operand("clone", x)
    return _core.pointwise("clone", t._spec.backend.copy, t._spec, [t._array])


def detach(x: TensorLike, /) -> RawTensor:
    """A view of the same values, through which no gradient flows back.

    >>> import torch
    >>> rawt.wrap(torch.ones(2, requires_grad=True)).detach().unwrap().requires_grad
    False
    """
    t = _core.operand("detach", x)
    if type(t._array) is _core.Deferred:
        return _core.pointwise("detach", partial(_detached_copy, t._spec), t._spec, [t._array])
    return _core.view(t, t._spec.backend.detach(t._array))


def _detached_copy(spec: Spec, x: Array) -> Array:
    return spec.backend.copy(spec.backend.detach(x))


def _dtype_of(op: str, value: Any) -> DType:
    found = _core.find_tensor(op, value)
    return _dtypes.as_dtype(op, value) if found is None else found.dtype


def result_type(*arrays_and_dtypes: Any) -> DType:
    """The dtype that tensors, dtypes and scalars promote to.

    >>> rawt.result_type(rawt.int64, rawt.float32), rawt.result_type(rawt.uint8, rawt.int8, 1)
    (rawt.float32, rawt.int16)
    """
    op = "result_type"
    scalars = [_dtypes.as_scalar(item) for item in arrays_and_dtypes]
    others = [item for item, scalar in zip(arrays_and_dtypes, scalars) if scalar is None]
    if not others:
        raise ValueError(f"{op}: pass at least one tensor or dtype")
    dtypes = sorted((_dtype_of(op, item) for item in others), key=_dtypes.promotion_order)
    dtype = dtypes[0]
    for other in dtypes:
        dtype = _dtypes.promote(op, dtype, other)
    for scalar in scalars:
        dtype = dtype if scalar is None else _dtypes.promote_scalar(dtype, scalar)
    first = next(filter(lambda t: t is not None, (_core.find_tensor(op, x) for x in others)), None)
    return dtype if first is None else first._spec.to(dtype).dtype


def can_cast(from_: Any, to: DTypeLike, /) -> bool:
    """Whether promotion takes a dtype, or a tensor's dtype, to `to`."""
    source, target = _dtype_of("can_cast", from_), _dtypes.as_dtype("can_cast", to)
    try:
        return _dtypes.promote("can_cast", source, target) is target
    except DTypeError:
        return False


def isdtype(dtype: DTypeLike, kind: Any) -> bool:
    """Whether `dtype` is a given dtype, is of a named kind, or matches any of a tuple of those.

    >>> rawt.isdtype(rawt.float16, ("integral", "real floating"))
    True
    """
    known = _dtypes.as_dtype("isdtype", dtype)
    if isinstance(kind, tuple):
        return True in [isdtype(known, item) for item in kind]
    if isinstance(kind, str) and kind not in _dtypes.BY_NAME.keys() - KIND_NAMES:
        require_choice("isdtype", "kind", kind, KIND_NAMES)
        return known.kind in KIND_NAMES[kind]
    return known is _dtypes.as_dtype("isdtype", kind)


class FloatInfo(NamedTuple):
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


class IntegerInfo(NamedTuple):
    bits: int
    max: int
    min: int
    dtype: DType


def finfo(type: Any, /) -> FloatInfo:
    """The `bits`, `eps`, `max`, `min`, `smallest_normal` and real `dtype` of a floating dtype."""
    dtype = _dtypes.real_twin(_dtype_of("finfo", type))
    _dtypes.require_kind("finfo", dtype, "fc", "the dtype")
    (digits, exponent), (low, high) = _dtypes.FLOAT_FORMATS[dtype], _dtypes.limits(dtype)
    return FloatInfo(
        8 * dtype.itemsize, 2.0 ** (1 - digits), high, low, 2.0 ** (1 - exponent), dtype
    )


def iinfo(type: Any, /) -> IntegerInfo:
    """The `bits`, `max`, `min` and `dtype` of an integer dtype."""
    dtype = _dtype_of("iinfo", type)
    _dtypes.require_kind("iinfo", dtype, "iu", "the dtype")
    low, high = _dtypes.limits(dtype)
    return IntegerInfo(8 * dtype.itemsize, high, low, dtype)
