"""The distributions that have a shape: their streams, their fit, and their refusals."""

import math
import subprocess
import sys

import mpmath
import numpy as np
import pytest
import streams
from scipy import linalg, special, stats
from streams import reference_keys, stepped_keys
from support import as_held, assert_consistent, assert_values, values

import rawt

R, INF = rawt.random, math.inf
COV = [[4.0, 1.0, -2.0], [1.0, 2.0, 0.5], [-2.0, 0.5, 9.0]]
# Parameters that take each way through the method.
USUAL = {
    "gamma": [(0.3,), (1.0,), (700.0,)],
    "beta": [(0.4, 0.7), (0.5, 6.0), (2.0, 3.0)],
    "truncated_normal": [(-1.0, 2.0), (-INF, -3.0), (9.0, 9.25), (1.0, 1 + 2**-17), (-INF, -40.0)],
    "poisson": [(0.5,), (9.5,), (10.0,), (345.5,)],
    "binomial": [(12, 0.25), (50, 0.875), (40, 0.5), (1000, 0.75)],
}
VECTORS = {"dirichlet": ([0.3, 1.0, 4.0],), "multivariate_normal": ([1.0, 2.0, 3.0], COV)}
COUNTS = ("poisson", "binomial")


def draw(name, *args, **options):
    return getattr(R, name)(*args, **{"seed": 7} | options)


def by_recipe(name, positions, parameters, keys=None):
    keys = keys or reference_keys(7, name.encode())
    return [getattr(streams, f"reference_{name}")(keys, p, *parameters) for p in positions]


@pytest.mark.thorough(on=("dask", "strict"), wide=True)
@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("name", USUAL)
@pytest.mark.thorough(on="jax", native_kernels=False)
@pytest.mark.usefixtures("native_kernels")
def test_each_cell_follows_the_documented_recipe_for_its_own_parameters(name, wide, backend):
    if wide and not backend.supports("float64"):
        pytest.skip(f"{backend.label} has no float64")
    rows, floats = USUAL[name], "float64" if wide else "float32"
    tensors = [
        backend.tensor([[x] for x in column], "int32" if type(column[0]) is int else floats)
        for column in zip(*rows)
    ]
    with rawt.config(backend="numpy"):  # the parameters say where the result goes
        result = draw(name, (len(rows), 12), *tensors)
    assert_consistent(result, backend)
    assert result.dtype.name == (as_held(backend, "int64") if name in COUNTS else floats)
    for i, (got, row) in enumerate(zip(values(result), rows)):
        expected = by_recipe(name, range(12 * i, 12 * i + 12), row)
        np.testing.assert_allclose(got, expected, rtol=1e-10 if wide else 2e-5)


@pytest.mark.thorough(on=("dask", "strict", "jax", "torch"))
@pytest.mark.parametrize("name", USUAL)
def test_numbers_and_steps_follow_the_documented_recipe(name, backend):
    for row in USUAL[name]:
        expected = by_recipe(name, range(6), row, stepped_keys(7, name.encode(), 3))
        method = getattr(R.Generator(7), name)
        assert_values(method((2, 3), *row, step=3), np.reshape(expected, (2, 3)))


@pytest.mark.thorough(on="jax")
def test_vectors_follow_the_documented_recipe(backend):
    (alpha,), (mean, cov) = VECTORS.values()
    shares = draw("dirichlet", 4, alpha)
    assert shares.dtype.name == "float32"
    assert_values(shares, by_recipe("dirichlet", range(4), [alpha]))
    normals = by_recipe("normal", range(12), [], reference_keys(7, b"multivariate_normal"))
    sizes = np.sqrt(np.diag(cov))
    factor = sizes[:, None] * linalg.sqrtm(cov / np.outer(sizes, sizes))
    expected = np.reshape(normals, (4, 3)) @ factor.T + mean
    assert_values(R.Generator(7).multivariate_normal(4, mean, cov), expected)
    if backend.supports("float64"):
        wide = draw("multivariate_normal", 4, mean, backend.tensor(cov, "float64"))
        assert wide.dtype.name == "float64"
        assert_values(wide, expected, "float32")


