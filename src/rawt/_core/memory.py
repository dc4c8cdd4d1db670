"""Memory: how one library's arrays are made, copied, written and handed to others."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import array_api_compat
import numpy as np

from rawt._core.spec import Spec
from rawt._dtypes import DType
from rawt._typing import Array, Device, Scalar

if TYPE_CHECKING:
    from rawt._core.backend import Backend

HostArray = np.ndarray[Any, Any]

RAM_BYTES = (
    os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if os.name == "posix" else 2**33
)


class Memory:
    """The defaults use the standard alone."""

    array_type: type | None = None  # the usual one, which spares it a slower test
    shares_memory = True  # views alias their source, and writes happen in place
    is_lazy = False
    may_change = False  # an array's dtype and device can be changed in place
    byte_limit = max(2**40, RAM_BYTES)  # a larger result is taken for a mistake

    def __init__(self, backend: Backend) -> None:
        self.backend = backend

    def adopted(self, array: Array) -> Array:
        """What a tensor holds for a result or a user's array, unless that is an `array_type`."""
        return np.asarray(array) if isinstance(array, np.generic) else array

    def released(self, array: Array) -> Array:
        """The library's own array for what a tensor holds."""
        return array

    def to_host(self, array: Array) -> HostArray:
        """The values as a NumPy array, sharing memory where possible."""
        return np.from_dlpack(array.to_device(self.backend.default_device()))

    def lent_to_host(self, array: Array, dtype: DType) -> HostArray:
        """`to_host` for one computation, of a readable array that has cells."""
        return self.to_host(array)

    def item(self, array: Array) -> Any:
        """The only value, as a Python number."""
        return self.to_host(array).item()

    def from_host(self, host: HostArray, spec: Spec) -> Array:
        """An array of `spec`, cast if need be. On the CPU it may share `host`'s memory."""
        shareable = host.flags.writeable and self.backend.device_type(spec.device) == "cpu"
        values = np.asarray(host, spec.dtype.dtype, copy=None if shareable else True)
        return self.backend.library.asarray(values, dtype=spec.native, device=spec.device)

    def from_dlpack(self, producer: Any) -> Array:
        return self.backend.library.from_dlpack(producer)

    def from_cuda_interface(self, producer: Any) -> Array:
        """An array over the memory of a `__cuda_array_interface__`, on whichever GPU that is."""
        raise NotImplementedError(f"{self.backend.name} does not read __cuda_array_interface__")

    def address(self, array: Array) -> int:
        """Of the first cell of an array on a GPU."""
        return int(self.released(array).__cuda_array_interface__["data"][0])

    def move(self, array: Array, device: Device, stream: Any = None) -> Array:
        return array_api_compat.to_device(array, self.backend.public_device(device), stream=stream)

    def sent(self, op: str, array: Array, target: Spec) -> Array:
        """On rawt's tracing backend: note a transfer to another library."""
        raise NotImplementedError(f"{self.backend.name} records no transfers")

    def brought(self, number: Array, device: Device) -> Array:
        """A 0-d array that stands for a number, where operands on `device` can use it."""
        return (
            number
            if self.backend.device_of(number) in (None, device)
            else self.move(number, device)
        )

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

    def as_input(self, spec: Spec, value: Scalar) -> Array:
        """A number in the form that is quickest to hand to a recorded program."""
        return spec.constant(value)

    def cast_maker(self, spec: Spec) -> Callable[[Array], Array]:
        """The primitive `astype` to the dtype of `spec`, with no warning of overflow."""
        cast: Callable[[Array], Array] = spec.quiet()(spec.cast)
        return cast

    def copy(self, array: Array) -> Array:
        """In row-major order, where the library has layouts."""
        return self.backend.library.asarray(array, copy=True)

    def copy_as_laid_out(self, array: Array) -> Array:
        return self.copy(array)

    def write(self, array: Array, key: Any, value: Array) -> Array:
        """Store `value` at a key of ints and slices, and return the array that holds the result."""
        array[key] = self.copy(value) if self.may_overlap(array, value) else value
        return array

    def fills_in_pieces(self) -> bool:
        """Whether a new array is best made by writing its parts, and not by joining them."""
        return self.shares_memory

    def memory_order(self, array: Array) -> list[int]:
        """The axes, outermost in memory first: the order in which to cut it into blocks."""
        return list(range(array.ndim))

    def is_row_major(self, array: Array) -> bool:
        """False also where the library does not tell."""
        bare = self.released(array)
        with suppress(AttributeError, BufferError, RuntimeError, TypeError, ValueError):
            return bool(
                (bare if hasattr(bare, "flags") else np.from_dlpack(bare)).flags.c_contiguous
            )
        return False

    def windows(self, array: Array, size: int, axis: int) -> Array | None:
        """A view of each run of `size` elements, on a new last axis; None if it cannot be one."""
        if self.shares_memory:
            with suppress(AttributeError, BufferError, RuntimeError, TypeError, ValueError):
                host = np.from_dlpack(array)
                view = np.lib.stride_tricks.sliding_window_view(host, size, axis)
                return self.backend.library.asarray(view, device=array.device, copy=False)
        return None

    def is_writable(self, array: Array) -> bool:
        return bool(array_api_compat.is_writeable_array(array))

    def may_overlap(self, first: Array, second: Array) -> bool:
        return True

    def shares_cells(self, first: Array, second: Array) -> bool:
        """A sharper `may_overlap`, for when a wrong True would cost a large temporary."""
        overlaps = self.may_overlap(first, second)
        if overlaps and self.backend.tracing.has_values(first):
            # Not every library shows its memory to NumPy.
            with suppress(AttributeError, BufferError, RuntimeError, TypeError, ValueError):
                return bool(np.may_share_memory(np.from_dlpack(first), np.from_dlpack(second)))
        return overlaps

    def owner(self, array: Array) -> Hashable:
        """A quick test for many arrays: they overlap only if this is equal, or None for either."""
        return None

    def note_shared(self, *arrays: Array) -> None:
        """Others hold these arrays too, so `write` may not put a copy in the place of one."""
