"""PyTorch's binding: dtypes, devices and memory. Its repairs and kernels are in files beside it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import array_api_compat.torch
import numpy as np
import torch

from rawt import _dtypes
from rawt._backends.base import Backend, HostArray
from rawt._backends.numpy.backend import is_shareable
from rawt._backends.spec import Spec
from rawt._backends.strides import repeats_cells
from rawt._backends.torch import accuracy as torch_accuracy
from rawt._backends.torch import kernels as torch_kernels
from rawt._backends.torch import repairs as torch_repairs
from rawt._backends.torch import unsigned as torch_unsigned
from rawt._dtypes import DType
from rawt._errors import BackendError
from rawt._typing import Array, Device

_CPU = torch.device("cpu")


class TorchBackend(Backend):
    kernels = torch_kernels.KERNELS

    def repair(self, library: Any) -> Any:
        return torch_repairs.repaired(library)

    def namespace(self, dtype: DType, device: Device) -> Any:
        if dtype.kind == "c":
            return torch_repairs.repaired_for_complex(self.xp)
        wide_unsigned = dtype.kind == "u" and dtype.itemsize > 1
        return torch_unsigned.repaired(self.xp) if wide_unsigned else self.xp

    def spec_of(self, op: str, array: Array) -> Spec:
        if array.layout != torch.strided or array.is_nested:
            raise BackendError(f"{op}: the tensor is sparse or nested; make it dense first")
        return super().spec_of(op, array)

    def supports(self, dtype: DType, device: Device) -> bool:
        return _dtypes.real_twin(dtype) is not _dtypes.float64 or device.type != "mps"

    def devices(self) -> Sequence[Device]:
        return (_CPU, *(torch.device("cuda", i) for i in range(torch.cuda.device_count())))

    def default_device(self) -> Device:
        return _CPU

    def device_type(self, device: Device) -> str:
        return str(device.type)

    def find_device(self, wanted: Device) -> Device | None:
        if not isinstance(wanted, str | torch.device):
            return None
        try:
            return torch.empty(0, device=wanted).device
        except (RuntimeError, AssertionError, ImportError):  # as PyTorch reports a missing device
            return None

    def to_host(self, array: Array) -> HostArray:
        plain = self.exportable(array).cpu()
        if plain.dtype == torch.bfloat16:
            return np.asarray(plain.view(torch.int16).numpy()).view(_dtypes.bfloat16.dtype)
        return np.asarray(plain.numpy())

    def from_host(self, host: HostArray, spec: Spec) -> Array:
        if not is_shareable(host):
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

    def is_writable(self, array: Array) -> bool:
        sealed = array.is_inference() and not torch.is_inference_mode_enabled()
        return not sealed and not repeats_cells(array.shape, array.stride(), 1)

    def may_overlap(self, first: Array, second: Array) -> bool:
        try:
            one, other = first.untyped_storage(), second.untyped_storage()
            gap = other.data_ptr() - one.data_ptr()
        except RuntimeError:  # under torch.func, tensors have no storage
            return True
        return bool(gap == 0 or -other.nbytes() < gap < one.nbytes())

    def records_history(self, array: Array) -> bool:
        return bool(array.requires_grad and torch.is_grad_enabled())

    def detach(self, array: Array) -> Array:
        return array.detach()

    def can_read(self, array: Array, device: Device) -> bool:
        return torch_accuracy.can_read(array)

    def is_compiling(self) -> bool:
        return bool(torch.compiler.is_compiling())

    def is_concrete(self, array: Array) -> bool:
        return not array.is_meta

    def block_cells(self, device: Device) -> int | None:
        # PyTorch spreads each block over its own threads.
        return 2**17 * torch.get_num_threads() if device == _CPU else None


def bind() -> Backend:
    torch_accuracy.warm_up()
    return TorchBackend("torch", array_api_compat.torch)