def test_streams_are_pinned():
    """These values are a promise to everyone who has stored a seed."""
    assert_values(R.gamma(3, 0.5, 2.0, seed=0), [0.2906667, 0.726772, 0.9627009])
    assert_values(R.beta(3, 0.5, 3.0, seed=1), [0.001479552, 0.2007779, 0.2290188])
    assert_values(R.dirichlet((), [0.5, 1, 2], seed=2), [0.1197386, 0.4017371, 0.4785243])
    assert_values(R.truncated_normal(3, -1, 9, seed=3), [-0.9321473, 1.976103, -0.4759251])
    assert_values(
        R.multivariate_normal((), [0, 0, 1], COV, seed=4), [-1.813453, 0.605333, 3.409353]
    )
    assert_values(R.poisson(4, 3.0, seed=5), [5, 3, 2, 5])
    assert_values(
        R.poisson(4, 1e12, seed=5), [1000001670434, 999999318590, 999999565632, 999999137991]
    )
    assert_values(R.binomial(4, 9, 0.7, seed=6), [8, 7, 5, 7])
    assert_values(R.binomial(4, 900, 0.7, seed=6), [632, 638, 602, 613])


@pytest.mark.rawt_backends("numpy", "dask")
@pytest.mark.parametrize("name", USUAL)
def test_an_element_depends_on_its_position_alone(name, backend):
    import dask

    row, shape = USUAL[name][-1], (7, 3, 3301)
    with dask.config.set({"array.chunk-size": "70kB"}):
        whole = values(draw(name, shape, *row)).ravel()
    places = [0, 16, 2**16, whole.size - 1]
    np.testing.assert_allclose(whole[places], by_recipe(name, places, row), rtol=2e-5)
    for count in (1, 17, 300, 5000):
        with rawt.config(threads=1):
            np.testing.assert_array_equal(values(draw(name, count, *row)), whole[:count])
    assert draw(name, (), *row).item() == whole[0]
    assert values(draw(name, (0, 2), *row)).shape == (0, 2)


@pytest.mark.rawt_backends("dask")
def test_chunked_parameters_stay_lazy_and_give_the_same_values(backend):
    import dask.array as da

    a = np.linspace(0.1, 40, 60).reshape(20, 3)
    for name in ("gamma", "poisson", "dirichlet"):
        shape = (2, 20) if name == "dirichlet" else (2, 20, 3)
        lazy = draw(name, shape, da.from_array(a, chunks=(7, 2)))
        assert_values(lazy, values(draw(name, shape, a, backend="numpy")))
        spoilt = draw(name, shape, da.from_array(a - 1, chunks=(7, 2)))
        with pytest.raises(ValueError, match=f"^{name}: needs"):
            spoilt.to_numpy()


@pytest.mark.thorough
def test_positions_beyond_32_bits_have_their_own_blocks():
    for name in ("beta", "poisson"):
        row, place = USUAL[name][-1], 3 * 2**31 + 5
        huge = draw(name, 2**33, *row, backend="dask")
        assert_values(huge[place : place + 2], by_recipe(name, [place, place + 1], row))


def test_without_llvmlite_the_recipe_is_the_same():
    script = """
import sys; sys.modules["llvmlite"] = None
import rawt
for _ in range(40): rawt.random.normal(9)
print(*rawt.random.beta(70_000, 0.5, 2, seed=7)[-2:].tolist())
print(rawt.random.poisson((), 40, seed=7).item())
"""
    shown = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    expected = by_recipe("beta", [69_998, 69_999], [0.5, 2]) + by_recipe("poisson", [0], [40])
    np.testing.assert_allclose(list(map(float, shown.split())), expected, rtol=2e-5)


def assert_fits(drawn, edges, cdf):
    """Pearson's test of the cells between the edges; rare cells must hold next to nothing."""
    assert not np.isnan(drawn).any()
    edges = np.unique(edges)
    expected = np.diff([0, *map(float, cdf(edges)), 1]) * drawn.size
    seen = np.bincount(np.searchsorted(edges, drawn.ravel()), minlength=len(expected))
    is_rare = expected < 5
    assert stats.poisson.sf(seen[is_rare].sum() - 1, max(expected[is_rare].sum(), 1e-9)) > 1e-4
    misfit = np.sum((seen - expected)[~is_rare] ** 2 / expected[~is_rare])
    assert stats.chi2.sf(misfit, max(np.sum(~is_rare) - 1, 1)) > 1e-4


def between_floats(edges, dtype):
    """Edges that rounding to the dtype carries no value across."""
    held = np.asarray(edges, dtype)
    held = held[np.isfinite(held) & (np.abs(held) > 1e-36)]
    return (held.astype(float) + np.nextafter(held, INF)) / 2


SCORES = np.linspace(-4, 4, 33)
SHARES = special.ndtr(SCORES)


@pytest.fixture(params=["float32", "float64"])
def dtype(request):
    return request.param


@pytest.fixture
def count(thorough):
    return 2_000_000 if thorough else 100_000


