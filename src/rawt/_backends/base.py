"""The Backend record: all that rawt knows about one array library.

The defaults here use the standard alone, so a conforming library needs no file of its own.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import wraps
from math import prod
from typing import Any, ClassVar

import array_api_compat
import numpy as np

from rawt import _dtypes
from rawt._backends.scheduling.reducing import ReductionJob
from rawt._backends.scheduling.tiling import WindowJob
from rawt._backends.spec import Spec
from rawt._backends.summing import in_double
from rawt._dtypes import DType
from rawt._errors import BackendError, LinAlgError
from rawt._typing import Array, Device, Scalar, Shape
from rawt.shapes._basic import blocks

HostArray = np.ndarray[Any, Any]

_RAM = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if os.name == "posix" else 0


class Namespace:
    """A library's namespace with some functions repaired; the rest are looked up once."""

    def __init__(self, base: Any, /, **repairs: Any) -> None:
        vars(self).update(repairs, _base=base)

    def __getattr__(self, name: str) -> Any:
        value = vars(self)[name] = getattr(self._base, name)
        return value


def singular(op: str, shape: Shape) -> LinAlgError:
    if op == "cholesky":
        problem = "is not positive definite; add a multiple of the identity"
    elif op in ("inv", "solve"):
        problem = "is singular; use pinv, or add a multiple of the identity"
    else:
        problem = "could not be factorised; rescale it or use float64"
    return LinAlgError(f"{op}: a matrix in the input of shape {tuple(shape)} {problem}")


def translating(linalg: Any, error: type[Exception], **repairs: Any) -> Namespace:
    """A linalg namespace that raises rawt's LinAlgError in place of the library's `error`."""

    def translate(name: str) -> Callable[..., Any]:
        @wraps(function := repairs.get(name) or getattr(linalg, name))
        def call(matrix: Array, *args: Any, **options: Any) -> Any:
            try:
                return function(matrix, *args, **options)
            except error as cause:
                raise singular(name, matrix.shape) from cause

        return call

    names = ("cholesky", "inv", "solve", "svd", "svdvals", "eig", "eigvals", "eigh", "eigvalsh")
    translated = {name: translate(name) for name in names if hasattr(linalg, name)}
    return Namespace(linalg, **(repairs | translated))


