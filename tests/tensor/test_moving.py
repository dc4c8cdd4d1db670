"""Wrapping, moving between backends, printing, hashing and pickling."""

import array
import copy
import hashlib
import pickle
import pickletools
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from cases.table import DTYPES, numpy_dtype
from support import GPUS, assert_tensor

import rawt

TARGETS = ["numpy", "torch", "jax", "dask", "array_api_strict"]


def test_wrap_does_not_copy(backend):
    bare = backend.array([[1, 2, 3]], "float32")
    t = rawt.wrap(bare)
    assert t.unwrap() is bare
    assert (t.shape, t.ndim, t.size, t.backend) == ((1, 3), 2, 3, backend.name)
    assert t.dtype == bare.dtype
    off_gpu = str(t.device) if backend.label == "strict" else "cpu"
    assert t.device_type == ("cuda" if backend.label in GPUS else off_gpu)


@pytest.mark.parametrize("target", TARGETS)
def test_to_backend_between_every_pair(target, backend):
    for dtype in filter(backend.supports, DTYPES):
        host = np.array([[1, 0, 1], [0, 1, 1]], numpy_dtype(dtype))
        for source in (
            backend.tensor(host),
            backend.tensor(host)[0, 0],
            backend.tensor(host)[:0].T,
        ):
            moved = source.to_backend(target)
            held = rawt.result_type(rawt.zeros(0, dtype=bool, backend=target), dtype)
            assert (moved.backend, moved.dtype, moved.is_mutable) == (target, held, True)
            assert rawt.wrap(moved.unwrap()).dtype == held
            assert moved.tolist() == source.tolist()
        assert backend.tensor(host).to_backend(target).tolist() == host.tolist()


def awkward_arrays():
    base = np.array([1.0, 2.0, 3.0], np.float32)
    packed = np.zeros(3, [("flag", "u1"), ("value", "f4")])
    packed["value"] = base
    return {
        "reversed": base[::-1].copy()[::-1],
        "read-only": np.frombuffer(base.tobytes(), np.float32),
        "big-endian": base.astype(">f4"),
        "unaligned": packed["value"],
        "long long": base.astype(np.longlong),
        "lazily conjugated": torch.tensor([1 + 0j, 2, 3]).conj(),
        "lazily negated": torch.tensor([-1j, -2j, -3j]).conj().imag,
        "requires grad": torch.tensor([1.0, 2, 3], requires_grad=True),
    }


@pytest.mark.parametrize("kind", awkward_arrays())
def test_awkward_arrays_arrive_whole(kind, backend):
    source = awkward_arrays()[kind]
    place = {"backend": backend.name, "device": backend.device}
    for moved in (
        rawt.wrap(source).to_backend(**place),
        rawt.asarray(source, **place),
        rawt.from_dlpack(source, **place),
    ):
        assert moved.tolist() == (moved + 0).tolist() == [1, 2, 3]
        assert moved.compute_hash() == rawt.asarray([1, 2, 3], dtype=moved.dtype).compute_hash()
    assert np.from_dlpack(rawt.asarray(source)).tolist() == [1, 2, 3]
    assert torch.from_dlpack(rawt.asarray(source)).tolist() == [1, 2, 3]


def test_sharing_follows_mutability():
    host = np.zeros(2, np.float32)
    rawt.wrap(host).to_backend("torch").fill_(1)
    torch.from_dlpack(rawt.wrap(host)).fill_(1)
    assert not host.any()
    rawt.asarray(host).to_backend("torch").fill_(2).to_backend("numpy").add_(1)
    torch.from_dlpack(rawt.asarray(host)).add_(1)
    assert host.tolist() == [4, 4]
    frozen = rawt.wrap(torch.zeros(2))
    assert not frozen.to_backend("numpy").is_mutable
    assert not any(x.flags.writeable for x in (np.asarray(frozen), frozen.to_numpy()))
    with pytest.raises(BufferError):
        frozen.__dlpack__(copy=False)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("copy", [None, True])
def test_an_immutable_source_cannot_be_reached_and_a_copy_is_a_copy(target, copy):
    host = np.zeros(16, np.float32)
    moved = rawt.asarray(host if copy else rawt.wrap(host), backend=target, copy=copy)
    if moved.is_mutable:
        moved.fill_(1)
    assert not host.any()


