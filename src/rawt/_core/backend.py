"""The base class of the backends: one array library's dtypes, devices and memory.

The defaults here use the standard alone, so a conforming library needs no file of its own.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Sequence
from contextlib import nullcontext
from functools import cached_property, partial
from typing import Any, ClassVar

import array_api_compat
import numpy as np

from rawt import _dtypes
from rawt._core.linalg_errors import translating
from rawt._core.primitives import Primitives, primitives
from rawt._core.scheduling.scheduler import Scheduler
from rawt._core.spec import Spec
from rawt._core.summing import in_double
from rawt._dtypes import DType
from rawt._errors import BackendError
from rawt._typing import Array, Device, Scalar

HostArray = np.ndarray[Any, Any]

RAM_BYTES = (
    os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if os.name == "posix" else 2**33
)


class Backend:
    """One array library, bound once."""

    kernels: ClassVar[dict[Any, Callable[..., Any]]] = {}  # filled by `Kernel.register`
    array_type: type | None = None  # the usual one, which spares it a slower test
    scheduler = Scheduler()
    shares_memory = True  # views alias their source, and writes happen in place
    is_lazy = False
    may_change = False  # an array's dtype and device can be changed in place
    has_fixed_dtypes = True  # `supports` never changes its answer
    byte_limit = max(2**40, RAM_BYTES)  # a larger result is taken for a mistake
    # What the library raises, at once, for the shapes and keys that rawt refuses. An op may then
    # call first and validate only on failure. Empty if the library cannot be relied on to.
    refusals: tuple[type[Exception], ...] = ()

    def __init_subclass__(cls) -> None:
        cls.kernels = {}

    def __init__(self, name: str, library: Any) -> None:
        self.name = name
        self.library = library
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

    # Dtypes and devices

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

    # Memory

    def adopted(self, array: Array) -> Array:
        """What a tensor holds for a result or a user's array, unless that is an `array_type`."""
        return np.asarray(array) if isinstance(array, np.generic) else array

    def released(self, array: Array) -> Array:
        """The library's own array for what a tensor holds."""
        return array

    def to_host(self, array: Array) -> HostArray:
        """The values as a NumPy array, sharing memory where possible."""
        return np.from_dlpack(array.to_device(self.default_device()))

    def lent_to_host(self, array: Array, dtype: DType) -> HostArray:
        """`to_host` for one computation, of a readable array that has cells and is not bfloat16."""
        return self.to_host(array)

    def item(self, array: Array) -> Any:
        """The only value, as a Python number."""
        return self.to_host(array).item()

    def from_host(self, host: HostArray, spec: Spec) -> Array:
        """An array of `spec`, cast if need be. On the CPU it may share `host`'s memory."""
        shareable = host.flags.writeable and self.device_type(spec.device) == "cpu"
        values = np.asarray(host, spec.dtype.dtype, copy=None if shareable else True)
        return self.library.asarray(values, dtype=spec.native, device=spec.device)

    def from_dlpack(self, producer: Any) -> Array:
        return self.library.from_dlpack(producer)

    def from_cuda_interface(self, producer: Any) -> Array:
        """An array over the memory of a `__cuda_array_interface__`, on whichever GPU that is."""
        raise NotImplementedError(f"{self.name} does not read __cuda_array_interface__")

    def address(self, array: Array) -> int:
        """Of the first cell of an array on a GPU."""
        return int(self.released(array).__cuda_array_interface__["data"][0])

    def move(self, array: Array, device: Device, stream: Any = None) -> Array:
        return array_api_compat.to_device(array, self.public_device(device), stream=stream)

    def brought(self, number: Array, device: Device) -> Array:
        """A 0-d array that stands for a number, where operands on `device` can use it."""
        return number if self.device_of(number) in (None, device) else self.move(number, device)

    def exportable(self, array: Array) -> Array:
        """An array with the same values whose `__dlpack__` any consumer can take."""
        return array

    def is_in_memory(self, array: Array) -> bool:
        """Whether the values lie in memory as they are, with no step still to be applied."""
        return not self.is_lazy

    def exports_in_place(self, array: Array) -> bool:
        """Whether `exportable` would share the memory of `array`."""
        return self.shares_memory and self.is_in_memory(array)

    def constant_maker(self, spec: Spec) -> Callable[[Scalar], Array]:
        """The function that is `spec.constant`."""
        return partial(spec.full, ())

    def cast_maker(self, spec: Spec) -> Callable[[Array], Array]:
        """The primitive `astype` to the dtype of `spec`, with no warning of overflow."""
        cast: Callable[[Array], Array] = self.quiet()(spec.cast)
        return cast

    def copy(self, array: Array) -> Array:
        """In row-major order, where the library has layouts."""
        return self.library.asarray(array, copy=True)

    def copy_as_laid_out(self, array: Array) -> Array:
        return self.copy(array)

    def write(self, array: Array, key: Any, value: Array) -> Array:
        """Store `value` at a key of ints and slices, and return the array that holds the result."""
        array[key] = self.copy(value) if self.may_overlap(array, value) else value
        return array

    def memory_order(self, array: Array) -> list[int]:
        """The axes, outermost in memory first: the order in which to cut it into blocks."""
        return list(range(array.ndim))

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

    def may_need_gradient(self, array: Array) -> bool:
        """False only if it is known that no derivative with respect to the array will be taken."""
        return self.records_history(array)

    def detach(self, array: Array) -> Array:
        """The same values, with no gradient flowing back."""
        return array

    # Values

    def can_read(self, array: Array) -> bool:
        """Whether an op may choose its way by the values: they lie in plain memory on the CPU.

        False under any trace or transform, for a fake or lazy array, and on a GPU.
        """
        return self.device_type(self.device_of(array)) == "cpu"

    def has_values(self, array: Array) -> bool:
        """Whether the values could be fetched, at any cost, to be printed or validated."""
        return True

    def is_weak(self, array: Array) -> bool:
        """Whether a trace made the array out of a Python number."""
        return False

    def is_opaque(self, array: Array) -> bool:
        """Whether the array holds no numbers, and is only to be passed on."""
        return False

    def is_compiling(self) -> bool:
        """Whether calls are being recorded, to be made again with other values."""
        return False

    def may_skip_rounding(self, array: Array) -> bool:
        """Whether a compiler may fuse the product that gave the array into a later sum."""
        return self.is_compiling()

    def is_traced(self) -> bool:
        """Whether a compiler or a transform looks on, for which results are made in one piece."""
        return self.is_compiling()

    def repetition(self) -> Hashable:
        """What tells apart the compiler, mapping or checkpoint that repeats this code, if any."""
        return None

    def note_shared(self, *arrays: Array) -> None:
        """Others hold these arrays too, so `write` may not put a copy in the place of one."""

    def mapping_depth(self) -> int:
        """How many mappings would repeat a draw, for a compiler that traces a Generator itself."""
        return 0

    def is_recomputing(self) -> bool:
        """Whether this code is running again, and must give what it gave the first time."""
        return False

    def random_key(self, spec: Spec) -> Sequence[Any] | None:
        """Four 32-bit words from the library's own generator, if its transforms manage that.

        They are ints, or 0-d arrays of uint32 on the device of `spec`.
        """
        return None

    def guard(self, array: Array, bad: Array, error: Exception) -> Array:
        """`array`, provided that no element of `bad` is true. Use what it returns.

        A compiled program raises its library's error, with the message of `error`. One that cannot
        call back to Python may instead get an array of NaN, if `array` holds floats.
        """
        if self.has_values(bad) and bool(self.xp.any(bad)):
            raise error
        return array

    def guard_indices(self, indices: Array, bad: Array, error: Exception) -> Array:
        """`guard` for indices into floats. It may only mark them, for `spoilt_with` to pass on."""
        return self.guard(indices, bad, error)

    def spoilt_with(self, result: Array, checked: Array, op: str | None = None) -> Array:
        """`result`, spoilt as `checked` is if a guard has marked that and not raised.

        It is for a result that the NaN would not reach by itself, or an input whose gradient it
        would not reach, and costs nothing elsewhere. Where `result` may have no NaN although
        `checked` is no index, name the `op`: the program then raises.
        """
        return result
