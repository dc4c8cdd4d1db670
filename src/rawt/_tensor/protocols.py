"""The protocols through which NumPy reads a tensor."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from rawt._backends import host
from rawt._core.base import RawTensor
from rawt._core.operands import is_operand, unpack
from rawt._core.writing import require_mutable
from rawt._errors import BackendError, warn
from rawt.ops.creation.moving import require_on_host
from rawt.ops.elementwise import arithmetic, bitwise, choosing, comparison, transcendental
from rawt.ops.linalg import products

# NumPy 2 has the standard's names as aliases, so they lead to its ufuncs.
UFUNCS: dict[Any, Callable[..., RawTensor]] = {
    getattr(np, name): function
    for module in (arithmetic, bitwise, choosing, comparison, products, transcendental)
    for name, function in vars(module).items()
    if isinstance(getattr(np, name, None), np.ufunc)
} | {np.rint: arithmetic.round}


# These read no values, so they lose no gradient.
_QUERIES = {
    *(np.shape, np.ndim, np.size, np.result_type, np.can_cast, np.iscomplexobj, np.isrealobj),
    *(np.empty_like, np.zeros_like, np.ones_like, np.shares_memory, np.may_share_memory),
}


def to_ndarray(x: RawTensor, dtype: Any = None, copy: bool | None = None) -> Any:
    require_on_host("numpy.asarray", x)
    array, spec = unpack("to_numpy", x)
    if copy is False and not spec.backend.is_in_memory(array):
        raise ValueError(
            "numpy.asarray: a lazy tensor, or a lazily conjugated one, has no memory to share; "
            "pass copy=None"
        )
    if spec.backend.records_history(array):
        warn(
            "numpy.asarray: this tensor requires grad, and no gradient flows through NumPy or "
            "SciPy; use rawt's ops, or call detach() or to_numpy() to leave the gradient behind"
        )
    return np.asarray(x.to_numpy(), dtype=dtype, copy=copy)


def _for_numpy(value: Any, detached: bool = False) -> Any:
    if isinstance(value, RawTensor):
        array = to_ndarray(value.detach() if detached else value)
        # Where writes could not reach the tensor, make them fail rather than vanish.
        return array if value._spec.backend.shares_memory else host.read_only(array)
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
        return op(
            *(item[()] if type(item) is np.ndarray and not item.ndim else item for item in inputs)
        )
    if method == "at" and isinstance(inputs[0], RawTensor):
        # `at` ignores the read-only flag, which guards against every other write by NumPy.
        name, target = f"{ufunc.__name__}.at", inputs[0]
        require_mutable(name, target)
        if not target._spec.backend.shares_memory:
            raise BackendError(f"{name}: NumPy cannot write to {target.backend}; use scatter_into_")
    return getattr(ufunc, method)(*_for_numpy(inputs), **_for_numpy(kwargs))
