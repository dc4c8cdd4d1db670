"""Gradients of linear algebra where the rank is low or singular values are equal."""

import jax
import numpy as np
import pytest
import torch

import rawt
from rawt.linalg import det, lstsq, matrix_norm, pinv

pytestmark = pytest.mark.rawt_backends("torch", "jax")

rng = np.random.default_rng(0)


def derivative(backend, function, point, order=1):
    function = rawt.portable(function)
    if backend.name == "torch":
        take = torch.func.grad if order == 1 else lambda f: torch.func.jacrev(torch.func.grad(f))
        return take(function)(backend.array(point)).numpy()
    take = jax.grad if order == 1 else jax.hessian
    return np.asarray(jax.jit(take(function))(backend.array(point)))


def assert_near(found, expected, tolerance=2e-5):
    scale = np.abs(np.asarray(expected)).max() or 1
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance * scale)


def by_minors(a):
    """Laplace's expansion, a polynomial whose derivatives PyTorch gets right everywhere."""
    if len(a) == 1:
        return a[0, 0]
    minors = (torch.cat([a[1:, :j], a[1:, j + 1 :]], 1) for j in range(len(a)))
    return sum((-1) ** j * a[0, j] * by_minors(minor) for j, minor in enumerate(minors))


SINGULAR = [
    [[0]],
    [[0, 2], [0, 4]],
    [[0, 0], [0, 0]],
    [[0, 1, 2, 3], [0, 4, 5, 6], [0, 7, 9, 8], [0, 1, 0, 1]],
    [[1, 2, 3, 4], [1, 2, 3, 4], [0, 1, 0, 1], [5, 0, 0, 2]],
    np.diag([1e10, 1e-3, 0, 1]),
    np.diag([3, 0, 0, 2]),
    np.ones((4, 4)),
    np.diag([1e20, 1e20, 1e-10, 1e-10]),  # regular, but the product of its pivots overflows
]


@pytest.mark.parametrize("a", SINGULAR, ids=range(len(SINGULAR)))
def test_the_gradient_of_a_singular_determinant_is_the_cofactors(a, backend):
    point = torch.tensor(np.array(a, float))
    expected = torch.func.grad(by_minors)(point)
    assert_near(derivative(backend, det, np.float32(a)), expected)
    leaf = point.clone().requires_grad_()
    assert_near(torch.autograd.grad(det(leaf).unwrap(), leaf)[0], expected)


@pytest.mark.parametrize("a", [SINGULAR[i] for i in (3, 6, 7)], ids=["3", "2", "1"])
def test_second_derivatives_of_a_singular_determinant(a, backend):
    expected = torch.autograd.functional.hessian(by_minors, torch.tensor(np.array(a, float)))
    assert_near(derivative(backend, det, np.float32(a), order=2), expected)


@pytest.mark.parametrize(
    "a", [np.eye(3, 2), np.eye(2, 3), np.ones((3, 2)), np.zeros((3, 2))], ids=str
)
def test_pinv_has_pytorchs_gradient(a, backend):
    weights = np.arange(6, dtype=np.float32).reshape(a.T.shape)
    own = torch.func.grad(lambda a: (torch.linalg.pinv(a) * torch.tensor(weights)).sum())
    factors = backend.tensor(weights)
    found = derivative(backend, lambda a: (pinv(a) * factors).sum(), np.float32(a))
    assert_near(found, own(torch.tensor(a)))


@pytest.mark.rawt_backends("torch")
@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
@pytest.mark.parametrize("shape", [(4, 3), (3, 4)])
def test_pinv_agrees_with_differences(shape, dtype, backend):
    a = torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(0))
    values = torch.linalg.svdvals(a)
    rtol = float((values[1] + values[2]) / 2 / values[0])
    inputs, b = [a.requires_grad_()], torch.ones(len(a), dtype=dtype)
    assert torch.autograd.gradgradcheck(rawt.portable(pinv), inputs, fast_mode=True)
    assert torch.autograd.gradcheck(rawt.portable(lambda a: pinv(a, rtol=rtol)), inputs)
    assert torch.autograd.gradcheck(rawt.portable(lambda a: lstsq(a, b, rtol).solution), inputs)


@pytest.mark.parametrize("order", ["nuc", 2, -2])
def test_spectral_norms_have_pytorchs_gradient_at_ties(order, backend):
    a = np.float32([np.eye(3), np.diag([2, 2, 1]), np.diag([1, 1, 0]), np.zeros((3, 3))])
    own = torch.func.grad(lambda a: torch.linalg.matrix_norm(a, order).sum())
    found = derivative(backend, lambda a: matrix_norm(a, ord=order).sum(), a)
    assert_near(found, own(torch.tensor(a)))


def test_the_gradient_of_a_badly_scaled_fit(backend):
    a = np.float32([[1, 2000 + n] for n in range(5)])
    b = rng.normal(size=5).astype(np.float32)
    own = torch.func.grad(lambda a: (torch.linalg.pinv(a) @ torch.tensor(b).double())[1])
    side = backend.tensor(b)
    found = derivative(backend, lambda a: lstsq(a, side).solution[1], a)
    assert_near(found, own(torch.tensor(a).double()), 2e-3)
