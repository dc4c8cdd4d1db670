"""Questions about dtypes."""

from __future__ import annotations

from typing import Any, NamedTuple

from rawt import _dtypes
from rawt._core.base import RawTensor
from rawt._core.libraries import backend_of
from rawt._core.operands import find_tensor, tensor, traced_number
from rawt._core.weak import stand_in
from rawt._dtypes import DType
from rawt._errors import DTypeError
from rawt._typing import DTypeLike, Scalar
from rawt.shapes._arguments import require_choice

KIND_NAMES = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}


def _dtype_of(op: str, value: Any) -> DType:
    if isinstance(value, RawTensor) or backend_of(op, value) is not None:
        return tensor(op, value).dtype
    return _dtypes.as_dtype(op, value)


def _as_number(op: str, value: Any) -> Scalar | None:
    traced = traced_number(op, value)
    return _dtypes.as_scalar(value if traced is None else stand_in(traced))


def result_type(*arrays_and_dtypes: Any) -> DType:
    """The dtype that tensors, dtypes and scalars promote to.

    >>> rawt.result_type(rawt.int64, rawt.float32), rawt.result_type(rawt.uint8, rawt.int8, 1)
    (rawt.float32, rawt.int16)
    """
    op = "result_type"
    scalars = [_as_number(op, item) for item in arrays_and_dtypes]
    others = [item for item, scalar in zip(arrays_and_dtypes, scalars) if scalar is None]
    others = others or [item.dtype for item in arrays_and_dtypes if hasattr(item, "dtype")]
    if not others:
        raise ValueError(f"{op}: pass at least one tensor or dtype")
    dtypes = sorted((_dtype_of(op, item) for item in others), key=_dtypes.promotion_order)
    dtype = dtypes[0]
    for other in dtypes:
        dtype = _dtypes.promote(op, dtype, other)
    dtype = _dtypes.promote_scalars(dtype, [scalar for scalar in scalars if scalar is not None])
    first = next(filter(lambda t: t is not None, (find_tensor(op, x) for x in others)), None)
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
