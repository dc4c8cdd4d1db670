"""`native`, alone and within recorded functions."""

import numpy as np
import pytest
import scipy.special
from support import assert_tensor, assert_values

import rawt

TRANSFORMS = pytest.mark.parametrize(
    "transform", [rawt.portable, rawt.jit, rawt.fuse], ids=["plain", "jit", "fuse"]
)


def on_host(array):
    return rawt.wrap(array).to_numpy()


@TRANSFORMS
def test_it_gets_the_backends_arrays_and_its_results_are_wrapped(backend, transform):
    kinds = []

    def bessel(parts, *, order):
        kinds.append(type(parts["x"]))
        return scipy.special.jv(order, on_host(parts["x"])).astype("f4"), parts["x"], None, 2.5

    f = transform(lambda x: rawt.native(bessel)({"x": x * 2}, order=1))
    for values in ([1, 2], [3, 4]):
        x = backend.tensor(values, "float32")
        result, same, nothing, number = f(x)
        assert_values(result, scipy.special.jv(1, np.array(values) * 2))
        assert_tensor(same, np.array(values) * 2, "float32", backend)
        assert (result.backend, nothing, number.item()) == (backend.name, None, 2.5)
    assert set(kinds) == {type(x.unwrap())}


@TRANSFORMS
@pytest.mark.rawt_backends(skip=["dask"])
def test_it_runs_once_for_each_call_and_step(backend, transform):
    seen = []
    log = rawt.native(lambda name, array: seen.append((name, on_host(array).item())))

    def step(total, x):
        log("step", total)
        return total + x, None

    def f(xs):
        log("start", xs[0])
        total = rawt.scan(step, xs[0], xs)[0]
        log("end", total)

    f = transform(f)
    for first in (1, 5):
        seen.clear()
        f(backend.tensor([first, 10, 100], "int32"))
        steps = [("step", total) for total in (first, 2 * first, 2 * first + 10)]
        assert seen == [("start", first), *steps, ("end", 2 * first + 110)]


def test_a_callback_may_keep_its_arrays():
    kept = []

    def body(i, x):
        rawt.native(kept.append)(x)
        x[i] = 1
        return x

    rawt.fori_loop(0, 3, body, rawt.zeros(3))
    assert [x.tolist() for x in kept] == [[0, 0, 0], [1, 0, 0], [1, 1, 0]]


def test_what_a_record_cannot_follow_raises():
    f = rawt.jit(rawt.native(np.unique))
    assert f(np.array([2, 1, 2])).tolist() == [1, 2]
    with pytest.raises(rawt.ShapeError, match=r"unique must give the same shapes.*\(2,\).*\(3,\)"):
        f(np.arange(3))
    with pytest.raises(rawt.TraceError, match="native: sort wrote to an argument"):
        rawt.jit(rawt.native(np.ndarray.sort))(np.array([2, 1]))
    with pytest.raises(TypeError, match="native: f must be a function"):
        rawt.native(3)
