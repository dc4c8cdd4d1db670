"""Devices and libraries that lack something: float64, complex128, the CPU, or a single place."""

from types import ModuleType

import array_api_compat.torch
import array_api_extra as xpx
import array_api_strict
import jax
import numpy as np
import pytest
import torch
from cases import each_case
from cases.table import kind_of
from support import assert_values
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from tracing import arguments_with, arrays_of, as_call

import rawt
from rawt._core import host, libraries
from rawt._core.libraries import backend_named

DOUBLES = (torch.float64, torch.complex128)


class RefusingDoubles(TorchDispatchMode):
    """As Apple's GPU does. Under a mode rawt reads no values, as on any GPU."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if any(getattr(x, "dtype", None) in DOUBLES for x in tree_leaves(result)):
            raise AssertionError(f"{function} made a float64 tensor")
        return result


@pytest.fixture(scope="module")
def narrow_backend():
    backend = type(backend_named("test", "torch"))("torch", array_api_compat.torch)
    backend.supports = lambda dtype, device: dtype.name not in ("float64", "complex128")
    return backend


@pytest.fixture
def without_float64(narrow_backend, monkeypatch):
    monkeypatch.setitem(libraries._by_name, "torch", narrow_backend)
    monkeypatch.setitem(libraries._by_type, torch.Tensor, narrow_backend)
    with rawt.config(backend="torch"):
        yield


def narrowed(array):
    return array.astype({"float64": "f", "complex128": "F"}.get(array.dtype.name, array.dtype))


@each_case(lambda case: "host" not in case.traits)
@pytest.mark.usefixtures("without_float64")
def test_every_op_does_without_float64(case, native_kernels, thorough):
    names = ["float32", "int64", "complex64", "float16", "int32", "uint8"]
    for dtype in [name for name in names if kind_of(name) in case.kinds][: 6 if thorough else 2]:
        arrays = [narrowed(array) for array in arrays_of(case, dtype)]
        args, options = arguments_with(case, arrays, dtype)
        if options.get("dtype") in ("float64", "complex128"):
            continue
        with RefusingDoubles():
            results = as_call(case, dtype)(*[rawt.wrap(torch.from_numpy(x.copy())) for x in arrays])
        got, expected = [t.to_numpy() for t in results], case.expected(args, options)
        names = [
            "float16" if dtype == "float16" and x.dtype.kind in "fc" else x.dtype.name for x in got
        ]
        if case.check:
            got, expected = case.check(got), case.check([np.asarray(x) for x in expected])
        for result, wanted, name in zip(got, expected, names):
            assert_values(result, wanted, name)


@pytest.mark.usefixtures("without_float64")
def test_long_and_offset_inputs_do_without_float64(request):
    mode = RefusingDoubles()
    mode.__enter__()
    request.addfinalizer(lambda: mode.__exit__(None, None, None))
    tenths, times = rawt.full(10**5, 0.1), 1_700_000_000 + rawt.arange(0, 100, 10)
    indices = rawt.zeros(10**5, dtype=rawt.int64)
    for total in (
        tenths.sum(),
        tenths.cumulative_sum()[-1],
        indices.bincount(tenths)[0],
        rawt.zeros(10**6).scatter_into_(indices, tenths, reduce="add")[0],
    ):
        assert_values(total, 10**4)
    assert rawt.full(105, 54321.7).mean().item() == np.float32(54321.7)
    assert_values(times.var(), 825)
    assert_values(times.interp(times[::9], [0.0, 9.0]), np.arange(10))
    assert_values(
        rawt.ones((1, 1, 8, 8)).interpolate((1, 1), mode="linear", antialias=True), [[[[1]]]]
    )
    for draw in (rawt.random.normal, rawt.random.uniform, rawt.random.exponential):
        assert_values(draw(5, seed=0), draw(5, seed=0, backend="numpy").to_numpy())


def test_host_values_of_another_dtype_are_cast(backend):
    spec = rawt.wrap(backend.array(np.zeros(1, "f")))._spec
    for dtype in ("float64", "int32", ">f4"):
        array = spec.memory.from_host(np.array([1, 2], dtype), spec)
        assert (
            rawt.wrap(spec.memory.released(array)).dtype,
            spec.memory.to_host(array).tolist(),
        ) == (rawt.float32, [1, 2])


def test_an_uncommitted_jax_array_is_where_jax_put_it():
    first, second = jax.devices()[:2]
    with jax.default_device(second):
        t = rawt.wrap(jax.numpy.ones(2))
        made = rawt.zeros(2, backend="jax")
        assert rawt.namespace("jax").__array_namespace_info__().default_device() == second
    assert t.device == made.device == second
    assert t.to_device(first).unwrap().devices() == {first}
    assert t.to_device(second).unwrap().devices() == {second}
    assert (t + 1).device == (t + 1).unwrap().device
    assert rawt.asarray(t, device=first).unwrap().devices() == {first}
    with jax.default_device(second):
        assert rawt.wrap(jax.numpy.ones(2)).to_device(first).unwrap().devices() == {first}


def test_a_sharded_jax_array_reports_its_sharding():
    devices = jax.devices()[:2]
    mesh = jax.sharding.Mesh(devices, ("a",))
    sharding = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("a"))
    t = rawt.wrap(jax.device_put(np.arange(4.0), sharding))
    assert (t.device, t.device_type) == (sharding, "cpu")
    assert t.to_device(t.device) is t
    assert (t + rawt.ones(4, backend="jax", device=t.device)).tolist() == [1, 2, 3, 4]
    for device in devices:
        assert t.to_device(device).unwrap().devices() == {device}
    with pytest.raises(rawt.BackendError, match="device_put"):
        rawt.zeros(4, backend="jax").to_device(sharding)


def test_jax_may_have_its_cpu_turned_off(monkeypatch):
    devices = jax.devices()

    def only_the_default(backend=None):
        if backend is not None:
            raise RuntimeError(f"Unknown backend {backend}")
        return devices

    monkeypatch.setattr(jax, "devices", only_the_default)
    assert rawt.zeros(1, backend="jax", device=devices[1]).device == devices[1]


def test_a_slice_on_a_gpu_reaches_jax(monkeypatch):
    """On the CPU too, JAX refuses memory with gaps."""
    sliced = torch.arange(12.0).reshape(3, 4)[:, ::2]
    source, target = rawt.wrap(sliced)._spec, rawt.zeros(1, backend="jax")._spec
    for spec in (source, target):
        monkeypatch.setattr(spec.backend, "device_type", lambda device: "cuda")
    moved = host.transfer("to_backend", sliced, source, target, protect=False)
    sliced += 1
    assert moved.tolist() == [[0, 2], [4, 6], [8, 10]]


def library_without(monkeypatch, name, *missing):
    """array-api-strict under another name, less some of its own, and an array that names it."""
    library = ModuleType(name)
    vars(library).update(
        (key, value)
        for key, value in vars(array_api_strict).items()
        if key not in missing and key not in ("__name__", "__getattr__")
    )
    monkeypatch.setattr(libraries, "_by_type", {})
    monkeypatch.setattr(libraries, "_by_name", dict(libraries._by_name))
    array = array_api_strict.asarray([1.0, 2.0, 6.0], dtype=array_api_strict.float32)
    monkeypatch.setattr(type(array), "__array_namespace__", lambda self, api_version=None: library)
    monkeypatch.setattr(array_api_compat, "array_namespace", lambda array: library)
    return array


@pytest.mark.parametrize("missing", [["complex128"], ["complex128", "float64"]], ids="-".join)
def test_a_library_may_lack_wide_dtypes(missing, monkeypatch):
    t = rawt.wrap(library_without(monkeypatch, "narrow_library", *missing))
    assert (t.backend, t.mean().item(), (t * 1j).sum().item()) == ("narrow_library", 3, 9j)
    assert_values(t.repeat(100).cumulative_sum()[-1], 900)
    with pytest.raises(rawt.DTypeError, match="complex128"):
        t.astype(rawt.complex128)


@pytest.mark.parametrize("missing", ["cumulative_sum", "float32", "__array_namespace_info__"])
def test_a_library_that_lacks_more_is_refused(missing, monkeypatch):
    array = library_without(monkeypatch, "poor_library", missing)
    with pytest.raises(rawt.BackendError, match="poor_library"):
        rawt.wrap(array)


@pytest.mark.parametrize("transform", [jax.jit, jax.vmap])
def test_apply_where_does_not_mask_a_traced_tensor(transform):
    f = rawt.portable(lambda x: xpx.apply_where(x != 0, x, lambda x: 1 / x, fill_value=0.0))
    assert transform(f)(jax.numpy.asarray([[2.0, 0]])).tolist() == [[0.5, 0]]
