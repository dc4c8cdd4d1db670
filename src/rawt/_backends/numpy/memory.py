"""How NumPy's arrays are made, copied, written and handed to others."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from rawt import _dtypes
from rawt._backends.numpy.quiet import ignoring
from rawt._core.memory import HostArray, Memory
from rawt._core.spec import Spec
from rawt._core.strides import repeats_cells
from rawt._typing import Array, Scalar

_KEPT_CONSTANTS = 256  # for each dtype


class NumPyMemory(Memory):
    array_type = np.ndarray

    def to_host(self, array: Array) -> HostArray:
        return np.asarray(array)

    def item(self, array: Array) -> Any:
        return array.item()

    def from_host(self, host: HostArray, spec: Spec) -> Array:
        return host if host.dtype == spec.native or _is_swapped(host, spec) else spec.cast(host)

    def exportable(self, array: Array) -> Array:
        return array if is_shareable(array) else self.copy(array)

    def exports_in_place(self, array: Array) -> bool:
        return is_shareable(array)

    def constant_maker(self, spec: Spec) -> Callable[[Scalar], Array]:
        known: dict[object, Array] = {}

        def constant(value: Scalar) -> Array:
            # Numbers that differ in the sign of a zero are equal, but do not print the same.
            key = value if type(value) is int or (value and type(value) is float) else repr(value)
            array = known.get(key)
            if array is None:
                if len(known) >= _KEPT_CONSTANTS:
                    known.clear()
                array = known[key] = _read_only_constant(value, spec)
            return array

        return constant

    def cast_maker(self, spec: Spec) -> Callable[[Array], Array]:
        return lambda array: ignoring().run(array.astype, spec.native)

    def copy(self, array: Array) -> Array:
        if type(array) is np.ndarray and array.dtype.isnative:
            return array.copy()
        return np.array(array, array.dtype.newbyteorder("="), order="C")

    def copy_as_laid_out(self, array: Array) -> Array:
        return np.array(array, array.dtype.newbyteorder("="))

    def memory_order(self, array: Array) -> list[int]:
        return sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))

    def is_row_major(self, array: Array) -> bool:
        return array.flags.c_contiguous  # type: ignore[no-any-return]

    def windows(self, array: Array, size: int, axis: int) -> Array:
        shape, strides = [*array.shape, size], (*array.strides, array.strides[axis])
        shape[axis] -= size - 1
        return np.lib.stride_tricks.as_strided(array, shape, strides, writeable=False)

    def is_writable(self, array: Array) -> bool:
        flags = array.flags
        return bool(flags.writeable) and (
            flags.forc or not repeats_cells(array.shape, array.strides, array.itemsize)
        )

    def may_overlap(self, first: Array, second: Array) -> bool:
        # Empty arrays overlap nothing, but a view of one would keep its read-only flag.
        return first.size == 0 or np.may_share_memory(first, second)

    def write(self, array: Array, key: Any, value: Array) -> Array:
        overlaps = value.ndim and np.may_share_memory(array, value)
        array[key] = value.copy() if overlaps else value
        return array

    def owner(self, array: Array) -> Hashable:
        while isinstance(array.base, np.ndarray):
            array = array.base
        holder = array.base.obj if isinstance(array.base, memoryview) else array.base
        if type(holder) in (bytes, bytearray):  # as for weights that were read from a file
            return id(holder)
        return id(array) if holder is None else None

    def shares_cells(self, first: Array, second: Array) -> bool:
        try:
            return np.shares_memory(first, second, max_work=10_000)  # type: ignore[arg-type]
        except np.exceptions.TooHardError:
            return True


def _is_swapped(host: HostArray, spec: Spec) -> bool:
    return bool(host.dtype.newbyteorder("=") == spec.native)


def _read_only_constant(value: Scalar, spec: Spec) -> Array:
    if spec.dtype.kind in "fc" and not abs(value.real) + abs(value.imag) < _dtypes.SAFE_MAGNITUDE:
        value = _dtypes.rounded(value, spec.dtype)
    array = np.array(value, spec.native)
    array.setflags(write=False)
    return array


def is_shareable(host: HostArray) -> bool:
    """Whether another library can use this memory as it is. PyTorch aborts on negative strides."""
    steps_fit = all(step >= 0 and step % host.itemsize == 0 for step in host.strides)
    return host.flags.writeable and host.flags.aligned and host.dtype.isnative and steps_fit
