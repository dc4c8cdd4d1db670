"""JAX's transforms, for every op whose result shape is static, and RawTensor as a pytree."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from cases import each_case
from support import as_function, assert_values, is_differentiable
from tracing import (
    arrays_of,
    as_portable,
    assert_case,
    batched_places,
    least_batch,
    takes_arrays,
    with_batch,
)

import rawt

P = rawt.portable
pytestmark = pytest.mark.rawt_backends("jax")
# The emitter that conftest.py picks for speed runs out of memory on the generic scatter's passes.
EMITTER = "xla_cpu_use_fusion_emitters"
USUAL_EMITTER = {EMITTER: True} if EMITTER in os.environ.get("XLA_FLAGS", "") else {}


@pytest.mark.sampled(2)
@each_case(takes_arrays, once_per_op=True)
def test_jit_and_vmap(case, backend):
    samples = [arrays_of(case, seed=seed) for seed in (0, 1)]
    batches = [backend.array(np.stack(pair)) for pair in zip(*samples)]
    results = jax.jit(jax.vmap(as_portable(case)))(*batches)
    for number, arrays in enumerate(samples):
        assert_case(case, [np.asarray(result)[number] for result in results], arrays)


@pytest.mark.sampled(18)
@each_case(batched_places)
def test_export_with_a_symbolic_batch(case, backend, native_kernels, request):
    if case.op == "fft.fftn":
        request.applymarker(pytest.mark.xfail(reason="JAX has no FFT of a symbolic length"))
    (batch,) = jax.export.symbolic_shape("batch", constraints=[f"batch >= {least_batch(case)}"])
    arrays = with_batch(case, 7)
    inputs = [backend.array(array) for array in arrays]
    shapes = [
        jax.ShapeDtypeStruct(
            (batch, *x.shape[1:]) if place in batched_places(case) else x.shape, x.dtype
        )
        for place, x in enumerate(inputs)
    ]
    exported = jax.export.export(jax.jit(as_portable(case)))(*shapes)
    assert_case(case, jax.jit(exported.call, compiler_options=USUAL_EMITTER)(*inputs), arrays)


@pytest.mark.sampled(6)
@each_case(lambda case: takes_arrays(case) and is_differentiable(case), once_per_op=True)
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


def test_repr_reads_nothing_under_a_trace(backend):
    @jax.jit
    @rawt.portable
    def pick(x, index):
        assert repr(x) == "RawTensor(..., shape=(2,), dtype=float32, backend='jax')"
        return x[index]

    assert pick(backend.array([1.0, 2.0]), backend.array([1])).tolist() == [2]


def test_sizes_may_be_symbolic(backend):
    @P
    def program(x):
        flat = x.reshape((x.shape[0], -1))
        return flat @ flat.mT / x.shape[0], x[:, 0], x[-1], x[1:] * rawt.arange(x.shape[0])[-1]

    shape = jax.ShapeDtypeStruct(jax.export.symbolic_shape("batch, 2, 3"), jnp.float32)
    x = np.arange(24, dtype=np.float32).reshape(4, 2, 3)
    flat = x.reshape(4, 6)
    results = jax.export.export(jax.jit(program))(shape).call(x)
    for result, expected in zip(results, [flat @ flat.T / 4, x[:, 0], x[-1], x[1:] * 3]):
        assert_values(result, expected)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, s: x + s,
        lambda x, s: s - x,
        lambda x, s: x > s,
        lambda x, s: x**s,
        lambda x, s: x * (s + 1),
        lambda x, s: rawt.where(x > 1, x, s),
        lambda x, s: x.clip(max=s),
        lambda x, s: x.maximum(s),
        lambda x, s: x.add(x, alpha=s),
        lambda x, s: x.pad([(1, 0)], value=s),
        lambda x, s: rawt.full((2,), s),
        lambda x, s: rawt.asarray([x[0], s]),
        lambda x, s: x.clone().fill_(s),
        lambda x, s: x.clone().add_(s),
    ],
)
@pytest.mark.parametrize(("dtype", "number"), [("uint8", 10), ("float16", 2), ("float16", 0.5)])
def test_a_traced_number_promotes_as_a_number(backend, function, dtype, number):
    x = np.array([250, 1], dtype)
    result, expected = jax.jit(P(function))(x, number), P(function)(x, number)
    assert result.dtype == jax.dtypes.canonicalize_dtype(expected.dtype)
    assert_values(result, expected)


def test_a_traced_number_wraps_around_as_in_numpy(backend):
    result = jax.jit(P(lambda a, s: a + s))(np.array([250], np.uint8), 10)
    assert (result.dtype, result.tolist()) == (np.uint8, [4])


def test_random_keys_pass_through(backend):
    @P
    def noisy(x, key):
        key, used = jax.random.split(key)
        return x + jax.random.normal(used, x.shape), key

    key = jax.random.key(0)
    for function in (noisy, jax.jit(noisy)):
        result, later = function(jnp.ones(2), key)
        assert_values(result, 1 + jax.random.normal(jax.random.split(key)[1], (2,)))
        assert later == jax.random.split(key)[0]


def test_a_tensor_is_a_leaf_until_it_is_registered():
    script = """
