"""Totals, means and bins that 32 bits, or a running sum, could get wrong."""

import jax
import numpy as np
import pytest
import torch
from support import assert_values

import rawt

P = rawt.portable
TIMES = 1_700_000_000 + np.arange(0, 100, 10, dtype=np.int32)
BIG = np.full(3, 2**30, np.int32)
TOO_LARGE = {
    "sum": (np.full((4000, 5000), 255, np.uint8), rawt.sum, np.sum),
    "negative": (-BIG, rawt.sum, np.sum),
    "nansum": (BIG, rawt.nansum, np.nansum),
    "cumulative_sum": (np.int32([2**30, 2**30, -(2**30)]), rawt.cumulative_sum, np.cumsum),
    "prod": (np.full(4, 256, np.int16), rawt.prod, np.prod),
    "cumulative_prod": (np.int32([2**16, 2**16, 0]), rawt.cumulative_prod, np.cumprod),
    "trace": (np.diag(BIG), rawt.linalg.trace, np.trace),
    "weights": (BIG, lambda w: rawt.histogram(w * 0, 1, weights=w)[0], lambda w: [3 * 2**30]),
}


@pytest.mark.parametrize("name", TOO_LARGE)
@pytest.mark.rawt_backends(skip=["dask", "strict"])
def test_a_total_is_right_or_raises(name, backend):
    host, total, oracle = TOO_LARGE[name]
    x = backend.array(host)
    if backend.supports("int64"):
        assert total(x).tolist() == np.asarray(oracle(host)).tolist()
        return
    with pytest.raises(OverflowError):
        total(x)
    with pytest.raises((RuntimeError, ValueError), match="does not fit"):
        jax.jit(P(total))(x).block_until_ready()


def test_totals_that_fit_32_bits_pass():
    def of(op, values, dtype="int32", **options):
        return op(jax.numpy.asarray(values, dtype), **options).tolist()

    assert of(rawt.sum, [2**31 - 1, 2**31 - 1, -(2**31), 1]) == 2**31 - 1
    assert of(rawt.sum, [-(2**30)] * 2) == -(2**31)
    assert of(rawt.sum, [2**31, 2**31 - 1], "uint32") == 2**32 - 1
    assert of(rawt.prod, [2**30] * 6 + [0]) == 0
    assert rawt.sum(jax.numpy.asarray(BIG), dtype="int32").item() == -(2**30)  # as was asked
    assert "rawt_check" not in str(jax.make_jaxpr(P(rawt.sum))(np.zeros((1080, 1920), np.uint8)))


def test_a_sum_over_many_short_axes_is_accurate(backend):
    host = np.full((3,) * 12, 0.1, "f")
    for axes in (None, tuple(range(1, 12)), (0, *range(2, 11))):
        assert_values(rawt.sum(backend.array(host), axis=axes), host.sum(axes, float))


@pytest.mark.parametrize("weight", [1, np.inf])
def test_a_running_product_has_pytorchs_gradient_beside_zeros(weight):
    host = np.float32([[np.inf, 0, 2, 1], [2, 0, np.inf, 3], [0, 0, 3, np.inf], [2, 0, 3, 0]])
    x, weights = torch.tensor(host, requires_grad=True), np.full_like(host, weight)
    x.cumprod(1).backward(torch.tensor(weights))
    (found,) = jax.vjp(P(lambda x: x.cumulative_prod(axis=1)), jax.numpy.asarray(host))[1](weights)
    is_set = ~x.grad.isnan().numpy()
    np.testing.assert_array_equal(np.asarray(found)[is_set], x.grad.numpy()[is_set])


def test_a_running_product_has_second_derivatives_at_zero():
    found = jax.hessian(P(lambda x: x.cumulative_prod().sum()))(jax.numpy.asarray([2.0, 0, 3]))
    assert found.tolist() == [[0, 4, 0], [4, 0, 2], [0, 2, 0]]


def test_a_transfer_that_does_not_fit_raises():
    for host in (np.array([2**31]), np.array([1e39]), np.array([1e39j])):
        with pytest.raises(OverflowError, match="to_backend"):
            rawt.wrap(host).to_backend("jax")
    assert rawt.wrap(np.array([np.inf, 1.0])).to_backend("jax").tolist() == [np.inf, 1]


