"""The protocols that hand a tensor's memory to other libraries: DLPack, and CUDA's and CuPy's."""

from __future__ import annotations

import ctypes
from functools import cache, partial
from typing import Any

import numpy as np
from array_api_compat import is_cupy_array

from rawt import _dtypes
from rawt._core.base import RawTensor
from rawt._core.foreign import DL_CPU, DL_CUDA
from rawt._core.operands import carries_gradient, unpack
from rawt._core.spec import Spec
from rawt._core.writing import require_mutable
from rawt._errors import BackendError
from rawt._interop.accommodations import is_converted_by_torch, note_refusal
from rawt._interop.numpy.ufunc_table import UFUNCS
from rawt._interop.numpy.ufuncs import array_ufunc
from rawt._transforms.nesting import map_nested

_VERSIONED = b"dltensor_versioned"
_IS_COPIED = 2


class _Header(ctypes.Structure):
    """The start of DLPack's DLManagedTensorVersioned."""

    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
    )


@cache
def _capsule_function(name: str, result: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, ctypes.py_object, ctypes.c_char_p)((name, ctypes.pythonapi))


def _flag_as_copy(capsule: Any) -> None:
    """The library cannot know that it was given a copy, and CuPy refuses to make one itself."""
    if _capsule_function("PyCapsule_IsValid", ctypes.c_int)(capsule, _VERSIONED):
        address = _capsule_function("PyCapsule_GetPointer", ctypes.c_void_p)(capsule, _VERSIONED)
        _Header.from_address(address).flags |= _IS_COPIED


def _is_elsewhere(x: RawTensor, dl_device: Any) -> bool:
    if dl_device is None or (dl_device[0] == DL_CPU and x.device_type == "cpu"):
        return False
    return tuple(dl_device) != dlpack_device(x)


def export_dlpack(
    x: RawTensor,
    /,
    *,
    stream: Any = None,
    max_version: tuple[int, int] | None = None,
    dl_device: Any = None,
    copy: bool | None = None,
) -> Any:
    array, spec = unpack("__dlpack__", x)
    if carries_gradient(x) and is_converted_by_torch(x):
        raise BufferError(
            "as_tensor: this tensor has a gradient, which PyTorch's conversions would drop; call "
            "unwrap() to keep the gradient, or detach() to leave it behind"
        )
    backend, moves = spec.backend, _is_elsewhere(x, dl_device)
    is_copy = copy or moves or not (x.is_mutable and backend.memory.exports_in_place(array))
    if is_copy and copy is False:
        raise BufferError(
            "__dlpack__: this tensor leaves only as a copy, because it is on another device, "
            "immutable, lazy, on JAX, or laid out as not every consumer can read, such as "
            "reversed; pass copy=None"
        )
    # To PyTorch, `stream=None` means the default stream, but no argument means no waiting.
    options = {"stream": stream} | ({} if max_version is None else {"max_version": max_version})
    if moves and dl_device[0] == DL_CPU:
        options |= {"dl_device": (DL_CPU, 0), "copy": True}
    elif moves:
        array, spec = unpack("__dlpack__", _on_gpu(x, dl_device))
    elif copy or not x.is_mutable:  # consumers may ignore the read-only flag
        array = backend.memory.copy(array)
    with backend.made_current(spec.device):  # whose stream the consumer's must wait for
        capsule = backend.memory.exportable(array).__dlpack__(**options)
    if is_copy:
        _flag_as_copy(capsule)
    return capsule


def _on_gpu(x: RawTensor, dl_device: Any) -> RawTensor:
    name = f"cuda:{dl_device[1]}"
    if dl_device[0] != DL_CUDA or x._spec.backend.find_device(name) is None:
        raise BufferError(
            f"__dlpack__: {x.backend} cannot export to dl_device={tuple(dl_device)}; ask for the "
            "tensor's own device or the CPU"
        )
    return x.to_device(name)


def dlpack_device(x: RawTensor, /) -> tuple[Any, int]:
    array, spec = unpack("__dlpack_device__", x)
    if spec.memory.is_lazy or spec.is_recorded:  # whose values are fetched to the host
        return DL_CPU, 0
    return tuple(spec.memory.released(array).__dlpack_device__())


def _is_on_gpu(x: RawTensor) -> bool:
    return type(x._spec) is Spec and x.device_type == "cuda"  # as a pytree, it may hold anything


def _bound_ufunc(x: RawTensor) -> Any:
    return None if _is_on_gpu(x) else partial(array_ufunc, x)


class ArrayUfunc(property):
    """`__array_ufunc__`, which NumPy finds on the class and calls.

    A tensor on a GPU shows it as None. CuPy's operators then defer to the tensor's, as they must:
    its `@` takes whatever has CUDA's interface, and fails.
    """

    __call__ = __wrapped__ = staticmethod(array_ufunc)

    def __init__(self) -> None:
        super().__init__(_bound_ufunc)


def cuda_array_interface(x: RawTensor, /) -> dict[str, Any]:
    """Consumers ask with `hasattr`, so every refusal is an AttributeError."""
    op = "__cuda_array_interface__"
    note_refusal(op, x)  # if it is granted instead, DLPack is not tried
    if not _is_on_gpu(x):
        raise AttributeError(f"{op}: the tensor is not on a GPU; move it with to_backend")
    array, backend = x._array, x._spec.backend
    if backend.tracing.records_history(array) or not backend.memory.is_in_memory(array):
        raise AttributeError(
            f"{op}: the tensor requires grad or is lazily conjugated; pass detach() or clone()"
        )
    if x.dtype is _dtypes.bfloat16:  # CuPy would read its own description as an empty struct
        raise AttributeError(f"{op}: it has no bfloat16; use DLPack")
    if not backend.tracing.has_values(array):
        raise AttributeError(f"{op}: a traced tensor has no memory; use rawt's ops on it")
    with backend.made_current(x._spec.device):  # whose stream the interface names
        interface: dict[str, Any] = backend.memory.released(
            backend.tracing.detach(array)
        ).__cuda_array_interface__
    address, is_read_only = interface["data"]
    return interface | {"data": (address, is_read_only or not x.is_mutable)}


def cupy_kernel(x: RawTensor, kernel: Any, /, *args: Any, **options: Any) -> Any:
    """CuPy's ufuncs and ElementwiseKernels come here if a tensor is among their arguments."""
    name = kernel.name.removeprefix("cupy_")
    op = UFUNCS.get(getattr(np, name, None)) if type(kernel).__name__ == "ufunc" else None
    # `numpy.add(array, tensor)` arrives as this call, and NumPy's ufuncs keep rawt's rules.
    if op and len(args) == kernel.nin == 2 and not options and is_cupy_array(args[0]):
        return op(*args)
    for target in (*args[kernel.nin :], options.get("out")):
        if isinstance(target, RawTensor):
            require_mutable(name, target)

    def bare(value: Any) -> Any:
        if isinstance(value, RawTensor) and value.device_type != "cuda":
            raise BackendError(f"{name}: the tensor is not on a GPU; use to_backend('cupy')")
        return value.unwrap() if isinstance(value, RawTensor) else value

    args, options = map_nested(bare, (args, options))
    return kernel(*args, **options)
