"""Spec: a backend, a device and a dtype, interned so that one `is` compares all three."""

from __future__ import annotations

from math import prod
from typing import TYPE_CHECKING, Any

from rawt import _dtypes
from rawt._config import settings
from rawt._dtypes import DType
from rawt._errors import DTypeError, ShapeError
from rawt._typing import Array, Device, Scalar, Shape
from rawt.shapes._arguments import require_few_axes

if TYPE_CHECKING:
    from rawt._backends.base import Backend


class Spec:
    """What an op needs to know of an array apart from its shape, and how to make more like it."""

    __slots__ = ("_siblings", "backend", "device", "dtype", "is_plain", "native", "plans", "xp")

    def __init__(self, backend: Backend, dtype: DType, device: Device) -> None:
        self.backend = backend
        self.dtype = dtype
        self.device = device
        self.native = backend.native_dtype(dtype)
        self.xp = backend.namespace(dtype, device)
        # float32 and float64 need no cast before or after most ops.
        self.is_plain = dtype.kind == "f" and dtype not in _dtypes.HALVES
        self.plans: dict[str, Any] = {}  # elementwise ops, prepared on first use
        self._siblings: dict[DType, Spec] = {dtype: self}

    def to(self, dtype: DType) -> Spec:
        """The spec for a dtype that rawt chose: 32 bits stand in where the backend lacks 64."""
        if dtype in _dtypes.STAND_INS and not self.backend.supports(dtype, self.device):
            dtype = _dtypes.STAND_INS[dtype]
        elif dtype in _dtypes.HALVES and not self.backend.supports(dtype, self.device):
            dtype = _dtypes.float32
        sibling = self._siblings.get(dtype)
        return sibling or self._siblings.setdefault(dtype, self.backend.spec(dtype, self.device))

    def request(self, op: str, wanted: object) -> Spec:
        """The spec for a dtype that the user named."""
        dtype = _dtypes.as_dtype(op, wanted)
        spec = self.to(dtype)
        if spec.dtype is not dtype:
            raise DTypeError(
                f"{op}: {self.place} has no {dtype} as it is set up; ask for {spec.dtype}, "
                "or enable it (JAX: jax_enable_x64; bfloat16 on NumPy: install ml_dtypes)"
            )
        return spec

    @property
    def place(self) -> str:
        if self.device is None:
            return self.backend.name
        return f"{self.backend.name} ({self.backend.device_name(self.device)})"

    @property
    def mask(self) -> Spec:
        return self.to(_dtypes.bool_)

    @property
    def indices(self) -> Spec:
        return self.to(_dtypes.int64)

    @property
    def floating(self) -> Spec:
        """Integers and bools become the default float."""
        return self if self.dtype.kind in "fc" else self.to(_dtypes.default_float())

    @property
    def working(self) -> Spec:
        """Where arithmetic and ordering happen: halves in float32, bools in int32."""
        if self.dtype in _dtypes.HALVES:
            return self.to(_dtypes.float32)
        return self.to(_dtypes.int32) if self.dtype is _dtypes.bool_ else self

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

    def constant(self, value: Scalar) -> Array:
        return self.backend.constant(value, self)

    def full(self, shape: Shape, value: Scalar) -> Array:
        if self.dtype.kind in "fc":
            value = _dtypes.rounded(value, self.dtype)
        else:
            value = _dtypes.fit_scalar("full", value, self.dtype)
        return self.xp.full(shape, value, dtype=self.native, device=self.device)

    def zeros(self, shape: Shape) -> Array:
        return self.xp.zeros(shape, dtype=self.native, device=self.device)

    def empty(self, shape: Shape) -> Array:
        return self.xp.empty(shape, dtype=self.native, device=self.device)

    def arange(self, count: int) -> Array:
        return self.xp.arange(count, dtype=self.native, device=self.device)

    def fresh(self, array: Array, source: Array) -> Array:
        """`array`, copied if it may share memory with `source`."""
        return self.backend.copy(array) if self.backend.may_overlap(array, source) else array

    def kernel(self, name: str, *args: Any) -> Any:
        """The result of a native kernel; None if there is none, it declines or they are off."""
        kernel = self.backend.kernels.get(name)
        return kernel(self, *args) if kernel and settings().native_kernels else None

    def require_room(self, op: str, shape: Shape, remedy: str | None = None) -> None:
        require_few_axes(op, len(shape))
        size = prod(max(size, 1) for size in shape) * self.dtype.itemsize
        if size > (self.backend.byte_limit if all(shape) else 2**62):
            raise ShapeError(
                f"{op}: a {self.dtype} result of shape {shape} would take {size >> 30:,} GiB; "
                + (remedy or "check the sizes, counts and padding")
            )
