"""The namespaces whose creation functions are pinned to one backend, and their inspection API."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from functools import wraps
from types import ModuleType
from typing import Any

import numpy as np

from rawt import _dtypes
from rawt._config import overridden
from rawt._core.base import RawTensor, TensorLike
from rawt._core.libraries import backend_named, bound_backends
from rawt._core.operands import operand_or_scalar, tensor
from rawt._core.placement import placement
from rawt._core.spec import Spec
from rawt._dtypes import DType
from rawt._transforms import scipy_names
from rawt._typing import BackendLike, Device
from rawt.ops.elementwise.choosing import clip, where
from rawt.ops.elementwise.dtypes import isdtype, result_type
from rawt.shapes._arguments import MAX_AXES

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")

_IN_DOUBLE = {"namespace_float": "float64"}  # which SciPy, scikit-learn and xarray count on
# xarray takes these from the namespace of its data. NumPy hands each call back to the tensor.
_FOR_XARRAY = {name: getattr(np, name) for name in ("gradient", "lib", "transpose")}
_namespaces: dict[str, ModuleType] = {}


class NamespaceInfo:
    """The standard's inspection API, for one backend or the one in the settings."""

    def __init__(self, backend: str | None = None) -> None:
        self._backend = backend

    def _place(self, device: Device = None) -> Spec:
        return placement("__array_namespace_info__", self._backend, device, None, None)

    def capabilities(self) -> dict[str, Any]:
        backends = [self._place().backend] if self._backend else bound_backends()
        has_values = not any(
            backend.tracing.repetition() for backend in backends
        )  # as under a compiler
        return {
            "boolean indexing": has_values,
            "data-dependent shapes": has_values,
            "max dimensions": MAX_AXES,
        }

    def default_device(self) -> Device:
        place = self._place()
        return place.backend.public_device(place.device)

    def devices(self) -> tuple[Device, ...]:
        backend = self._place().backend
        return tuple(map(backend.public_device, backend.devices()))

    def default_dtypes(self, *, device: Device = None) -> dict[str, DType]:
        kinds = {"real floating": "f", "complex floating": "c", "integral": "i", "indexing": "i"}
        place = self._place(device)
        with overridden(_IN_DOUBLE if self._backend else {}):
            defaults = {name: _dtypes.default_of_kind(kind) for name, kind in kinds.items()}
        return {name: place.to(dtype).dtype for name, dtype in defaults.items()}

    def dtypes(self, *, device: Device = None, kind: Any = None) -> dict[str, DType]:
        place = self._place(device)
        return {
            dtype.name: dtype
            for dtype in _dtypes.STANDARD
            if place.to(dtype).dtype is dtype and (kind is None or isdtype(dtype, kind))
        }


def __array_namespace_info__() -> NamespaceInfo:
    """The capabilities, devices and dtypes of the backend in the settings."""
    return NamespaceInfo()


def namespace(backend: BackendLike) -> ModuleType:
    """A module with rawt's names, whose new tensors go on one backend.

    Where its functions choose a float dtype they take float64, as SciPy, scikit-learn and xarray
    expect, unless `default_float` is set or a portable function's arguments decide.

    Args:
        backend: a name such as "torch", or the library's module.

    >>> rawt.namespace("numpy") is rawt.zeros(1).__array_namespace__()
    True
    """
    name = backend_named("namespace", backend).name
    if name not in _namespaces:
        module = _pinned_module(sys.modules["rawt"], f"rawt.on_{name}", name)

        def info() -> NamespaceInfo:
            return NamespaceInfo(name)

        @wraps(pinned_astype := module.astype)
        def cast(x: Any, /, *args: Any, **options: Any) -> Any:
            # xarray casts its fill value, a NumPy scalar, and then uses it beside its data.
            is_number = _dtypes.as_scalar(x) is not None and hasattr(x, "dtype")
            return pinned_astype(module.asarray(x) if is_number else x, *args, **options)

        vars(module).update(__array_namespace_info__=info, astype=cast, **_FOR_XARRAY)
        scipy_names.add_to(module.special)
        _namespaces.setdefault(name, module)
    return _namespaces[name]


def __getattr__(name: str) -> ModuleType:
    """Where pickle finds a namespace's functions, such as `on_numpy.exp`."""
    if not name.startswith("on_"):
        raise AttributeError(name)
    return namespace(name.removeprefix("on_"))


@wraps(result_type)
def _result_type(*arrays_and_dtypes: Any) -> DType:
    # xarray gives a dtype, and then these names for Python's floats and complex numbers.
    numbers, names = {"float32": 0.0, "complex64": 0j}, arrays_and_dtypes[1:]
    is_from_xarray = bool(names) and all(type(name) is str for name in names)
    if is_from_xarray and type(first := arrays_and_dtypes[0]) is DType and first.kind in "biu":
        return result_type(first, *[numbers.get(name, name) for name in names])
    return result_type(*arrays_and_dtypes)


@wraps(clip)
def _clip(x: TensorLike, /, min: Any = None, max: Any = None) -> RawTensor:
    # The standard leaves float bounds on integers open, and NumPy promotes.
    t = tensor("clip", x)
    if t.dtype.kind in "biu":
        dtype = result_type(t, *[bound for bound in (min, max) if _is_float(bound)])
        t = t.astype(dtype, copy=False)
    return clip(t, min, max)


def _is_float(bound: Any) -> bool:
    found = None if bound is None else operand_or_scalar("clip", bound)
    return found.dtype.kind == "f" if isinstance(found, RawTensor) else type(found) is float


_AS_IN_NUMPY: dict[Any, Callable[..., Any]] = {result_type: _result_type, clip: _clip}


def _pinned_module(source: ModuleType, name: str, backend: str) -> ModuleType:
    module = ModuleType(name, source.__doc__)
    for member in (*source.__all__, "__all__"):
        value = getattr(source, member)
        if member in ("fft", "linalg", "random", "special") and isinstance(value, ModuleType):
            value = _pinned_module(value, f"{name}.{member}", backend)
        elif inspect.isfunction(value) and value.__module__.startswith("rawt.ops."):
            creates = "like" in (value.__kwdefaults__ or ())
            value = _AS_IN_NUMPY.get(value, value)
            value = _pinned(value, backend) if creates else _in_double(value)
            value.__module__, value.__qualname__ = (
                __name__,
                f"{name.removeprefix('rawt.')}.{member}",
            )
        setattr(module, member, value)
    return module


def _in_double(function: Callable[..., Any]) -> Callable[..., Any]:
    is_led_by_first = function is not where  # whose condition has no say in the dtype

    @wraps(function)
    def call(*args: Any, **options: Any) -> Any:
        if "out" in options:  # `np.any(data)` and its like pass their defaults on through xarray
            options = {key: value for key, value in options.items() if value is not None}
        if is_led_by_first and args and type(args[0]) is RawTensor and args[0].dtype.kind == "f":
            return function(*args, **options)  # no float is left to choose
        with overridden(_IN_DOUBLE):
            return function(*args, **options)

    return call


def _pinned(function: Callable[..., Any], backend: str) -> Callable[..., Any]:
    @wraps(function)
    def create(*args: Any, **options: Any) -> Any:
        if options.get("backend") is None and options.get("like") is None:
            options["backend"] = backend
        with overridden(_IN_DOUBLE):
            return function(*args, **options)

    return create
