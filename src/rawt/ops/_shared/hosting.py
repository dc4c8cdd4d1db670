"""Small or delicate steps that are taken on the host, where there is always float64."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rawt import _dtypes
from rawt._backends import host
from rawt._backends.spec import Spec
from rawt._core.base import RawTensor, new
from rawt._core.operands import number, tensor
from rawt._typing import Array
from rawt.ops._shared.nested import contents_of
from rawt.shapes._sizes import is_symbolic


def double_on_host() -> Spec:
    return host.host_spec(_dtypes.float64)


def has_double(spec: Spec) -> bool:
    return spec.widest.real.dtype is _dtypes.float64


def sent(spec: Spec, values: Array) -> Array:
    """Host values, of the same kind or a lower one, as an array of `spec`."""
    there = host.host_spec(spec.dtype)
    return spec.backend.from_host(there.backend.adopted(there.cast(values)), spec)


def in_double(function: Callable[..., Array], spec: Spec, x: Array) -> Array:
    """`function(a spec, x)` of real floats, in float64 wherever that can be had."""
    if has_double(spec) or not spec.backend.can_read(x) or spec.backend.records_history(x):
        return spec.cast(function(spec.widest, spec.widest.cast(x)))
    wide = double_on_host()
    with wide.quiet():
        return sent(spec, function(wide, wide.cast(spec.backend.to_host(x))))


def _pinned(op: str, name: str, value: Any) -> Any:
    """A compiler may have left the numbers of a list free."""
    if isinstance(value, list | tuple):
        return [_pinned(op, name, item) for item in value]
    return number(op, name, value) if is_symbolic(value) else value


def host_numbers(op: str, name: str, value: Any) -> RawTensor | None:
    """A parameter that was given as a number, a sequence or a NumPy array; None for any other."""
    if host.is_host_array(value):
        return tensor(op, value)
    if isinstance(value, list | tuple | range):
        if contents_of(op, value).has_arrays:
            value = _pinned(op, name, value)
            if contents_of(op, value).has_arrays:
                raise ValueError(
                    f"{op}: {name} is a sequence that holds tensors; join them with stack"
                )
    elif _dtypes.as_scalar(value) is None:
        return None
    values = host.read_python(op, value, None, _dtypes.int64)
    return new(values, host.host_spec(_dtypes.as_dtype(op, values.dtype)))
