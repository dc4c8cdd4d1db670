"""Which float a result has when no operand supplies one, and that no digits go on the way."""

import operator
from dataclasses import dataclass
from fractions import Fraction
from itertools import product
from math import inf, nan
from types import SimpleNamespace

import jax
import numpy as np
import pytest
import scipy.stats
import sklearn
import sklearn.metrics
import xarray
from support import as_held, assert_tensor, values

import rawt

STAMPS = 1_700_000_000 + np.arange(0, 100, 10)
COMPARISONS = [getattr(operator, name) for name in "eq ne lt le gt ge".split()]


def stamps(backend):
    return backend.tensor(STAMPS, as_held(backend, "int64"))


@pytest.mark.parametrize(
    ("dtype", "floating"),
    [("bool", "float32"), ("int16", "float32"), ("int32", "float64"), ("uint32", "float64")],
)
def test_integers_become_a_float_of_their_width(backend, dtype, floating):
    t, wanted = backend.tensor([1, 1], dtype), as_held(backend, floating)
    results = [t / t, t * 0.5, t.mean(), t.exp(), t.var(), rawt.linalg.vector_norm(t)]
    assert {result.dtype.name for result in results} == {wanted}
    assert rawt.result_type(t, 1, 0.5) == wanted
    assert (t * rawt.ones(2)).dtype == rawt.float32
    with rawt.config(default_float=rawt.float32):
        assert (t * 0.5).dtype == (t / t).dtype == rawt.float32
        with rawt.config(default_float="auto"):
            assert (t * 0.5).dtype == wanted


def test_python_numbers_alone_stay_float32(backend):
    flags = backend.tensor([True])
    made = [rawt.asarray([1, 0.5]), rawt.zeros(1), rawt.where(flags, 1, 0.5), rawt.arange(1, 2.5)]
    assert {t.dtype for t in made} == {rawt.float32}
    assert rawt.asarray([1, 2j]).dtype == rawt.complex64


def test_a_namespace_chooses_float64(backend, xp):
    small, wanted = backend.tensor([1, 2], "uint8"), as_held(backend, "float64")
    made = [xp.asarray(0.0), xp.ones(1), xp.mean(small), xp.where(xp.ones(1), 0.1, 0.2)]
    made += [xp.linalg.vector_norm(small), xp.fft.fftfreq(2), xp.linspace(0, 1, 2)]
    assert {t.dtype.name for t in made} == {wanted}
    assert xp.__array_namespace_info__().default_dtypes()["real floating"] == wanted
    assert xp.random.normal(2, seed=1).equals(rawt.random.normal(2, seed=1, backend=backend.name))
    with rawt.config(default_float=rawt.float32):
        assert xp.ones(1).dtype == xp.mean(small).dtype == rawt.float32


@pytest.mark.parametrize("transform", [rawt.portable, rawt.fuse])
@pytest.mark.parametrize(
    ("dtype", "setting", "wanted"),
    [
        ("float64", None, "float64"),
        ("complex128", None, "float64"),
        ("float64", "float32", "float64"),
        ("float32", "float64", "float64"),
        ("float32", None, "float32"),
        ("float16", None, "float32"),
    ],
)
def test_a_transform_takes_the_float_of_its_arguments(backend, transform, dtype, setting, wanted):
    if not (backend.supports(dtype) and backend.supports(wanted)):
        pytest.skip(f"{backend.label} lacks a dtype")

    def function(x, counts):
        xp = counts.__array_namespace__()
        return rawt.where(x != 0, 0.1, 0.2), counts / 10, xp.divide(counts, 10)

    with rawt.config(default_float=setting):
        results = transform(function)(backend.tensor([1], dtype), backend.tensor([1], "int32"))
    for result in results:
        assert_tensor(result, [0.1], wanted, backend)


def test_a_portable_function_draws_the_same_for_any_float():
    draw = rawt.portable(lambda x: rawt.random.uniform(3, seed=0))
    np.testing.assert_array_equal(draw(np.ones(1)), draw(np.ones(1, "f4")), strict=True)


