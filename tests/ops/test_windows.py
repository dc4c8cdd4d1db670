"""Random window options against PyTorch and brute force, whole and cut into tiles."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from cases import windows as oracles
from support import SHARED_MEMORY, assert_values

import rawt
from rawt._backends.numpy.kernels import convolution as numpy_convolution
from rawt._core.scheduling import scheduler

pytestmark = pytest.mark.quick(on=("strict", "dask", "jax"))  # with their kernels too


@pytest.fixture
def seeds(backend, thorough, native_kernels, monkeypatch):
    """Random generators. Every other one comes with tiles small enough to cut these inputs."""

    def generate():
        for seed in range({"jax": 2, "dask": 10}.get(backend.name, 30) * (15 if thorough else 1)):
            monkeypatch.setattr(scheduler, "_CPU_TILE_BYTES", 2**22 if seed % 2 else 4000)
            monkeypatch.setattr(numpy_convolution, "_TILE_BYTES", scheduler._CPU_TILE_BYTES)
            print("seed", seed)
            yield np.random.default_rng([seed, native_kernels])

    return generate()


def ints(rng, rank, low, high):
    return tuple(rng.integers(low, high + 1, rank).tolist())


def random_padding(rng, rank, most):
    choices = [
        ints(rng, rank, 0, most),
        [ints(rng, 2, 0, most) for _ in range(rank)],
        "same",
        "same_lower",
    ]
    return choices[rng.choice(4, p=[0.4, 0.3, 0.15, 0.15])]


def normal(rng, *shape):
    return rng.normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("name", ["conv", "conv_transpose"])
def test_convolutions(name, backend, seeds):
    for rng in seeds:
        rank, groups, inputs, outputs = ints(rng, 4, 1, 3)
        x = normal(
            rng, *ints(rng, rng.integers(2), 1, 3), groups * inputs, *ints(rng, rank, 1, 24 // rank)
        )
        channels = (groups * outputs, inputs) if name == "conv" else (groups * inputs, outputs)
        kernel, bias = normal(rng, *channels, *ints(rng, rank, 1, 4)), normal(rng, groups * outputs)
        stride, dilation = (
            ints(rng, rank, 1, rng.integers(1, 4)),
            ints(rng, rank, 1, rng.integers(1, 4)),
        )
        options = {
            "stride": stride,
            "padding": random_padding(rng, rank, 4),
            "dilation": dilation,
            "groups": groups,
        }
        if name == "conv_transpose":
            options["output_padding"] = tuple(rng.integers(np.maximum(stride, dilation)).tolist())
        try:
            shape = getattr(rawt.shapes, name)(x.shape, kernel.shape, **options)
        except rawt.ShapeError:
            with pytest.raises((RuntimeError, ValueError)):
                getattr(oracles, name)(x, kernel, **options).max()  # it fails or is empty
            continue
        result = getattr(rawt, f"{name}{rank}d")(
            backend.array(x), backend.array(kernel), bias=backend.array(bias), **options
        )
        assert result.shape == shape
        assert_values(result, getattr(oracles, name)(x, kernel, bias=bias, **options))


def window_cells(sizes, kernel, stride, pairs, dilation, ceil_mode):
    """Per axis and window, the positions of its taps that lie within the declared padding."""
    axes = []
    for size, taps, step, (before, after), gap in zip(sizes, kernel, stride, pairs, dilation):
        slack = size + before + after - (taps - 1) * gap - 1
        starts = [s - before for s in range(0, slack + (step if ceil_mode else 1), step)]
        if ceil_mode and starts and starts[-1] >= size:
            starts.pop()
        axes.append([np.arange(s, min(s + taps * gap, size + after), gap) for s in starts])
    return axes


def brute_force(x, axes, count_include_pad):
    """Maxima, their indices, means, and the matrix of the average, one window at a time."""
    sizes, counts = x.shape[2:], tuple(map(len, axes))
    flat = x.reshape(*x.shape[:2], -1)
    indices, weights = np.zeros((*x.shape[:2], *counts), int), np.zeros((*counts, flat.shape[-1]))
    for at in np.ndindex(counts):
        taps = [axis[i] for axis, i in zip(axes, at)]
        inside = [t[(t >= 0) & (t < size)] for t, size in zip(taps, sizes)]
        cells = np.ravel_multi_index(np.ix_(*inside), sizes).ravel()
        indices[(..., *at)] = cells[flat[..., cells].argmax(-1)]
        weights[at][cells] = 1 / (
            np.prod([len(t) for t in taps]) if count_include_pad else len(cells)
        )
    maxima = np.take_along_axis(flat, indices.reshape(*x.shape[:2], -1), -1).reshape(indices.shape)
    return maxima, indices, weights


def test_pools(backend, seeds):
    for rng in seeds:
        rank = int(rng.integers(1, 4))
        x = np.round(2 * normal(rng, 2, 2, *ints(rng, rank, 3, (90, 14, 7)[rank - 1])))
        kernel, stride = ints(rng, rank, 1, 70 if rank == 1 else 4), ints(rng, rank, 1, 3)
        dilation, padding = (
            ints(rng, rank, 1, rng.integers(1, 3)),
            random_padding(rng, rank, rng.integers(3)),
        )
        ceil_mode, include = map(bool, ints(rng, 2, 0, 1))
        pairs = oracles.pairs_for(padding, x.shape[2:], kernel, stride, dilation)
        axes = window_cells(
            x.shape[2:], kernel, stride, pairs, dilation, ceil_mode and not isinstance(padding, str)
        )
        window, t = (kernel, stride, padding), backend.tensor(x)
        max_pool, options = (
            getattr(t, f"max_pool{rank}d"),
            {"dilation": dilation, "ceil_mode": ceil_mode},
        )
        if not all(
            axis and all(((w >= 0) & (w < n)).any() for w in axis)
            for axis, n in zip(axes, x.shape[2:])
        ):
            with pytest.raises(rawt.ShapeError):
                max_pool(*window, **options)
            continue
        maxima, indices, weights = brute_force(x, axes, include)
        assert rawt.shapes.pool(x.shape, *window, **options) == maxima.shape
        assert_values(max_pool(*window, **options), maxima)
        for result, expected in zip(
            max_pool(*window, **options, return_indices=True), (maxima, indices)
        ):
            assert_values(result, expected)
        if max(dilation) == 1:
            options = {"ceil_mode": ceil_mode, "count_include_pad": include}
            means = np.tensordot(x.reshape(2, 2, -1), weights, (-1, -1))
            assert_values(getattr(t, f"avg_pool{rank}d")(*window, **options), means)
            spread = getattr(rawt, f"avg_pool_reverse{rank}d")(
                backend.array(maxima), x.shape, *window, **options
            )
            assert_values(spread, np.tensordot(maxima, weights, rank).reshape(x.shape))


@pytest.mark.rawt_backends(*SHARED_MEMORY)
@pytest.mark.parametrize(
    ("input", "kernel", "stride", "groups"),
    [
        ((3, 64, 56, 56), (64, 64, 3, 3), 1, 1),
        ((9, 256, 7, 7), (256, 256, 3, 3), 1, 1),
        ((2, 3, 224, 224), (16, 3, 7, 7), 2, 1),
        ((2, 96, 56, 56), (96, 1, 3, 3), 1, 96),
        ((2, 96, 57, 57), (192, 1, 5, 5), 2, 96),
        ((1, 16, 700, 300), (8, 8, 3, 3), 1, 2),
        ((2, 32, 20000), (32, 32, 5), 1, 1),
        ((1, 16, 20, 40, 40), (16, 16, 3, 3, 3), 1, 1),
    ],
)
def test_layers_of_real_size(input, kernel, stride, groups, backend, native_kernels):
    rng = np.random.default_rng(0)
    x, weights, rank = normal(rng, *input), normal(rng, *kernel), len(input) - 2
    for name in ("conv", "conv_transpose"):
        expected = getattr(F, f"{name}{rank}d")(
            torch.from_numpy(x), torch.from_numpy(weights), None, stride, 1, groups=groups
        )
        result = getattr(rawt, f"{name}{rank}d")(
            backend.array(x), backend.array(weights), stride, 1, groups=groups
        )
        assert_values(result, expected.numpy())
        x = expected.numpy()


@pytest.mark.parametrize("taps", [17, 50])
def test_a_long_dilated_pool(taps, backend, native_kernels):
    x = normal(np.random.default_rng(0), 1, 2, 400)
    expected = oracles.max_pool(1)(x, taps, 2, dilation=3)
    assert_values(backend.tensor(x).max_pool1d(taps, 2, dilation=3), expected)


@pytest.mark.quick(on="jax-x64", native_kernels=True)
def test_nan_stays_in_its_group(backend, native_kernels):
    for dtype in filter(backend.supports, ["float32", "float64"]):
        x = backend.tensor([[np.nan] * 3, [1, 2, 3]], dtype)
        result = x.conv1d(rawt.ones((2, 1, 2), dtype=dtype), groups=2)
        assert_values(result, [[np.nan] * 2, [3, 5]])
