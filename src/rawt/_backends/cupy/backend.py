"""CuPy's binding, repairs and kernels."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import array_api_compat.cupy
import cupy
import cupyx
import numpy as np

from rawt._backends.base import Backend, HostArray, Namespace, translating
from rawt._backends.cupy.accuracy import BY_DTYPE
from rawt._backends.numpy.backend import NumPyLikeBackend
from rawt._backends.spec import Spec
from rawt._backends.strides import flat_positions, repeats_cells
from rawt._backends.summing import in_double
from rawt._config import settings
from rawt._dtypes import DType
from rawt._typing import Array, Device


class _OnDevice(Namespace):
    """CuPy computes on the current GPU, so each call first makes the operands' GPU current."""

    def __getattr__(self, name: str) -> Any:
        member, index = getattr(self._base, name), vars(self)["index"]

        def call(*args: Any, device: Device = None, **options: Any) -> Any:
            with cupy.cuda.Device(index):
                return member(*args, **options)

        vars(self)[name] = call if callable(member) else _OnDevice(member, index=index)
        return vars(self)[name]


def _shift(name: str) -> Callable[[Array, Array], Array]:
    """In CUDA C a count that is negative or not below the width is undefined."""

    def shift(x: Array, count: Array) -> Array:
        function, last = getattr(cupy, name), 8 * x.itemsize - 1
        in_range = (count >= 0) & (count <= last)
        shifted = function(x, cupy.where(in_range, count, count.dtype.type(last)))
        return cupy.where(in_range, shifted, function(shifted, x.dtype.type(1)))

    return shift


def _remainder(x1: Array, x2: Array) -> Array:
    """CuPy subtracts a rounded quotient, which is inexact for large ones and NaN for inf."""
    if x1.dtype.kind != "f":
        return cupy.remainder(x1, x2)
    rest = cupy.fmod(x1, x2)
    return cupy.copysign(cupy.where((rest != 0) & ((rest < 0) != (x2 < 0)), rest + x2, rest), x2)


def _floor_divide(x1: Array, x2: Array) -> Array:
    """CuPy floors the rounded quotient, so that 1 // 0.1 is 10 where the others give 9."""
    if x1.dtype.kind != "f":
        return cupy.floor_divide(x1, x2)
    exact = cupy.copysign(cupy.rint((x1 - _remainder(x1, x2)) / x2), x1 / x2)
    return cupy.where(x2 == 0, x1 / x2, exact)


def _position(name: str) -> Callable[..., Array]:
    """CuPy may point at any NaN; rawt points at the first."""

    def find(x: Array, axis: int) -> Array:
        found = getattr(cupy, name)(x, axis)
        if x.dtype.kind != "f":
            return found
        nans = cupy.isnan(x)
        return cupy.where(cupy.any(nans, axis), cupy.argmax(nans, axis), found)

    return find


def _address_range(array: Array) -> range:
    reaches = [(size - 1) * step for size, step in zip(array.shape, array.strides)]
    start = array.data.ptr + sum(min(reach, 0) for reach in reaches)
    return range(start, start + sum(map(abs, reaches)) + array.itemsize)


def _checked(name: str) -> Callable[..., Array]:
    """CuPy ignores a failed factorisation unless it is asked to wait for the status."""

    def call(*arrays: Array) -> Array:
        with cupyx.errstate(linalg="raise" if settings().check_values else "ignore"):
            return getattr(array_api_compat.cupy.linalg, name)(*arrays)

    return call


def _solve(matrix: Array, right: Array) -> Array:
    batch = np.broadcast_shapes(matrix.shape[:-2], right.shape[:-2])
    return _checked("solve")(*(cupy.broadcast_to(x, batch + x.shape[-2:]) for x in (matrix, right)))


def _scatter(
    spec: Spec, axis: int, base: Array, indices: Array, values: Array, reduce: str | None
) -> Array | None:
    # Atomics exist for these alone, and those for min and max drop NaN.
    if reduce != "add" or spec.dtype.kind == "c" or spec.dtype.itemsize < 4:
        return None
    with base.device:
        result = base.copy(order="C")
        positions = flat_positions(spec, base.shape, indices, axis)
        cupy.add.at(result.ravel(), positions, spec.cast(values).ravel())
    return result


def _in_place(spec: Spec, name: str, target: Array, *operands: Array) -> bool | None:
    function = getattr(spec.backend.xp, name, None)
    if not spec.is_plain or not isinstance(function, cupy.ufunc):
        return None
    if any(isinstance(x, cupy.ndarray) and spec.backend.may_overlap(target, x) for x in operands):
        return None
    with target.device:
        function(target, *operands, out=target)
    return True


class CuPyBackend(NumPyLikeBackend):
    """Devices are held as their numbers, because CuPy's device objects cannot be hashed."""

    kernels: ClassVar = {"in_place": _in_place, "scatter": _scatter}

    def repair(self, library: Any) -> Any:
        checked = {"inv": _checked("inv"), "cholesky": _checked("cholesky"), "solve": _solve}
        return Namespace(
            library,
            bitwise_left_shift=_shift("left_shift"),
            bitwise_right_shift=_shift("right_shift"),
            floor_divide=_floor_divide,
            remainder=_remainder,
            argmax=_position("argmax"),
            argmin=_position("argmin"),
            sum=in_double(library, "sum", self.has_double),
            cumulative_sum=in_double(library, "cumulative_sum", self.has_double),
            round=cupy.rint,
            sign=lambda x: cupy.where(cupy.isnan(x), x, cupy.sign(x)),
            linalg=translating(library.linalg, np.linalg.LinAlgError, **checked),
        )

    def namespace(self, dtype: DType, device: Device) -> Any:
        return _OnDevice(Namespace(self.xp, **BY_DTYPE.get(dtype.name, {})), index=device)

    def device_of(self, array: Array) -> Device:
        return array.device.id

    def public_device(self, device: Device) -> Device:
        return cupy.cuda.Device(device)

    def devices(self) -> Sequence[Device]:
        return range(cupy.cuda.runtime.getDeviceCount())

    def default_device(self) -> Device:
        return cupy.cuda.runtime.getDevice()

    def device_type(self, device: Device) -> str:
        return "cuda"

    def device_name(self, device: Device) -> str:
        return f"cuda:{device}"

    def find_device(self, wanted: Device) -> Device | None:
        if isinstance(wanted, cupy.cuda.Device):
            return wanted.id
        return self.default_device() if wanted == "cuda" else super().find_device(wanted)

    def to_host(self, array: Array) -> HostArray:
        return np.asarray(array.get())

    def from_host(self, host: HostArray, spec: Spec) -> Array:
        with cupy.cuda.Device(spec.device):
            return cupy.asarray(np.asarray(host, spec.native))

    def exportable(self, array: Array) -> Array:
        return array if self.exports_in_place(array) else self.copy(array)

    def exports_in_place(self, array: Array) -> bool:
        return bool(min(array.strides, default=0) >= 0)

    def copy(self, array: Array) -> Array:
        with array.device:
            return array.copy(order="C")

    def write(self, array: Array, key: Any, value: Array) -> Array:
        with array.device:
            return super().write(array, key, value)

    def is_writable(self, array: Array) -> bool:
        return not repeats_cells(array.shape, array.strides, array.itemsize)

    def may_overlap(self, first: Array, second: Array) -> bool:
        # CuPy's own test misses memory that came in through two DLPack imports.
        one, other = _address_range(first), _address_range(second)
        return not first.size or (one.start < other.stop and other.start < one.stop)


def bind() -> Backend:
    return CuPyBackend("cupy", array_api_compat.cupy)
