"""The heavy ops' backward steps, through their options and blocks, against PyTorch in float64."""

import re
from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from differences import assert_near, beside, host
from support import on_backend

import rawt

pytestmark = [
    pytest.mark.thorough(on=("dask", "strict")),
    pytest.mark.thorough(on="torch", native_kernels=False),
]
RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.standard_normal(shape, np.float32)


def check(backend, ours, theirs, *hosts, tolerance=1e-4):
    leaves = [torch.tensor(x, dtype=torch.float64, requires_grad=True) for x in hosts]
    result = theirs(*leaves)
    weights = normal(*result.shape)
    expected = torch.autograd.grad(result, leaves, torch.tensor(weights, dtype=torch.float64))
    loss = rawt.grad(lambda w, x: (w * ours(*x)).sum(), 1)
    for found, wanted in zip(loss(*on_backend(backend, (weights, hosts))), expected, strict=True):
        assert_near(host(found), wanted.numpy(), tolerance)


def plain_attention(query, key, value, bias=0.0, allowed=None, causal=False):
    key, value = (x.repeat_interleave(query.shape[-3] // x.shape[-3], -3) for x in (key, value))
    scores = query @ key.mT * query.shape[-1] ** -0.5 + bias
    rows, keys = scores.shape[-2:]
    seen = torch.ones(rows, keys, dtype=torch.bool).tril(keys - rows if causal else keys)
    seen = seen if allowed is None else seen & torch.tensor(allowed)
    is_blind = ~seen.any(-1, True)
    return (scores.masked_fill(~(seen | is_blind), -np.inf).softmax(-1) * ~is_blind) @ value


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(
    ("heads", "groups", "rows", "keys", "size"),
    [
        (4, 2, 300, 300, 1),
        (2, 2, 150, 700, 1),
        (3, 1, 200, 90, 1),
        (2, 2, 140, 140, 6),
        (4, 2, 1, 9, 1),
    ],
)
def test_attention(backend, native_kernels, heads, groups, rows, keys, size, causal):
    allowed = RNG.random((2, 1, rows, keys)) < 0.8
    allowed[0, 0, 0] = False
    hosts = normal(2, heads, rows, 8) * size, normal(2, groups, keys, 8) * size
    for mask in (None, allowed):
        check(
            backend,
            lambda *x, m=mask: rawt.attention(
                *x, mask=m if m is None else beside(x[0], m), causal=causal
            ),
            lambda *x, m=mask: plain_attention(*x, allowed=m, causal=causal),
            *hosts,
            normal(2, groups, keys, 5),
        )


@pytest.mark.parametrize("shape", [(1700,), (2, 1, 1700), (1500, 1700)])
@pytest.mark.thorough(on="jax")
def test_a_float_mask_over_several_blocks(backend, native_kernels, shape):
    check(
        backend,
        lambda q, k, v, bias: rawt.attention(q, k, v, mask=bias, causal=True),
        lambda *x: plain_attention(*x, causal=True),
        *(normal(2, 1500, 4), normal(1, 1700, 4), normal(1, 1700, 3), normal(*shape)),
    )


def test_what_a_mask_hides_reaches_no_gradient(backend, native_kernels):
    query, key = normal(2, 5, 4), normal(2, 7, 4)
    gaps = np.full((2, 2, 4), [np.nan, np.inf, 1e30, 0], np.float32)

    def padded(q, k, v):
        k, v = (rawt.concat([x, beside(x, gaps)], axis=1) for x in (k, v))
        return rawt.attention(q, k, v, mask=beside(q, np.arange(9) < 7))

    check(backend, padded, plain_attention, query, key, normal(2, 7, 4))


@pytest.mark.parametrize(
    ("x", "kernel", "options"),
    [
        ((3, 4, 40, 37), (6, 4, 3, 3), {"padding": 1}),
        ((40, 16, 16, 16), (8, 16, 5, 5), {"padding": 2}),
        ((1, 8, 300, 260), (4, 8, 3, 3), {"stride": (1, 2)}),
        ((2, 6, 19, 20), (4, 3, 2, 4), {"stride": (3, 2), "dilation": (2, 1), "groups": 2}),
        ((2, 6, 30, 30), (12, 1, 3, 3), {"padding": (4, 0), "groups": 6}),
    ],
)
@pytest.mark.filterwarnings("ignore:Increasing number of chunks")  # by the definition
def test_convolutions(backend, native_kernels, x, kernel, options):
    check(
        backend,
        lambda x, kernel, bias: x.conv2d(kernel, bias=bias, **options),
        lambda *x: F.conv2d(*x, **options),
        *(normal(*x), normal(*kernel), normal(kernel[0])),
    )
    check(
        backend,
        lambda x, kernel: x.conv_transpose2d(kernel, **options),
        lambda *x: F.conv_transpose2d(*x, **options),
        *(normal(x[0], kernel[0], 9, 11), normal(*kernel)),
    )


@pytest.mark.parametrize("padding", [[(2, 0), (1, 3)], [(0, 0), (0, 0)], [(1, 1), (0, 1)]])
def test_xla_is_never_given_negative_padding(padding):
    """It would read outside its input, which shows only now and then."""
    import jax

    loss = rawt.portable(lambda x, kernel: x.conv2d(kernel, (1, 2), padding).square().sum())
    for gradient in (rawt.grad, jax.grad):
        lowered = jax.jit(gradient(loss, (0, 1))).lower(normal(1, 2, 5, 6), normal(3, 2, 2, 3))
        pads = re.findall(r"pad = (\[\[.*?\]\])", lowered.as_text())
        assert "-" not in "".join(pads)
        assert pads or padding[0] == (2, 0)  # which is as wide as a window, and not left to XLA


@pytest.mark.parametrize(
    ("size", "options"),
    [
        (2, {}),
        (3, {"stride": 2, "padding": 1}),
        ((2, 3), {"stride": (3, 1), "dilation": 2}),
        (3, {"stride": 2, "ceil_mode": True}),
        (7, {}),
    ],
)
@pytest.mark.thorough(on="jax", size=3)
@pytest.mark.thorough(on="jax", size=(2, 3))
def test_max_pooling_gives_a_tie_to_the_first(backend, native_kernels, size, options):
    check(
        backend,
        lambda x: x.max_pool2d(size, **options),
        lambda x: F.max_pool2d(x, size, **options),
        normal(6, 40, 37, 36).round(),
    )


@pytest.mark.parametrize(("offset", "size"), [(0, 1), (1000, 1), (0, 1e25)])
@pytest.mark.parametrize("shape", [(3, 700, 96), (2, 4, 3000)])
def test_norms(backend, native_kernels, shape, offset, size):
    x, last, channels = normal(*shape) + offset, shape[-1:], shape[1:2]
    for ours, theirs, others in [
        (rawt.layer_norm, lambda x, *y: F.layer_norm(x, last, *y), [last, last]),
        (rawt.layer_norm, lambda x: F.layer_norm(x, last), []),
        (rawt.rms_norm, lambda x, y: F.rms_norm(x, last, y, 1e-6), [last]),
        (lambda x, *y: x.group_norm(2, *y), lambda x, *y: F.group_norm(x, 2, *y), [channels] * 2),
    ]:
        check(
            backend,
            lambda x, *y, f=ours: f(x * size, *y),
            lambda x, *y, f=theirs: f(x * size, *y),
            *(x, *(normal(*one) for one in others)),
            tolerance=1e-3,
        )


@pytest.mark.parametrize("form", ["none", "tanh"])
def test_gelu_over_its_whole_range(backend, native_kernels, form):
    x = np.r_[np.linspace(-12, 12, 100_001), -1e30, 1e30].astype(np.float32)
    slope = rawt.grad(lambda x: x.gelu(approximate=form == "tanh").sum())
    leaf = torch.tensor(x, dtype=torch.float64, requires_grad=True)
    (expected,) = torch.autograd.grad(F.gelu(leaf, approximate=form).sum(), leaf)
    np.testing.assert_allclose(host(slope(backend.array(x))), expected, rtol=0, atol=3e-6)
    ends = backend.array(np.array([-np.inf, np.inf, np.nan], np.float32))
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(host(slope(ends)), [0, 1, np.nan], atol=1e-30)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("count", [3, 40, 900])
@pytest.mark.thorough(on="jax", count=900)
def test_a_table_gets_the_sum_for_each_slice(backend, native_kernels, count, axis):
    rows = RNG.integers(-50, 50, count)
    check(
        backend,
        lambda x: (
            x.take(beside(x, rows), axis=axis) * x.take(beside(x, rows[::-1].copy()), axis=axis)
        ),
        lambda x: (x.movedim(axis, 0)[rows] * x.movedim(axis, 0)[rows[::-1].copy()]).movedim(
            0, axis
        ),
        normal(50, 60),
    )


@pytest.mark.quick(on="jax")
@pytest.mark.parametrize("name", ["max", "min"])
def test_an_extreme_is_found_although_a_compiler_works_its_operand_out_twice(
    backend, native_kernels, name
):
    slope = rawt.grad(lambda z: getattr(z.abs(), name)(axis=(0, 2)).sum())
    for real, imaginary in np.random.default_rng(0).standard_normal((20, 2, 7, 3, 5), "f4"):
        z = real + 1j * imaginary
        is_extreme = abs(z) == getattr(np, name)(abs(z), (0, 2), keepdims=True)
        assert_near(host(slope(backend.array(z))), is_extreme * z / abs(z), 1e-5)


def _attention_weights(scores):
    nothing = rawt.zeros((scores.shape[1], 1), like=scores)
    values = rawt.eye(scores.shape[1], like=scores)
    return rawt.attention(scores[:, :1] * 0, nothing, values, mask=scores)


def _of_first_class(x):
    labels = rawt.zeros(x.shape[0], dtype="int32", like=x)
    return rawt.cross_entropy(x, labels).sum()


SOFTMAXES = {
    "softmax": lambda x: x.softmax(),
    "log_softmax": lambda x: x.log_softmax().exp(),
    "attention": _attention_weights,
    "logsumexp": rawt.grad(lambda x: x.logsumexp(axis=1).sum()),
    "cumulative_logsumexp": rawt.grad(lambda x: x.cumulative_logsumexp(axis=1)[:, -1].sum()),
    "cross_entropy": lambda x: rawt.grad(_of_first_class)(x) + rawt.eye(1, x.shape[1], like=x),
}


@pytest.mark.quick(on="jax", shape=(2, 3))
@pytest.mark.thorough(shape=(7, 15))
@pytest.mark.parametrize("shape", [(2, 3), (7, 15)], ids=str)
@pytest.mark.parametrize("name", SOFTMAXES)
def test_a_huge_peak_cancels_although_a_compiler_works_its_operand_out_twice(
    backend, native_kernels, name, shape
):
    weights = rawt.jit(lambda a, b: SOFTMAXES[name]((a * a + b * b) * 1e12))
    for a, b in np.random.default_rng(0).standard_normal((20, 2, *shape), "f4"):
        is_peak = (squares := a * a + b * b) == squares.max(1, keepdims=True)
        assert_near(host(weights(backend.array(a), backend.array(b))), is_peak * 1.0, 1e-6)


@pytest.mark.parametrize("size", [33, 150])
def test_the_likelihood_of_a_gaussian_process(backend, native_kernels, size):
    points, y = np.linspace(0, 9, size, dtype=np.float32), normal(size, 1)
    covariance = np.exp(-np.square(points[:, None] - points)) + np.eye(size, dtype=np.float32) / 20

    def likelihood(linalg, a, y):
        lower = linalg.cholesky((a + a.mT) / 2)
        fit = linalg.solve_triangular(lower, y, upper=False).square().sum()
        return (fit + linalg.diagonal(lower).log().sum())[None]

    sides = (partial(likelihood, library.linalg) for library in (rawt, torch))
    check(backend, *sides, covariance, y)
