"""`histogram` and `interp`, against NumPy."""

import jax
import numpy as np
import pytest
import torch
from support import assert_tensor, assert_values

import rawt

rng = np.random.default_rng(0)
nan, inf = np.nan, np.inf


@pytest.mark.rawt_backends(skip=["jax-x64"])
@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "uint8"])
def test_values_on_the_edges_fall_as_in_numpy(dtype, backend, native_kernels):
    if not backend.supports(dtype):
        pytest.skip(f"no {dtype}")
    x = (rng.integers(0, 31, 2000) / (10 if "float" in dtype else 1)).astype(dtype)
    weights = rng.random(x.shape).astype(np.float32)
    for bins, bounds in [(30, None), (9, None), (7, (0.1, 2.2)), (10, (1, 2))]:
        counts, edges = backend.tensor(x).histogram(bins, bounds)
        expected = np.histogram(x, bins, bounds)
        assert_tensor(counts, expected[0], "int64", backend)
        assert_values(edges, expected[1])
        totals = backend.tensor(x).histogram(bins, bounds, weights=backend.tensor(weights))
        assert_values(
            totals.counts, np.histogram(x, bins, bounds, weights=weights.astype(float))[0]
        )


@pytest.mark.parametrize("copies", [1, 200])
def test_given_edges(copies, backend, native_kernels):
    x = np.tile(np.float32([-inf, 0, 1, 1, 2.5, 4, 5, nan, inf]), copies)
    for edges in ([0, 1, 1, 4], [-inf, 1, inf], [4, 4]):
        expected = np.histogram(x[~np.isnan(x)], edges)[0]
        for bins in (edges, np.float32(edges), backend.tensor(edges, "float32")):
            assert backend.tensor(x).histogram(bins).counts.tolist() == expected.tolist()
            ones = rawt.ones(x.shape)
            assert (
                backend.tensor(x).histogram(bins, weights=ones).counts.tolist() == expected.tolist()
            )


def test_odd_ranges(backend):
    for cells, bins, counts, edges in [
        ([], 2, [0, 0], [0, 0.5, 1]),
        ([3, 3], 2, [0, 2], [2.5, 3, 3.5]),
        (7, 1, [1], [6.5, 7.5]),
        ([-3e38, 1, 3e38], 2, [1, 2], [-3e38, 0, 3e38]),
    ]:
        found = backend.tensor(cells, "float32").histogram(bins)
        assert_tensor(found.counts, counts, "int64", backend)
        assert_tensor(found.edges, edges, "float32", backend)
    t = rawt.arange(5.0)
    assert t.histogram(2, (t.min(), 8)).counts.tolist() == [4, 1]
    assert (
        rawt.arange(256).astype("uint8").histogram(range(0, 257, 128)).counts.tolist() == [128] * 2
    )


def test_cells_and_edges_are_compared_before_either_is_rounded(backend):
    for cells, dtype, bins in [
        ([0.7], "float32", [0, 0.7, 1]),
        ([1_700_000_000 + n for n in (0, 255, 256, 512)], "int32", 2),
    ]:
        expected = np.histogram(np.array(cells, dtype), bins)[0]
        assert backend.tensor(cells, dtype).histogram(bins).counts.tolist() == expected.tolist()


def test_a_huge_weight_costs_the_other_bins_nothing(backend, native_kernels):
    x, weights = np.arange(1000, dtype=np.float32), np.ones(1000, np.float32)
    weights[0], weights[-1] = 1e30, nan
    counts = backend.tensor(x).histogram(4, weights=backend.tensor(weights)).counts
    np.testing.assert_allclose(counts.to_numpy(), [1e30, 250, 250, nan], rtol=1e-6)


def test_gradients_reach_the_weights():
    x, scores = torch.tensor([0.0, 1.0, 3.0, 4.0]), torch.tensor([2.0, 5.0])
    weights = torch.ones(4, requires_grad=True)
    (rawt.histogram(x, 2, weights=weights).counts.unwrap() @ scores).backward()
    assert weights.grad.tolist() == [2, 2, 5, 5]


