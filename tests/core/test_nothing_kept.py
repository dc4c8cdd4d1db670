"""rawt keeps no copy of a user's data between calls, and no reference to it."""

import gc
import tracemalloc
import weakref

import numpy as np
import pytest
from cases import each_case
from cases.table import leaves
from support import assert_values
from tracing import arrays_of, as_call

import rawt


def unaligned_mapping(path, values):
    path.write_bytes(b"\0" + values.tobytes())
    mapping = np.memmap(path, values.dtype, "r", 1, values.shape)
    assert not mapping.flags.aligned
    return mapping


@pytest.mark.parametrize("shape", [(300,), (3, 300), (100, 300), (2, 70, 300)])
def test_products_see_a_mapped_file_change(shape, tmp_path):
    rng = np.random.default_rng(0)
    old, new, x = (rng.normal(size=size).astype("f4") for size in [(300, 300)] * 2 + [shape])
    weight = rawt.wrap(unaligned_mapping(tmp_path / "weights", old))
    for values in (old, old, old, new):
        with open(tmp_path / "weights", "r+b") as file:
            file.write(b"\0" + values.tobytes())
        assert_values(x @ weight, x.astype(float) @ values)
        assert_values(rawt.linear(x, weight), x.astype(float) @ values.T)


def test_products_of_overlapping_slices_keep_nothing(tmp_path):
    weight = rawt.wrap(unaligned_mapping(tmp_path / "weights", np.ones((1024, 1024), "f4")))
    tracemalloc.start()
    try:
        for start in [*range(10)] * 2:
            assert (rawt.ones(512) @ weight[start : start + 512]).tolist() == [512] * 1024
            assert rawt.ones(1024).linear(weight[start:]).tolist() == [1024] * (1024 - start)
        gc.collect()
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert kept < 2**18


def survivors(function, backend, hosts):
    """Of a call's arrays and results, and with no help from the cycle collector."""
    gc.disable()
    try:
        tensors = [backend.tensor(host) for host in hosts]
        tensors += leaves(function(*tensors), rawt.RawTensor)
        references = [weakref.ref(t.unwrap()) for t in tensors]
        del tensors
        return [reference() for reference in references if reference() is not None]
    finally:
        gc.enable()


@pytest.mark.rawt_backends("numpy", "torch")
@each_case(once_per_op=True)
def test_an_op_holds_on_to_no_array(case, backend, native_kernels):
    survivors(as_call(case), backend, arrays_of(case))  # a first call may import a library
    assert not survivors(as_call(case), backend, arrays_of(case))


def in_a_loop(function):
    return lambda x, y: rawt.fori_loop(0, 2, lambda i, carry: function(carry, y), x)


@pytest.mark.rawt_backends(skip=["dask", "strict"])
@pytest.mark.parametrize("transform", [rawt.fuse, rawt.jit, rawt.portable, in_a_loop])
@pytest.mark.parametrize("size", [3, 2**19])
def test_a_transform_holds_on_to_no_array(transform, size, backend):
    function, hosts = transform(lambda x, y: (x * y + 1).tanh()), [np.ones(size, "f4")] * 2
    survivors(function, backend, hosts)
    assert not survivors(function, backend, hosts)
