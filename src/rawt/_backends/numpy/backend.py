"""NumPy's binding and repairs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import Any

import array_api_compat.numpy
import numpy as np

from rawt import _dtypes
from rawt._backends.base import Backend, HostArray, Namespace, translating
from rawt._backends.numpy import kernels as numpy_kernels
from rawt._backends.numpy import sums as numpy_sums
from rawt._backends.scheduling.threads import run_shared
from rawt._backends.spec import Spec
from rawt._backends.strides import repeats_cells
from rawt._dtypes import DType
from rawt._typing import Array, Device, Scalar


def _reduction(ufunc: Any) -> Callable[..., Array]:
    """`np.max` spends more time finding its ufunc than a small reduction takes."""

    def reduce(x: Array, axis: Any = None, dtype: Any = None, keepdims: bool = False) -> Array:
        return ufunc.reduce(x, axis, dtype, None, keepdims)

    return reduce


class NumPyLikeBackend(Backend):
    """A library with NumPy's dtypes and, unless it says otherwise, one device: the CPU."""

    def native_dtype(self, dtype: DType) -> Any:
        return dtype.dtype

    def supports(self, dtype: DType, device: Device) -> bool:
        return dtype is not _dtypes.bfloat16 or _HAS_BFLOAT16

    def device_of(self, array: Array) -> Device:
        return "cpu"

    def devices(self) -> Sequence[Device]:
        return ("cpu",)

    def default_device(self) -> Device:
        return "cpu"


class NumPyBackend(NumPyLikeBackend):
    kernels = numpy_kernels.KERNELS

    def repair(self, library: Any) -> Any:
        return Namespace(
            library,
            sum=numpy_sums.total,
            cumulative_sum=numpy_sums.running_total,
            max=_reduction(np.maximum),
            min=_reduction(np.minimum),
            matmul=np.matmul,
            sign=np.sign,
            ceil=np.ceil,
            floor=np.floor,
            trunc=np.trunc,
            round=np.rint,
            zeros=np.zeros,
            empty=np.empty,
            full=np.full,
            reshape=lambda x, shape, **copy: (
                library.reshape(x, shape, **copy) if copy else x.reshape(shape)
            ),
            permute_dims=lambda x, axes: x.transpose(axes),
            linalg=translating(library.linalg, np.linalg.LinAlgError),
        )

    def to_host(self, array: Array) -> HostArray:
        return np.asarray(array)

    def from_host(self, host: HostArray, spec: Spec) -> Array:
        return host

    def exportable(self, array: Array) -> Array:
        return array if is_shareable(array) else self.copy(array)

    def exports_in_place(self, array: Array) -> bool:
        return is_shareable(array)

    def constant(self, value: Scalar, spec: Spec) -> Array:
        if spec.dtype.kind in "fc" and not abs(value.real) + abs(value.imag) < 65000:
            value = _dtypes.rounded(value, spec.dtype)
        return np.array(value, spec.native)

    def copy(self, array: Array) -> Array:
        return np.array(array, array.dtype.newbyteorder("="), order="C")

    def is_writable(self, array: Array) -> bool:
        return bool(array.flags.writeable) and not repeats_cells(
            array.shape, array.strides, array.itemsize
        )

    def may_overlap(self, first: Array, second: Array) -> bool:
        # Empty arrays overlap nothing, but a view of one would keep its read-only flag.
        return first.size == 0 or np.may_share_memory(first, second)

    def shares_cells(self, first: Array, second: Array) -> bool:
        try:
            return np.shares_memory(first, second, max_work=10_000)  # type: ignore[arg-type]
        except np.exceptions.TooHardError:
            return True

    def block_cells(self, device: Device) -> int | None:
        return 2**16

    def run_all(self, task: Callable[[Any], None], items: Sequence[Any]) -> None:
        run_shared(task, items)


_HAS_BFLOAT16 = find_spec("ml_dtypes") is not None


def is_shareable(host: HostArray) -> bool:
    """Whether another library can use this memory as it is. PyTorch aborts on negative strides."""
    steps_fit = all(step >= 0 and step % host.itemsize == 0 for step in host.strides)
    return host.flags.writeable and host.flags.aligned and host.dtype.isnative and steps_fit


def bind() -> Backend:
    return NumPyBackend("numpy", array_api_compat.numpy)
