"""The base class of the backends: one array library's primitives, dtypes and devices.

The defaults here use the standard alone, so a conforming library needs no file of its own.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from rawt import _dtypes
from rawt._core.linalg_errors import translating
from rawt._core.memory import Memory
from rawt._core.primitives import Primitives, primitives
from rawt._core.scheduling.scheduler import Scheduler
from rawt._core.spec import Spec
from rawt._core.summing import in_double
from rawt._core.tracing import Tracing
from rawt._dtypes import DType
from rawt._errors import BackendError
from rawt._typing import Array, Device


class Backend:
    """One array library, bound once."""

    kernels: ClassVar[dict[Any, Callable[..., Any]]] = {}  # filled by `Kernel.register`
    scheduler = Scheduler()
    memory_type: type[Memory] = Memory
    tracing_type: type[Tracing] = Tracing
    is_recorded = False  # it is a tracing backend, whose arrays stand for those of a library
    has_fixed_dtypes = True  # `supports` never changes its answer
    # What the library raises, at once, for the shapes and keys that rawt refuses. An op may then
    # call first and validate only on failure. Empty if the library cannot be relied on to.
    refusals: tuple[type[Exception], ...] = ()

    def __init_subclass__(cls) -> None:
        cls.kernels = {}

    def __init__(self, name: str, library: Any) -> None:
        self.name = name
        self.library = library
        self.memory, self.tracing = self.memory_type(self), self.tracing_type(self)
        self.xp = self.repair(library)
        self._specs: dict[tuple[str, Device], Spec] = {}
        self._specs_by_native: dict[tuple[Any, Device], Spec] = {}
        self._dtype_names: dict[Device, frozenset[str]] = {}

    def repair(self, library: Any) -> Primitives:
        """The library's functions, with those replaced that depart from rawt's rules."""
        repairs: dict[str, Any] = {
            name: in_double(library, name, self.has_double)
            for name in ("sum", "cumulative_sum")
            if hasattr(library, name)
        }
        if hasattr(library, "linalg"):
            repairs["linalg"] = translating(library.linalg, np.linalg.LinAlgError)
        return primitives(library, **repairs)

    def primitives_for(self, dtype: DType, device: Device) -> Primitives:
        """The functions for one dtype and device, where those need more repairs."""
        return self.xp

    def quiet(self) -> Any:
        """A context, or a decorator, that silences the library's floating-point warnings."""
        return np.errstate(all="ignore")

    def spec(self, dtype: DType, device: Device) -> Spec:
        key = (dtype.name, device)
        return self._specs.get(key) or self._specs.setdefault(key, Spec(self, dtype, device))

    def spec_of(self, op: str, array: Array) -> Spec:
        key = (array.dtype, self.device_of(array))
        spec = self._specs_by_native.get(key)
        if spec is None:
            spec = self._specs_by_native[key] = self.spec(self._dtype_of(op, array), key[1])
        return spec

    def _dtype_of(self, op: str, array: Array) -> DType:
        if _dtypes.find_dtype(array.dtype) is None and not isinstance(array.dtype, np.dtype):
            for name, dtype in _dtypes.BY_NAME.items():
                if hasattr(self.library, name) and array.dtype == getattr(self.library, name):
                    return dtype
        return _dtypes.as_dtype(op, array.dtype)

    def native_dtype(self, dtype: DType) -> Any:
        native = getattr(self.library, dtype.name, None)
        if native is None and dtype.kind == "b":
            native = getattr(self.library, "bool_", None)
        if native is None:
            raise BackendError(
                f"{self.name} has no dtype {dtype}, which rawt needs here; convert the array to "
                "another library's, such as NumPy's"
            )
        return native

    def supports(self, dtype: DType, device: Device) -> bool:
        if dtype in _dtypes.HALVES or (dtype.kind != "b" and not hasattr(self.library, dtype.name)):
            return hasattr(self.library, dtype.name)
        if device not in self._dtype_names:
            info = self.library.__array_namespace_info__()
            self._dtype_names[device] = frozenset(info.dtypes(device=device))
        return dtype.name in self._dtype_names[device]

    @property
    def multiplies_vectors(self) -> bool:
        """Whether the primitive `matmul` also takes vectors of float32 or float64."""
        return bool(self.refusals)

    def autocast_spec(self, spec: Spec) -> Spec:
        """The spec that the library's mixed-precision mode gives to a product of `spec`."""
        return spec

    @cached_property
    def autocast_matmul(self) -> Callable[[Array, Array], Array]:
        """`matmul` of float32 or float64 that follows `autocast_spec` by itself."""
        return self.xp.matmul

    def has_double(self, array: Array) -> bool:
        return self.supports(_dtypes.float64, self.device_of(array))

    def device_of(self, array: Array) -> Device:
        """A hashable device, or None if the array will follow the other operands."""
        return array.device

    def device_holding(self, array: Array, device: Device) -> Device:
        """Where the values lie, even if `device`, which `device_of` gave, is None."""
        return device

    def public_device(self, device: Device) -> Device:
        """The library's own object for a result of `device_of`."""
        return device

    def devices(self) -> Sequence[Device]:
        return tuple(self.library.__array_namespace_info__().devices())

    def default_device(self) -> Device:
        return self.library.__array_namespace_info__().default_device()

    def device_type(self, device: Device) -> str:
        return "cpu" if device == self.default_device() else str(device)

    def device_name(self, device: Device) -> str:
        """A name that `find_device` takes, such as "cuda:0"."""
        return str(device)

    def find_device(self, wanted: Device) -> Device | None:
        """The device that a name or the library's object stands for, if the backend has it."""
        for device in self.devices():
            if isinstance(wanted, str):
                if wanted in (self.device_name(device), self.device_type(device)):
                    return device
            elif type(wanted) is type(device) and wanted == device:
                return device
        return None

    def device(self, op: str, wanted: Device) -> Device:
        device = self.find_device(wanted)
        if device is None:
            choices = ", ".join(map(self.device_name, self.devices()))
            raise BackendError(f"{op}: {self.name} has no device {wanted!r}; use one of {choices}")
        return device

    def made_current(self, device: Device) -> Any:
        """A context in which the library's own calls use `device` and its stream."""
        return nullcontext()
