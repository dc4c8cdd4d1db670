"""From the arguments of an op to tensors and numbers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from rawt import _dtypes
from rawt._core import host
from rawt._core.base import FROZEN, RawTensor, new, renewed
from rawt._core.libraries import backend_of
from rawt._core.recording import RECORDINGS, known, recorder
from rawt._core.spec import Spec
from rawt._core.views import OutdatedView
from rawt._core.weak import WeakTensor, weakened
from rawt._errors import BackendError
from rawt._typing import Array, Scalar
from rawt.shapes._arguments import MAX_AXES, require_few_axes
from rawt.shapes._sizes import SYMBOLS, is_symbolic

_LISTS = (list, tuple)
_CONSTANTS = (np.ndarray, *_LISTS)


def find_tensor(op: str, value: object) -> RawTensor | None:
    """`value` as a tensor, which is immutable if it was a bare array; None if it is no array.

    A NumPy scalar is left as the number or string that it is.
    """
    if isinstance(value, RawTensor):
        if type(value) is OutdatedView:
            value._array  # noqa: B018 (reading it brings it up to date)
        return renewed(value)
    backend = None if isinstance(value, np.generic) else backend_of(op, value)
    if backend is None:
        return None
    found = new(value, backend.spec_of(op, value), FROZEN)
    require_few_axes(op, found._array.ndim)
    found = weakened(found) if backend.tracing.is_weak(value) else found
    return scope.lifted_array(found) if RECORDINGS and (scope := recorder.get()) else found


def tensor(op: str, value: object) -> RawTensor:
    """`find_tensor` for an argument that must be a tensor or an array."""
    if type(value) is RawTensor:
        return renewed(value) if value._spec.may_change or RECORDINGS else value
    found = find_tensor(op, np.asarray(value) if isinstance(value, np.generic) else value)
    if found is None:
        raise BackendError(
            f"{op}: expected a RawTensor or an array, not {type(value).__name__}; "
            "make one with rawt.asarray"
        )
    return found


def unpack(op: str, value: object) -> tuple[Array, Spec]:
    """The array and the spec of a `tensor`."""
    if type(value) is not RawTensor or value._spec.may_change or RECORDINGS:
        value = tensor(op, value)
    return value._array, value._spec


def _from_symbol(op: str, symbol: object) -> RawTensor:
    return weakened(tensor(op, SYMBOLS[type(symbol)].as_array(symbol)))


def operand_or_scalar(op: str, value: object) -> RawTensor | Scalar:
    if isinstance(value, RawTensor):
        return renewed(value)
    scalar = _dtypes.as_scalar(value)
    if scalar is None and is_symbolic(value):
        return _from_symbol(op, value)
    return tensor(op, value) if scalar is None else scalar


def parameter(op: str, name: str, value: object) -> RawTensor | Scalar:
    """`operand_or_scalar`, with an error that names the argument."""
    if not is_operand(value) and _dtypes.as_scalar(value) is None:
        raise ValueError(f"{op}: {name} must be a number or a tensor, not {value!r}")
    return operand_or_scalar(op, value)


def is_host_number(value: object) -> bool:
    return type(value) is np.ndarray and not value.ndim


def _plain_numbers(value: Any, depth: int = 0) -> Any:
    """Nested lists or tuples with no compiler's symbols left; None if they hold a non-number."""
    if type(value) not in _LISTS:
        return _dtypes.as_scalar(known(value))
    if set(map(type, value)) <= _dtypes.SCALAR_KINDS.keys():
        return value
    items = [_plain_numbers(item, depth + 1) for item in value] if depth < MAX_AXES else [None]
    return None if None in items else items


def _from_list(op: str, value: Any, dtype: _dtypes.DType) -> Any:
    """Ints give int64. Floats take the dtype that a Python float would beside `dtype`."""
    if (numbers := _plain_numbers(value)) is None:
        return value
    values = host.read_python(op, numbers, None, _dtypes.int64)
    if values.dtype.kind not in "fc" or not values.size:
        return values if values.size else values.astype(np.int64)
    floats = _dtypes.real_twin(_dtypes.promote_scalar(dtype, 0.0))
    floats = _dtypes.float32 if floats in _dtypes.HALVES else floats
    wanted = floats if values.dtype.kind == "f" else _dtypes.complex_twin(floats)
    with np.errstate(over="ignore"):
        return values.astype(wanted.dtype, copy=False)


