"""What the table of calls does not show: memory, writes, errors and settings."""

import numpy as np
import pytest
from numpy_calls import CALLS, inputs
from support import as_held

import rawt

FIRST_OF_EACH = list({call.op: call for call in reversed(CALLS) if not call.traits}.values())


@pytest.mark.rawt_backends("numpy", "torch", "jax")
@pytest.mark.sampled(jax=12)
@pytest.mark.parametrize("case", FIRST_OF_EACH, ids=lambda call: call.code)
def test_a_write_to_a_result_does_what_it_does_in_numpy_or_raises(case, backend):
    arrays = {name: x for name, x in inputs("float32", "int32").items() if name in case.names}
    tensors = {name: backend.tensor(x) for name, x in arrays.items()}
    got, wanted = case(**tensors), case(**arrays)
    if isinstance(wanted, np.ndarray) and wanted.ndim and wanted.flags.writeable:
        is_view = any(np.shares_memory(wanted, x) for x in arrays.values())
        assert got.is_mutable or is_view
        if got.is_mutable:
            got[...], wanted[...] = 1, 1
    for name, array in arrays.items():
        np.testing.assert_allclose(tensors[name].to_numpy(), array, 1e-5, 1e-5)


@pytest.mark.parametrize("transform", [lambda f: f, rawt.jit])
def test_windows_see_later_writes(transform, backend):
    def totals(x):
        windows = np.lib.stride_tricks.sliding_window_view(x, 2)
        x[1] = 10
        return windows.sum(1)

    assert transform(totals)(backend.tensor([1, 2, 3], "int32")).tolist() == [11, 13]


def smoothed(x):
    x = x * 1
    for _ in range(3):
        windows = np.lib.stride_tricks.sliding_window_view(x, 3)
        x[1:-1] = windows.sum(1)
        x[2:] = windows[:, 0]
    return x, windows


@pytest.mark.parametrize("size", [6, 5000])
def test_a_write_from_an_arrays_own_windows_reads_them_first(size, backend):
    host = np.arange(size, dtype="int32") % 7
    for got, wanted in zip(rawt.jit(smoothed)(backend.tensor(host)), smoothed(host)):
        np.testing.assert_array_equal(got.to_numpy(), wanted)


@pytest.mark.rawt_backends("numpy", "torch", "cupy")
def test_recorded_windows_take_no_memory(backend):
    """A copy of them would take 720 GB."""
    corners = rawt.jit(
        lambda x: np.lib.stride_tricks.sliding_window_view(x, 10**5)[:: 10**5, 0] * 2
    )
    assert corners(rawt.ones(10**6, dtype="float64")).tolist() == [2] * 10


REFUSED = """
np.sum(a, 2); np.max(a[:0]); np.max(a, where=k); np.reshape(a, 5); np.concatenate([a, v])
np.split(x, 2); np.take(v, 9); np.choose(i, [v, w]); np.unravel_index(i, (3,)); np.pad(a, -1)
np.ravel_multi_index((i, i), (3, 4)); np.average(a, weights=v); np.average(v, weights=0 * v)
np.nanargmax(h * np.nan); np.digitize(v, x); np.percentile(a, 101); np.partition(v, 4)
np.add(a, b, out=v); np.add(a, b, out=j); np.sum(a, out=v); np.copyto(j, a); np.copyto(u, -1)
np.linalg.inv(0 * m); np.linalg.cholesky(-p); np.linalg.norm(c, 2); np.gradient(v[:1])
np.gradient(a, 1, 2, 3); np.cov(a, fweights=w); np.cov(c); np.convolve(a, v); np.diag(c)
np.concatenate([a, a], dtype=int); a.astype(int, casting="safe"); np.geomspace(0 * s, 1)
np.fill_diagonal(v, 0); np.putmask(a, v > 0, 1); np.block([[a], b]); np.maximum.reduce(a[:0])
np.linalg.multi_dot([a, a, a]); np.polyfit(v, x, 1); np.rollaxis(a, 0, 3); np.sort(a, kind="no")
"""