import sys, rawt
assert not {"jax", "torch"} & set(sys.modules)
import jax
t = rawt.ones(2, backend="jax")
assert jax.tree.leaves(t)[0] is t
rawt.register_jax_pytree()
rawt.register_jax_pytree()
assert jax.tree.leaves(t)[0] is t.unwrap()
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).stderr == b""


def test_a_registered_tensor_passes_through_transforms(backend):
    rawt.register_jax_pytree()
    t = backend.tensor([1, 2, 3], "float32")
    total, totals = jax.lax.scan(lambda so_far, x: (so_far + x,) * 2, rawt.zeros(()), t)
    results = {
        "jit": (jax.jit(lambda x: x.square())(t), [1, 4, 9]),
        "scan": (totals, [1, 3, 6]),
        "carry": (total, 6),
        "grad": (jax.grad(lambda x: x.square().sum().unwrap())(t), [2, 4, 6]),
        "vmap": (jax.vmap(lambda x: x.add(1))(t), [2, 3, 4]),
        "map": (jax.tree.map(lambda x, y: x + y, [t], [t.clone()])[0], [2, 4, 6]),
        "cond": (jax.lax.cond(True, lambda x: x, lambda x: -x, t), [1, 2, 3]),
        "loop": (jax.lax.fori_loop(0, 3, lambda i, x: x + i, t), [4, 5, 6]),
        "jacobian": (jax.jacrev(lambda x: x[:1] * 2)(t).unwrap(), [[2, 0, 0]]),
    }
    for name, (result, expected) in results.items():
        assert (result.dtype, result.backend, result.tolist()) == (t.dtype, "jax", expected), name
    assert jax.tree.map(lambda x: x > 1, t).dtype == rawt.bool


@pytest.mark.parametrize("transform", [jax.jit, jax.vmap, jax.checkpoint])
def test_a_write_that_would_not_reach_the_caller_raises(transform, backend):
    rawt.register_jax_pytree()
    t = backend.tensor([1, 2], "float32")
    for write in (lambda x: x.add_(1), lambda x: x[...].fill_(0)):
        with pytest.raises(rawt.ImmutableError, match="clone"):
            transform(write)(t)
    result = transform(lambda x: x.clone().add_(1))(t)
    assert (result.add_(1).tolist(), t.tolist()) == ([3, 4], [1, 2])


def test_a_registered_tensor_may_hold_what_is_no_array(backend):
    rawt.register_jax_pytree()
    t = backend.tensor([1, 2, 3], "float32")
    abstract = jax.eval_shape(lambda x: x[:2] > 0, t)
    assert (abstract.shape, abstract.dtype) == ((2,), rawt.bool)
    assert jax.tree.map(jnp.shape, t).unwrap() == (3,)
    assert repr(abstract).startswith("RawTensor(")
    with pytest.raises(rawt.BackendError, match="ShapeDtypeStruct"):
        abstract + 1


@pytest.mark.skipif(jax.__version_info__ < (0, 10), reason="its caches take no user's context")
def test_jit_traces_again_under_other_settings():
    third = jax.jit(rawt.portable(lambda x: x.sum() / 3))
    small, large = np.int32([300_000, 0]), np.int32([2**30, 2**30])
    with rawt.config(check_values=False, default_float=rawt.float16):
        assert third(small).dtype == np.float16
    assert third(small) == 100_000
    with pytest.raises((RuntimeError, ValueError), match="does not fit"):
        third(large).block_until_ready()
    rawt.set_defaults(default_float=rawt.bfloat16)
    try:
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(third, small).result().dtype == third(small).dtype == "bfloat16"
        with rawt.config(default_float="auto"):
            assert third(small).dtype == np.float32
    finally:
        rawt.set_defaults(default_float="auto")
    assert third(small).dtype == np.float32
