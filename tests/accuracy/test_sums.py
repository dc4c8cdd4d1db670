"""Sums and what is built on them, in float32 against float64, over many terms and any layout."""

import dask
import dask.array as da
import numpy as np
import pytest
import scipy.special
from support import values

import rawt

BOUND = 1e-5
# A constant is the hard case: every addition then rounds the same way.
LANES = [
    ((300_001,), (0,)),
    ((200_001, 2), (0,)),
    ((3001, 130), (0,)),
    ((3, 100_003), (1,)),
    ((360, 400, 3), (0, 1)),
    ((100_000, 3, 2), (0, 2)),
    ((3000, 2, 140), (0, 2)),
    ((20, 2, 20, 2, 20, 2, 20), (0, 2, 4, 6)),
    ((5000, 3), (0,)),
]


def layouts(backend, host):
    """Contiguous; then column-major, with gaps, and reversed, where the library has layouts."""
    t = backend.tensor(host)
    yield t
    if backend.name in ("numpy", "torch", "cupy"):
        yield backend.tensor(host.T).permute_dims(range(host.ndim)[::-1])
        yield backend.tensor(np.concatenate([host, host[..., :1]], -1))[..., :-1]
    if backend.name == "numpy":
        yield rawt.wrap(host[::-1].copy()[::-1])
        yield rawt.wrap(host.astype(host.dtype.newbyteorder()))


def assert_near(result, expected, bound=BOUND):
    assert result.shape == np.shape(expected)
    np.testing.assert_allclose(values(result), expected, rtol=bound, atol=0)


def lanes_of(shape, axes):
    """Two nearby values, and others in each lane, so that a mix-up of lanes shows."""
    kept = [1 if axis in axes else size for axis, size in enumerate(shape)]
    factors = np.arange(1, np.prod(kept) + 1).reshape(kept)
    return (np.random.default_rng(0).choice([200.7, 200.7, 201.3], shape) * factors).astype("f4")


REDUCTIONS = {
    "sum": (rawt.sum, np.sum),
    "mean": (rawt.mean, np.mean),
    "var": (rawt.var, np.var),
    "std": (lambda t, axis: t.std(axis=axis, correction=1), lambda x, a: x.std(a, ddof=1)),
    **{
        f"norm {order}": (
            lambda t, axis, order=order: rawt.linalg.vector_norm(t, axis=axis, ord=order),
            lambda x, axes, order=order: np.sum(x**order, axes) ** (1 / order),
        )
        for order in (1, 2, 3, -1, 0.5)
    },
    "logsumexp": (
        lambda t, axis: (t * 2.0**-9).logsumexp(axis=axis),
        lambda x, axes: scipy.special.logsumexp(x * 2.0**-9, axes),
    ),
}


def is_slow(backend, thorough):
    return backend.name in ("jax", "dask", "cupy", "array_api_strict") and not thorough


@pytest.mark.parametrize(("shape", "axes"), LANES)
def test_long_sums(shape, axes, backend):
    host = lanes_of(shape, axes)
    for t in layouts(backend, host):
        assert_near(t.sum(axis=axes), host.sum(axes, float))
    assert_near(t.sum(), host.sum(dtype=float))
    assert_near(t.mean(axis=axes, keepdims=True), host.mean(axes, float, keepdims=True))


@pytest.mark.parametrize("name", list(REDUCTIONS)[1:])
def test_what_is_built_on_a_sum(name, backend, thorough):
    ours, oracle = REDUCTIONS[name]
    for shape, axes in LANES[5:6] if is_slow(backend, thorough) else LANES:
        host = lanes_of(shape, axes)
        expected = oracle(host.astype(float), axes)
        for t in list(layouts(backend, host))[: None if thorough else 2]:
            assert_near(ours(t, axis=axes), expected)


@pytest.mark.parametrize("dtype", ["uint8", "int32", "bool", "float16", "complex64"])
def test_an_image_of_one_value(dtype, backend):
    if not backend.supports(dtype):
        pytest.skip(f"{backend.label} has no {dtype}")
    value = {"bool": True, "complex64": 200 + 77j}.get(dtype, 200)
    image = backend.tensor(np.full((540, 960, 3), value, dtype))
    assert_near(image.mean(axis=(0, 1)), [value] * 3)
    assert image.std(axis=(0, 1)).tolist() == [0, 0, 0]
    if dtype != "float16":
        assert_near(image.sum(axis=(0, 1)), [value * 540 * 960] * 3)


