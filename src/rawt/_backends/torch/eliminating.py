"""Determinants and solutions whose forward-mode derivatives can be differentiated again.

PyTorch's own take the LU factors for constants there, so these are spelt out in those factors.
"""

from __future__ import annotations

import torch

from rawt._backends.torch.private import may_have_tangents, solve_with_factors
from rawt._backends.torch.products import matmul
from rawt._typing import Array


def _sign_and_pivots(matrix: Array) -> tuple[Array, Array]:
    order, _, upper = torch.linalg.lu(matrix)
    return torch.linalg.det(order.detach()), upper.diagonal(0, -2, -1)


def det(matrix: Array) -> Array:
    if not may_have_tangents():
        return torch.linalg.det(matrix)
    sign, pivots = _sign_and_pivots(matrix)
    return sign * pivots.prod(-1)


def slogdet(matrix: Array) -> tuple[Array, Array]:
    if not may_have_tangents():
        return torch.linalg.slogdet(matrix)  # type: ignore[no-any-return]
    sign, pivots = _sign_and_pivots(matrix)
    return sign * pivots.sgn().prod(-1), pivots.abs().log().sum(-1)


def solve(matrix: Array, right: Array) -> tuple[Array, Array]:
    """The solutions, and a matrix that has the pivots on its diagonal."""
    if not may_have_tangents():
        return solve_with_factors(matrix, right)
    order, lower, upper = torch.linalg.lu(matrix)
    halfway = torch.linalg.solve_triangular(
        lower, matmul(order.detach().mT, right), upper=False, unitriangular=True
    )
    return torch.linalg.solve_triangular(upper, halfway, upper=True), upper
