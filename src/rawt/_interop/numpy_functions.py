"""The protocols through which NumPy reads a tensor."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from rawt import _dtypes
from rawt._core import host
from rawt._core.base import RawTensor, renewed
from rawt._core.operands import carries_gradient, is_operand, unpack
from rawt._core.spec import Spec
from rawt._core.writing import require_mutable
from rawt._errors import BackendError
from rawt.ops.creation.moving import require_on_host
from rawt.ops.elementwise import arithmetic, bitwise, choosing, comparison, rounding, transcendental
from rawt.ops.linalg import products

# NumPy 2 has the standard's names as aliases, so they lead to its ufuncs.
UFUNCS: dict[Any, Callable[..., Any]] = {
    getattr(np, name): function
    for module in (arithmetic, bitwise, choosing, comparison, products, rounding, transcendental)
    for name, function in vars(module).items()
    if isinstance(getattr(np, name, None), np.ufunc)
} | {np.rint: rounding.round, np.divmod: arithmetic.quotient_and_remainder}


# These read no values, so they lose no gradient.
_QUERIES = {
    *(np.shape, np.ndim, np.size, np.result_type, np.can_cast, np.iscomplexobj, np.isrealobj),
    *(np.empty_like, np.zeros_like, np.ones_like, np.shares_memory, np.may_share_memory),
}


def to_ndarray(x: RawTensor, dtype: Any = None, copy: bool | None = None) -> Any:
    require_on_host("numpy.asarray", x)
    array, spec = unpack("to_numpy", x)
    if copy is False and not spec.memory.is_in_memory(array):
        raise ValueError(
            "numpy.asarray: a lazy tensor, or a lazily conjugated one, has no memory to share; "
            "pass copy=None"
        )
    if carries_gradient(x):
        raise BackendError(
            "numpy.asarray: this tensor has a gradient, which cannot flow through NumPy or SciPy; "
            "use rawt's ops, or call detach() or to_numpy() to leave the gradient behind"
        )
    return np.asarray(x.to_numpy(), dtype=dtype, copy=copy)


def _in_host_memory(op: str, x: RawTensor) -> Any:
    """NumPy's view of the cells. Consumers ask with `hasattr`, so it refuses by AttributeError."""
    if type(x._spec) is not Spec or x.device_type != "cpu":
        raise AttributeError(f"{op}: the tensor is not in the CPU's memory; pass to_numpy()")
    x = renewed(x)
    if not (x._spec.memory.is_in_memory(x._array) and x._spec.tracing.has_values(x._array)):
        raise AttributeError(f"{op}: a lazy or traced tensor has no memory; pass to_numpy()")
    return x.to_numpy()


def _described(op: str, x: RawTensor) -> Any:
    """Where these refuse, NumPy goes on to `__array__`, which says why or names bfloat16."""
    if x.dtype is _dtypes.bfloat16:
        raise AttributeError(f"{op}: it has no bfloat16; cast with astype(float32)")
    values = _in_host_memory(op, x)
    if carries_gradient(x):
        raise AttributeError(f"{op}: the tensor requires grad; pass detach()")
    return values


def array_interface(x: RawTensor, /) -> dict[str, Any]:
    values = _described("__array_interface__", x)
    # Without strides, Pillow would want a buffer, which a class cannot offer before Python 3.12.
    return {**values.__array_interface__, "strides": values.strides, "__ref": values}


def array_struct(x: RawTensor, /) -> Any:
    """NumPy asks for this first. Unlike the dict, it keeps memory alive that the tensor drops."""
    return _described("__array_struct__", x).__array_struct__


def ctypes_handle(x: RawTensor, /) -> Any:
    """NumPy's `ctypes` object, whose `data` is the address of the cells. safetensors reads it.

    Only a row-major tensor in the CPU's memory has one. Nothing guards the address against writes.
    """
    values = _in_host_memory("ctypes", x)
    if not (values.flags.c_contiguous and values.dtype.isnative):
        raise AttributeError("ctypes: the tensor is not row-major in memory; pass clone()")
    return values.ctypes


def _for_numpy(value: Any, detached: bool = False) -> Any:
    if isinstance(value, RawTensor):
        array = to_ndarray(value.detach() if detached else value)
        # Where writes could not reach the tensor, make them fail rather than vanish.
        return array if value._spec.memory.shares_memory else host.read_only(array)
    if isinstance(value, list | tuple | deque):
        items = [_for_numpy(item, detached) for item in value]
        return tuple(items) if isinstance(value, tuple) else items
    if isinstance(value, dict):
        return {key: _for_numpy(item, detached) for key, item in value.items()}
    return value


def array_function(x: RawTensor, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
    args, kwargs = _for_numpy((args, kwargs), function in _QUERIES)
    return function(*args, **kwargs)


def array_ufunc(x: RawTensor, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
    op = UFUNCS.get(ufunc)
    if op is not None and method == "__call__" and not kwargs and all(map(is_operand, inputs)):
        return op(*inputs)
    if method == "at" and isinstance(inputs[0], RawTensor):
        # `at` ignores the read-only flag, which guards against every other write by NumPy.
        name, target = f"{ufunc.__name__}.at", inputs[0]
        if not require_mutable(name, target)._spec.memory.shares_memory:
            raise BackendError(f"{name}: NumPy cannot write to {target.backend}; use scatter_into_")
    return getattr(ufunc, method)(*_for_numpy(inputs), **_for_numpy(kwargs))
