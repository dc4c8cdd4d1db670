"""PyTorch's dtypes and devices."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from rawt import _dtypes
from rawt._backends.torch import autocast, cuda, repairs, unsigned
from rawt._backends.torch.memory import TorchMemory
from rawt._backends.torch.reading import (
    is_traced,
)
from rawt._backends.torch.state import TorchTracing
from rawt._core.backend import Backend
from rawt._core.primitives import Primitives
from rawt._core.scheduling.scheduler import Scheduler
from rawt._core.spec import Spec
from rawt._dtypes import DType
from rawt._errors import BackendError
from rawt._typing import Array, Device

_CPU = torch.device("cpu")


class _InBlocks(Scheduler):
    def cached_elements(self, spec: Spec) -> int | None:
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


class TorchBackend(Backend):
    memory_type, tracing_type = TorchMemory, TorchTracing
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
