"""Each call gives what NumPy gives, on every backend: eagerly, recorded and differentiated."""

import inspect
import re

import numpy as np
import pytest
from numpy_calls import CALLS, inputs
from support import as_held, assert_consistent

import rawt
from rawt._interop.numpy.functions import TRANSLATIONS
from rawt._interop.numpy.ufunc_table import UFUNCS

pytestmark = pytest.mark.filterwarnings(
    "ignore:numpy.dot received"
)  # from NumPy 2.6, as the oracle


def each_call(*without):
    chosen = [call for call in CALLS if not set(without) & set(call.traits.split())]
    return pytest.mark.parametrize("case", chosen, ids=[call.code for call in chosen])


def leaves(result):
    if isinstance(result, tuple | list):
        return [leaf for part in result for leaf in leaves(part)]
    return [] if result is None else [result]


def arrays_for(case, floats="float64"):
    return {name: array for name, array in inputs(floats).items() if name in case.names}


def placed(backend, arrays):
    return {name: backend.tensor(x, as_held(backend, x.dtype.name)) for name, x in arrays.items()}


def assert_as_numpy(case, backend, got, wanted):
    assert len(leaves(got)) == len(leaves(wanted))
    assert getattr(got, "_fields", None) == getattr(
        wanted, "_fields", getattr(got, "_fields", None)
    )
    assert isinstance(got, list) == isinstance(wanted, list)
    for t, array in zip(leaves(got), map(np.asarray, leaves(wanted))):
        assert_consistent(t, backend)
        assert t.shape == array.shape
        if "own" not in case.traits:
            assert t.dtype == as_held(backend, array.dtype.name)
        if "narrow" in case.traits and t.dtype != array.dtype:
            continue
        digits = min(np.finfo(np.result_type(x.dtype, np.float16)).precision for x in (t, array))
        tolerance = 0 if array.dtype.kind in "biu" else 10.0 ** (2 - min(digits, 13))
        np.testing.assert_allclose(t.to_numpy(), array, tolerance, tolerance)


@pytest.mark.sampled(strict=2, dask=8, jax=12)
@each_call("python")
def test_a_call_gives_what_numpy_gives(case, backend):
    with rawt.config(backend="numpy"):
        got = case(**placed(backend, arrays_for(case)))
    assert_as_numpy(case, backend, got, case(**arrays_for(case)))


@pytest.mark.parametrize("case", [c for c in CALLS if "python" in c.traits], ids=lambda c: c.code)
def test_a_question_gets_numpys_answer(case, backend):
    got, wanted = case(**placed(backend, arrays_for(case))), case(**arrays_for(case))
    assert (type(got), got) == (type(wanted), wanted)


@pytest.mark.rawt_backends("numpy", "torch")
@each_call("python", "own")
@pytest.mark.sampled(torch=1)
def test_single_precision_is_kept_wherever_numpy_keeps_it(case, backend):
    got = case(**placed(backend, arrays_for(case, "float32")))
    for t, array in zip(leaves(got), leaves(case(**arrays_for(case, "float32")))):
        assert t.dtype == array.dtype or array.dtype in ("float64", "complex128")


@pytest.mark.sampled(numpy=1, torch=4, strict=8, dask=16, jax=32)
@each_call("python")
def test_a_call_is_recorded(case, backend):
    recorded, arrays = rawt.jit(lambda given: case(**given)), arrays_for(case)
    if "sized" in case.traits:
        with pytest.raises(rawt.TraceError, match="recorded"):
            recorded(placed(backend, arrays))
        return
    recorded(
        placed(backend, {name: np.flip(x) if name in "abc" else x for name, x in arrays.items()})
    )
    assert_as_numpy(case, backend, recorded(placed(backend, arrays)), case(**arrays_for(case)))


def total(case, arrays):
    """A real number that depends on every float that the call gives."""
    found = 0.0
    for result in leaves(case(**{name: x.copy() for name, x in arrays.items()})):
        if result.dtype.kind in "fc":
            weights = np.cos(np.arange(result.size)).reshape(result.shape)
            values = np.where(np.isnan(result), 0, result)
            found = found + np.sum(np.real(values) * weights + np.imag(values))
    return found


@pytest.mark.sampled(numpy=1, torch=4, strict=8, dask=16, jax=32)
@each_call("python", "tied")
def test_the_gradient_is_numpys_finite_difference(case, backend):
    arrays, rng = arrays_for(case), np.random.default_rng(1)
    ways = {name: rng.normal(size=x.shape) for name, x in arrays.items() if x.dtype.kind in "fc"}
    is_single = bool(re.search("float32|f4", case.code)) or not backend.supports("float64")
    step = 1e-3 if "32" in case.code or "f4" in case.code else 1e-6

    def moved(given, distance):
        return given | {name: given[name] + distance * way for name, way in ways.items()}

    wanted = (total(case, moved(arrays, step)) - total(case, moved(arrays, -step))) / (2 * step)
    zero = backend.tensor(0, as_held(backend, "float64"))
    slope = rawt.grad(lambda d, given: total(case, moved(given, d)) + 0 * d)
    tolerance = 2e-3 if is_single else 1e-6
    assert slope(zero, placed(backend, arrays)).item() == pytest.approx(
        wanted, tolerance, tolerance
    )


def test_the_table_names_every_function_and_ufunc():
    text = " ".join(call.code for call in CALLS)
    named = {eval(name, {"np": np}) for name in re.findall(r"\bnp\.[\w.]+(?=\()", text)}
    missing = {function.__name__ for function in {*TRANSLATIONS, *UFUNCS} - named}
    assert missing - {"fix", "trapz"} == {"fromfile", "sliding_window_view"}  # met by other names


def test_each_parameter_has_numpys_name_and_place():
    wrong = {}
    for function, translation in TRANSLATIONS.items():
        try:
            theirs = list(inspect.signature(function).parameters.values())
        except ValueError:  # before NumPy 2.4, those written in C do not tell
            continue
        ours = translation.positional
        pairs = zip(ours, [p for p in theirs if p.kind < p.VAR_POSITIONAL])
        if differing := [n for n, p in pairs if n != p.name and p.kind is not p.POSITIONAL_ONLY]:
            wrong[translation.name] = differing
    assert {name: found for name, found in wrong.items() if name != "numpy.reshape"} == {}
