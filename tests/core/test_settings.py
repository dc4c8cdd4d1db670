"""Settings, placement of new tensors, namespaces and dtypes."""

import asyncio
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import array_api_strict
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import rawt


def test_where_a_new_tensor_goes():
    pinned, model, source = (
        rawt.namespace("jax"),
        rawt.zeros(1, dtype="int8", backend="dask"),
        torch.ones(1),
    )
    with rawt.config(backend="array_api_strict"):
        assert rawt.asarray([1]).backend == "array_api_strict"
        assert rawt.asarray(source).backend == rawt.zeros_like(source).backend == "torch"
        assert pinned.asarray(source).backend == pinned.zeros_like(source).backend == "jax"
        assert pinned.random.normal(1).backend == pinned.fft.fftfreq(2).backend == "jax"
        liked = pinned.asarray(source, like=model)
        assert (liked.backend, liked.dtype) == ("dask", source.dtype)
        named = pinned.asarray(source, like=model, backend=np, dtype="float16")
        assert (named.backend, named.dtype) == ("numpy", rawt.float16)


def test_namespaces_are_cached_modules_with_their_own_names():
    for module in (np, torch, jnp, array_api_strict):
        xp = rawt.namespace(module)
        t = xp.ones(1)
        assert xp is t.__array_namespace__() is rawt.namespace(t.backend) is rawt.namespace(xp)
        assert xp.__name__.startswith("rawt.")
        for function in (xp.add, xp.astype, xp.zeros, xp.linalg.det):
            assert pickle.loads(pickle.dumps(function)) is function


def test_config_nests_and_set_defaults_shows_through():
    try:
        with rawt.config(backend="torch", device="meta"):
            rawt.set_defaults(default_float="float64")
            assert (rawt.ones(1).device_type, rawt.ones(1).dtype) == ("meta", rawt.float64)
            assert rawt.ones(1, backend="numpy").device == "cpu"
            with rawt.config(backend="torch", default_float=rawt.float16):
                assert (rawt.ones(1).device_type, (rawt.arange(2) / 2).dtype) == (
                    "cpu",
                    rawt.float16,
                )
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(rawt.asarray, 1j).result().dtype is rawt.complex128
    finally:
        rawt.set_defaults(default_float="auto")


@pytest.mark.parametrize(
    ("bad", "error"),
    [
        ({"backend": "os"}, rawt.BackendError),
        ({"backend": "numpy", "device": "cuda"}, rawt.BackendError),
        ({"default_float": "int32"}, rawt.DTypeError),
        ({"check_values": "no"}, ValueError),
    ],
)
def test_a_bad_setting_changes_nothing(bad, error):
    with pytest.raises(error, match="set_defaults"):
        rawt.set_defaults(**{"default_float": "float64"} | bad)
    assert rawt.ones(1).dtype is rawt.float32


def test_eight_threads_keep_their_own_settings():
    barrier = threading.Barrier(8, timeout=60)
    kernel = np.arange(9).reshape(1, 1, 3, 3)
    expected = torch.conv2d(torch.ones(1, 1, 9, 9).double(), torch.tensor(kernel).double()).numpy()
    halve = rawt.fuse(lambda x: x / 2)

    def work(number):
        backend, dtype = ("numpy", "torch")[number % 2], ("float32", "float64")[number // 2 % 2]
        with rawt.config(backend=backend, default_float=dtype, native_kernels=number < 4):
            for _ in range(10):
                barrier.wait()
                y = rawt.ones((1, 1, 9, 9)).conv2d(rawt.asarray(kernel, backend=backend))
                for t in (
                    y,
                    halve(rawt.arange(600_000)),
                    rawt.random.normal(3),
                    rawt.arange(3).sqrt(),
                ):
                    assert (t.backend, t.dtype) == (backend, dtype)
                np.testing.assert_array_equal(y.to_numpy(), expected)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))


def test_tasks_keep_their_own_settings():
    async def work(dtype):
        with rawt.config(default_float=dtype):
            await asyncio.sleep(0)
            return rawt.ones(1).dtype

    async def both():
        return await asyncio.gather(work("float16"), work("float64"))

    assert asyncio.run(both()) == [rawt.float16, rawt.float64]


def test_dtypes_match_every_library():
    same = [
        np.float32,
        np.dtype(">f4"),
        torch.float32,
        jnp.float32,
        array_api_strict.float32,
        "float32",
    ]
    for other in same:
        assert rawt.float32 == other
        assert rawt.float64 != other
        assert rawt.zeros(1, dtype=other).dtype is rawt.float32
    assert not any(
        rawt.float32 == other for other in [None, 3, "x", [], np.ones(2), np.floating, object]
    )
    assert np.zeros(1, dtype=rawt.int16).dtype == np.int16
    assert np.dtype("int16") == rawt.int16
    assert torch.bfloat16 == rawt.bfloat16


def test_32_bits_stand_in_where_64_are_missing():
    device = array_api_strict.Device("no_x64")
    with rawt.config(backend="array_api_strict", device=device, default_float="float64"):
        assert set(rawt.__array_namespace_info__().default_dtypes().values()) == {
            rawt.float32,
            rawt.complex64,
            rawt.int32,
        }
        assert rawt.asarray([1, 2]).sum().dtype is rawt.int32
        assert rawt.asarray([1, 2]).mean().dtype is rawt.float32
        with pytest.raises(rawt.DTypeError, match="no float64"):
            rawt.zeros(1, dtype=rawt.float64)
        with pytest.raises(OverflowError):
            rawt.asarray(np.array([2**40]), backend="array_api_strict")


def test_one_config_object_can_be_entered_again_nested_and_as_a_decorator():
    double = rawt.config(default_float="float64")
    for _ in range(2):
        with double:
            with rawt.config(default_float="float16"), double:
                assert rawt.ones(1).dtype is rawt.float64
            assert rawt.ones(1).dtype is rawt.float64
        assert rawt.ones(1).dtype is rawt.float32
    ones = double(lambda: rawt.ones(1))
    assert (ones().dtype, ones().dtype, rawt.ones(1).dtype) == ("float64", "float64", "float32")