def test_asarray_honours_copy(backend):
    t = backend.tensor([1, 2], "float32")
    assert rawt.asarray(t) is rawt.asarray(t, copy=False, device=t.device) is t
    for source, options in [([1.0], {}), (t, {"dtype": "int32"})]:
        with pytest.raises(ValueError, match="copy=None"):
            rawt.asarray(source, copy=False, **options)


@pytest.mark.xfail(
    not np.from_dlpack(np.ones(1)).flags.writeable,
    reason="this NumPy imports all DLPack memory as read-only",
)
def test_buffers_and_foreign_dlpack_producers_share_memory():
    class Producer:
        def __dlpack__(self, **options):
            return host.__dlpack__(**options)

        def __dlpack_device__(self):
            return host.__dlpack_device__()

    buffer, host = array.array("i", [1, 2]), np.zeros(2)
    rawt.asarray(buffer, copy=False).add_(1)
    rawt.from_dlpack(Producer(), backend="torch", copy=False).fill_(5)
    assert (buffer.tolist(), host.tolist()) == ([2, 3], [5, 5])


def test_python_data_gets_the_default_dtypes(backend):
    for data, dtype in [
        (True, "bool"),
        ([1, True], "int64"),
        ([[1, 0.5]], "float32"),
        ([1j], "complex64"),
        ([], "float32"),
        (range(3), "int64"),
    ]:
        assert_tensor(rawt.asarray(data), np.array(data), dtype, backend)
    assert_tensor(
        rawt.asarray([[rawt.ones((), dtype="int8"), 2], [3, 4]]), [[1, 2], [3, 4]], "int8", backend
    )
    assert_tensor(rawt.asarray([1.9, -np.inf], dtype="int8"), [1, -128], "int8", backend)
    if backend.supports("uint64"):
        assert rawt.asarray([1, 2**64 - 1], dtype="uint64").tolist() == [1, 2**64 - 1]


def test_printing(backend):
    t = backend.tensor([[0.123456, 2], [3, -4]], "float32")
    assert t.to_string(precision=2) == "[[ 0.12,  2.  ],\n [ 3.  , -4.  ]]"
    host = np.arange(3000, dtype=np.int32).reshape(30, 100)
    assert backend.tensor(host).to_string() == np.array2string(host, separator=", ")
    assert f"dtype=float32, backend='{backend.name}'" in repr(t)
    assert ("0.1235" in repr(t)) == (backend.name != "dask")
    assert f"{t[0, 0]:.2f}" == "0.12"


def test_hash_follows_its_documented_encoding(backend):
    def expected(name, shape, data):
        header = name + b"\0" + struct.pack(f"<{len(shape) + 1}Q", len(shape), *shape)
        return int.from_bytes(hashlib.blake2b(header + data, digest_size=8).digest(), "little")

    transposed = backend.tensor([[1, 3], [2, -4]], "int16").T
    assert transposed.compute_hash() == expected(b"int16", (2, 2), struct.pack("<4h", 1, 2, 3, -4))
    odd_nan = np.array([0x80000000, 0xFFC00123], np.uint32).view(np.float32)
    assert backend.tensor(odd_nan).compute_hash() == expected(
        b"float32", (2,), struct.pack("<2I", 0, 0x7FC00000)
    )
    assert backend.tensor(True).compute_hash() == expected(b"bool", (), b"\1")
    assert backend.tensor([1 - 0j], "complex64").compute_hash() == expected(
        b"complex64", (1,), struct.pack("<2f", 1, 0)
    )
    if backend.supports("bfloat16"):
        assert backend.tensor([1, np.nan], "bfloat16").compute_hash() == expected(
            b"bfloat16", (2,), b"\x80\x3f\xc0\x7f"
        )


def test_hashes_are_pinned(backend):
    assert rawt.arange(6, dtype="float32").reshape((2, 3)).compute_hash() == 16062112345274884043
    assert rawt.zeros((0, 2), dtype="uint8").compute_hash() == 656109808668972261
    with pytest.raises(TypeError, match="unhashable"):
        hash(rawt.zeros(1))


