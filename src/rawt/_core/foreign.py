"""Arrays over the memory of objects that are no arrays, but offer DLPack or CUDA's interface."""

from __future__ import annotations

from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from rawt._core.backend import Backend
from rawt._core.libraries import backend_named
from rawt._errors import BackendError
from rawt._typing import Array, BackendLike

DL_CPU, DL_CUDA = 1, 2
_DL_HOSTS = (DL_CPU, 3, 11)  # CUDA's and ROCm's pinned memory is the host's too


class _Sharing(NamedTuple):
    """A producer that is asked not to copy."""

    producer: Any

    def __dlpack__(self, **options: Any) -> Any:
        try:
            return self.producer.__dlpack__(**(options | {"copy": False}))
        except TypeError:  # one from before that keyword always shares
            return self.producer.__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self.producer.__dlpack_device__()


def _for_gpu_memory(op: str, wanted: BackendLike, able: tuple[str, ...]) -> Backend:
    if wanted is not None and (backend := backend_named(op, wanted)).name in able:
        return backend
    return backend_named(op, "torch" if find_spec("torch") and not find_spec("cupy") else "cupy")


def from_dlpack(op: str, value: Any, wanted: BackendLike, copy: bool | None) -> Array:
    if not hasattr(value, "__dlpack__"):
        raise BackendError(f"{op}: {type(value).__name__} has no __dlpack__; use asarray")
    producer = _Sharing(value) if copy is False else value
    if value.__dlpack_device__()[0] in _DL_HOSTS:
        return np.from_dlpack(producer)
    return _for_gpu_memory(op, wanted, ("cupy", "torch", "jax")).memory.from_dlpack(producer)


class _Writable:
    """PyTorch refuses read-only memory, which rawt guards with an immutable tensor instead."""

    def __init__(self, owner: Any, interface: dict[str, Any]) -> None:
        self.owner = owner
        self.__cuda_array_interface__ = interface | {"data": (interface["data"][0], False)}


def from_cuda_interface(op: str, value: Any, wanted: BackendLike) -> tuple[Array, bool] | None:
    """An array, and whether its memory is read-only; None if `value` has no such interface."""
    interface = getattr(value, "__cuda_array_interface__", None)
    if interface is None:
        return None
    if interface.get("mask") is not None:
        raise BackendError(f"{op}: {type(value).__name__} has a mask; fill the masked cells first")
    backend = _for_gpu_memory(op, wanted, ("cupy", "torch"))
    return backend.memory.from_cuda_interface(_Writable(value, interface)), bool(
        interface["data"][1]
    )
