"""Finding the backend for an array, a name or a module. No library is imported unasked."""

from __future__ import annotations

import threading
from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any

import array_api_compat
import numpy as np

from rawt._core.backend import Backend
from rawt._core.primitives import Primitives, declared
from rawt._core.spec import Spec
from rawt._dtypes import DType
from rawt._errors import BackendError
from rawt._typing import BackendLike, Device

# The libraries with repairs or kernels, each in the folder of that name.
KNOWN = ("numpy", "torch", "cupy", "jax", "dask")

# What a library may leave out and still be bound. Only the ops that need these then fail.
_EXTENSIONS = ("linalg", "fft")

# What the layers above must do when a backend is first used.
ON_BINDING: dict[str, Callable[[], None]] = {}

_by_name: dict[str, Backend] = {}
_by_type: dict[type, Backend] = {}
_binding = threading.RLock()


def backend_of(op: str, value: object) -> Backend | None:
    """The backend of an array, or None if `value` is no array."""
    backend = _by_type.get(type(value))
    if backend is None:
        _refuse_unusual(op, type(value))
        is_builtin = isinstance(value, type) or type(value).__module__ == "builtins"
        if is_builtin or not array_api_compat.is_array_api_obj(value):
            return None
        backend = _by_type[type(value)] = backend_named(op, array_api_compat.array_namespace(value))
    return backend


def backend_named(op: str, wanted: BackendLike) -> Backend:
    name = wanted if isinstance(wanted, str) else _package_name(op, wanted)
    backend = _by_name.get(name)
    if backend is None:
        with _binding:
            backend = _by_name.get(name) or _by_name.setdefault(name, _bind(op, name, wanted))
    return backend


def spec_named(name: str, dtype: DType, device: Device) -> Spec:
    return backend_named("pickle", name).spec(dtype, device)


def bound_backends() -> list[Backend]:
    return list(_by_name.values())


def _package_name(op: str, module: Any) -> str:
    name = getattr(module, "__name__", None)
    if not isinstance(name, str):
        raise BackendError(f"{op}: backend must be a name or a module, not {module!r}")
    return name.removeprefix("array_api_compat.").removeprefix("rawt.on_").partition(".")[0]


def _bind(op: str, name: str, wanted: BackendLike) -> Backend:
    try:
        if name in KNOWN:
            backend: Backend = import_module(f"rawt._backends.{name}").bind()
            if name in ON_BINDING:
                ON_BINDING[name]()
            return backend
        library: ModuleType = import_module(name) if isinstance(wanted, str) else wanted
    except (ImportError, ValueError, TypeError) as error:
        raise BackendError(
            f"{op}: backend {name!r} cannot be loaded ({error}); install it, "
            f"or use one of {', '.join(KNOWN)}"
        ) from error
    if name == "rawt" or not hasattr(library, "__array_namespace_info__"):
        raise BackendError(
            f"{op}: {name!r} is not an Array API library; use one of {', '.join(KNOWN)}"
        )
    other: type[Backend] = import_module("rawt._backends.other").OtherBackend
    backend = other(name, library)
    if missing := [
        function
        for function in declared(Primitives)
        if function not in _EXTENSIONS and not hasattr(backend.xp, function)
    ]:
        raise BackendError(
            f"{op}: {name!r} lacks the standard's {', '.join(missing[:5])}; convert the array to "
            f"one of {', '.join(KNOWN)}"
        )
    return backend


def _refuse_unusual(op: str, cls: type) -> None:
    names = {base.__name__ for base in cls.__mro__}
    if names & {"MaskedArray", "MaskedTensor", "MArray"}:
        problem = "a masked array; fill the masked cells first, as with filled()"
    elif names & {"sparray", "spmatrix", "SparseArray"}:
        problem = "a sparse array; make it dense first, as with toarray()"
    elif issubclass(cls, np.matrix):
        problem = "a numpy.matrix; convert it with numpy.asarray"
    else:
        return
    raise BackendError(f"{op}: {cls.__name__} is {problem}")