@pytest.mark.parametrize("a", [1e-30, 1e-3, 0.1, 0.999, 1, 1.5, 30, 2**13, 2**23, 2**36, 2**50])
def test_gamma_fits(a, dtype, count):
    law, drawn = stats.gamma(a, scale=2), values(draw("gamma", count, a, 2, dtype=dtype))
    edges = [1e-35, *law.ppf(SHARES)] if a < 1e6 else 2 * (a + SCORES * a**0.5)
    cdf = (
        law.cdf if a < 1e6 else lambda x: special.ndtr(np.expm1(np.log(x / 2 / a) / 3) * 3 * a**0.5)
    )
    assert drawn.min() >= 0
    assert_fits(drawn, between_floats(edges, dtype), cdf)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (1e-30, 3e-30),
        (3e-300, 1e-300),
        (1e-3, 2e-3),
        (0.5, 0.5),
        (0.2, 7),
        (2, 5),
        (3, 1e12),
        (2**23, 2**24),
    ],
)
def test_beta_fits(a, b, dtype, count):
    law, drawn = stats.beta(a, b), values(draw("beta", count, a, b, dtype=dtype))
    assert 0 <= drawn.min() < drawn.max() <= 1
    if a < 1e-20:
        return assert_fits(drawn, [1e-30, 0.999], lambda x: [b / (a + b)] * 2)
    edges = between_floats(law.ppf(SHARES), dtype)
    assert_fits(drawn, edges[edges < 0.9999], law.cdf)


@pytest.mark.parametrize(
    "alpha", [[1e-30, 2e-30, 5e-30], [0.01, 0.3, 4], [1e4, 2, 3e5], [0.5, 3e38, 3e38]]
)
def test_dirichlet_fits(alpha, dtype, count):
    drawn = values(draw("dirichlet", count, rawt.asarray(alpha, dtype=dtype)))
    np.testing.assert_allclose(drawn.sum(axis=1), 1, rtol=1e-6)
    if max(alpha) > 1e30:
        return np.testing.assert_allclose(drawn[:, 1:], 0.5, rtol=1e-6)
    for shares, a in zip(drawn.T, alpha):
        law = stats.beta(a, sum(alpha) - a)
        edges = between_floats([0.5] if a < 1e-20 else law.ppf(SHARES), dtype)
        assert_fits(shares, edges[edges < 0.9999], law.cdf)


def exact_truncated_cdf(low, high):
    def cdf(edges):
        with mpmath.workdps(60):
            sign = 1 if low > -high else -1
            first, last, *rest = (mpmath.ncdf(-sign * mpmath.mpf(x)) for x in (low, high, *edges))
            return [(x - first) / (last - first) for x in rest]

    return cdf


BOUNDS = [
    *[(-INF, INF), (-2, 2), (0, INF), (-0.5, 30), (5, 6), (7.96875, INF), (8, 8.125), (-INF, -40)],
    *[(200, INF), (-2**-60, 2**-61), (0, 2**-5.5), (1, 1 + 2**-12), (-30 - 2**-8, -30)],
]  # fmt: skip


@pytest.mark.parametrize(("low", "high"), BOUNDS)
def test_truncated_normal_is_the_quantile_of_its_fraction(low, high, dtype):
    """So it fits. The error allowed is that of a few roundings of the value and of its share."""
    low, high = np.array([low, high], dtype).tolist()
    drawn, key = (
        values(draw("truncated_normal", 40, low, high, dtype=dtype)),
        reference_keys(7, b"truncated_normal")[0],
    )
    assert low <= drawn.min() < drawn.max() <= high
    slack = 8 * np.finfo(dtype).eps * (np.abs(drawn.astype(float)) + min(1, (high - low) * 2**16))
    below, above = (exact_truncated_cdf(low, high)(drawn + x * slack) for x in (-1, 1))
    assert all(below[p] < streams.open_fraction(key, p) < above[p] for p in range(40))


@pytest.mark.parametrize(("low", "high"), [(-1, 2), (-INF, INF), (12, INF), (1, 1 + 2**-12)])
def test_truncated_normal_fits(low, high, dtype, count):
    edges = between_floats(stats.truncnorm.ppf(SHARES[4:-4], low, high), dtype)
    drawn = values(draw("truncated_normal", count, low, high, dtype=dtype))
    assert_fits(drawn, edges, exact_truncated_cdf(low, high))


