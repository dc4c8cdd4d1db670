"""The special functions at their poles and beside their zeros, against SciPy and mpmath."""

from functools import cache

import mpmath as mp
import numpy as np
import pytest
import scipy.special
import torch
from exact import errors, true_values
from support import reads_values

import rawt

SCIPY = {
    "erfc": scipy.special.erfc,
    "erfinv": scipy.special.erfinv,
    "lgamma": scipy.special.gammaln,
    "digamma": scipy.special.digamma,
}
TRUTHS = {"lgamma": lambda x: mp.loggamma(x).real, "digamma": mp.digamma}
ZEROS = {
    "lgamma": [1, 2, -2.4570247382208006, -2.7476826467274127, -3.14358088834998],
    "digamma": [1.4616321449683622, -0.5040830082644554, -1.5734984731623904, -2.610720868444145],
}


@pytest.mark.parametrize("name", SCIPY)
def test_poles_and_ends_are_scipys(name, backend, native_kernels):
    x = np.float32([0, -0.0, 1, -1, 2, -2, -3e38, 3e38, np.inf, -np.inf, np.nan])
    with np.errstate(all="ignore"):
        expected = SCIPY[name](x)
    np.testing.assert_allclose(getattr(rawt, name)(backend.tensor(x)).to_numpy(), expected, 1e-6)


@cache
def stretches(name, dtype):
    """Inputs that close in on each zero, and some that cover each everyday range."""
    rng = np.random.default_rng(0)
    nudges = rng.choice([-1, 1], 150) * np.geomspace(np.finfo(dtype).eps * 4, 0.1, 150)
    ranges = [(0, 0.5), (0.5, 3), (3, 12), (12, 1e4), (-1, 0), (-6, -1), (-300, -6)]
    x = np.array(
        [*(zero + nudges for zero in ZEROS[name]), *(rng.uniform(*r, 150) for r in ranges)], dtype
    )
    return x, [part.reshape(x.shape) for part in true_values(TRUTHS[name], x.ravel())]


@pytest.mark.parametrize("name", TRUTHS)
def test_within_8_times_scipys_error(name, backend, native_kernels):
    """Beside a negative zero, SciPy's float64 keeps only an absolute error; so then must ours."""
    for dtype in filter(backend.supports, ["float32", "float64"]):
        x, truth = stretches(name, dtype)
        got = getattr(rawt, name)(backend.tensor(x)).to_numpy()
        ours, scipys = (errors(y, truth, dtype).max(1) for y in (got, SCIPY[name](x)))
        is_near = ours <= 8 * np.maximum(scipys, 0.5)
        if dtype == "float64":
            distances = [np.abs((y - truth[0]) - truth[1]).max(1) for y in (got, SCIPY[name](x))]
            is_near |= (scipys > 16) & (distances[0] <= 8 * distances[1])
        if backend.supports("float64") or reads_values(backend):
            assert is_near.all(), (dtype, ours, scipys)


def test_digamma_keeps_its_digits_beside_its_zeros_under_jit():
    jax = pytest.importorskip("jax")
    x = np.add.outer(ZEROS["digamma"][:2], [0, 1e-13, -1e-6]).ravel()
    with jax.enable_x64(), mp.workdps(50):
        got = jax.jit(rawt.portable(rawt.digamma))(jax.numpy.asarray(x))
        np.testing.assert_allclose(got, [float(mp.digamma(cell)) for cell in x], 2e-15)


@pytest.mark.parametrize("name", SCIPY)
def test_gradients_over_the_range(name, native_kernels):
    points = [-0.999, -0.504, -0.2, 1e-12, 0.5, 0.99]
    points += [0.0] * name.startswith("erf") + [1.0, 2.0, 9.0, 20.0, 1e9, -7.3] * (name != "erfinv")
    x = torch.tensor(points, dtype=torch.float64, requires_grad=True)
    (got,) = torch.autograd.grad(getattr(rawt, name)(x).unwrap().sum(), x)
    (expected,) = torch.autograd.grad(getattr(torch, name)(x).sum(), x)
    torch.testing.assert_close(got, expected, rtol=1e-7, atol=1e-13)
