"""A compiled network op may differ from the eager one by rounding, but not in kind."""

import numpy as np
import pytest
import scipy.special
import torch
from cases import networks as oracles
from support import assert_values

import rawt

pytestmark = [
    pytest.mark.rawt_backends("torch", "jax"),
    pytest.mark.filterwarnings("ignore:`torch.jit.script_method` is deprecated"),
    pytest.mark.filterwarnings("ignore:`torch._prims_common.check` is deprecated"),
]

# The tests' XLA is set up to compile quickly, and would fuse no multiplication with an addition.
AS_USUAL = {"xla_backend_optimization_level": 3, "xla_llvm_disable_expensive_passes": False}


@pytest.fixture
def compiled(backend, native_kernels, thorough, fresh_compiler):
    """Runs a function of tensors on NumPy's arrays, with Inductor if there is time."""

    def run(function, *arrays):
        function = rawt.portable(function)
        if backend.name == "jax":
            import jax

            function = jax.jit(function, compiler_options=AS_USUAL)
        else:
            compiler = "inductor" if thorough else "aot_eager"
            function = torch.compile(function, fullgraph=True, backend=compiler, dynamic=False)
        return [np.asarray(x) for x in function(*map(backend.array, arrays))]

    return run


@pytest.mark.parametrize("eps", [1e-5, 0])
def test_norms_mind_neither_an_offset_nor_a_scale(compiled, eps):
    pattern = np.resize([1.0, 2, 3, 5], 105)
    rows = [pattern * scale for scale in (1, 1e20, 6e37, 1e-30)]
    rows += [pattern + 1e7, (pattern - 3) * 1.6e38]
    rows += [np.full(105, value) for value in (54321.7, 1e20, 0)]
    x = np.float32(rows)
    results = compiled(
        lambda x: [
            x.layer_norm(eps=eps),
            x.reshape((-1, 3, 35)).group_norm(1, eps=eps).reshape(x.shape),
            x.rms_norm(eps=eps),
        ],
        x,
    )
    wide = np.float64(x)
    centred = wide - wide.mean(-1, keepdims=True)
    with np.errstate(invalid="ignore"):
        expected = [y / np.sqrt((y * y).mean(-1, keepdims=True) + eps) for y in (centred, wide)]
    for got, wanted in zip(results, (expected[0], *expected)):
        for row, wanted_row in zip(got, wanted):
            assert_values(row, wanted_row)


def test_norms_of_a_constant_product_are_zero(compiled):
    def function(x):
        y = x * 1e5
        peaks = y.max(axis=(0, 2))
        return [y.layer_norm(), y.group_norm(2), y.batch_norm(peaks, peaks * 0)]

    for result in compiled(function, np.full((1, 2, 105), 0.543217, "f4")):
        assert not result.any()


def test_the_peak_of_a_product_is_taken_off_exactly(compiled):
    def function(x, labels):
        y, keys = x * 1e9, rawt.ones((3, 1), like=x)
        mixed = rawt.attention(keys[:2], keys, rawt.eye(3, like=x), mask=y)
        return [y.softmax(), y.log_softmax(), y.logsumexp(axis=-1), y.cross_entropy(labels), mixed]

    x = np.float32([[12.3, 20.7, 5.1], [-7.7, -3.3, -3.3]])
    y = np.float64(x * np.float32(1e9))
    weights, logs = scipy.special.softmax(y, -1), scipy.special.log_softmax(y, -1)
    expected = [weights, logs, y.max(-1), -logs[:, 1], weights]
    for got, wanted in zip(compiled(function, x, np.int32([1, 1])), expected):
        np.testing.assert_allclose(got, wanted, 1e-6)


def test_attention_to_nan_is_nan(compiled):
    ones, nans = np.ones((1, 3, 4), "f4"), np.full((1, 3, 4), np.nan, "f4")
    results = compiled(
        lambda ones, nans: [
            ones.attention(nans, ones),
            ones.attention(nans, ones, causal=True),
            nans.attention(ones, ones),
            ones.attention(ones, ones, mask=nans[..., :3]),
        ],
        ones,
        nans,
    )
    assert np.isnan(results).all()