def test_a_traced_range():
    count = jax.jit(rawt.portable(lambda x, high: x.histogram(2, (0, high)).counts))
    assert count(jax.numpy.arange(5.0), 8.0).tolist() == [4, 1]


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda t: t.histogram(0), ValueError, "bins must be at least 1"),
        (lambda t: t.histogram("auto"), ValueError, "pass a count"),
        (lambda t: t.histogram([1]), rawt.ShapeError, "two or more edges"),
        (lambda t: t.histogram([2, 1]), ValueError, "must ascend"),
        (lambda t: t.histogram(-t), ValueError, "must ascend"),
        (lambda t: t.histogram(2, (3, 1)), ValueError, "low end first"),
        (lambda t: t.histogram(2, (0, inf)), ValueError, "finite"),
        (lambda t: (t + 1e8).histogram(), ValueError, "cannot tell 10 bins apart"),
        (lambda t: t.histogram(2, (None, 3)), ValueError, "each end of range"),
        (lambda t: t.histogram(2, 3), ValueError, "a pair"),
        (lambda t: (t * nan).histogram(), ValueError, "pass range"),
        (lambda t: t.histogram(weights=t[1:]), rawt.ShapeError, r"\(2,\).*\(3,\)"),
        (lambda t: t.interp(-t, t), ValueError, "xp must ascend"),
        (lambda t: t.interp(t, t[1:]), rawt.ShapeError, r"\(3,\).*\(2,\)"),
        (lambda t: t.interp([], []), rawt.ShapeError, "1 or more"),
        (lambda t: t.interp(t, t, t), rawt.ShapeError, "one number"),
        (lambda t: t.interp(t * 1j, t), rawt.DTypeError, "xp is complex"),
    ],
)
def test_bad_arguments(call, error, text, backend):
    with pytest.raises(error, match=f"^(histogram|interp): .*{text}"):
        result = call(rawt.arange(3.0))
        (result[0] if isinstance(result, tuple) else result).tolist()


@pytest.mark.parametrize(
    ("knots", "values"),
    [
        ([0, 1, 1, 3], [5, 6, 9, 1]),
        ([0, 1, 2, 3], [1, inf, inf, -inf]),
        ([0, 1, 2, 3], [1, 2, nan, 4]),
        ([-inf, 0, 2, inf], [1, 2, 3, 4]),
        ([0, 1, 2, 3], [1j, 2, 3 - 1j, 0]),
    ],
)
def test_interp_at_knots_jumps_and_infinities(knots, values, backend, native_kernels):
    x = np.float32([-inf, -1, 0, 0.25, 1, 1.5, 2, 2.75, 3, 9, inf, nan])
    for ends in ((), (-7, 8)):
        got = backend.tensor(x).interp(knots, values, *ends)
        assert_values(got, np.interp(x, knots, values, *ends))


def test_interp_keeps_what_a_narrow_float_would_lose(backend, native_kernels):
    times = backend.tensor([2_000_000_000, 2_000_000_004], "int32")
    assert_tensor(rawt.interp(times[0] + 1, times, [0, 8]), 2, "float64", backend)
    huge = backend.tensor([-3e38, 3e38], "float32")
    assert_values(rawt.interp(1.5e38, huge, huge), np.array(1.5e38))
    assert_tensor(
        backend.tensor([nan, 0, 5], "float32").interp([1], [4]), [nan, 4, 4], "float32", backend
    )


TIME = 1_700_000_000


@pytest.mark.parametrize("is_traced", [True, False])
@pytest.mark.parametrize(
    ("x", "knots"),
    [
        (np.int32([TIME + 5, TIME + 15, TIME + 129, -1]), np.float32([0, TIME, TIME + 128])),
        (np.float32([TIME, TIME + 128, np.nan, -np.inf]), np.int32([0, TIME - 10, TIME + 10])),
        (np.uint32([2**32 - 1, 2**32 - 100, 0]), np.float32([1, 2**32 - 256, 2**32])),
        (np.int32([2**31 - 1, -(2**31), TIME + 1]), [-np.inf, TIME + 0.5, TIME + 2.5]),
        (np.int32([TIME - 1, TIME, TIME + 1, TIME + 2]), [TIME + 0.0, TIME + 0.0, TIME + 1.5]),
        (np.float32([1, 1 + 2**-23, np.inf]), [-5.0, 1 - 1e-9, 1 + 3e-9]),
    ],
)
def test_interp_keeps_the_digits_of_distant_knots_without_float64(x, knots, is_traced):
    def look_up(x, *given):
        return rawt.interp(x, given[0] if given else knots, [0.0, 10, 30], -1, -2)

    f = jax.jit(rawt.portable(look_up)) if is_traced else rawt.portable(look_up)
    arrays = [jax.numpy.asarray(a) for a in (x, knots) if isinstance(a, np.ndarray)]
    np.testing.assert_allclose(f(*arrays), np.interp(x, knots, [0.0, 10, 30], -1, -2), 1e-6)