def beside(op: str, value: Any, place: Spec) -> Any:
    """A constant, which is a bare NumPy array or a list of numbers, for a tensor of `place`.

    Anything else is given back as it is.
    """
    if type(value) in _LISTS:
        value = _from_list(op, value, place.dtype)
    if not isinstance(value, np.ndarray) or place.backend.name == "numpy":
        return value
    array, source = unpack(op, value)
    target = place.to(source.dtype)
    return new(host.transfer(op, array, source, target, protect=True), target, FROZEN)


def in_one_place(op: str, values: Sequence[Any]) -> Sequence[Any]:
    """`values`, with each constant `beside` the other arrays."""
    for value in values:
        if type(value) is not RawTensor and isinstance(value, _CONSTANTS):
            break
    else:
        return values
    arrays = [x for x in values if not isinstance(x, _CONSTANTS)]
    arrays += [x for x in values if isinstance(x, np.ndarray)]
    specs = [t._spec for x in arrays if (t := find_tensor(op, x)) is not None]
    if not specs:
        return values
    widest = max((x.dtype for x in specs), key=lambda x: (x.kind in "fc", _precision(x)))
    return [beside(op, value, specs[0].to(widest)) for value in values]


def _precision(dtype: _dtypes.DType) -> int:
    return _dtypes.real_twin(dtype).itemsize


def compared_operands(op: str, first: object, second: object) -> list[RawTensor | Scalar]:
    """NumPy turns its scalar on the left of a comparison into a 0-d array, so both count as one."""
    values = _compared_with(op, first, second), _compared_with(op, second, first)
    return [operand_or_scalar(op, value) for value in in_one_place(op, values)]


def _compared_with(op: str, value: Any, other: Any) -> object:
    """Beside integers it is a number, which no backend rounds. Beside floats it keeps its dtype."""
    is_number = isinstance(value, np.generic) or is_host_number(value)
    if not is_number or is_host_number(other) or (other := find_tensor(op, other)) is None:
        return value
    if other.dtype.kind in "biu":
        return value[()] if is_host_number(value) else value
    is_float = isinstance(value, np.inexact) and _dtypes.find_dtype(value.dtype) is not None
    return value[...] if is_float else value


def is_operand(value: object) -> bool:
    return (
        isinstance(value, RawTensor | int | float | complex)
        or is_symbolic(value)
        or backend_of("operator", value) is not None
    )


def carries_gradient(t: RawTensor) -> bool:
    """Whether reading the values out of `t` would cut a derivative off, in either mode."""
    tracing, array = t._spec.tracing, t._array
    return t._spec.dtype.kind in "fc" and (
        tracing.records_history(array)
        or (tracing.may_need_gradient(array) and not tracing.can_read(array))
    )


def number(op: str, name: str, value: Any, kinds: str = "bifc") -> Any:
    """A Python number from a scalar or a 0-d tensor."""
    scalar = _dtypes.as_scalar(value)
    if scalar is None and is_symbolic(value):
        scalar = SYMBOLS[type(value)].number_type(value)
    if scalar is None and getattr(value, "shape", None) == ():
        if carries_gradient(t := tensor(op, value)):
            raise ValueError(
                f"{op}: {name} is read as a number, so no gradient can reach it; pass a Python "
                "number, or detach() the tensor"
            )
        scalar = t.item()
    if scalar is None or _dtypes.SCALAR_KINDS[type(scalar)] not in kinds:
        wanted = "a number" if "c" in kinds else "a real number"
        raise ValueError(f"{op}: {name} must be {wanted}, not {value!r}")
    return scalar


def traced_number(op: str, value: object) -> RawTensor | None:
    """`value` as a 0-d tensor, if it is one number that cannot be read or has a gradient."""
    if type(value) in _dtypes.SCALAR_KINDS:
        return None
    t = _from_symbol(op, value) if is_symbolic(value) else find_tensor(op, value)
    if t is None or t.ndim:
        return None
    is_at_hand = (t._spec.memory.is_lazy and not t._spec.is_recorded) or (
        t._spec.tracing.has_values(t._array) and not carries_gradient(t)
    )
    return None if is_at_hand and type(t) is not WeakTensor else t