def test_a_broadcast_is_summed_like_its_copy(backend):
    for shape, axis in [((2**20,), 0), ((2**18, 2), 0), ((3, 2**18), 1)]:
        t = backend.tensor(0.7, "float32").broadcast_to(shape)
        assert_near(t.mean(axis=axis), np.full(np.delete(shape, axis), 0.7))


@pytest.mark.parametrize(
    ("shape", "axis"), [((400_000,), 0), ((200_000, 2), 0), ((3, 150_000), 1), ((2, 700, 600), 1)]
)
def test_running_sums(shape, axis, backend):
    host = lanes_of(shape, (axis,))
    # NumPy's goes block by block, and a rounding for each would add up over 10**8 terms.
    bound = 2**-24 if backend.name == "numpy" else BOUND
    for t in layouts(backend, host):
        assert_near(t.cumulative_sum(axis=axis), host.cumsum(axis, float), bound)


def test_softmax_over_a_long_axis(backend, native_kernels):
    host = np.full((300_000, 2), -0.3, np.float32)
    host[7] = 0
    for x, axis in [(host, 0), (host.T.copy(), 1)]:
        t, wide = backend.tensor(x), x.astype(float)
        assert_near(t.softmax(axis=axis), scipy.special.softmax(wide, axis))
        assert_near(t.log_softmax(axis=axis), scipy.special.log_softmax(wide, axis))


@pytest.mark.parametrize("shape", [(1, 100_000), (2, 500, 500), (1, 50, 60, 70)])
def test_a_global_average_pool(shape, backend, native_kernels):
    host, spatial = lanes_of(shape, range(1, len(shape))), tuple(range(1, len(shape)))
    pooled = getattr(rawt, f"avg_pool{len(spatial)}d")(backend.tensor(host), shape[1:])
    assert_near(pooled, host.mean(spatial, float, keepdims=True))


def test_many_values_scattered_into_one_cell(backend, native_kernels):
    if not backend.supports("float64"):
        pytest.skip("JAX's own scatter keeps a float32 total")
    t, indices = rawt.full(300_000, 0.7), rawt.arange(300_000) // 200_000
    assert_near(t.scatter(indices, (2,), reduce="add"), [140_000, 70_000])


@pytest.mark.parametrize(
    ("dtype", "offset", "spread"),
    [
        ("float32", 1e4, 1),
        ("float32", 1e7, 1),
        ("float32", 1, 1e-7),
        ("float32", -3e30, 1e25),
        ("float32", 1e-30, 1e-33),
        ("float64", 1e15, 1),
        ("float64", 1e300, 1e290),
        ("int32", 2**31 - 100, 3),
        ("uint32", 2**32 - 100, 3),
        ("int64", -(2**62), 3),
    ],
)
def test_spread_about_a_large_offset(dtype, offset, spread, backend):
    if not backend.supports(dtype):
        pytest.skip(f"{backend.label} has no {dtype}")
    noise = np.random.default_rng(0).normal(size=(140_001, 2)) * spread
    if "int" in dtype:
        deviations = noise.astype(np.int64)
        host = (deviations + offset).astype(dtype)
    else:
        host = (noise + offset).astype(dtype)
        deviations = (host - host[0]).astype(float)  # exact, as the values are close
    expected = (deviations / spread).std(0) * spread
    assert_near(backend.tensor(host).std(axis=0), expected)
    if 1e-15 < spread < 1e15:
        assert_near(backend.tensor(host).var(axis=0), expected**2)


def test_one_cell_that_differs_by_one_unit(backend):
    host = np.full((140_001, 2), 200.7, np.float32)
    host[5] = np.nextafter(host[5], np.float32(np.inf))
    assert_near(backend.tensor(host).var(axis=0), host.astype(float).var(0))


@pytest.mark.parametrize("exponent", [-0.95, -0.6, 0.6, 1])
def test_nothing_overflows_or_underflows_on_the_way(exponent, backend, native_kernels):
    for dtype in filter(backend.supports, ["float32", "float64"][backend.label == "jax-x64" :]):
        unit = np.array([[3, 4, 0, 4], [5, 5, 5, 5], [0, 0, 0, 0], [-4, 4, -4, 3]]) / 16
        scale = 2.0 ** int(exponent * (np.finfo(dtype).maxexp - 1)) * (1 + (exponent < 1))
        t, norm = backend.tensor(unit * scale * 2, dtype), rawt.linalg.vector_norm
        results = {
            "mean": (abs(t).mean(), np.abs(unit).mean()),
            "std": (t.std(axis=1), unit.std(1)),
            "pool": (abs(t)[None].avg_pool2d(4)[0, 0, 0], np.abs(unit).mean()),
            "hypot": (t.hypot(t.T), np.hypot(unit, unit.T)),
            "complex": (norm(t[0] * (0.6 + 0.8j)), np.linalg.norm(unit[0])),
            "frobenius": (rawt.linalg.matrix_norm(t), np.linalg.norm(unit)),
            "spectral": (rawt.linalg.matrix_norm(t, ord=2), np.linalg.norm(unit, 2)),
        }
        with np.errstate(divide="ignore"):
            for order in (2, 3, 40, -2):
                results[order] = (norm(t, axis=1, ord=order), np.linalg.norm(unit, order, 1))
        for name, (result, expected) in results.items():
            np.testing.assert_allclose(
                values(result) / scale / 2, expected, BOUND, err_msg=str(name)
            )


