"""NumPy's dtypes and devices."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from rawt import _dtypes
from rawt._backends.numpy import repairs
from rawt._backends.numpy.memory import NumPyMemory
from rawt._backends.pivots import with_checked_pivots
from rawt._core.backend import Backend
from rawt._core.primitives import Primitives
from rawt._core.scheduling.scheduler import Scheduler
from rawt._core.scheduling.threads import run_shared
from rawt._core.spec import Spec
from rawt._core.tracing import Tracing
from rawt._dtypes import DType
from rawt._typing import Array, Device


class NumPyLikeBackend(Backend):
    """A library with NumPy's dtypes and, unless it says otherwise, one device: the CPU."""

    def native_dtype(self, dtype: DType) -> Any:
        return dtype.dtype

    def supports(self, dtype: DType, device: Device) -> bool:
        return dtype is not _dtypes.bfloat16 or _dtypes.HAS_BFLOAT16

    def device_of(self, array: Array) -> Device:
        return "cpu"

    def devices(self) -> Sequence[Device]:
        return ("cpu",)

    def default_device(self) -> Device:
        return "cpu"


class _InThreads(Scheduler):
    def cached_elements(self, spec: Spec) -> int | None:
        return 2**16

    def run_all(self, task: Callable[[Any], None], items: Sequence[Any]) -> None:
        run_shared(task, items)


class NumPyTracing(Tracing):
    def can_read(self, array: Array) -> bool:
        return True


class NumPyBackend(NumPyLikeBackend):
    memory_type, tracing_type = NumPyMemory, NumPyTracing
    scheduler = _InThreads()
    refusals = (ValueError, IndexError, TypeError, MemoryError)

    def repair(self, library: Any) -> Primitives:
        return with_checked_pivots(self, repairs.repaired(library), repairs.is_ordinary)
