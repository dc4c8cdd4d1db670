"""PyTorch's dtypes, devices and memory."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import torch

from rawt import _dtypes
from rawt._backends.numpy.backend import is_shareable
from rawt._backends.torch import autocast, checks, cuda, private, repairs, repeating, unsigned
from rawt._backends.torch.layouts import borrowed, memory_order
from rawt._backends.torch.reading import (
    batched_like,
    can_read,
    has_memory,
    has_values,
    is_compiling,
    is_traced,
    is_transformed,
)
from rawt._core.backend import Backend, HostArray
from rawt._core.primitives import Primitives
from rawt._core.scheduling.scheduler import Scheduler
from rawt._core.spec import Spec
from rawt._core.strides import repeats_cells
from rawt._dtypes import DType
from rawt._errors import BackendError
from rawt._typing import Array, Device, Scalar

_CPU = torch.device("cpu")


class _InBlocks(Scheduler):
    def block_cells(self, spec: Spec) -> int | None:
        # PyTorch spreads each block over its own threads.
        return 2**17 * torch.get_num_threads() if spec.device == _CPU and not is_traced() else None

    def tile_bytes(self, spec: Spec) -> int | None:
        return None if is_traced() else super().tile_bytes(spec)


class _NeverWarns:
    def __enter__(self) -> None:
        return None

    def __exit__(self, *exception: object) -> None:
        return None

    def __call__(self, function: Any) -> Any:
        return function


_NEVER_WARNS = _NeverWarns()
_shared: WeakValueDictionary[int, Array] = WeakValueDictionary()  # by id


class TorchBackend(Backend):
    array_type = torch.Tensor
    may_change = True
    scheduler = _InBlocks()
    refusals = (RuntimeError, IndexError, TypeError, ValueError)

    def repair(self, library: Any) -> Primitives:
        return repairs.repaired(library)

    def primitives_for(self, dtype: DType, device: Device) -> Primitives:
        if dtype.kind == "c":
            return repairs.repaired_for_complex(self.xp)
        if dtype.kind == "f" and device.type == "cuda":
            return cuda.repaired_for_floats(self.xp, dtype)
        return unsigned.repaired(self.xp) if unsigned.is_wide_unsigned(dtype) else self.xp

    def quiet(self) -> Any:
        return _NEVER_WARNS

    autocast_spec = staticmethod(autocast.autocast_spec)
    autocast_matmul = staticmethod(torch.matmul)

    def constant_maker(self, spec: Spec) -> Callable[[Scalar], Array]:
        """Made anew each time, as a kept one would carry the mode that it was made under."""
        if not (spec.is_plain or spec.dtype.kind == "i"):
            return super().constant_maker(spec)

        def constant(value: Scalar) -> Array:
            if abs(value) < _dtypes.SAFE_MAGNITUDE:
                return torch.scalar_tensor(value, dtype=spec.native, device=spec.device)
            return spec.full((), value)

        return constant

    def spec_of(self, op: str, array: Array) -> Spec:
        if array.layout != torch.strided or array.is_nested:
            raise BackendError(f"{op}: the tensor is sparse or nested; make it dense first")
        return super().spec_of(op, array)

    def supports(self, dtype: DType, device: Device) -> bool:
        return _dtypes.real_twin(dtype) is not _dtypes.float64 or device.type != "mps"

    def devices(self) -> Sequence[Device]:
        gpus = [torch.device("cuda", i) for i in range(torch.cuda.device_count())]
        return (
            _CPU,
            *gpus,
            *([torch.device("mps", 0)] if torch.backends.mps.is_available() else []),
        )

    def default_device(self) -> Device:
        return _CPU

    def device_type(self, device: Device) -> str:
        return str(device.type)

    def find_device(self, wanted: Device) -> Device | None:
        if not isinstance(wanted, str | torch.device):
            return None
        if wanted == _CPU:
            return _CPU
        try:
            return torch.empty(0, device=wanted).device
        except (RuntimeError, AssertionError, ImportError):  # as PyTorch reports a missing device
            return None

    def made_current(self, device: Device) -> Any:
        return torch.cuda.device(device) if device.type == "cuda" else super().made_current(device)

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
        host: HostArray = borrowed(self.exportable(array), dtype)
        return host

    def item(self, array: Array) -> Any:
        return array.item()

    def from_host(self, host: HostArray, spec: Spec) -> Array:
        if host.dtype != spec.dtype.dtype or not is_shareable(host):
            host = np.array(host, spec.dtype.dtype, order="C")
        bits = host.view(np.int16 if spec.dtype is _dtypes.bfloat16 else spec.dtype.dtype)
        array = torch.from_numpy(bits)
        return (array if array.dtype == spec.native else array.view(spec.native)).to(spec.device)

    def exportable(self, array: Array) -> Array:
        return array.detach().resolve_conj().resolve_neg()

    def is_in_memory(self, array: Array) -> bool:
        return not array.is_conj() and not array.is_neg()

    def copy(self, array: Array) -> Array:
        return array.clone(memory_format=torch.contiguous_format)

    def copy_as_laid_out(self, array: Array) -> Array:
        return array.clone()

    def memory_order(self, array: Array) -> list[int]:
        return memory_order(array)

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

    def may_overlap(self, first: Array, second: Array) -> bool:
        if not (has_memory(first) and has_memory(second)):
            return True
        one, other = first.untyped_storage(), second.untyped_storage()
        gap = other.data_ptr() - one.data_ptr()
        return bool(gap == 0 or -other.nbytes() < gap < one.nbytes())

    def records_history(self, array: Array) -> bool:
        while not array.requires_grad and private.is_wrapped(array):
            array = private.unwrapped_once(array)  # `vmap` hides the flag
        return bool(array.requires_grad and torch.is_grad_enabled())

    def may_need_gradient(self, array: Array) -> bool:
        return self.records_history(array) or is_transformed()

    def detach(self, array: Array) -> Array:
        return array.detach()

    def can_read(self, array: Array) -> bool:
        return can_read(array)

    def is_compiling(self) -> bool:
        return is_compiling()

    def may_skip_rounding(self, array: Array) -> bool:
        return not array.is_cpu and is_compiling()  # Inductor turns that off for the CPU

    def is_traced(self) -> bool:
        return is_traced()

    def has_values(self, array: Array) -> bool:
        return has_values(array)

    def repetition(self) -> Hashable:
        return repeating.repetition()

    def mapping_depth(self) -> int:
        return repeating.mapping_depth()

    def is_recomputing(self) -> bool:
        return repeating.is_recomputing()

    def random_key(self, spec: Spec) -> Sequence[Any]:
        return repeating.random_key(spec)

    def guard(self, array: Array, bad: Array, error: Exception) -> Array:
        if not has_values(bad):
            return checks.guard_traced(self.spec_of("check", array), array, bad, error)
        if bad.any():
            raise error
        return array