def test_attention_is_not_reached_by_what_is_hidden(compiled):
    rng = np.random.default_rng(0)
    q, k, v = (rng.normal(size=(heads, 4, 4)).astype("f4") for heads in (4, 2, 2))
    padding, band = np.arange(4) < 3, np.tri(4, dtype=bool) & ~np.tri(4, k=-2, dtype=bool)

    def function(q, k, v, padding, band):
        options = [{"mask": padding}, {"mask": band}, {"causal": True}]
        return [q.attention(k, v, **one) for one in options]

    expected = [
        oracles.in_torch(oracles.attention)(q, k, v, **options)
        for options in ({"mask": padding}, {"mask": band}, {"causal": True})
    ]
    k[0, 3, 0], v[1, 3, 2] = np.nan, np.inf
    for wanted in expected[1:]:
        wanted[:2, 3], wanted[2:, 3, 2] = np.nan, np.inf
    for got, wanted in zip(compiled(function, q, k, v, padding, band), expected):
        assert_values(got, wanted)


def test_means_do_not_overflow(compiled):
    def function(x):
        pools = [x.avg_pool2d(2), x.adaptive_avg_pool2d(3), x.adaptive_avg_pool2d(1)]
        return [*pools, x[0].avg_pool1d(3), x.interpolate((2, 3), antialias=True)]

    for result in compiled(function, np.full((1, 1, 4, 4), 3e38, "f4")):
        np.testing.assert_allclose(result, 3e38, 1e-6)


def test_resizing_passes_no_nan_through_a_weight_of_zero(compiled):
    x = np.float32([[[1, np.nan, 3, 5, np.inf]]])
    (result,) = compiled(lambda x: [x.interpolate(9, align_corners=True)], x)
    np.testing.assert_array_equal(result[0, 0, ::2], x[0, 0])


def test_a_far_coordinate_is_reflected(compiled):
    x, grid = np.float32([[[[0, 4]]]]), np.float32([[[[2**17 + 0.5, 0]]]])
    (result,) = compiled(
        lambda x, grid: [x.grid_sample(grid, padding="reflect", align_corners=True)], x, grid
    )
    assert result.item() == 3


@pytest.mark.parametrize("label", [-100, 500])
def test_a_bad_label_raises_or_gives_nan(compiled, label):
    try:
        (losses,) = compiled(
            lambda x, labels: [x.cross_entropy(labels)],
            np.zeros((2, 500), "f4"),
            np.int32([3, label]),
        )
    except (IndexError, RuntimeError) as error:
        assert "a label is out of range" in str(error)
    else:
        assert np.isnan(losses[1])


@pytest.mark.rawt_backends("torch")
@pytest.mark.usefixtures("backend", "fresh_compiler")
def test_scores_that_would_spoil_the_gradient_of_attention_raise():
    """Five equal keys get a fifth each, which PyTorch's backward pass loses beside huge scores."""
    attend = torch.compile(rawt.portable(rawt.attention), fullgraph=True, backend="aot_eager")
    query, value = torch.ones(1, 1, 4), torch.ones(1, 5, 4, requires_grad=True)
    attend(query, torch.full((1, 5, 4), 100.0), value).sum().backward()
    np.testing.assert_allclose(value.grad, 0.2, rtol=1e-4)
    for size in (1e8, -1e8, 1e25):
        with pytest.raises(ValueError, match=r"attention: .* native_kernels=False"):
            attend(query, torch.full((1, 5, 4), size), value)
    value.grad, key = None, torch.tensor([1.0, 1, 1, 1, 1e9]).expand(1, 4, 5).mT
    attend(query, key, value, mask=torch.arange(5) < 4).sum().backward()
    np.testing.assert_allclose(value.grad[0, :, 0], [0.25] * 4 + [0], rtol=1e-6)
    value.grad = None
    with rawt.config(native_kernels=False):
        attend(query, torch.full((1, 5, 4), 1e8), value).sum().backward()
    np.testing.assert_allclose(value.grad, 0.2, rtol=1e-6)
