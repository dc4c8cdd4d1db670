"""How PyTorch's arrays are made, copied, written and handed to others."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import torch

from rawt import _dtypes
from rawt._backends.numpy.memory import is_shareable
from rawt._backends.torch import private
from rawt._backends.torch.layouts import borrowed, memory_order
from rawt._backends.torch.reading import (
    batched_like,
    has_memory,
    is_traced,
)
from rawt._core.memory import HostArray, Memory
from rawt._core.spec import Spec
from rawt._core.strides import repeats_cells
from rawt._dtypes import DType
from rawt._typing import Array, Scalar

_shared: WeakValueDictionary[int, Array] = WeakValueDictionary()  # by id


def taken_back(host: HostArray) -> Array:
    """A tensor over a NumPy array that `is_shareable`."""
    if host.dtype.kind in "biufc":
        return torch.from_numpy(host)
    return torch.from_numpy(host.view(np.int16)).view(torch.bfloat16)


class TorchMemory(Memory):
    array_type = torch.Tensor
    may_change = True

    def constant_maker(self, spec: Spec) -> Callable[[Scalar], Array]:
        """Made anew each time, as a kept one would carry the mode that it was made under."""
        if not (spec.is_plain or spec.dtype.kind == "i"):
            return super().constant_maker(spec)

        def constant(value: Scalar) -> Array:
            if abs(value) < _dtypes.SAFE_MAGNITUDE:
                return torch.scalar_tensor(value, dtype=spec.native, device=spec.device)
            return spec.full((), value)

        return constant

    def from_cuda_interface(self, producer: Any) -> Array:
        return torch.as_tensor(producer)

    def address(self, array: Array) -> int:
        return int(array.data_ptr())

    def to_host(self, array: Array) -> HostArray:
        if array.dtype == torch.bfloat16:
            bits = self.exportable(array).view(torch.int16)
            return self.to_host(bits).view(_dtypes.bfloat16.dtype)
        host: HostArray = array.numpy(force=True)
        return host

    def lent_to_host(self, array: Array, dtype: DType) -> HostArray:
        host: HostArray = borrowed(
            array if self.is_in_memory(array) else self.exportable(array), dtype
        )
        return host.view(dtype.dtype) if dtype is _dtypes.bfloat16 else host

    def item(self, array: Array) -> Any:
        return array.item()

    def from_host(self, host: HostArray, spec: Spec) -> Array:
        if host.dtype != spec.dtype.dtype or not is_shareable(host):
            host = np.array(host, spec.dtype.dtype, order="C")
        return taken_back(host.view(spec.dtype.dtype)).to(spec.device)

    def exportable(self, array: Array) -> Array:
        return array.detach().resolve_conj().resolve_neg()

    def is_in_memory(self, array: Array) -> bool:
        return not array.is_conj() and not array.is_neg()

    def copy(self, array: Array) -> Array:
        return array.clone(memory_format=torch.contiguous_format)

    def copy_as_laid_out(self, array: Array) -> Array:
        return array.clone()

    def fills_in_pieces(self) -> bool:
        return not is_traced()

    def memory_order(self, array: Array) -> list[int]:
        return memory_order(array)

    def is_row_major(self, array: Array) -> bool:
        return bool(array.is_contiguous())

    def windows(self, array: Array, size: int, axis: int) -> Array:
        """The gradient of `unfold` cannot be mapped. That of `as_strided` is by place in memory."""
        shape, strides = list(array.shape), array.stride()
        if not (array.requires_grad and private.are_transforms_active()) or 0 in strides:
            return array.unfold(axis, size, 1)
        shape[axis] -= size - 1
        return array.as_strided((*shape, size), (*strides, strides[axis]))

    def is_writable(self, array: Array) -> bool:
        sealed = array.is_inference() and not torch.is_inference_mode_enabled()
        return not sealed and (
            array.is_contiguous() or not repeats_cells(array.shape, array.stride(), 1)
        )

    def write(self, array: Array, key: Any, value: Array) -> Array:
        try:
            return super().write(array, key, value)
        except RuntimeError as error:
            # `vmap` cannot store a batch in a tensor that has none. One that nothing else
            # looks into can be replaced by a batch of copies.
            if not str(error).startswith("vmap: inplace"):
                raise
            if id(array) in _shared or private.may_have_aliases(array):
                raise RuntimeError(
                    "vmap: a mapped value cannot be written into an unmapped tensor that shares "
                    "its memory; write to a clone(), or use the form that returns a new tensor"
                ) from error
        return super().write(batched_like(array, value), key, value)

    def note_shared(self, *arrays: Array) -> None:
        if private.are_transforms_active():
            _shared.update({id(array): array for array in arrays})

    def released(self, array: Array) -> Array:
        self.note_shared(array)
        return array

    def shares_cells(self, first: Array, second: Array) -> bool:
        if has_memory(first) and has_memory(second):
            return super().shares_cells(first, second)
        return private.may_be_aliases(first, second)

    def owner(self, array: Array) -> Hashable:
        """Only memory that PyTorch allocated can be resized, and has just one storage."""
        storage = array.untyped_storage() if has_memory(array) else None
        return storage.data_ptr() if storage is not None and storage.resizable() else None

    def may_overlap(self, first: Array, second: Array) -> bool:
        if not (has_memory(first) and has_memory(second)):
            return True
        one, other = first.untyped_storage(), second.untyped_storage()
        gap = other.data_ptr() - one.data_ptr()
        return bool(gap == 0 or -other.nbytes() < gap < one.nbytes())
