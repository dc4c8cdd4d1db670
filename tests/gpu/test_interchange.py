"""DLPack's keywords, and CUDA's array interface."""

import ctypes

import numpy as np
import pytest
from support import CUPY, GPUS, SHARED_MEMORY

import rawt

on_gpus = pytest.mark.rawt_backends(*GPUS)
on_cupy = pytest.mark.rawt_backends(*CUPY)
CPU, CUDA, PINNED = 1, 2, 3


def exported(t, **options):
    """From dlpack.h: whether a capsule is flagged as a copy, its address, and its device."""
    capsule = t.__dlpack__(max_version=(1, 0), **options)
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    start = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
    flags, address = (ctypes.c_uint64 * 2).from_address(start + 24)
    return bool(flags & 2), address, tuple((ctypes.c_int32 * 2).from_address(start + 40))


class Producer:
    """Offers DLPack alone, and keeps the options that it was asked with."""

    def __init__(self, array, device=None):
        self.array, self.device = array, device or array.__dlpack_device__()

    def __dlpack__(self, **options):
        self.options = options
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.device


class Interface:
    def __init__(self, array, is_read_only=False):
        self.owner, interface = array, array.__cuda_array_interface__
        self.__cuda_array_interface__ = interface | {"data": (interface["data"][0], is_read_only)}


@pytest.mark.rawt_backends(*SHARED_MEMORY)
def test_a_copy_is_flagged_and_nothing_else_is(backend):
    t = backend.tensor([1, 2, 3], "float32")
    _, address, device = exported(t.unwrap())
    assert exported(t) == exported(t, copy=False, dl_device=device) == (False, address, device)
    for is_copy, elsewhere, place in (exported(t, copy=True), exported(rawt.wrap(t))):
        assert (is_copy, elsewhere != address, place) == (True, True, device)
    with pytest.raises(BufferError, match="dl_device"):
        t.__dlpack__(dl_device=(CUDA, 99))


@pytest.mark.rawt_backends(*SHARED_MEMORY)
def test_the_stream_is_passed_on_even_if_it_is_none(backend, monkeypatch):
    t, streams = backend.tensor([1.0]), [None, *[-1, 1] * (backend.name == "cupy")]
    producer = Producer(t.unwrap())
    monkeypatch.setattr(t._spec.memory, "exportable", lambda array: producer)
    for stream in streams:
        t.__dlpack__(stream=stream)
        assert producer.options == {"stream": stream}


@on_gpus
def test_export_to_the_cpu(backend):
    t = backend.tensor([1, 2, 3], "int32")
    assert np.from_dlpack(t, device="cpu").tolist() == [1, 2, 3]
    assert exported(t, dl_device=(CPU, 0))[::2] == (True, (CPU, 0))
    with pytest.raises(BufferError, match="another device"):
        t.__dlpack__(dl_device=(CPU, 0), copy=False)


@pytest.mark.rawt_backends("cupy-gpu1", "torch-cuda-gpu1")
def test_between_gpus(backend):
    t = backend.tensor([[1, 2], [3, 4]], "int32").T
    assert exported(t, dl_device=(CUDA, 0))[::2] == (True, (CUDA, 0))
    moved = rawt.from_dlpack(Producer(t.unwrap()), backend=backend.name, device="cuda:0")
    assert (moved.tolist(), moved.__dlpack_device__()) == ([[1, 3], [2, 4]], (CUDA, 0))
    for refused in (rawt.asarray, rawt.from_dlpack):
        with pytest.raises(ValueError, match="copy=None"):
            refused(t, device="cuda:0", copy=False)
    with pytest.raises(BufferError):
        rawt.from_dlpack(t, device="cuda:0", copy=False)
    with pytest.raises(rawt.BackendError, match="to_device"):
        t + moved


@pytest.mark.rawt_backends(*SHARED_MEMORY)
def test_a_foreign_producer_goes_to_the_backend_asked_for_without_a_copy(backend):
    producer = Producer(backend.array([1, 2], "float32"))
    t = rawt.from_dlpack(producer, like=backend.tensor([0], "float32"), copy=False)
    assert (t.backend, t.device, producer.options["copy"]) == (backend.name, backend.device, False)
    rawt.asarray(producer.array)[0] = 5
    assert t.tolist() == [5, 2]


def test_pinned_memory_is_the_hosts():
    t = rawt.from_dlpack(Producer(np.arange(2), (PINNED, 0)))
    assert (t.backend, t.tolist()) == ("numpy", [0, 1])


def test_gpu_memory_goes_to_pytorch_if_that_is_asked_for(monkeypatch):
    import torch

    monkeypatch.setattr(
        type(rawt.wrap(torch.ones(1))._spec.memory), "from_dlpack", lambda _, x: x.array
    )
    producer = Producer(torch.ones(2), (CUDA, 0))
    assert rawt.from_dlpack(producer, backend="torch").unwrap() is producer.array


@on_gpus
@pytest.mark.parametrize("is_read_only", [False, True])
def test_cuda_interface_in_both_directions(is_read_only, backend):
    source = backend.tensor([[1, 2, 3], [4, 5, 6]], "int16")[:, ::2]
    t = rawt.asarray(
        Interface(source.unwrap(), is_read_only),
        backend=backend.name,
        device=backend.device,
        copy=False,
    )
    assert (t.tolist(), t.device, t.is_mutable) == (
        [[1, 3], [4, 6]],
        backend.device,
        not is_read_only,
    )
    own, theirs = t.__cuda_array_interface__, source.unwrap().__cuda_array_interface__
    assert own == theirs | {"data": (theirs["data"][0], is_read_only)}
    assert rawt.asarray(Interface(source.unwrap())).device_type == "cuda"
    assert not hasattr(source.astype("bfloat16"), "__cuda_array_interface__")


@on_cupy
def test_cupys_functions_take_a_tensor_and_its_operators_keep_rawts_rules(backend):
    import cupy

    t = backend.tensor([0, 1], "float32")
    with backend.device:
        assert cupy.asarray(t).data.ptr == t.unwrap().data.ptr
        np.testing.assert_allclose(cupy.exp(t).get(), [1, np.e], rtol=1e-6)
        assert (cupy.arange(2) + t).dtype is rawt.float32  # CuPy would give float64
        for result in (cupy.arange(2) @ t, np.add(cupy.arange(2), t), np.exp(t)):
            assert result.dtype is rawt.float32
        assert (cupy.arange(2) < t + 1).backend == "cupy"
        cupy.add(t, 1, out=t)
        with pytest.raises(rawt.ImmutableError):
            cupy.add(t, 1, out=rawt.wrap(t))
        with pytest.raises(rawt.BackendError, match="not on a GPU"):
            cupy.exp(rawt.ones(2, backend="numpy"))
    assert t.tolist() == [1, 2]
