"""Derivatives that the libraries' own rules get wrong, or that differ beside NaN."""

import jax
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.func import jacfwd, jacrev

import rawt
from rawt import linalg

P, NAN = rawt.portable, float("nan")
pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit.script` is")  # deprecated, in PyTorch
MATRIX = torch.tensor([[0.5, 3, 1], [2, 1, -1], [1, 0.25, 2]], dtype=torch.float64)


@pytest.mark.parametrize("outer", [jacfwd, jacrev])
@pytest.mark.parametrize(
    "program",
    [
        lambda xp, a: xp.det(a),
        lambda xp, a: xp.slogdet(a)[1],
        lambda xp, a: xp.solve(a, a.mT[:, :2] ** 2),
    ],
    ids=["det", "slogdet", "solve"],
)
def test_a_forward_derivative_can_be_differentiated_again(program, outer, native_kernels):
    found = outer(jacfwd(P(lambda a: program(linalg, a))))(MATRIX)
    expected = jacrev(jacrev(lambda a: program(torch.linalg, a)))(MATRIX)
    torch.testing.assert_close(found, expected)


def test_forward_mode_refuses_a_singular_system():
    with pytest.raises(rawt.LinAlgError, match="singular"):
        jacfwd(P(lambda a: linalg.solve(a, a)))(torch.ones(2, 2))


def test_a_scatter_that_multiplies_has_tangents(native_kernels):
    product = P(lambda x, v: x.scatter_into(torch.tensor([0, 0]), v, reduce="multiply")[0])
    slopes = jacfwd(product, (0, 1))(torch.tensor([2.0]), torch.tensor([3.0, 4]))
    assert [slope.tolist() for slope in slopes] == [[12], [8, 6]]


@pytest.mark.parametrize(
    ("program", "own", "point"),
    [
        (lambda x: rawt.acosh(x + 1j).real, lambda x: torch.acosh(x + 1j).real, [-2, -0.5, 2]),
        (lambda x: rawt.acosh(x - 3j).imag, lambda x: torch.acosh(x - 3j).imag, [-2, -0.5, 2]),
        (lambda x: abs(x).nanmean(), lambda x: x.abs().nanmean(), [NAN, 1, -2]),
        (lambda x: x**0.0, lambda x: x**0.0, [NAN, 0, 2]),
        (rawt.gelu, F.gelu, [NAN, 1, -2]),
        (rawt.logsumexp, lambda x: x.logsumexp(0), [NAN, 1, 2]),
        (lambda x: x.softmax()[1], lambda x: x.softmax(0)[1], [NAN, 1, 2]),
    ],
)
def test_the_gradient_is_that_of_pytorchs_own_op(program, own, point):
    total, point = P(lambda x: program(x).sum()), np.float32(point)
    expected = torch.func.grad(lambda x: own(x).sum())(torch.tensor(point))
    for found in (
        torch.func.grad(total)(torch.tensor(point)),
        jax.grad(total)(point),
        jax.jit(jax.grad(total))(point),
    ):
        np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("size", [1e-30, 1e-20, 1e20])
def test_the_gradient_of_a_negative_norm_does_not_overflow(size):
    x = torch.tensor([size, 2 * size], requires_grad=True)
    linalg.vector_norm(x, ord=-1).unwrap().backward()
    np.testing.assert_allclose(x.grad, [4 / 9, 1 / 9], rtol=1e-5)
