"""The gradients of network ops where kernels and definitions could part ways."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from cases import networks as oracles
from support import assert_values

import rawt

pytestmark = pytest.mark.rawt_backends("torch", "jax")


def in_torch(function, *arrays):
    inputs = [torch.tensor(x, requires_grad=True) for x in arrays]
    return torch.autograd.grad(function(*inputs).sum(), inputs)


def gradients(backend, function, *arrays):
    """Of the sum of a function of tensors, for each of them."""
    function = rawt.portable(function)
    if backend.name == "torch":
        return in_torch(function, *arrays)
    import jax

    places = tuple(range(len(arrays)))
    return jax.jit(jax.grad(lambda *xs: function(*xs).sum(), places))(*arrays)


def assert_all(got, expected):
    for one, wanted in zip(got, expected, strict=True):
        assert_values(np.asarray(one), np.asarray(wanted))


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((2, 9), {"kernel_size": 3, "stride": 2, "padding": 1, "ceil_mode": True}),
        ((2, 40), {"kernel_size": 20}),
        ((1, 60), {"kernel_size": 37, "stride": 3}),
        ((2, 6, 7), {"kernel_size": 3, "stride": 1, "padding": 1}),
        ((2, 6, 7), {"kernel_size": 2, "dilation": 2}),
        ((2, 4, 4), {"kernel_size": 4}),
        ((2, 4, 5, 4), {"kernel_size": 2, "stride": 1}),
    ],
)
def test_a_tied_max_pool_gives_all_to_the_first(shape, options, backend, native_kernels):
    x, op = (
        np.random.default_rng(0).integers(0, 2, shape).astype("f4"),
        f"max_pool{len(shape) - 1}d",
    )
    x[0] = -np.inf if "padding" in options else 0
    (expected,) = in_torch(lambda x: getattr(F, op)(x, **options), x)

    def both(x, y):
        return getattr(x, op)(**options) + getattr(y, op)(**options, return_indices=True).values

    assert_all(gradients(backend, both, x, x), [expected] * 2)


def test_a_large_max_pool_under_a_transform(native_kernels):
    x = torch.zeros(1, 1, 512, 512)
    got = torch.func.grad(rawt.portable(lambda x: x.max_pool2d(2).sum()))(x)
    assert (got[0, 0, ::2, ::2] == 1).all()
    assert got.sum() == 256 * 256


@pytest.mark.parametrize("kind", ["mask", "causal mask", "scores"])
def test_attention_with_scores_far_from_zero(kind, backend, native_kernels):
    query, key = np.ones((1, 1, 4), "f4"), np.ones((1, 5, 4), "f4")
    mask, causal = np.full(5, -1e9 * (kind != "scores"), "f4"), kind == "causal mask"
    expected = np.full(5, 0.2)
    if kind == "scores":
        key *= 1e9
    if causal:  # padded on the left, so that the first query sees only padding
        query, mask[4], expected = np.ones((1, 2, 4), "f4"), 0, np.array([0.25] * 4 + [1])

    def function(value):
        tensors = [rawt.asarray(x, like=value) for x in (query, key, mask)]
        return rawt.attention(*tensors[:2], value, mask=tensors[2], causal=causal)

    (got,) = gradients(backend, function, np.ones((1, 5, 4), "f4"))
    assert_values(np.asarray(got)[0, :, 0], expected)


@pytest.mark.rawt_backends("torch")
def test_a_masked_row_under_the_compiler(backend, fresh_compiler):
    function = rawt.portable(lambda q, k, v, mask: q.attention(k, v, mask=mask).sum())
    value = torch.ones(1, 5, 4, requires_grad=True)
    compiled = torch.compile(function, fullgraph=True, backend="aot_eager")
    compiled(torch.ones(1, 1, 4), torch.ones(1, 5, 4), value, torch.full((5,), -1e9)).backward()
    assert_values(value.grad, np.full((1, 5, 4), 0.2))


def test_a_learned_scale(backend, native_kernels):
    arrays = [*np.random.default_rng(0).normal(size=(3, 2, 3, 4)).astype("f4"), np.float32(0.7)]
    expected = in_torch(lambda q, k, v, s: (q @ k.mT * s).softmax(-1) @ v, *arrays)
    assert_all(gradients(backend, lambda q, k, v, s: q.attention(k, v, scale=s), *arrays), expected)


@pytest.mark.parametrize("op", ["layer_norm", "rms_norm"])
def test_a_learned_eps_is_refused(op, backend):
    with pytest.raises(ValueError, match="eps is read as a number"):
        gradients(backend, lambda x, eps: getattr(x, op)(eps=eps), np.ones(3, "f4"), np.float32(1))


@pytest.mark.parametrize("is_float", [False, True])
def test_a_hidden_nan_gets_and_gives_no_gradient(is_float, backend, native_kernels):
    q, k, v = np.random.default_rng(0).normal(size=(3, 2, 3, 4)).astype("f4")
    mask = np.float32([0, 0, -np.inf]) if is_float else np.array([True, True, False])
    expected = in_torch(lambda *xs: oracles.attention(*xs, torch.tensor(mask)), q, k, v)
    k[0, 2], v[1, 2] = np.nan, np.inf

    def function(q, k, v):
        return q.attention(k, v, mask=rawt.asarray(mask, backend=backend.name))

    assert_all(gradients(backend, function, q, k, v), expected)


@pytest.mark.rawt_backends("torch")
def test_the_result_of_attention_may_be_written(backend, native_kernels):
    arrays = np.random.default_rng(0).normal(size=(3, 2, 3, 4)).astype("f4")
    expected = in_torch(lambda *xs: oracles.attention(*xs) * 3, *arrays)
    got = gradients(backend, lambda q, k, v: q.attention(k, v).multiply_(3), *arrays)
    assert_all(got, expected)


@pytest.mark.rawt_backends("torch")
def test_a_second_derivative_of_attention_is_right_or_raises(backend, native_kernels):
    x = torch.tensor(np.random.default_rng(0).normal(size=(2, 3, 4)), requires_grad=True)

    def second(function):
        (first,) = torch.autograd.grad(function(x, x, x).square().sum(), x, create_graph=True)
        return torch.autograd.grad(first.square().sum(), x)

    if native_kernels:
        with pytest.raises(RuntimeError, match="not implemented"):
            second(rawt.portable(rawt.attention))
    else:
        assert_all(second(rawt.portable(rawt.attention)), second(oracles.attention))


def test_nearest_sampling_gives_the_grid_no_nan(backend, native_kernels):
    x, grid = np.zeros((1, 1, 2, 2), "f4"), np.full((1, 1, 1, 2), 0.25, "f4")
    _, got = gradients(backend, lambda x, grid: x.grid_sample(grid, mode="nearest").sqrt(), x, grid)
    assert not np.asarray(got).any()