def test_truncated_normal_at_the_ends_of_the_range(dtype):
    top = float(np.finfo(dtype).max) * 0.99
    for low, high in [(top, INF), (1e20, 2e20), (-top, -top / 2), (1, 1 + 1e-15)]:
        nearest = min(low, high, key=abs)
        np.testing.assert_allclose(
            values(draw("truncated_normal", 9, low, high, dtype=dtype)), nearest, 1e-7
        )
    everywhere = (draw("truncated_normal", 9, -x, x, dtype=dtype) for x in (top, INF))
    assert rawt.equals(*everywhere)


def assert_counts_fit(drawn, law):
    mean, deviation = law.mean(), law.std()
    edges = np.floor([*(mean + SCORES * deviation), *(mean + np.arange(-20, 20))])
    cdf = law.cdf if deviation < 1e4 else lambda k: special.ndtr((k + 0.5 - mean) / deviation)
    assert_fits(drawn, edges, cdf)
    if deviation > 100:  # no digit is lost
        assert stats.chisquare(np.bincount(drawn % 16)).pvalue > 1e-4


LAMS = [1e-4, 0.7, 9.99, 10, 13.25, 300.5, 2**20, 2**30]
TRIALS = [
    (1, 0.5),
    (19, 0.5),
    (20, 0.5),
    (30, 0.9),
    (100, 0.125),
    (2**30, 3e-9),
    (2**30, 2**-24),
    (2**31 - 1, 0.75),
]


@pytest.mark.parametrize("lam", [*LAMS, 1e15, 9e18])
def test_poisson_fits(lam, count):
    assert_counts_fit(values(draw("poisson", count, lam)), stats.poisson(lam))


@pytest.mark.parametrize(
    ("n", "p"), [*TRIALS, (10**18, 2e-18), (10**18, 5e-17), (2**63 - 1, 0.3), (10**13, 1 - 2**-40)]
)
def test_binomial_fits(n, p, count):
    assert_counts_fit(values(draw("binomial", count, n, p)), stats.binom(float(n), p))


def test_counts_fit_where_they_are_worked_out_in_32_bits():
    import jax

    count = 100_000
    poisson = jax.jit(rawt.portable(lambda lam: draw("poisson", count, lam)))
    binomial = jax.jit(rawt.portable(lambda n, p: draw("binomial", count, n, p)))
    with jax.enable_x64(False):
        for lam in LAMS:
            assert_counts_fit(np.asarray(poisson(np.float32(lam))), stats.poisson(lam))
        for n, p in TRIALS:
            assert_counts_fit(np.asarray(binomial(np.int32(n), np.float32(p))), stats.binom(n, p))


def test_certain_counts(backend):
    assert draw("poisson", 3, 0).tolist() == [0, 0, 0]
    n, p = rawt.asarray([0.0, 7.0, 7.0, 1e6]), rawt.asarray([0.5, 0, 1, 1])
    assert draw("binomial", 4, n, p).tolist() == [0, 0, 7, 10**6]
    assert draw("binomial", 1, rawt.asarray([3], dtype=as_held(backend, "uint64")), 1).tolist() == [
        3
    ]
    assert draw("binomial", 2, 255.0, 1, dtype="uint8").tolist() == [255, 255]


def test_multivariate_normal_fits_in_batches_and_at_any_scale(dtype, count):
    sizes = np.array([1e-12, 1, 1e12])
    covs = np.stack([COV, COV * np.outer(sizes, sizes)]).astype(dtype)
    means = np.stack([np.ones(3), sizes]).astype(dtype)
    drawn = values(draw("multivariate_normal", (count, 2), means, covs, dtype=dtype))
    for vectors in (drawn[:, 0], drawn[:, 1] / sizes):
        white = linalg.solve_triangular(linalg.cholesky(COV).T, (vectors - 1).T, lower=True)
        assert_fits(white, SCORES, special.ndtr)
        assert_fits(np.sum(white**2, axis=0), stats.chi2(3).ppf(SHARES), stats.chi2(3).cdf)


def test_a_singular_cov_keeps_the_vectors_in_its_range(backend):
    mixing = np.random.default_rng(0).normal(size=(5, 2)) * [[1], [30], [0], [1], [0.1]]
    cov = (mixing @ mixing.T).astype("float32")
    drawn = values(draw("multivariate_normal", 4000, [0] * 5, backend.tensor(cov, "float32")))
    assert_values(drawn, values(draw("multivariate_normal", 4000, [0] * 5, cov, backend="numpy")))
    sources = np.linalg.lstsq(mixing, drawn.T)[0]
    np.testing.assert_allclose(mixing @ sources, drawn.T, atol=1e-4)
    np.testing.assert_allclose(np.cov(sources), np.eye(2), atol=0.08)
    assert not drawn[:, 2].any()