class Backend:
    """One array library, bound once."""

    kernels: ClassVar[dict[str, Callable[..., Any]]] = {}
    shares_memory = True  # views alias their source, and writes happen in place
    is_lazy = False
    byte_limit = max(2**40, _RAM)  # a larger result is taken for a mistake

    def __init__(self, name: str, library: Any) -> None:
        self.name = name
        self.library = library
        self.xp = self.repair(library)
        self._specs: dict[tuple[DType, Device], Spec] = {}
        self._specs_by_native: dict[tuple[Any, Device], Spec] = {}
        self._dtype_names: dict[Device, frozenset[str]] = {}

    def repair(self, library: Any) -> Any:
        """The namespace that ops see."""
        repairs: dict[str, Any] = {
            name: in_double(library, name, self.has_double) for name in ("sum", "cumulative_sum")
        }
        if hasattr(library, "linalg"):
            repairs["linalg"] = translating(library.linalg, np.linalg.LinAlgError)
        return Namespace(library, **repairs)

    def namespace(self, dtype: DType, device: Device) -> Any:
        """The namespace for ops on one dtype and device, where those need more repairs."""
        return self.xp

    # Dtypes and devices

    def spec(self, dtype: DType, device: Device) -> Spec:
        spec = self._specs.get((dtype, device))
        return spec or self._specs.setdefault((dtype, device), Spec(self, dtype, device))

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
        return getattr(self.library, dtype.name)

    def supports(self, dtype: DType, device: Device) -> bool:
        if dtype in _dtypes.HALVES:
            return hasattr(self.library, dtype.name)
        if device not in self._dtype_names:
            info = self.library.__array_namespace_info__()
            self._dtype_names[device] = frozenset(info.dtypes(device=device))
        return dtype.name in self._dtype_names[device]

    def has_double(self, array: Array) -> bool:
        return self.supports(_dtypes.float64, self.device_of(array))

    def device_of(self, array: Array) -> Device:
        """A hashable device, or None if the array will follow the other operands."""
        return array.device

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

    # Memory

    def to_host(self, array: Array) -> HostArray:
        """The values as a NumPy array, sharing memory where possible."""
        return np.from_dlpack(array.to_device(self.default_device()))

    def from_host(self, host: HostArray, spec: Spec) -> Array:
        """An array of `spec`, whose dtype `host` has. On the CPU it may share `host`'s memory."""
        shareable = host.flags.writeable and self.device_type(spec.device) == "cpu"
        values = np.asarray(host, spec.dtype.dtype, copy=None if shareable else True)
        return self.xp.asarray(values, device=spec.device)

    def move(self, array: Array, device: Device, stream: Any = None) -> Array:
        return array_api_compat.to_device(array, self.public_device(device), stream=stream)

    def exportable(self, array: Array) -> Array:
        """An array with the same values whose `__dlpack__` any consumer can take."""
        return array

    def is_in_memory(self, array: Array) -> bool:
        """Whether the values lie in memory as they are, with no step still to be applied."""
        return not self.is_lazy

    def exports_in_place(self, array: Array) -> bool:
        """Whether `exportable` would share the memory of `array`."""
        return self.shares_memory and self.is_in_memory(array)

    def constant(self, value: Scalar, spec: Spec) -> Array:
        return spec.full((), value)

    def copy(self, array: Array) -> Array:
        return self.xp.asarray(array, copy=True)

    def write(self, array: Array, key: Any, value: Array) -> Array:
        """Store `value` at a key of slices, and return the array that holds the result."""
        array[key] = self.copy(value) if self.may_overlap(array, value) else value
        return array

    def is_writable(self, array: Array) -> bool:
        return bool(array_api_compat.is_writeable_array(array))

    def may_overlap(self, first: Array, second: Array) -> bool:
        return True

    def shares_cells(self, first: Array, second: Array) -> bool:
        """A sharper `may_overlap`, for when a wrong True would cost a large temporary."""
        return self.may_overlap(first, second)

    def records_history(self, array: Array) -> bool:
        """Whether autograd keeps the array for a backward pass."""
        return False

    def detach(self, array: Array) -> Array:
        """The same values, with no gradient flowing back."""
        return array

    # Values

    def is_concrete(self, array: Array) -> bool:
        """Whether the values exist and can be read now."""
        return True

    def can_read(self, array: Array, device: Device) -> bool:
        """Whether a shortcut may depend on the values: they are at hand, and no trace is made."""
        return self.device_type(device) == "cpu" and self.is_concrete(array)

    def is_compiling(self) -> bool:
        return False

    def guard(self, array: Array, bad: Array, error: Exception) -> Array:
        """`array`, provided that no element of `bad` is true."""
        if self.is_concrete(bad) and bool(self.xp.any(bad)):
            raise error
        return array

    # Running work that a chunked library hands to its chunks. Functions get the spec to use.

    def pointwise(self, function: Callable[..., Array], spec: Spec, result: Spec) -> Any:
        """`function(spec, *arrays)`, which is elementwise, as a function of the arrays."""
        return lambda *arrays: function(spec, *arrays)

    def map_lanes(
        self, function: Callable[..., Array], spec: Spec, axis: int, *arrays: Array
    ) -> Array:
        """`function(spec, axis, *arrays)`, which mixes cells along `axis` only."""
        return function(spec, axis, *arrays)

    def map_windows(self, job: WindowJob, spec: Spec, x: Array, *extras: Array) -> list[Array]:
        return job.run(spec, x, *extras)

    def map_reduction(self, job: ReductionJob, spec: Spec, x: Array) -> Array:
        return job.run(spec, x)

    def map_positions(self, function: Callable[..., Array], spec: Spec, shape: Shape) -> Array:
        """An array whose row-major cells `start:stop` are `function(spec, start, stop)`."""
        count, limit = prod(shape), self.block_cells(spec.device) or 2**30
        if count <= limit:
            return self.xp.reshape(function(spec, 0, count), shape)
        flat = spec.empty((count,))
        for (part,) in blocks((count,), limit):
            flat = self.write(flat, (part,), function(spec, part.start, part.stop))
        return self.xp.reshape(flat, shape)

    def block_cells(self, device: Device) -> int | None:
        """How many cells of an elementwise chain fit in cache; None if blocks do not pay."""
        return None

    def run_all(self, task: Callable[[Any], None], items: Sequence[Any]) -> None:
        """Run independent blocks of work, on several threads where that pays."""
        for item in items:
            task(item)

    def run_fused(self, program: Any, arrays: list[Array]) -> list[Array]:
        """Run a hashable elementwise program through the library's own fusion, if it has one."""
        return list(program(*arrays))
