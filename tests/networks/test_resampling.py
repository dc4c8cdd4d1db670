"""`interpolate`, adaptive pools and `grid_sample` over their options, against PyTorch's."""

from itertools import product

import numpy as np
import pytest
from cases import networks
from peaks import working_memory
from support import assert_values

import rawt

inf, nan = np.inf, np.nan
interpolate, grid_sample = map(networks.in_torch, (networks.interpolate, networks.grid_sample))
METHODS = [
    {"mode": "nearest"},
    *[
        {"mode": mode, "antialias": antialias, "align_corners": corners}
        for mode, antialias, corners in product(("linear", "cubic"), (False, True), (False, True))
    ],
]
SAMPLINGS = [
    {"mode": mode, "padding": padding, "align_corners": corners}
    for mode, padding, corners in product(
        ("nearest", "linear"), ("zeros", "edge", "reflect"), (False, True)
    )
]


def sampled(rows, backend, thorough):
    """Each new shape takes long to compile, or to make a graph for."""
    return rows if thorough or backend.name in ("numpy", "torch", "array_api_strict") else rows[:1]


def named(options):
    return "-".join(map(str, options.values()))


@pytest.mark.parametrize("options", METHODS, ids=named)
def test_interpolate(options, backend, native_kernels, thorough):
    rng = np.random.default_rng(0)
    rows = [
        ((2, 3, 14, 5), (3, 11)),
        ((1, 1, 6, 1), (1, 4)),
        ((40, 50), (3, 2)),
        ((5, 4, 6), (5, 4, 6)),
    ]
    rows += [((20, 2, 9, 70), (9, 100)), ((3, 2, 4, 3), (3, 3, 6, 1)), ((2, 90, 80, 70), (3, 4, 5))]
    rows += [
        ((1, 2, size, 7), (count, 20)) for size, count in rng.integers(1, 60, (12, 2)).tolist()
    ]
    for shape, size in sampled(rows, backend, thorough):
        host = rng.normal(size=shape).astype("f4")
        result = backend.tensor(host).interpolate(size, **options)
        assert_values(result, interpolate(host.astype(float), size, **options))


@pytest.mark.rawt_backends("numpy")
def test_a_large_batch_shrinks_a_few_planes_at_a_time(backend):
    host = np.random.default_rng(0).random((3, 3, 512, 512))
    assert_values(
        backend.tensor(host, "float32").interpolate((256, 300)), interpolate(host, (256, 300))
    )


@pytest.mark.parametrize("count", [96_001, 44_101])
def test_positions_are_exact_along_a_long_axis(count, backend, native_kernels):
    host, centres = np.arange(48_000) % 2, (np.arange(count) + 0.5) * 48_000 / count
    x = backend.tensor(host, "float32")
    assert_values(x.interpolate(count), np.interp(centres - 0.5, np.arange(48_000), host))
    assert_values(x.interpolate(count, mode="nearest"), host[centres.astype(int)])


@pytest.mark.rawt_backends(skip=["torch-cuda", "torch-cuda-gpu1"])
def test_only_cells_with_weight_pass_on_inf_and_nan(backend, native_kernels):
    x = backend.tensor([[[0, 3, nan, 6, 9, inf, 0]] * 20], "float32")
    expected = [0, 1.5, 3, nan, nan, nan, 6, 7.5, 9, inf, inf, inf, 0]
    assert_values(x.interpolate(13, align_corners=True), [[expected] * 20])
    assert_values(x.adaptive_avg_pool1d(5), [[[1.5, nan, nan, inf, inf]] * 20])


@pytest.mark.parametrize(("size", "count"), [(10, 4), (4, 10), (7, 7), (1000, 3), (9, None)])
def test_adaptive_windows(size, count, backend, native_kernels):
    host = np.random.default_rng(0).normal(size=(20, 5, size))
    expected = networks.in_torch(networks.adaptive_avg_pool(2))(host, (2, count))
    assert_values(backend.tensor(host, "float32").adaptive_avg_pool2d((2, count)), expected)


@pytest.mark.parametrize("options", SAMPLINGS, ids=named)
def test_grid_sample(options, backend, native_kernels, thorough):
    rng = np.random.default_rng(0)
    shapes = [(2, 3, 5, 6), (5, 2, 4, 3), (2, 1, 1, 2), (2, 3, 4, 1, 3), (3, 2, 2, 3, 4)]
    for batch, channels, *sizes in sampled(shapes, backend, thorough):
        host = rng.normal(size=(batch, channels, *sizes)).astype("f4")
        grid = rng.uniform(-4, 4, (batch, *[7] * len(sizes), len(sizes))).astype("f4")
        grid[:, :4] /= 3
        grid[:, 0] = grid[:, 0].round()
        result = backend.tensor(host).grid_sample(backend.tensor(grid), **options)
        assert_values(result, grid_sample(host, grid, **options))


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize(("padding", "far"), [("zeros", 0), ("edge", 3), ("reflect", nan)])
def test_points_that_are_not_finite(mode, padding, far, backend, native_kernels):
    x = backend.tensor([[[[1, 2, 3]]]], "float32")
    grid = backend.tensor([[[[nan, 0], [inf, 0], [0, 0]]] * 30], "float32")
    assert_values(x.grid_sample(grid, mode=mode, padding=padding), [[[[nan, far, 2]] * 30]])


def test_the_zeros_outside_take_nothing_from_the_edge(backend, native_kernels):
    x, grid = backend.tensor([[[[inf, nan]]]], "float32"), rawt.full((1, 9, 9, 2), 5.0)
    assert_values(x.grid_sample(grid), np.zeros((1, 1, 9, 9)))


@pytest.mark.rawt_backends("numpy", "torch")
def test_memory_is_linear(backend, native_kernels):
    """A dense matrix of weights would take 32 GiB."""
    x = rawt.ones((16, 2**16))
    assert working_memory(backend, lambda x: x.interpolate(2**17, mode="cubic"), x) < 64
    assert working_memory(backend, lambda x: x.interpolate(9, antialias=True), x) < 64


X = np.zeros((1, 2, 3, 4))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: rawt.interpolate(X, (2,) * 5), rawt.ShapeError, r"\(1, 2, 3, 4\)"),
        (lambda: rawt.interpolate(X, (2, -1)), ValueError, "size"),
        (lambda: rawt.interpolate(X, (2, 2), mode="bilinear"), ValueError, "'linear'"),
        (lambda: rawt.interpolate(X, 2, mode="nearest", antialias=True), ValueError, "antialias"),
        (lambda: rawt.interpolate(X[..., :0], 2), rawt.ShapeError, r"\(1, 2, 3, 0\)"),
        (lambda: rawt.adaptive_avg_pool1d(X, 2), rawt.ShapeError, r"\(1, 2, 3, 4\)"),
        (lambda: rawt.adaptive_avg_pool2d(X, (1, 1, 1)), rawt.ShapeError, "output_size"),
        (lambda: rawt.grid_sample(X, X), rawt.ShapeError, r"grid \(1, 2, 3, 4\)"),
        (lambda: rawt.grid_sample(X, X[..., :2], padding="border"), ValueError, "'edge'"),
    ],
)
def test_refusals(call, error, words):
    with pytest.raises(error, match=rf"^\w+: .*{words}"):
        call()