def test_a_cov_that_is_semidefinite_only_to_rounding_is_taken():
    """A Gaussian process at its own data, and beside it."""
    x = np.array([0, 1, 2, 0, 1, 2, 0.5, 4])
    prior = np.exp(-((x - x[:, None]) ** 2))
    cov = prior[3:, 3:] - prior[3:, :3] @ np.linalg.inv(prior[:3, :3]) @ prior[:3, 3:]
    drawn = values(draw("multivariate_normal", 20_000, np.zeros(5), cov))
    np.testing.assert_allclose(np.cov(drawn.T), cov, rtol=0.05, atol=0.01)
    assert np.abs(drawn[:, :3]).max() < 1e-6


def test_dtypes_and_namespaces():
    assert rawt.namespace("torch").random.gamma(2, 1.0, seed=7).backend == "torch"
    assert draw("poisson", 2, 3.0, like=rawt.zeros(1)).dtype.name == "float32"
    assert draw("gamma", 2, rawt.asarray([1, 2])).dtype.name == "float32"
    for name, row in {"beta": (2.0, 3.0), **VECTORS}.items():
        assert draw(name, 5, *row, dtype="float16").equals(draw(name, 5, *row).astype("float16"))


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        *[("gamma", row) for row in [(0.0, 1.0), (INF, 1.0), (math.nan, 1.0), (1.0, -1.0)]],
        *[("beta", row) for row in [(-1.0, 1.0), (1.0, 0.0), (1.0, INF)]],
        *[("truncated_normal", row) for row in [(1.0, 1.0), (INF, INF), (math.nan, 1.0)]],
        *[("poisson", row) for row in [(-1.0,), (1e19,), (math.nan,)]],
        *[
            ("binomial", row)
            for row in [(-1, 0.5), (2.5, 0.5), (3, 1.5), (3, math.nan), (INF, 0.5)]
        ],
    ],
)
def test_a_parameter_outside_its_domain_is_refused_and_never_hangs(name, parameters):
    generator, tensors = R.Generator(7), [np.full(2, x) for x in parameters]
    for given in (parameters, tensors):
        with pytest.raises(ValueError, match=f"^{name}: needs"):
            getattr(generator, name)(2, *given)
    assert generator.uniform(1).equals(R.uniform(1, seed=7))
    with rawt.config(check_values=False):
        assert draw(name, 2, *tensors).shape == (2,)


@pytest.mark.parametrize(
    ("name", "parameters", "options", "error", "words"),
    [
        ("gamma", [1.0], {"dtype": "int32"}, rawt.DTypeError, "dtype"),
        ("gamma", [np.ones(3)], {}, rawt.ShapeError, "gamma's a"),
        ("poisson", [200.0], {"dtype": "uint8"}, ValueError, "fit their dtype"),
        ("poisson", [1.0], {"dtype": "bool"}, rawt.DTypeError, "dtype"),
        ("binomial", [256, 0.5], {"dtype": "uint8"}, ValueError, "0 to 255"),
        ("dirichlet", [[1, 0]], {}, ValueError, "alpha > 0"),
        ("dirichlet", [[]], {}, rawt.ShapeError, "alpha"),
        ("dirichlet", [np.ones((3, 2))], {}, rawt.ShapeError, "alpha"),
        ("multivariate_normal", [[0, 0], np.eye(3)], {}, rawt.ShapeError, "cov"),
        ("multivariate_normal", [[0, INF], np.eye(2)], {}, ValueError, "finite mean"),
        ("multivariate_normal", [[0], [[math.nan]]], {}, ValueError, "finite cov"),
        ("multivariate_normal", [[0], [[-1]]], {}, ValueError, "semidefinite"),
        ("multivariate_normal", [[0, 0], [[1, 2], [2, 1]]], {}, ValueError, "semidefinite"),
        ("multivariate_normal", [[0, 0], [[1, 0.5], [0, 1]]], {}, ValueError, "symmetric"),
    ],
)
def test_other_bad_arguments(name, parameters, options, error, words):
    with pytest.raises(error, match=words) as caught:
        draw(name, 2, *parameters, **options)
    assert str(caught.value).startswith(name)


def test_what_32_bits_cannot_hold_is_refused_where_there_are_no_more():
    import jax

    with jax.enable_x64(False):
        for name, *parameters in [("beta", 1e-300, 1), ("poisson", 3e9), ("binomial", 2**31, 0.5)]:
            with pytest.raises(ValueError, match=f"^{name}:"):
                draw(name, 2, *parameters, backend="jax")
