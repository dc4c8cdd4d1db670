"""The quicker ways that only large or unusual inputs take, against NumPy and PyTorch."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from cases import large, windows
from support import CUPY, SHARED_MEMORY, assert_values, awkward, values

import rawt

pytestmark = pytest.mark.rawt_backends(skip=["jax-x64"])
SPECIAL = [0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, 1, 1, 2]


def hard_to_order(dtype, shape):
    """Ties, both zeros and both NaNs; for 64 bits, values that differ in the last bit alone."""
    rng = np.random.default_rng(0)
    if dtype == "int64":
        return rng.integers(-1, 2, shape) * 2**62 + rng.integers(4, size=shape)
    if np.dtype(dtype).kind == "u":
        return rng.integers(0, 9, shape).astype(dtype) * (np.iinfo(dtype).max // 8)
    cells = rng.choice([*SPECIAL, np.nextafter(1, 2, dtype=dtype)], shape).astype(dtype)
    return np.where(rng.random(shape) < 0.5, cells, rng.normal(size=shape).astype(dtype))


def stable_order(x, axis, descending):
    ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
    return np.argsort(-ranks if descending else ranks, axis, kind="stable")


@pytest.mark.rawt_backends("numpy", "torch")
@pytest.mark.parametrize("dtype", ["float32", "float64", "int64", "uint32", "uint64"])
@pytest.mark.parametrize("descending", [False, True])
def test_sorts_keep_ties_in_order(dtype, descending, backend, native_kernels):
    cases = [(hard_to_order(dtype, shape), 0) for shape in [(3000,), (200,), (700, 3)]]
    distinct = np.random.default_rng(0).permutation(200).astype(dtype)
    for x, axis in [*cases, (hard_to_order(dtype, (5, 400)), 1), (distinct, 0)]:
        t, order = rawt.wrap(awkward(backend, x)), stable_order(x, axis, descending)
        np.testing.assert_array_equal(values(t.argsort(axis=axis, descending=descending)), order)
        expected = np.take_along_axis(x, order, axis)
        assert values(t.sort(axis=axis, descending=descending)).tobytes() == expected.tobytes()


@pytest.mark.rawt_backends("numpy", "torch", "jax", "dask")
@pytest.mark.parametrize("mode", ["largest", "smallest"])
@pytest.mark.parametrize("nans", [0, 3, 390])
def test_top_k_gives_the_first_of_those_that_tie(mode, nans, backend):
    rng = np.random.default_rng(nans)
    x = rng.choice([-0.0, 0.0, 1.0, -1.0], (4, 400), p=[0.49, 0.49, 0.01, 0.01]).astype("f4")
    x[1], x[2, 7:9] = rng.normal(size=400), [np.inf, -np.inf]
    x[:3, rng.permutation(400)[:nans]] = rng.choice([np.nan, -np.nan], nans)
    array = backend.array(x)
    best = rawt.top_k(array.rechunk((3, 7)) if backend.name == "dask" else array, 20, mode=mode)
    order = stable_order(x, 1, mode == "largest")[:, :20]
    np.testing.assert_array_equal(values(best.indices), order)
    np.testing.assert_array_equal(values(best.values), np.take_along_axis(x, order, 1))


def test_top_k_under_vmap_cannot_look_for_ties():
    x = torch.tensor(np.round(np.random.default_rng(0).normal(size=(3, 600))))
    indices = torch.vmap(rawt.portable(lambda row: row.top_k(9).indices))(x)
    np.testing.assert_array_equal(indices, stable_order(x.numpy(), 1, True)[:, :9])


def whole_numbers(dtype, *shape):
    return np.random.default_rng(len(shape)).integers(-1, 2, shape).astype(dtype)


@pytest.mark.rawt_backends("numpy", "torch", "strict", *CUPY)
@pytest.mark.parametrize("dtype", ["float32", "int32", "complex64", "float16"])
@pytest.mark.parametrize(
    ("op", "shape", "kernel", "options"),
    [
        ("conv1d", (2, 4, 900), (6, 2, 301), {"padding": "same", "groups": 2}),
        ("conv1d", (1, 1, 900), (9, 1, 150), {"stride": 3, "dilation": 2}),
        ("conv2d", (1, 2, 30, 31), (3, 2, 13, 12), {"stride": (1, 2), "padding": 2}),
        ("conv_transpose1d", (2, 4, 5), (4, 3, 50), {"stride": 16, "padding": 19, "groups": 2}),
        ("conv_transpose1d", (1, 2, 3), (2, 1, 10), {"stride": 16, "output_padding": 9}),
        ("conv_transpose2d", (2, 3, 4, 1), (3, 2, 9, 5), {"stride": (4, 3), "padding": (5, 1)}),
    ],
)
def test_many_taps_and_many_phases(op, shape, kernel, options, dtype, backend, native_kernels):
    if not backend.supports(dtype):
        pytest.skip(f"no {dtype}")
    x, kernel = whole_numbers(dtype, *shape), whole_numbers(dtype, *kernel)
    kernel = kernel * (1 + 1j) if dtype == "complex64" else kernel
    expected = (windows.conv_transpose if "transpose" in op else windows.conv)(x, kernel, **options)
    bias = np.arange(expected.shape[1]).astype(dtype)
    result = getattr(rawt, op)(
        *map(backend.array, (x, kernel)), bias=backend.array(bias), **options
    )
    assert_values(result, expected + bias.reshape(-1, *[1] * (x.ndim - 2)))


@pytest.mark.filterwarnings("ignore:invalid value encountered")
def test_inf_reaches_only_its_own_cells_of_a_transposed_convolution(backend, native_kernels):
    x, kernel = np.array([[1, np.inf, 1, 1]], "f4"), np.ones((1, 1, 20), "f4")
    result = rawt.conv_transpose1d(backend.array(x), backend.array(kernel), 16)
    assert np.flatnonzero(~np.isfinite(values(result))).tolist() == list(range(16, 36))


@pytest.mark.parametrize("size", [(2, 18), (3, 20), (6, 40), (5, 37)])
def test_windows_that_lie_side_by_side(size, backend):
    x = np.round(np.random.default_rng(0).normal(size=(2, 3, 6, 40))).astype("f4")
    with rawt.config(native_kernels=False):
        assert_values(rawt.avg_pool2d(backend.array(x), size), F.avg_pool2d(torch.tensor(x), size))
        pooled = x[..., : 6 // size[0], : 40 // size[1]]
        spread = rawt.avg_pool_reverse2d(backend.array(pooled), x.shape, size)
        assert_values(spread, windows.avg_pool_reverse(2)(pooled, x.shape, size))
        x[0, 0, 1, 3:5], x[1, 1] = np.nan, -np.inf
        expected = large.max_pool(2)(x, size, return_indices=True)
        results = rawt.max_pool2d(backend.array(x), size, return_indices=True)
        for result, wanted in zip(
            [*results, rawt.max_pool2d(backend.array(x), size)], expected * 2
        ):
            np.testing.assert_array_equal(values(result), wanted)


@pytest.mark.rawt_backends(*SHARED_MEMORY)
@pytest.mark.parametrize("dtype", ["float32", "uint16"])
@pytest.mark.parametrize("index_dtype", ["int64", "uint8"])
def test_few_cells_of_a_strided_tensor(dtype, index_dtype, backend, native_kernels):
    x, at = np.arange(60).reshape(3, 4, 5).astype(dtype), np.array([2, 0, 2], index_dtype)
    t, index = backend.tensor(x.T.copy()).permute_dims((2, 1, 0)), backend.tensor(at)
    assert_values(t[index, ::-2, index], x[at, ::-2, at])
    x[at, ::-2, at] = sent = np.arange(100, 106).reshape(3, 2).astype(dtype)
    t[index, ::-2, index] = backend.tensor(sent)
    np.add.at(x, (slice(None), at), 1)
    assert t.scatter_into_(index[:, None], 1, axis=1, reduce="add") is t
    assert_values(t, x)


@pytest.mark.rawt_backends("numpy", "torch")
def test_a_write_whose_indices_and_values_are_the_target(backend, native_kernels):
    for write in (lambda t: t.__setitem__(t, t[::-1]), lambda t: t.scatter_into_(t, t[::-1])):
        t = backend.tensor([1, 2, 3, 0])
        write(t)
        assert t.tolist() == [1, 0, 3, 2]


@pytest.mark.rawt_backends("numpy", "torch")
@pytest.mark.parametrize("place", [0, 400_000, -1])
def test_whole_tensor_tests_see_every_block(place, backend, native_kernels):
    x = np.random.default_rng(0).uniform(1, 2, (700, 901)).astype("f4")
    y = x + np.float32(1e-6)
    a, b = backend.tensor(x).T, backend.tensor(y).T
    assert (a.allclose(b), a.equals(a.clone())) == (True, True)
    assert a.max_difference(b) == np.abs(x.astype(float) - y).max()
    for value, distance in [(5, 5 - float(x.flat[place])), (np.inf, np.inf), (np.nan, np.nan)]:
        y = x.copy()
        y.flat[place] = value
        b = backend.tensor(y).T
        assert (a.allclose(b), b.allclose(a), a.equals(b)) == (False, False, False)
        assert b.allclose(b, equal_nan=True)
        np.testing.assert_equal(a.max_difference(b), distance)


@pytest.mark.rawt_backends("numpy", "torch", "dask")
def test_long_ranges_join_up(backend):
    count = 700_001
    for result, expected in [
        (rawt.linspace(-1, 7, count), np.linspace(-1, 7, count)),
        (rawt.arange(0.5, count / 10, 0.1), 0.5 + np.arange(count - 5) * 0.1),
        (rawt.arange(5, -count, -1, dtype="float32"), np.arange(5, -count, -1)),
        (rawt.fft.fftfreq(count, d=0.5), np.fft.fftfreq(count, 0.5)),
    ]:
        np.testing.assert_allclose(values(result), expected, rtol=1e-7, atol=1e-15)


@pytest.mark.rawt_backends("numpy", "torch")
def test_products_of_halves_round_once(backend, native_kernels):
    rng = np.random.default_rng(0)
    for dtype, digits in (("float16", 11), ("bfloat16", 8)):
        for rows in (1, 9):
            a, b = (backend.tensor(rng.random((n, 3000)), dtype) for n in (rows, 40))
            exact = values(a).astype(float) @ values(b).astype(float).T
            np.testing.assert_allclose(values(a @ b.T), exact, rtol=1.02 * 2.0**-digits)