@pytest.mark.rawt_backends("numpy", "torch", "dask")
@pytest.mark.parametrize(
    "code", [c for line in REFUSED.split("\n")[1:-1] for c in line.split("; ")]
)
def test_what_numpy_refuses_is_refused_with_numpys_class_of_error(code, backend):
    arrays = inputs()
    with pytest.raises((ValueError, TypeError, IndexError, ArithmeticError)) as theirs:
        eval(code, {"np": np} | arrays)
    own = next(kind for kind in theirs.type.__mro__ if not kind.__name__.startswith(("_", "UFunc")))
    tensors = {name: backend.tensor(x) for name, x in arrays.items()}
    is_bad_value = own is TypeError and code.startswith(("np.average", "np.cov", "np.polyfit"))
    with pytest.raises(ValueError if is_bad_value else own):
        np.asarray(eval(code, {"np": np} | tensors))
    for name, array in inputs().items():
        np.testing.assert_array_equal(tensors[name].to_numpy(), array)


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
@pytest.mark.parametrize("taps", [[np.nan, 1, 2], [1, 2, np.inf], [-np.inf, 1, 1, np.inf]])
@pytest.mark.parametrize("slide", [np.convolve, np.correlate, lambda a, v, m: np.convolve(v, a, m)])
@pytest.mark.filterwarnings("ignore:invalid value")
def test_an_inf_or_nan_reaches_only_the_sums_that_it_is_in(slide, taps, mode, backend):
    arrays = np.float32([1, -2, 3, 4, 5, 6]), np.float32(taps)
    tensors = [backend.tensor(x) for x in arrays]
    for function in (slide, rawt.jit(slide)):
        np.testing.assert_array_equal(function(*tensors, mode).to_numpy(), slide(*arrays, mode))


def test_numpys_marker_for_a_missing_argument_counts_as_missing():
    t, missing = rawt.ones((2, 3)), np._NoValue
    assert np.sum(t, keepdims=missing).shape == np.max(t, None, None, missing).shape == ()


@pytest.mark.parametrize("transform", [lambda f: f, rawt.jit])
def test_the_default_float_is_float64_unless_it_is_set(transform, backend):
    def dtypes(x, n):
        made = np.zeros(2, like=x), np.mean(n), np.sqrt(n), np.where(n > 0, 0.5, 1)
        return {t.dtype.name for t in (*made, np.array([0.5], like=x), np.full(1, 0.5, like=n))}

    given = backend.tensor([1], "float32"), backend.tensor([1], "uint8")
    in_order = transform(lambda *given: sorted(dtypes(*given)))
    assert in_order(*given) == [as_held(backend, "float64")]
    with rawt.config(default_float="float32"):
        assert in_order(*given) == ["float32"]


def test_a_masked_out_element_gives_no_warning_and_no_nan_in_the_gradient(backend):
    def total(x):
        return np.log(x, out=np.zeros_like(x), where=x > 0).sum()

    x = backend.tensor([-1, 0, 2], "float32")
    assert total(x).item() == pytest.approx(np.log(2))
    assert rawt.grad(total)(x).tolist() == [0, 0, 0.5]


def test_pythons_types_take_the_widest_dtype_that_there_is(backend):
    t = backend.tensor([2.5, 3e9], "float32")
    assert t.astype(float).dtype == as_held(backend, "float64")
    if backend.supports("int64"):
        assert t.astype(int).tolist() == [2, 3_000_000_000]
    else:
        assert t[:1].astype(int).tolist() == [2]
        with pytest.raises(OverflowError, match="int32"):
            t.astype(int)


def test_a_call_that_is_left_to_numpy_still_gives_out():
    t = rawt.asarray([4, 9])
    assert np.gcd(t, 6, out=t) is t
    assert (t.tolist(), np.array_equal(t, None)) == ([2, 3], False)


def test_a_masked_array_keeps_its_mask():
    holed = np.ma.array([1.0, 2.0], mask=[True, False])
    assert np.ma.getmask(np.clip(holed, rawt.zeros(2), 9)).tolist() == [True, False]
    with pytest.raises(rawt.BackendError, match="masked"):
        rawt.ones(2) + holed