def test_a_norm_whose_squares_are_subnormal(backend):
    for size in (1e-19, 1e-20, 1e-21, 1e-22):
        assert_near(rawt.linalg.vector_norm(rawt.asarray([3 * size, 4 * size])), 5 * size)


@pytest.mark.thorough(on="jax")
def test_determinants_that_fit(backend):
    rng = np.random.default_rng(0)
    base, rotation = (
        rng.normal(size=(4, 4)) + 3 * np.eye(4),
        np.linalg.qr(rng.normal(size=(200, 200))).Q,
    )
    band = np.triu(np.tril(base, 1), -1)
    for dtype in filter(backend.supports, ["float32", "float64"][backend.label == "jax-x64" :]):
        top = np.finfo(dtype).maxexp
        # Beyond the range; into the subnormals and back; and a mix.
        for shares in ([0.8, 0.8, -0.8, -0.8], [-0.56, -0.56, 0.56, 0.56], [-0.9, 0.9, 0.3, -0.3]):
            scales = 2.0 ** np.trunc(np.array(shares) * top)
            batch = np.stack([np.diag(scales * 1.1), scales[:, None] * base, base * scales, base])
            t = backend.tensor([*batch, band * scales, band * scales[:, None]], dtype)
            expected = [1.1**4, *[np.linalg.det(base)] * 3, *[np.linalg.det(band)] * 2]
            assert_near(t.det(), expected)
            assert_near(rawt.linalg.slogdet(t).logabsdet, np.log(np.abs(expected)), 1e-4)
        spectrum = 2.0 ** np.repeat([top // 16, -top // 16], 100)
        assert_near(backend.tensor(rotation * spectrum, dtype).det(), np.linalg.det(rotation), 1e-3)
        odd = backend.tensor([np.ones((4, 4)), np.full((4, 4), np.nan), *batch[:2] * 0], dtype)
        np.testing.assert_array_equal(values(odd.det()), [0, np.nan, 0, 0])


@pytest.mark.parametrize("size", [2, 3, 4])
def test_a_small_determinant_does_not_cancel(size, backend):
    t = rawt.full((size, size), 30000.0) + rawt.eye(size)
    assert_near(t.det(), 30000 * size + 1, 1e-2)


@pytest.mark.rawt_backends("dask")
@pytest.mark.parametrize("chunks", [-1, 100, ((1, 0, 59_999, 2), (1, 1))])
def test_any_chunking_is_as_accurate(chunks, backend):
    host = lanes_of((60_002, 2), (0,))
    t, wide = rawt.wrap(da.from_array(host, chunks)), host.astype(float)
    for name in ("sum", "mean", "std", "norm 2"):
        assert_near(REDUCTIONS[name][0](t, axis=(0,)), REDUCTIONS[name][1](wide, (0,)))
    assert_near(t.cumulative_sum(axis=0), wide.cumsum(0))
    with dask.config.set(split_every=10**6):
        assert_near(t.sum(axis=0), wide.sum(0))


@pytest.mark.rawt_backends("numpy", "torch", "jax", "dask")
def test_a_hundred_million_terms(backend, thorough):
    if not thorough:
        pytest.skip("takes 400 MB a copy; pass --thorough")
    for shape in [(10**8,), (10**8, 1), (5 * 10**7, 2)]:
        t = rawt.full(shape, 0.7)
        t[::2] = 0.9
        assert_near(t.mean(axis=0), np.full(shape[1:], 0.8))
        assert_near(t.std(axis=0), np.full(shape[1:], 0.1))
        assert_near(rawt.linalg.vector_norm(t), (0.65e8) ** 0.5)
        assert_near(t.cumulative_sum(axis=0)[-1], np.full(shape[1:], 0.8 * shape[0]))
