"""NumPy's arrays as indices and operands, the array interface, and Python's own functions."""

import gc
import io
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.numpy
import torch
from PIL import Image
from support import GPUS, assert_tensor, assert_values

import rawt

HOST = np.arange(12, dtype=np.float32).reshape(3, 4)
in_cpu_memory = pytest.mark.rawt_backends("numpy", "torch", "jax")


@pytest.mark.parametrize(
    "key",
    [
        np.array([2, -1, 0]),
        (slice(None), np.array([[3], [0]], np.uint8)),
        (np.array([0, 2], np.int16)[::-1], [1, 3]),
        HOST > 6,
        np.array(1),
        np.array([], int),
    ],
    ids=range(6),
)
def test_a_numpy_array_indexes_any_backend(key, backend):
    t, expected = backend.tensor(HOST), HOST.copy()
    assert_tensor(t[key], HOST[key], "float32", backend)
    t[key] = expected[key] = -1
    assert_tensor(t, expected, "float32", backend)


def test_bad_numpy_indices(backend):
    for key in (np.array([3]), np.array([2**40]), np.array([0.5])):
        with pytest.raises(IndexError, match="index"):
            backend.tensor(HOST)[key].tolist()


def assigned(t, value):
    t[0] = value
    return t


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda t, n: t * n, [2, 6]),
        (lambda t, n: rawt.subtract(n, t), [1, -1]),
        (lambda t, n: t.add(n, alpha=2), [5, 7]),
        (lambda t, n: rawt.where(t > n, t, n), [2, 3]),
        (lambda t, n: rawt.stack([t[0], n]), [1, 2]),
        (rawt.fuse(lambda t, n: n + t), [3, 5]),
        (rawt.portable(lambda t, n: n + t), [3, 5]),
    ],
)
def test_a_0d_numpy_array_promotes_as_a_tensor(call, expected, backend):
    result = call(backend.tensor([1, 3], "int8"), np.array(2, np.int16))
    assert_tensor(result, expected, "int16", backend)


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda t, n: t.clip(n), [2, 3]),
        (lambda t, n: t.pow_(n), [1, 9]),
        (lambda t, n: t.clip_(max=n), [1, 2]),
        (lambda t, n: t.fill_(n), [2, 2]),
        (assigned, [2, 3]),
        (lambda t, n: t.scatter_into(rawt.asarray([1]), n, reduce="add"), [1, 5]),
        (lambda t, n: t.searchsorted(n), 1),
        (lambda t, n: t.isclose(n, atol=np.array(1.0)), [1, 1]),
    ],
)
def test_a_0d_numpy_array_is_an_operand_of_any_op(call, expected, backend):
    result = call(backend.tensor([1, 3], "float32"), np.array(2.0))
    assert (result.backend, result.tolist()) == (backend.name, expected)


@in_cpu_memory
def test_the_array_interface(backend):
    t = backend.tensor(HOST).T
    seen = np.asarray(SimpleNamespace(__array_interface__=t.__array_interface__))
    np.testing.assert_array_equal(seen, HOST.T, strict=True)
    assert np.shares_memory(seen, t.to_numpy())
    assert seen.flags.writeable == (backend.name != "jax")
    assert rawt.wrap(t).__array_interface__["data"][1]
    assert not np.asarray(rawt.wrap(t)).flags.writeable


@pytest.mark.rawt_backends("jax")
def test_numpys_view_outlives_a_write_that_replaces_the_array(backend):
    t = rawt.ones(2**20)
    seen = np.asarray(t)
    for _ in range(4):
        t += 1
        gc.collect()
    assert seen.min() == seen.max() == 1


@pytest.mark.rawt_backends("dask", *GPUS)
def test_there_is_no_interface_without_memory_on_the_host(backend):
    t = backend.tensor(HOST)
    assert not any(hasattr(t, name) for name in ("__array_interface__", "ctypes"))


def test_the_interface_does_not_drop_a_gradient_silently():
    t = rawt.wrap(torch.ones(2, requires_grad=True))
    with pytest.raises(AttributeError, match="detach"):
        _ = t.__array_interface__


@in_cpu_memory
def test_pillow(backend):
    pixels = np.arange(60, dtype=np.uint8).reshape(4, 5, 3)
    t = backend.tensor(pixels)
    for ours, theirs in [
        (t, pixels),
        (t[..., 1].T, pixels[..., 1].T),
        (t[..., 0] > 9, pixels[..., 0] > 9),
    ]:
        file = io.BytesIO()
        Image.fromarray(ours).save(file, "png")
        np.testing.assert_array_equal(np.asarray(Image.open(file)), theirs, strict=True)


@in_cpu_memory
def test_safetensors(backend):
    arrays = {name: HOST.astype(name) for name in ("float32", "bool", "int16", "bfloat16")}
    tensors = {name: rawt.wrap(backend.array(array)) for name, array in arrays.items()}
    assert safetensors.numpy.save(tensors) == safetensors.numpy.save(arrays)
    if backend.name != "jax":  # it would read the cells in the order of their memory
        with pytest.raises(AttributeError, match=r"clone\(\)"):
            safetensors.numpy.save({"transposed": tensors["float32"].T})


@in_cpu_memory
def test_numpys_assert_equal(backend):
    t = backend.tensor([0, np.nan, 2], "float32")
    for same in (t.clone(), np.array([0, np.nan, 2])):
        np.testing.assert_equal({"t": [t]}, {"t": [same]})
    for other in (t + 1, t[:2], t[None], t[:1], t * np.nan, np.zeros(3)):
        with pytest.raises(AssertionError):
            np.testing.assert_equal(t, other)
    with pytest.raises(AssertionError, match="shape"):
        np.testing.assert_equal(t[:1], t[:1, None])
    with pytest.raises(AssertionError, match="dtype"):
        np.testing.assert_equal(t, np.array([0, np.nan, 2]), strict=True)
    with pytest.raises(rawt.ShapeError, match="bool"):
        bool(t == t)


def test_round_divmod_and_nbytes(backend):
    host = np.float32([-2.5, 0.125, 1234.567, 3e38, np.inf])
    t = backend.tensor(host)
    assert_tensor(round(t), np.round(host), "float32", backend)
    for digits in (2, -2):
        expected = [round(float(x), digits) for x in host]
        np.testing.assert_allclose(round(t, digits).to_numpy(), expected, rtol=2e-7)
    whole = [-25, 15, 14, 2**31 - 9]
    for digits in (1, -1, -30):
        expected = [round(n, digits) for n in whole]
        assert_tensor(round(backend.tensor(whole, "int32"), digits), expected, "int32", backend)
    for got, expected in zip(
        divmod(t[:3], 2) + divmod(7, t[:3]), divmod(host[:3], 2) + divmod(7, host[:3])
    ):
        assert_values(got, expected)
    assert [part.backend for part in divmod(np.float32(7), t[:3])] == [backend.name] * 2
    assert (t.nbytes, t.astype(dtype="int8").nbytes, t.tobytes()) == (20, 5, host.tobytes())


@pytest.mark.parametrize(
    ("slip", "spelling"),
    {
        "view": "reshape",
        "unsqueeze": "expand_dims",
        "to": "to_device",
        "float": "astype",
        "contiguous": "clone",
        "numpy": "to_numpy",
    }.items(),
)
def test_a_slip_names_rawts_spelling(slip, spelling):
    t = rawt.ones(2)
    with pytest.raises(AttributeError, match=rf"'{slip}'.*t\.{spelling}\("):
        getattr(t, slip)
    assert slip not in dir(t) and spelling in dir(t)
    assert not hasattr(t, "__getattr__")  # which would slow every attribute
