"""Spec: a backend, a device and a dtype, interned so that one `is` compares all three."""

from __future__ import annotations

from collections.abc import Callable
from math import prod
from typing import TYPE_CHECKING

from rawt import _dtypes
from rawt._dtypes import DType
from rawt._errors import DTypeError, ShapeError
from rawt._typing import Array, Device, Scalar, Shape
from rawt.shapes._arguments import MAX_AXES, require_few_axes
from rawt.shapes._sizes import SYMBOLS, is_symbolic

if TYPE_CHECKING:
    from rawt._core.backend import Backend
    from rawt._core.tracing import Tracing


class Spec:
    """What an op needs to know of an array apart from its shape, and how to make more like it."""

    __slots__ = (
        "_siblings", "array_type", "backend", "constant", "device", "dtype", "is_plain",
        "is_recorded", "kernels", "may_change", "may_move", "memory", "native", "quiet",
        "scheduler", "shares_memory", "tracing", "xp",
    )  # fmt: skip

    def __init__(self, backend: Backend, dtype: DType, device: Device) -> None:
        self.backend = backend
        self.memory = backend.memory
        self.tracing: Tracing = backend.tracing
        self.dtype = dtype
        self.device = device
        self.array_type, self.shares_memory = (
            self.memory.array_type,
            self.memory.shares_memory,
        )
        self.may_change = self.memory.may_change
        self.may_move = self.memory.may_change and any(
            other != device for other in backend.devices()
        )
        self.native, self.is_recorded = backend.native_dtype(dtype), backend.is_recorded
        self.xp = backend.primitives_for(dtype, device)
        self.kernels, self.scheduler, self.quiet = backend.kernels, backend.scheduler, backend.quiet
        # float32 and float64 need no cast before or after most ops.
        self.is_plain = dtype.kind == "f" and dtype not in _dtypes.HALVES
        # Converts a Python number to a 0-d array. The caller has checked that the dtype can hold
        # it. The array may be shared, so it is never written or returned.
        self.constant: Callable[[Scalar], Array] = self.memory.constant_maker(self)
        self._siblings: dict[str, Spec] = {}

    def __reduce__(self) -> tuple[object, ...]:
        """Dask sends programs to workers."""
        from rawt._core.libraries import spec_named  # which needs this module

        return spec_named, (self.backend.name, self.dtype, self.device)

    def to(self, dtype: DType) -> Spec:
        """The spec for a dtype that rawt chose: 32 bits stand in where the backend lacks 64."""
        return self._siblings.get(dtype.name) or self._sibling(dtype)

    def _sibling(self, dtype: DType) -> Spec:
        backend, held = self.backend, dtype
        if dtype in _dtypes.STAND_INS and not backend.supports(dtype, self.device):
            held = _dtypes.STAND_INS[dtype]
        elif dtype in _dtypes.HALVES and not backend.supports(dtype, self.device):
            held = _dtypes.float32
        sibling = backend.spec(held, self.device)
        if backend.has_fixed_dtypes or dtype not in _dtypes.STAND_INS:
            self._siblings[dtype.name] = sibling
        return sibling

    def request(self, op: str, wanted: object) -> Spec:
        """The spec for a dtype that the user named. Python's `int` and `float` name no width."""
        dtype = wanted if type(wanted) is DType else _dtypes.as_dtype(op, wanted)
        spec = self._siblings.get(dtype.name) or self._sibling(dtype)
        if spec.dtype is not dtype and not any(wanted is kind for kind in _dtypes.SCALAR_KINDS):
            raise DTypeError(
                f"{op}: {self.place} has no {dtype} as it is set up; ask for {spec.dtype}, "
                "or enable it (JAX: jax_enable_x64; bfloat16: ml_dtypes, and on CuPy NumPy 2.1.2)"
            )
        return spec

    @property
    def place(self) -> str:
        if self.device is None:
            return self.backend.name
        return f"{self.backend.name} ({self.backend.device_name(self.device)})"

    @property
    def mask(self) -> Spec:
        return self._siblings.get("bool") or self._sibling(_dtypes.bool_)

    @property
    def indices(self) -> Spec:
        return self._siblings.get("int64") or self._sibling(_dtypes.int64)

    @property
    def floating(self) -> Spec:
        """Integers and bools become a float that suits their width, unless the settings choose."""
        return self if self.dtype.kind in "fc" else self.to(_dtypes.float_for(self.dtype))

    @property
    def working(self) -> Spec:
        """Where arithmetic and ordering happen: halves in float32, bools in int32."""
        if self.is_plain:
            return self
        if self.dtype.kind == "f":
            return self.to(_dtypes.float32)
        return self.to(_dtypes.int32) if self.dtype.kind == "b" else self

    @property
    def real(self) -> Spec:
        """The spec of the parts of a complex dtype; itself for any other."""
        return self.to(_dtypes.real_twin(self.dtype)) if self.dtype.kind == "c" else self

    @property
    def widest(self) -> Spec:
        """float64, or complex128 for a complex dtype, where the backend has them."""
        return self.to(_dtypes.complex128 if self.dtype.kind == "c" else _dtypes.float64)

    def cast(self, array: Array) -> Array:
        """The library's own cast, which must not be from float to integer. No copy if needless."""
        if array.dtype == self.native:
            return array
        if (
            self.dtype.kind == "b"
            and (source := self.backend.spec_of("cast", array)).dtype.kind == "c"
        ):
            return self.xp.not_equal(array, source.constant(0))  # the standard has no such cast
        return self.xp.astype(array, self.native)

    def full(self, shape: Shape, value: Scalar) -> Array:
        if self.dtype.kind not in "fc":
            value = _dtypes.fit_scalar("full", value, self.dtype)
        elif self.is_plain and abs(value) < _dtypes.SAFE_MAGNITUDE:
            value = float(value.real)
        else:  # libraries refuse an overflow, and round a half twice
            value = _dtypes.rounded(value, self.dtype)
        return self.xp.full(shape, value, dtype=self.native, device=self.device)

    def zeros(self, shape: Shape) -> Array:
        return self.xp.zeros(shape, dtype=self.native, device=self.device)

    def empty(self, shape: Shape) -> Array:
        return self.xp.empty(shape, dtype=self.native, device=self.device)

    def arange(self, count: int) -> Array:
        return self.xp.arange(count, dtype=self.native, device=self.device)

    def count(self, size: int) -> Array:
        """`constant` for a size, which may be a compiler's symbol."""
        if not is_symbolic(size):
            return self.constant(size)
        return self.cast(self.memory.brought(SYMBOLS[type(size)].as_array(size), self.device))

    def fresh(self, array: Array, source: Array) -> Array:
        """`array`, copied if it may share memory with `source`."""
        return self.memory.copy(array) if self.memory.may_overlap(array, source) else array

    def require_room(self, op: str, shape: Shape, remedy: str | None = None) -> None:
        cells = prod(shape)
        is_usual = type(cells) is int and 0 < cells * self.dtype.itemsize <= self.memory.byte_limit
        if is_usual and len(shape) <= MAX_AXES:
            return
        require_few_axes(op, len(shape))
        if any(map(is_symbolic, shape)):
            return
        size = prod([size or 1 for size in shape]) * self.dtype.itemsize
        if cells or size > 2**62:
            raise ShapeError(
                f"{op}: a {self.dtype} result of shape {tuple(shape)} would take "
                f"{size >> 30:,} GiB; {remedy or 'check the sizes, counts and padding'}"
            )