def test_whole_tensor_tests(backend):
    t = backend.tensor([1, np.nan, np.inf], "float32")
    assert (t.equals(t), t.allclose(t), t.allclose(t, equal_nan=True)) == (False, False, True)
    assert t[::2].equals(t[::2])
    assert not t[:1].equals(t[:1].astype("int32"))
    assert not t[:1].allclose(t[:1][None])
    assert not t[:1].allclose(t[2:], 1, 1)
    assert (t[::2].max_difference(t[::2]), t[:0].max_difference(t[:0])) == (0, 0)
    assert backend.tensor([-128], "int8").max_difference(backend.tensor([127], "int8")) == 255
    assert (t == "text") is False


def test_pickle_and_copy(backend):
    for dtype in filter(backend.supports, DTYPES):
        host = np.array([[1, 0, 1], [0, 1, 1]], numpy_dtype(dtype))
        t = rawt.wrap(backend.array(host)).T
        for twin in (pickle.loads(pickle.dumps(t)), copy.copy(t), copy.deepcopy(t)):
            assert_tensor(twin, host.T, dtype, backend)
            twin.fill_(0)
        assert_tensor(t, host.T, dtype, backend)


def stored_objects():
    generator = rawt.random.Generator(5)
    generator.uniform(1)
    return {
        "numpy": rawt.asarray([[1.5, -0.0], [np.inf, 4]]),
        "torch": rawt.asarray([1.5, -3], dtype=rawt.bfloat16, backend="torch"),
        "result": rawt.asarray([3, 9, 1], dtype=rawt.uint16).top_k(2),
        "dtype": rawt.complex64,
        "generator": generator,
    }


@pytest.mark.rawt_backends(skip=["dask", "jax-x64"])
@pytest.mark.parametrize("is_mutable", [True, False])
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_protocol_5_gives_a_tensor_of_its_own(is_mutable, shape, backend):
    for dtype in filter(backend.supports, ("bool", "int16", "bfloat16", "complex64")):
        t, buffers = backend.tensor(np.ones(shape), dtype).set_mutable(is_mutable), []
        t = t.T if shape == (2, 3) and dtype == "int16" else t
        apart = pickle.dumps(t, 5, buffer_callback=buffers.append)
        assert [bytes(buffer) for buffer in buffers] == [bytes(t)]
        assert is_mutable or memoryview(buffers[0]).readonly
        for twin in (pickle.loads(pickle.dumps(t, 5)), pickle.loads(apart, buffers=buffers)):
            assert_tensor(twin, np.ones(t.shape), dtype, backend)
            twin.fill_(0)
        assert_tensor(t, np.ones(t.shape), dtype, backend)


def test_pickles_name_no_private_module():
    words = [
        word
        for _, word, _ in pickletools.genops(pickle.dumps(stored_objects()))
        if isinstance(word, str)
    ]
    assert {word for word in words if "." in word or word == "rawt"} == {"rawt", "rawt.random"}


def test_a_pickle_of_format_1_still_opens():
    stored = pickle.loads((Path(__file__).parents[1] / "fixtures" / "format-1.pickle").read_bytes())
    assert stored["numpy"].tolist() == [[1.5, 0], [np.inf, 4]]
    assert (stored["torch"].backend, stored["torch"].dtype, stored["torch"].tolist()) == (
        "torch",
        "bfloat16",
        [1.5, -3],
    )
    assert (stored["result"].values.tolist(), stored["result"].indices.tolist()) == ([9, 3], [1, 0])
    assert stored["dtype"] is rawt.complex64
    assert stored["generator"].uniform(3).equals(stored_objects()["generator"].uniform(3))


def test_pickles_and_hashes_cross_processes():
    script = (
        "import pickle, sys; t = pickle.load(sys.stdin.buffer); print(t.backend, t.compute_hash())"
    )
    t = stored_objects()["torch"]
    done = subprocess.run(
        [sys.executable, "-c", script], input=pickle.dumps(t), capture_output=True, check=True
    )
    assert done.stdout.decode().split() == ["torch", str(t.compute_hash())]
