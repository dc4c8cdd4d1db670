"""The gradients of draws in their parameters, by each way to differentiate."""

import math

import jax
import mpmath
import numpy as np
import pytest
import torch
from scipy import linalg, special
from support import values

import rawt

R, INF = rawt.random, math.inf


def by_rawt(function, *point):
    places = tuple(range(len(point)))
    return rawt.grad(lambda *x: function(*x).sum(), places)(*map(rawt.asarray, point))


def by_rawt_compiled(function, *point):
    return rawt.jit(lambda *x: by_rawt(function, *x))(*map(rawt.asarray, point))


def by_torch(function, *point):
    tensors = [torch.tensor(x, requires_grad=True) for x in point]
    rawt.portable(function)(*tensors).sum().backward()
    return [x.grad for x in tensors]


def by_jax(function, *point):
    with jax.enable_x64(point[0].dtype == "float64"):
        total = rawt.portable(lambda *x: function(*x).sum())
        return jax.jit(jax.grad(total, tuple(range(len(point)))))(*point)


@pytest.fixture(
    params=[
        by_rawt,
        by_torch,
        pytest.param(by_jax, marks=pytest.mark.thorough),
        pytest.param(by_rawt_compiled, marks=pytest.mark.thorough),
    ]
)
def gradients(request):
    return lambda *args: list(map(values, request.param(*args)))


def test_a_gamma_variate_moves_as_its_quantile(gradients):
    a, scale = np.repeat([0.05, 0.7, 1, 8, 3000], 4), np.linspace(1, 2, 20)

    def draw(a, scale):
        return R.gamma(20, a, scale, seed=0)

    x = values(draw(a, scale)) / scale
    up, down = (special.gammaincinv(a * (1 + h), special.gammainc(a, x)) for h in (1e-6, -1e-6))
    expected = [scale * (up - down) / (2e-6 * a), x]
    np.testing.assert_allclose(gradients(draw, a, scale), expected, rtol=1e-5)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_gradients_of_shares_are_unbiased(gradients, dtype):
    count, alpha = 40_000, np.array([[0.5, 3, 1], [0.002, 0.004, 0.001], [50, 20, 0.1]], dtype)
    many, total = np.tile(alpha, (count, 1, 1)), alpha.sum(axis=1, keepdims=True)
    (of_dirichlet,) = gradients(lambda x: R.dirichlet((count, 3), x, seed=0)[..., 0], many)
    a, b = many[..., 0], many[..., 1] + many[..., 2]
    of_beta = np.stack(gradients(lambda a, b: R.beta((count, 3), a, b, seed=0), a, b), axis=-1)
    expected = ([1, 0, 0] * total - alpha[:, :1]) / total**2
    for found in (of_dirichlet.astype(float), of_beta.astype(float)):
        error = np.abs(found.mean(axis=0) - expected[:, : found.shape[-1]])
        assert (error < 4 * found.std(axis=0) / count**0.5).all()
        assert (error < 0.4 * np.abs(expected[:, : found.shape[-1]])).all()


def test_tiny_parameters_have_gradients_of_zero(gradients):
    def draws(a):
        pair = R.beta((), a[0], a[1], seed=0)
        return R.gamma(3, a, seed=0) + R.dirichlet(9, a, seed=0) * rawt.arange(3) + pair

    assert not gradients(draws, np.float32([1e-30, 3e-30, 1e-12]))[0].any()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_truncated_normal_moves_as_its_quantile(gradients, dtype):
    pairs = [(-1, 2), (-INF, 0.5), (3, INF), (-INF, INF), (9, 9.25), (-30.125, -30), (-INF, -12)]
    low, high = np.array([*pairs, (1e4, INF), (-3e38, 3e38)], dtype).T.copy()

    def draw(low, high):
        return R.truncated_normal(9, low, high, seed=0)

    expected = []
    for x, a, b in np.array([values(draw(low.astype(float), high)), low, high]).T.tolist():
        side, a, b = -1 if a > -b else 1, max(a, -1e6), min(b, 1e6)
        with mpmath.workdps(40):
            here, first, last = (mpmath.ncdf(side * y) for y in (x, a, b))
            share, density = (here - first) / (last - first), mpmath.npdf(x)
            expected.append(
                [(1 - share) * mpmath.npdf(a) / density, share * mpmath.npdf(b) / density]
            )
    tolerance = 1e-4 if dtype == "float32" else 1e-7
    np.testing.assert_allclose(gradients(draw, low, high), np.array(expected, float).T, tolerance)


def by_recipe(normals, cov):
    sizes = np.sqrt(np.diag(cov))
    return normals @ (linalg.sqrtm(cov / np.outer(sizes, sizes)) * sizes)


def vectors(mean, mixing):
    return R.multivariate_normal(4, mean, mixing @ mixing.T, seed=0)


@pytest.mark.parametrize("mixing", [np.eye(3), np.array([[2.0, 0, 1], [1, 1, 0], [0, -3, 0.5]])])
def test_the_gradient_in_cov_holds_where_eigenvalues_are_equal_too(gradients, mixing):
    normals, expected = values(vectors(np.zeros(3), np.eye(3))), []
    for step in np.eye(9).reshape(9, 3, 3) * 1e-6:
        up, down = (by_recipe(normals, x @ x.T).sum() for x in (mixing + step, mixing - step))
        expected.append((up - down) / 2e-6)
    of_mean, of_mixing = gradients(vectors, np.zeros(3), mixing)
    np.testing.assert_allclose(of_mean, 4)
    np.testing.assert_allclose(of_mixing.ravel(), expected, atol=1e-6)


def test_the_gradient_of_a_singular_cov_is_taken_among_those_of_its_rank(gradients):
    mixing, total = np.array([[2.0], [-1], [0.5]]), values(vectors(np.zeros(3), np.eye(3)))
    expected = np.full((3, 1), np.sum(total @ np.sign(mixing)) / 3**0.5)
    np.testing.assert_allclose(gradients(vectors, np.zeros(3), mixing)[1], expected)


def test_second_derivatives_in_cov():
    normals, change = values(vectors(np.zeros(3), np.eye(3))), np.triu(np.ones((3, 3)))

    def total(t):
        return vectors(np.zeros(3), t * change + np.eye(3)).sum()

    mixings = (np.eye(3) + h * change for h in (-1e-4, 0, 1e-4))
    expected = np.diff([by_recipe(normals, x @ x.T).sum() for x in mixings], 2) / 1e-8
    np.testing.assert_allclose(values(rawt.hessian(total)(np.array(0.0))), expected[0], rtol=1e-5)
