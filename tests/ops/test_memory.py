"""Ops that work in tiles or blocks make no full-size temporary."""

import pickle
from functools import partial

import numpy as np
import pytest
from peaks import working_memory

import rawt

pytestmark = pytest.mark.rawt_backends("numpy", "torch")


def images():
    """32 MiB."""
    return rawt.ones((4, 8, 512, 512))


def test_the_measure_sees_a_temporary(backend):
    assert 31 < working_memory(backend, lambda x: (x + 1).exp(), images()) < 33


WINDOWS = {
    "conv": lambda x: x.conv2d(rawt.ones((8, 8, 3, 3)), 1, 1),
    "conv_transpose": lambda x: x.conv_transpose2d(rawt.ones((8, 2, 4, 4)), 2, 1),
    "max_pool": lambda x: x.max_pool2d(3, 1, 1),
    "max_pool with indices": lambda x: x.max_pool2d(3, 2, 1, return_indices=True),
    "avg_pool": lambda x: x.avg_pool2d(3, 1, 1),
    "avg_pool_reverse": lambda x: x.avg_pool_reverse2d(x.shape, 3, 1, 1),
}


@pytest.mark.parametrize("name", WINDOWS)
def test_windows_work_in_tiles(name, backend, native_kernels):
    if native_kernels and backend.name == "torch":
        pytest.skip("PyTorch's kernels choose their own working memory")
    assert working_memory(backend, WINDOWS[name], images()) < 28


BLOCKED = {
    "fuse": rawt.fuse(lambda x: ((x * x + 1).sqrt() - x).tanh()),
    "fuse with two results": rawt.fuse(lambda x: ((x + 1) * (x - 1), x.exp() > x)),
    "twin": lambda x: x.softplus_(),
    "twin with options": lambda x: x.add_(x, alpha=2),
    "random": lambda x: rawt.random.uniform(x.shape, seed=0),
}


@pytest.mark.parametrize("name", BLOCKED)
def test_elementwise_chains_work_in_blocks(name, backend):
    assert working_memory(backend, BLOCKED[name], images()) < (24 if name == "random" else 8)


@pytest.mark.parametrize("axis", [None, 0, 3, (0, 2), (0, 2, 3)])
@pytest.mark.parametrize("dtype", ["float32", "uint8", "float16"])
@pytest.mark.thorough(on="torch", dtype="float16")
@pytest.mark.thorough(on="torch", dtype="uint8")
def test_sums_widen_a_little_at_a_time(dtype, axis, backend):
    x = rawt.zeros((512, 8, 512, 4), dtype=dtype)
    x = x.permute_dims((0, 1, 3, 2)) if axis == 3 else x
    for name, most in [("sum", 8), ("mean", 8), ("var", 16)]:
        assert working_memory(backend, partial(getattr(rawt, name), axis=axis), x) < most, name


@pytest.mark.parametrize(
    ("shape", "axis"), [((-1,), 0), ((-1, 4), 0), ((4, -1), 1), ((512, -1), 0)]
)
def test_running_sums_widen_a_little_at_a_time(shape, axis, backend):
    x = rawt.wrap(backend.array(np.ones(2**23, np.float32))).reshape(shape)
    assert working_memory(backend, lambda x: x.cumulative_sum(axis=axis), x) < 2


FRUGAL = {
    "allclose": lambda x: x.allclose(x),
    "max_difference": lambda x: x.max_difference(x),
    "global max pool": lambda x: x.reshape((1, 2048, 4096)).max_pool2d(
        (2048, 4096), return_indices=True
    ),
    "arange": lambda x: rawt.arange(0.5, x.size),
    "uniform_": lambda x: x.uniform_(seed=0),
    "scatter_into_": lambda x: x.scatter_into_(rawt.arange(3), 2.0, reduce="add"),
    "read": lambda x: x.mT[..., :400][:, :, rawt.arange(4), rawt.arange(4)],
    "read with unsigned indices": lambda x: x.mT[..., rawt.arange(4, dtype="uint8"), ::-1],
    "write": lambda x: x.mT.__setitem__((0, slice(None, None, -1), rawt.arange(4)), 0),
    "searchsorted": lambda x: x.flatten().searchsorted(1.0),
    "pickle": lambda x: pickle.dumps(x, 5, buffer_callback=[].append),
}


@pytest.mark.parametrize("name", FRUGAL)
def test_no_temporary_is_as_large_as_the_input(name, backend):
    assert working_memory(backend, FRUGAL[name], images()) < 16
