"""Small or delicate steps that are taken on the host, where there is always float64."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from rawt import _dtypes
from rawt._core import host
from rawt._core.backend import Backend
from rawt._core.base import FROZEN, RawTensor, new
from rawt._core.operands import find_tensor, number
from rawt._core.promotion import common_place
from rawt._core.recording import known, recorder
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops._shared.nested import contents_of
from rawt.shapes._sizes import SYMBOLS, is_symbolic

R = TypeVar("R")


def double_on_host() -> Spec:
    return host.host_spec(_dtypes.float64)


def has_double(spec: Spec) -> bool:
    return spec.widest.real.dtype is _dtypes.float64


def sent(op: str, spec: Spec, values: Array) -> Array:
    """Host values, of the same kind or a lower one, as an array of `spec`."""
    there = host.host_spec(spec.dtype)
    if spec.dtype.kind in "iu" and values.dtype != there.native:
        host.require_fit(op, values, spec.dtype)
    return spec.memory.from_host(there.memory.adopted(there.cast(values)), spec)


def in_double(function: Callable[..., Array], spec: Spec, *arrays: Array) -> Array:
    """`function(a spec, *arrays)` of real floats, in float64 wherever that can be had."""
    tracing = spec.tracing
    if has_double(spec) or any(
        tracing.may_need_gradient(x) or not tracing.can_read(x) for x in arrays
    ):
        return spec.cast(function(spec.widest, *map(spec.widest.cast, arrays)))
    wide = double_on_host()
    with wide.quiet():
        return sent(
            "cast", spec, function(wide, *[wide.cast(spec.memory.to_host(x)) for x in arrays])
        )


def with_double(op: str, function: Callable[..., R], *arguments: Any) -> R:
    """`function(*arguments)`, which gives a tensor or a named tuple of them.

    If the tensors among the arguments have no float64 but can be read, it runs on NumPy.
    """
    found = [find_tensor(op, value) for value in arguments]
    tensors = [t for t in found if t is not None]
    if not tensors or not all(_is_free(t, tensors[0]._spec.backend) for t in tensors):
        return function(*arguments)
    place = common_place(op, tensors)
    moved = [value if t is None else t.to_backend("numpy") for value, t in zip(arguments, found)]

    def returned(value: Any) -> Any:
        if isinstance(value, tuple):
            return type(value)(*map(returned, value))
        spec = place.to(value.dtype)
        return new(sent(op, spec, value._array), spec)

    with double_on_host().quiet():
        results: R = returned(function(*moved))
    return results


def _is_free(t: RawTensor, backend: Backend) -> bool:
    if type(t) is not RawTensor or t._spec.backend is not backend or has_double(t._spec):
        return False
    return backend.tracing.can_read(t._array) and not backend.tracing.may_need_gradient(t._array)


def _pinned(op: str, name: str, value: Any) -> Any:
    """A compiler may have left the numbers of a list free."""
    if isinstance(value, list | tuple):
        return [_pinned(op, name, item) for item in value]
    return number(op, name, value) if is_symbolic(value) else value


def host_numbers(op: str, name: str, value: Any) -> RawTensor | None:
    """A parameter that was given as a number, a sequence or a NumPy array; None for any other."""
    if host.is_host_array(value):
        if scope := recorder.get():
            scope.pin_array(value)
        return new(value, double_on_host().backend.spec_of(op, value), FROZEN)
    if type(value) in SYMBOLS and recorder.get():
        value = known(value)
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