def test_many_values_added_to_one_element_do_not_drift(backend, thorough):
    count = 10**6 if thorough or backend.name != "array_api_strict" else 10**5
    indices, tenths = map(backend.array, (np.full(count, 7, np.int32), np.full(count, 0.1, "f")))
    results = [rawt.scatter(tenths, indices, count, reduce="add")]
    target = rawt.zeros(4 * count, like=tenths)
    results.append(target.scatter_into_(indices, tenths, reduce="add"))
    if backend.name == "jax":
        results.append(jax.jit(P(lambda x, i: x.scatter(i, count, reduce="add")))(tenths, indices))
    for result in results:
        assert_values(rawt.asarray(result)[6:9], [0, count / 10, 0])


def test_crowded_lanes_on_jax_keep_infinities_and_gradients():
    rng = np.random.default_rng(0)
    base, values = rng.random((2, 4, 3), "f"), rng.random((2, 700, 3), "f")
    indices, values[0, 5, 1] = rng.integers(0, 3, values.shape), np.inf
    add = P(lambda base, values: base.scatter_into(places, values, axis=1, reduce="add"))
    places = jax.numpy.asarray(indices)
    result, pull_back = jax.vjp(add, jax.numpy.asarray(base), jax.numpy.asarray(values))
    own = (
        torch.tensor(base)
        .double()
        .scatter_add(1, torch.tensor(indices), torch.tensor(values).double())
    )
    assert_values(np.asarray(result), own.numpy())
    assert_values(np.asarray(pull_back(base)[1]), np.take_along_axis(base, indices, 1))


CONSTANTS = [
    ("float32", 54321.7),
    ("float64", 0.1),
    ("complex64", 0.1 + 54321.7j),
    ("int16", 32767),
]


@pytest.mark.parametrize(("dtype", "value"), CONSTANTS)
@pytest.mark.parametrize("shape", [(7, 3, 15), (701, 3, 333)])
def test_the_mean_of_a_constant_is_that_constant(dtype, value, shape, backend, thorough):
    if backend.name == "jax" and not (thorough or (dtype, shape[0]) == ("float32", 7)):
        pytest.skip("JAX takes a sample")
    if not backend.supports(dtype):
        pytest.skip("it has no float64")
    host = np.full(shape, value, dtype)
    host[:, 1] = np.arange(shape[-1])  # a lane that varies
    holed, expected = host.copy(), [host[0, 0, 0], (shape[-1] - 1) / 2, host[0, 0, 0]]
    if host.dtype.kind != "i":
        holed[:3] = np.nan

    def means(x, y):
        return x.mean(axis=(0, 2)), y.nanmean((0, 2)), x[:, 0].mean()

    ways = [P(means)]
    if backend.name == "jax":
        ways.append(jax.jit(P(means)))
    elif backend.name == "torch":
        ways.append(lambda *x: [y[0] for y in torch.vmap(P(means))(*[y[None] for y in x])])
    for way in ways:
        *lanes, whole = map(rawt.wrap, way(backend.array(host), backend.array(holed)))
        assert whole.item() == expected[0]
        for result in lanes:
            assert result.tolist()[::2] == expected[::2]
            assert_values(result, expected)


def test_a_constant_batch_is_normalised_to_zero(backend):
    def normalised(x):
        x = x * 1.1  # which a compiler may fuse into what follows
        return x.batch_norm(x.mean(axis=(0, 2)), x.var(axis=(0, 2)))

    x = backend.array(np.full((7, 2, 15), 54321.7, "f"))
    for way in [P(normalised), *[jax.jit(P(normalised))] * (backend.name == "jax")]:
        assert not rawt.wrap(way(x)).any()


def test_the_mean_of_a_constant_has_the_usual_gradient():
    for grad, array in [(jax.grad, jax.numpy.asarray), (torch.func.grad, torch.tensor)]:
        for mean in (rawt.mean, rawt.nanmean):
            assert_values(
                np.asarray(grad(P(mean))(array(np.full(50, 0.1)))), np.full(50, 0.02), "float32"
            )


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_equal_weights_give_the_unweighted_quantile(dtype, backend):
    if not backend.supports(dtype):
        pytest.skip("it has no float64")
    levels = [0, 0.1, 0.25, 0.5, 0.75, 1]
    weighed = P(lambda x, w: x.quantile(levels, method="inverted_cdf", weights=w))
    for way in [weighed, *[jax.jit(weighed)] * (backend.name == "jax")]:
        for weight in (0.01, 0.1, 1 / 3):
            weights = backend.array(np.full(100, weight, dtype))
            for host in (np.repeat([0, 1000], 50), np.arange(100)):
                found = rawt.wrap(way(backend.array(host.astype(dtype)), weights))
                assert found.tolist() == host[[0, 9, 24, 49, 74, 99]].tolist()


