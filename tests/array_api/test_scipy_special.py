"""SciPy's own special functions find rawt's, and so stay on the backend."""

import inspect

import jax
import numpy as np
import pytest
import scipy.special
import scipy.stats
import torch

import rawt

X = np.float32([0.125, 0.5, 0.875])
NAMES = [name for name in rawt.special.__all__ if name != "polygamma"]


def leading(name):
    return [2.0] * (len(inspect.signature(getattr(rawt.special, name)).parameters) - 1)


@pytest.mark.parametrize("name", [*NAMES, "polygamma"])
@pytest.mark.thorough(on=("jax", "dask", "strict"))
def test_they_are_recorded_and_differentiated(name, backend):
    def function(x):
        return getattr(scipy.special, name)(*leading(name), x)

    wide = X.astype(float)
    value, slope = rawt.jvp(function, (backend.tensor(X),), (backend.tensor(X * 0 + 1),))
    assert (value.backend, value.dtype) == (backend.name, rawt.float32)
    np.testing.assert_allclose(value.to_numpy(), function(wide), 1e-6)
    differences = (function(wide + 1e-6) - function(wide - 1e-6)) / 2e-6
    np.testing.assert_allclose(slope.to_numpy(), differences, 1e-5)


def test_under_the_libraries_own_transforms():
    function, density = (
        rawt.portable(lambda x: scipy.special.ndtr(x).sum()),
        scipy.stats.norm.pdf(X),
    )
    np.testing.assert_allclose(jax.jit(jax.grad(function))(jax.numpy.asarray(X)), density, 1e-6)
    function(x := torch.tensor(X, requires_grad=True)).backward()
    np.testing.assert_allclose(x.grad, density, 1e-6)


T = np.float32([-40, -2, -1e-4, 0, 1e-12, 0.3, 2.5, np.inf, np.nan])


@pytest.mark.parametrize(
    ("name", "numbers", "x"),
    [
        *[("stdtr", [freedom], T) for freedom in (0, 0.5, 7, 1e8, np.inf)],
        *[(name, [freedom], T) for name in ("chdtr", "chdtrc") for freedom in (0, 3)],
        ("betaincc", [0.01, 3], np.float32([0, 1e-20, 0.5, 1])),
    ],
)
@pytest.mark.thorough(on=("jax", "dask", "strict"))
def test_those_that_scipy_would_derive_keep_their_digits(name, numbers, x, backend):
    function = getattr(scipy.special, name)
    got = function(*numbers, backend.tensor(x))
    assert got.backend == backend.name
    tolerance = 1e-6 if backend.supports("float64") else 1e-4
    np.testing.assert_allclose(
        got.to_numpy(), function(*numbers, x.astype(float)), tolerance, 1e-37
    )


def test_stdtrit_is_scipys_own():
    got = scipy.special.stdtrit(5, rawt.asarray(X, backend="torch"))
    assert (got.backend, got.tolist()) == ("torch", scipy.special.stdtrit(5, X).tolist())


def test_the_t_distribution_has_a_gradient():
    t = T[:-2].astype(float)
    slopes = rawt.grad(lambda t: scipy.special.stdtr(7, t).sum())(t)
    np.testing.assert_allclose(slopes, scipy.stats.t.pdf(t, 7), 1e-12)


@pytest.mark.rawt_backends("numpy", "torch", "jax", "dask")
@pytest.mark.parametrize("name", ["erf", "gamma", "digamma", "log_ndtr"])
def test_complex_input_goes_to_scipy_itself(name, backend):
    z, function = np.complex64([0.5 + 1j, -2j]), getattr(scipy.special, name)
    np.testing.assert_array_equal(function(backend.tensor(z)).to_numpy(), function(z))
    with pytest.raises(rawt.DTypeError, match=name):
        getattr(rawt.special, name)(backend.tensor(z))