@pytest.mark.rawt_backends("numpy", "torch")
@pytest.mark.parametrize("host", [STAMPS, STAMPS.astype("int32"), STAMPS + 0.1, STAMPS % 251])
def test_other_libraries_get_numpys_digits(backend, host):
    host = host.astype("uint8") if host.max() < 256 else host
    t, close = backend.tensor(host), {"rtol": 1e-12}
    with sklearn.config_context(array_api_dispatch=True):
        assert sklearn.metrics.mean_squared_error(t, t + 3) == pytest.approx(9, 1e-12)
    for function in (
        lambda x: scipy.stats.ttest_ind(x, x + 3).pvalue,
        scipy.stats.zscore,
        scipy.stats.gmean,
        lambda x: xarray.DataArray(x).mean().data,
        lambda x: xarray.DataArray(x).std().data,
        lambda x: xarray.DataArray(x).median().data,
        lambda x: xarray.DataArray(x).where(xarray.DataArray(x > x[0])).data,
        lambda x: xarray.DataArray(x).where(xarray.DataArray(x > x[0]), 0.2).data,
        lambda x: xarray.DataArray(x).fillna(0.0).data,
        lambda x: xarray.DataArray(x).sum(skipna=True, min_count=1).data,
        lambda x: xarray.DataArray(x).clip(100.3, 1700000050.5).data,
    ):
        expected = function(host if host.dtype != "uint8" else host.astype(float))
        np.testing.assert_allclose(values(function(t)), expected, **close)


def test_a_float_cancels_an_offset_before_float32_rounds(backend):
    t = stamps(backend)
    with rawt.config(default_float=rawt.float32):
        for work in (
            lambda x: x - 1700000000.5,
            lambda x: 1700000050.0 - x,
            lambda x: -1.7e9 + x,
            lambda x: x % 60.0,
            lambda x: x // 1700000010.0,
            lambda x: x + inf,
            lambda x: x - 1e30,
        ):
            assert_tensor(work(t), work(STAMPS), "float32", backend)
    close = t.isclose(1700000005.5, rtol=0, atol=5)
    assert close.tolist() == np.isclose(STAMPS, 1700000005.5, rtol=0, atol=5).tolist()


def test_a_numpy_number_is_not_rounded_before_it_meets_integers(backend):
    t, number = stamps(backend), np.array(1700000010.0)
    assert (t - number).tolist() == (STAMPS - number).tolist()
    assert (number - t).tolist() == (number - STAMPS).tolist()
    assert rawt.isin(t, number).tolist() == np.isin(STAMPS, number).tolist()
    assert rawt.isin(number, t).item()
    assert rawt.searchsorted(t, np.array(number + 5)).item() == 2


@pytest.mark.parametrize("number", [-1, 44, 100, 300])
def test_an_int_that_does_not_fit_is_sought_exactly(backend, number):
    host = np.uint8([0, 44, 200, 255])

    def search(t, n):
        sides = [rawt.searchsorted(t, n, side=side) for side in ("left", "right")]
        return *sides, rawt.isin(n, t), rawt.isin(t, n)

    wide = host.astype(int)
    expected = [np.searchsorted(wide, number, side) for side in ("left", "right")]
    expected += [number in wide, (wide == number).tolist()]
    calls = [(search, number), (search, np.array(number))]
    if backend.name == "jax":
        calls.append((jax.jit(rawt.portable(search)), number))
    for function, sought in calls:
        assert [x.tolist() for x in function(backend.array(host), sought)] == expected


def test_distances_between_integers_and_floats_are_exact(backend):
    offset = 2**62 if backend.supports("int64") else 2**30
    t = backend.tensor(offset + np.array([0, 1, 20, -30]), as_held(backend, "int64"))
    floats = backend.tensor([offset] * 4, "float32")
    for pair in ((t, floats), (floats, t)):
        assert rawt.isclose(*pair, rtol=0, atol=1).tolist() == [True, True, False, False]
        assert rawt.max_difference(*pair) == 30
    unsigned = (t * 0 + offset).astype(as_held(backend, "uint64"))
    for other in (unsigned, float(offset), np.array(float(offset))):
        assert rawt.isclose(t, other, rtol=0, atol=1).tolist() == [True, True, False, False]
    assert (rawt.max_difference(t, unsigned), rawt.max_difference(-t[:1], unsigned[:1])) == (
        30,
        2 * offset,
    )
    assert rawt.max_difference(t[:1] - 1 + t[:1], floats[:1] * 2) == 1
    assert rawt.isclose(t * 0, floats * 0, rtol=inf).all()
    assert rawt.interp(t[1:2], [offset - 1, offset + 3], [0, 1]).item() == 0.5
    assert rawt.interp(offset + 5, t[::2], [0, 1]).item() == 0.25
    others = backend.tensor([inf, nan, -inf, 0.5], "float32")
    assert not rawt.isclose(t, others, rtol=0.5).any()
    assert rawt.max_difference(t[:1], others[:1]) == inf
    knots, heights = t[::2], backend.tensor([0, 100], "float32")
    assert rawt.interp(t, knots, heights).tolist() == pytest.approx([0, 5, 100, 0])


