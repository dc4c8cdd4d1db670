"""`jit`, `grad` and `vmap` through `portable`, for every op whose result shape is static."""

import jax
import numpy as np
import pytest
import torch
from cases import each_case
from cases.table import leaves, map_leaves
from support import as_function, assert_values, is_differentiable

import rawt

pytestmark = pytest.mark.rawt_backends("jax")


def is_static(case):
    return not case.traits & {"sized", "host", "creates"}


def traced_function(case, dtype):
    """The case as a portable function of all its arrays, indices included."""
    template = case.arguments(dtype)

    @rawt.portable
    def function(*arrays):
        remaining = iter(arrays)
        return case.call(*map_leaves(lambda _: next(remaining), template, np.ndarray))

    return function


@each_case(is_static, once_per_op=True)
def test_jit_and_vmap(case, backend):
    dtype = "float32" if "f" in case.kinds else "int32"
    samples = [case.arguments(dtype, seed) for seed in (0, 1)]
    batches = [
        backend.array(np.stack(pair)) for pair in zip(*(leaves(s, np.ndarray) for s in samples))
    ]
    results = jax.jit(jax.vmap(traced_function(case, dtype)))(*batches)
    for number, sample in enumerate(samples):
        got, expected = [np.asarray(result)[number] for result in results], case.expected(*sample)
        if case.check:
            got, expected = case.check(got), case.check(expected)
        for result, wanted in zip(got, expected, strict=True):
            assert_values(
                result, wanted, result.dtype.name.replace("64", "32") if case.check else None
            )


@each_case(lambda case: is_static(case) and is_differentiable(case), once_per_op=True)
def test_grad_matches_pytorch(case, backend):
    """PyTorch's gradients are held to finite differences in test_gradients.py."""

    def loss(function):
        return lambda *inputs: sum((abs(result + 0.3) ** 2).sum() for result in function(*inputs))

    function, point = as_function(case, torch.from_numpy)
    inputs = [torch.from_numpy(host).requires_grad_() for host in point]
    expected = torch.autograd.grad(loss(function)(*inputs), inputs, materialize_grads=True)
    with jax.enable_x64():
        function, _ = as_function(case, jax.numpy.asarray)
        gradients = jax.jit(jax.grad(loss(function), range(len(point))))(*point)
    for gradient, wanted in zip(gradients, expected):
        np.testing.assert_allclose(gradient, wanted.numpy(), rtol=1e-7, atol=1e-9)


def test_writes_creation_and_random_numbers_can_be_traced(backend, native_kernels):
    @rawt.portable
    def program(x, index):
        y = x.clone().add_(rawt.random.uniform(4, seed=0) + rawt.arange(4))
        y[index] = rawt.asarray([x[0], 5.0])
        y[x > 2] = -1
        return y[::-1].scatter_into_(index, x[:2], reduce="multiply") * y[index[0]]

    arrays = np.array([1, 2, 3, 1], np.float32), np.array([0, -1], np.int32)
    assert_values(jax.jit(program)(*map(backend.array, arrays)), program(*arrays))


def test_value_checks_are_skipped_under_a_trace_and_repr_reads_nothing(backend):
    @jax.jit
    @rawt.portable
    def pick(x, index):
        assert repr(x) == "RawTensor(..., shape=(2,), dtype=float32, backend='jax')"
        return x[index]

    assert pick(backend.array([1.0, 2.0]), backend.array([7])).shape == (1,)