@pytest.mark.parametrize("method", ["lower", "higher", "inverted_cdf"])
def test_a_traced_nanquantile_picks_numpys_element(method):
    host, levels = np.tile(np.arange(101, dtype="f"), (100, 1)), np.arange(101) / 100
    host[np.triu_indices(100, 1, 101)] = np.nan
    found = jax.jit(P(lambda x: x.nanquantile(levels, 1, method=method)))(host)
    np.testing.assert_array_equal(found, np.nanquantile(host, levels, 1, method=method))


def assert_agree(histogram, host):
    counts, edges = (rawt.asarray(part).to_numpy() for part in histogram)
    assert (np.diff(edges.astype(float)) > 0).all()
    assert counts.tolist() == np.histogram(host.astype(float), edges.astype(float))[0].tolist()
    assert counts.sum() == host.size


def test_the_edges_of_timestamps_are_distinct_or_it_raises(backend):
    times = backend.array(TIMES)
    if backend.supports("float64"):
        counts, edges = rawt.histogram(times, 3)
        assert (counts.tolist(), edges.tolist()) == ([3, 3, 4], np.histogram(TIMES, 3)[1].tolist())
    with rawt.config(default_float=rawt.float32), pytest.raises(ValueError, match="bins apart"):
        rawt.histogram(times, 3).counts.tolist()


@pytest.mark.parametrize(
    "host",
    [
        1_700_000_001 + np.arange(3000, dtype=np.int32),
        np.arange(-(2**31), -(2**31) + 3000, dtype=np.int32),
        np.linspace(100, 130, 481).astype(np.float16),
        np.arange(22, dtype=np.uint8),
    ],
    ids=["offset", "least", "half", "narrow"],
)
def test_counts_agree_with_the_edges(host, backend):
    if not backend.supports(host.dtype.name):
        pytest.skip("it has no halves")
    ends = host[0].item(), host[-1].item()
    both = P(lambda x: (x.histogram(7), x.histogram(7, ends)))
    with rawt.config(default_float=rawt.float32):
        for way in [both, *[jax.jit(both)] * (backend.name == "jax")]:
            for histogram in way(backend.array(host)):
                assert_agree(histogram, host)


def test_traced_timestamps_fall_between_given_edges_or_it_raises():
    edges = [1_700_000_000, 1_700_000_025, 1_700_000_090]
    assert jax.jit(P(lambda x: x.histogram(edges)[0]))(TIMES).tolist() == [3, 7]
    with pytest.raises(ValueError, match="give them as ints"):
        jax.jit(P(lambda x: x.histogram([edge + 0.5 for edge in edges])))(TIMES)


def test_timestamps_are_interpolated(backend):
    heights, knots = np.float32([0, 1, 5]), TIMES[[0, 4, 9]]

    def found(x, knots, heights):
        halves = (TIMES + 0.5).tolist()
        listed = x.interp(TIMES[[0, 4, 9]].tolist(), heights)
        return x.interp(knots, heights), listed, rawt.interp(halves, knots, heights)

    for way in [P(found), *[jax.jit(P(found))] * (backend.name == "jax")]:
        results = way(*map(backend.array, (TIMES, knots, heights)))
        for result, points in zip(results, (TIMES, TIMES, TIMES + 0.5)):
            assert_values(rawt.wrap(result), np.interp(points, knots, heights))


def test_the_middle_of_timestamps_is_right_to_its_dtype(backend):
    host = TIMES[0] + np.arange(5000, dtype=np.int32) ** 2 // 100
    t = rawt.wrap(backend.array(host))
    for result, expected in [(t.mean(), host.mean()), (t.median(), np.median(host))]:
        assert abs(result.item() - expected) <= np.spacing(result.dtype.type(expected))
    assert t.quantile(0.3, method="lower").item() == np.quantile(host, 0.3, method="lower")