def test_integer_knots_may_lie_far_apart(backend):
    far, dtype = (2**62, "int64") if backend.supports("int64") else (2**30, "int32")
    knots = backend.array([-far, 0, far, far + 4, far + 4, far + 6], dtype)
    points = backend.array([-far - 1, -far, far // 2, far + 1, far + 4, far + 6, far + 7], dtype)
    look_up = rawt.portable(lambda x, xp: rawt.interp(x, xp, [1, 0, 2, 6, 8, 9], -1, -2))
    for function in [look_up, jax.jit(look_up)] if backend.name == "jax" else [look_up]:
        assert rawt.wrap(function(points, knots)).tolist() == [-1, 1, 1, 3, 8, 9, -2]


def test_given_edges_stay_distinct_or_raise(backend):
    edges = np.array([1.7e9, 1700000015.0, 1700000040.0])
    for bins in (edges, edges.tolist()):
        if backend.supports("float64"):
            found = stamps(backend).histogram(bins)
            assert (found.counts.tolist(), found.edges.tolist()) == ([2, 3], edges.tolist())
        else:
            with pytest.raises(ValueError, match="histogram: float32 cannot hold the edges"):
                stamps(backend).histogram(bins)


@pytest.mark.parametrize("dtype", ["float64", "int64"])
def test_a_range_keeps_the_digits_of_its_tensor_bounds(backend, dtype):
    if not backend.supports(dtype):
        pytest.skip(f"{backend.label} lacks {dtype}")
    first, last = backend.tensor(STAMPS[:2], dtype)
    assert_tensor(rawt.linspace(first, last, 5), np.linspace(*STAMPS[:2], 5), "float64", backend)
    assert rawt.arange(first, last, 2.5).tolist() == np.arange(*STAMPS[:2], 2.5).tolist()
    assert rawt.fft.rfftfreq(2, d=last).tolist() == pytest.approx([0, 0.5 / STAMPS[1]], 1e-14, 0)
    assert rawt.linspace(backend.tensor(0, "float32"), 1, 2).dtype == rawt.float32


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32"])
def test_integers_are_not_clipped_to_a_truncated_bound(backend, xp, dtype):
    t, half = backend.tensor([0, 1], dtype), backend.tensor([0.5, 1], "float32")
    for bounds in [(0.5, None), (None, 0.5), (0, nan), (half, None), (0, half), (half[0], 1)]:
        for clip in (t.clip, t.clone().clip_):
            with pytest.raises(ValueError, match=r"clip: .* cast x to a float"):
                clip(*bounds).tolist()
    assert_tensor(t.clip(1.0, inf), [1, 1], dtype, backend)
    assert_tensor(t.clip(half.ceil(), None), [1, 1], dtype, backend)
    assert_tensor(xp.clip(t, 0.25, 0.5), [0.25, 0.5], as_held(backend, "float64"), backend)
    assert_tensor(xp.clip(t, max=1), [0, 1], dtype, backend)


@pytest.mark.rawt_backends("numpy", "torch")
def test_a_fraction_among_many_bounds_leaves_the_tensor_unchanged(backend):
    t, bounds = rawt.zeros(2**21, dtype=rawt.int32), rawt.ones(2**21)
    bounds[-1] = 0.5
    with pytest.raises(ValueError, match="clip"):
        t.clip_(bounds, None)
    assert not t.any()


@pytest.mark.parametrize(("half", "even"), [("float16", 2048), ("bfloat16", 256)])
def test_other_ops_do_not_round_to_half_first(backend, half, even):
    """The odd number after `even` is the first that the half lacks."""
    if not backend.supports(half):
        pytest.skip(f"{backend.label} lacks {half}")
    t, odd = backend.tensor([-even], half), backend.tensor([even + 1], "int32")
    first, matrix = odd * 0, backend.tensor([[even + 1, even], [even, even]], "int32")
    for result in (
        t.scatter_into(first, odd, reduce="add"),
        t.scatter_into(first, even + 1, reduce="add"),
        t.clone().scatter_into_(first, even + 1.0, reduce="add"),
        t.add_slice([0], odd),
        (-t).diff(append=odd),
        rawt.linalg.solve(matrix, backend.tensor([1, 0], half))[:1],
        rawt.linalg.solve_triangular(matrix, backend.tensor([0, even], half), upper=True)[1:],
    ):
        assert_tensor(result, [1], half, backend)
    assert rawt.searchsorted(-t, even + 1.0).item() == 1
    assert not rawt.isin(even + 1.0, -t).item()


def edge_values(dtype):
    if np.dtype(dtype).kind == "f":
        found = [0.5, -0.5, 2.0**24, 2.0**31, -(2.0**31), 2.0**53, 2.0**63, 2.0**64, 2048, 65504]
        with np.errstate(over="ignore"):
            return np.array([*found, 1700000000, inf, -inf, nan]).astype(dtype)
    info = np.iinfo(dtype)
    found = [0, 2049, 2**24 + 1, 1700000005, 2**53, 2**53 + 1, info.min, info.max]
    return np.array([n for n in found if n <= info.max], dtype)


@pytest.mark.parametrize("floats", ["float16", "float32", "float64"])
@pytest.mark.parametrize("integers", ["int16", "int32", "int64", "uint64"])
def test_integers_and_floats_compare_exactly(backend, integers, floats, thorough):
    """Python compares its own ints and floats exactly."""
    if not (backend.supports(integers) and backend.supports(floats)):
        pytest.skip(f"{backend.label} lacks a dtype")
    whole, real = np.sort(edge_values(integers)), np.sort(edge_values(floats))
    first, second = backend.tensor(whole), backend.tensor(real)
    is_slow = backend.name in ("jax", "dask") and not thorough
    for compare in COMPARISONS[::2] if is_slow else COMPARISONS:
        expected = [[compare(i, f) for f in real.tolist()] for i in whole.tolist()]
        assert compare(first[:, None], second).tolist() == expected
        expected = [[compare(f, i) for f in real.tolist()] for i in whole.tolist()]
        assert compare(second, first[:, None]).tolist() == expected
    for (table, t), (sought, s) in product([(whole, first), (real, second)], repeat=2):
        if t is not s:
            table, sought = table.tolist(), sought.tolist()
            assert rawt.isin(s, t).tolist() == [x in table for x in sought]
            for side, is_before in (("left", operator.lt), ("right", operator.le)):
                places = [sum(is_before(y, x) or x != x for y in table) for x in sought]
                assert rawt.searchsorted(t, s, side=side).tolist() == places


@pytest.mark.parametrize("number", [1700000005.0, 1700000010.5, -0.5, 1e30, inf, nan])
def test_integers_and_a_python_float_compare_exactly(backend, number):
    t = stamps(backend)
    for compare, given in product(COMPARISONS, (number, np.float64(number), np.array(number))):
        assert compare(t, given).tolist() == [compare(i, number) for i in STAMPS.tolist()]
        assert compare(given, t).tolist() == [compare(number, i) for i in STAMPS.tolist()]
    assert t.searchsorted(number).item() == sum(not i >= number for i in STAMPS.tolist())
    assert (backend.tensor([True]) > 1 - 1e-12).item()


@pytest.mark.rawt_backends("jax")
def test_a_traced_float_compares_exactly(backend):
    later = jax.jit(rawt.portable(operator.gt))(stamps(backend).unwrap()[:2], 1700000000.0)
    assert later.tolist() == [False, True]


@pytest.mark.parametrize("half", ["float16", "bfloat16"])
def test_numbers_and_integers_are_not_rounded_to_half_first(backend, half):
    if not backend.supports(half):
        pytest.skip(f"{backend.label} has no {half}")
    t = backend.tensor([1e-3, 0, 1.1], half)
    single, counts = values(t), backend.tensor([70001, 70001, 259], "int32")
    with np.errstate(all="ignore"):
        for result, expected in [
            (t[:2] * 65536.0, single[:2] * 65536),
            (t[:2] / 1e-7, single[:2] / np.float32(1e-7)),
            (t[:2].clone().multiply_(1e5), single[:2] * np.float32(1e5)),
            (t * counts, single * np.float32([70001, 70001, 259])),
            (t[2:] ** 30.1, single[2:] ** np.float32(30.1)),
            (rawt.add(t[:2], t[:2], alpha=1e5), single[:2] * np.float32(100001)),
            (rawt.fuse(lambda x: x * 1e5)(t[:2]), single[:2] * np.float32(1e5)),
        ]:
            assert result.dtype == half
            np.testing.assert_array_equal(values(result), values(expected.astype(result.dtype)))
    assert (t < 1e-9).tolist() == [False, True, False]


@pytest.mark.rawt_backends("jax")
def test_a_traced_number_is_not_rounded_to_half_first(backend):
    result = jax.jit(rawt.portable(operator.mul))(backend.array([1e-3], "float16"), 65536.0)
    assert (result.dtype, result.tolist()) == ("float16", [65.5625])


def test_like_an_integer_tensor_truncates_nothing(backend):
    model = backend.tensor([1], "uint8")
    for made in (
        rawt.asarray([0.25, 0.5], like=model),
        rawt.asarray(np.float32([0.25, 0.5]), like=model),
        rawt.asarray([rawt.asarray(0.25), 0.5], like=model),
        rawt.from_flat([0.25, 0.5], 2, like=model),
        rawt.linspace(0.25, 0.5, 2, like=model),
        rawt.arange(0.25, 0.6, 0.25, like=model),
        rawt.full(2, 0.25, like=model) * rawt.arange(1, 3, like=model),
        rawt.fft.rfftfreq(4, like=model)[1:],
    ):
        assert_tensor(made, [0.25, 0.5], "float32", backend)
    whole = [rawt.zeros(1, like=model), rawt.eye(1, like=model), rawt.asarray([2], like=model)]
    assert {t.dtype for t in [*whole, rawt.full_like(model, 2.0)]} == {rawt.uint8}
    with pytest.raises(rawt.DTypeError, match=r"full_like.*float dtype="):
        rawt.full_like(model, 0.5)


@pytest.mark.parametrize(
    ("dtype", "data", "number"),
    [
        ("uint8", 200, np.array(100)),
        ("float32", 0.1, np.array(0.1)),
        ("float32", 0.1, np.float64(0.1)),
    ],
)
def test_the_side_of_a_numpy_number_changes_nothing(backend, dtype, data, number):
    t = backend.tensor([data], dtype)
    for combine in (operator.add, operator.mul, operator.eq, operator.ne, np.maximum):
        assert combine(number, t).equals(combine(t, number))
    assert (number < t).equals(t > number)
    assert (np.array(100) + backend.tensor([200], "uint8")).tolist() == [300]


@pytest.mark.parametrize(
    ("dtype", "start", "stop"),
    [("int64", 0, 2**53 + 1), ("int64", 2**63 - 1, -(2**63)), ("uint64", 3, 2**64 - 1),
     ("int32", 1700000000, 1700000100), ("int8", -100, 101)],
)  # fmt: skip
def test_evenly_spaced_integers_are_exact(backend, dtype, start, stop):
    if not backend.supports(dtype):
        pytest.skip(f"{backend.label} has no {dtype}")
    expected = [int(start + Fraction(stop - start, 6) * place) for place in range(7)]
    assert rawt.linspace(start, stop, 7, dtype=dtype).tolist() == expected
    assert rawt.linspace(start, stop, 6, endpoint=False, dtype=dtype).tolist() == expected[:6]


def test_fuse_fills_in_whatever_holds_its_results(backend):
    @dataclass(frozen=True)
    class Pair:
        doubled: object
        given: object

    kept = SimpleNamespace()

    @rawt.fuse
    def function(x):
        kept.negated = -x
        return Pair(x * 2, x)

    pair = function(backend.tensor([1.0, 2.0]))
    found = [pair.doubled, pair.given, kept.negated]
    assert [t.tolist() for t in found] == [[2, 4], [1, 2], [-1, -2]]
