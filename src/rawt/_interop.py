"""The protocols through which other code reads a tensor: NumPy's, DLPack and pickle."""

from __future__ import annotations

import pickle
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core, _dtypes
from ._backends import backend_named, host
from ._errors import BackendError
from .ops import arithmetic, bitwise, comparison, products, transcendental
from .ops.importing import asarray
from .ops.moving import require_on_host

if TYPE_CHECKING:
    from ._tensor import RawTensor

PICKLE_VERSION = 1

# NumPy 2 has the standard's names as aliases, so they lead to its ufuncs.
_UFUNCS: dict[Any, Callable[..., RawTensor]] = {
    getattr(np, name): function
    for module in (arithmetic, bitwise, comparison, products, transcendental)
    for name, function in vars(module).items()
    if isinstance(getattr(np, name, None), np.ufunc)
} | {np.rint: arithmetic.round}


def to_ndarray(x: RawTensor, dtype: Any = None, copy: bool | None = None) -> Any:
    require_on_host("numpy.asarray", x)
    if copy is False and x._spec.backend.is_lazy:
        raise ValueError("numpy.asarray: a lazy tensor has no memory to share; pass copy=None")
    return np.asarray(x.to_numpy(), dtype=dtype, copy=copy)


def _for_numpy(value: Any) -> Any:
    if isinstance(value, _core.tensor_class):
        array = to_ndarray(value)
        # Where writes could not reach the tensor, make them fail rather than vanish.
        return array if value._spec.backend.shares_memory else host.read_only(array)
    if isinstance(value, list | tuple | deque):
        items = map(_for_numpy, value)
        return tuple(items) if isinstance(value, tuple) else list(items)
    return (
        {key: _for_numpy(item) for key, item in value.items()} if isinstance(value, dict) else value
    )


def array_function(x: RawTensor, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
    return function(*_for_numpy(args), **_for_numpy(kwargs))


def array_ufunc(x: RawTensor, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
    op = _UFUNCS.get(ufunc)
    if (
        op is not None
        and method == "__call__"
        and not kwargs
        and all(map(_core.is_operand, inputs))
    ):
        return op(
            *(item[()] if type(item) is np.ndarray and not item.ndim else item for item in inputs)
        )
    if method == "at" and isinstance(inputs[0], _core.tensor_class):
        # `at` ignores the read-only flag, which guards against every other write by NumPy.
        name, target = f"{ufunc.__name__}.at", inputs[0]
        _core.require_mutable(name, target)
        if not target._spec.backend.shares_memory:
            raise BackendError(f"{name}: NumPy cannot write to {target.backend}; use scatter_into_")
    return getattr(ufunc, method)(*_for_numpy(inputs), **_for_numpy(kwargs))


def export_dlpack(
    x: RawTensor,
    /,
    *,
    stream: Any = None,
    max_version: tuple[int, int] | None = None,
    dl_device: Any = None,
    copy: bool | None = None,
) -> Any:
    array, spec = _core.unpack("__dlpack__", x)
    backend = spec.backend
    if copy is False and (not x.is_mutable or backend.is_lazy):
        raise BufferError(
            "__dlpack__: an immutable or lazy tensor leaves only as a copy; pass copy=None"
        )
    # DLPack consumers may ignore the read-only flag, so memory that must not change is copied.
    exported = backend.exportable(array if x.is_mutable and not copy else backend.copy(array))
    options = {"stream": stream, "max_version": max_version, "dl_device": dl_device}
    return exported.__dlpack__(
        **{name: value for name, value in options.items() if value is not None}
    )


def dlpack_device(x: RawTensor, /) -> tuple[Any, int]:
    array, spec = _core.unpack("__dlpack_device__", x)
    return (1, 0) if spec.backend.is_lazy else tuple(array.__dlpack_device__())


def get_state(x: RawTensor) -> dict[str, Any]:
    """Plain data, so that it outlives library versions. docs/stored-data.md has the format."""
    array, spec = _core.unpack("pickle", x)
    state: dict[str, Any] = {"version": PICKLE_VERSION}
    if spec.backend.is_lazy:
        import cloudpickle  # Dask needs it too: not every graph suits plain pickle

        return state | {"graph": cloudpickle.dumps(array)}
    return state | {
        "backend": x.backend,
        "device": None if x.device_type == "cpu" else spec.backend.device_name(spec.device),
        "dtype": spec.dtype.name,
        "shape": x.shape,
        "data": host.encode(host.values_of(array, spec), spec.dtype),
    }


def set_state(x: RawTensor, state: dict[str, Any]) -> None:
    if state["version"] > PICKLE_VERSION:
        raise ValueError(
            f"pickle: tensor format {state['version']} is newer than this rawt; upgrade it"
        )
    if "graph" in state:
        t = _core.tensor("pickle", pickle.loads(state["graph"]))
    else:
        dtype, device = _dtypes.BY_NAME[state["dtype"]], state["device"]
        values = host.decode(state["data"], dtype, state["shape"])
        if device is None:
            device = backend_named("pickle", state["backend"]).default_device()
        t = asarray(values, dtype=dtype, backend=state["backend"], device=device)
    x._array, x._spec, x._access = t._array, t._spec, _core.MUTABLE
