"""PyTorch's kernels for systems of equations, the matrix exponential and distances."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import copy_context
from functools import partial
from typing import Any

import torch

from rawt._backends.numpy.kernels import distances as numpy_distances
from rawt._backends.numpy.lending import on_numpy
from rawt._backends.torch.backend import TorchBackend
from rawt._backends.torch.private import may_have_tangents
from rawt._backends.torch.products import matmul
from rawt._backends.torch.reading import is_untracked
from rawt._core.kernel import Kernel
from rawt._core.spec import Spec
from rawt._core.tracing import CustomRule
from rawt._typing import Array
from rawt.ops.linalg._elimination import lu_factors
from rawt.ops.linalg._exponential import exponential, exponential_slope
from rawt.ops.linalg.distances import distances, distances_backward
from rawt.ops.linalg.solvers import cholesky_solved, lu_solved, substituted
from rawt.shapes._sizes import is_within

_ONE_THREAD = 64  # rows, up to which OpenBLAS multiplies square matrices on one
_FEW_ROWS = 8  # up to here the time goes to LAPACK's call for each matrix


@substituted.register(TorchBackend)
def _substituted(spec: Spec, a: Array, b: Array, upper: bool) -> Array:
    return torch.linalg.solve_triangular(a, b, upper=upper)


@cholesky_solved.register(TorchBackend)
def _cholesky_solved(spec: Spec, lower: Array, b: Array) -> Array | None:
    """It makes one call in place of two, but copies the factors. Its gradient reads all of them."""
    is_quick = is_untracked(lower, b) and lower.shape[-1] <= _FEW_ROWS
    return torch.cholesky_solve(b, lower) if is_quick else None


@lu_factors.register(TorchBackend)
def _lu_factors(spec: Spec, a: Array) -> tuple[Array, Array]:
    lu, pivots, _ = torch.linalg.lu_factor_ex(a)
    return lu, spec.indices.cast(pivots - 1)


@lu_solved.register(TorchBackend)
def _lu_solved(spec: Spec, lu: Array, pivots: Array, b: Array) -> Array:
    return torch.linalg.lu_solve(lu, (pivots + 1).int(), b)


def _matmul(left: Array, right: Array) -> Array:
    """Of NumPy's arrays."""
    return matmul(torch.from_numpy(left), torch.from_numpy(right)).numpy()


def _on_numpy(kernel: Kernel[Any, *tuple[Any, ...]], spec: Spec, *arguments: Any) -> Any:
    """Without waking the threads of NumPy's BLAS, which would hold up PyTorch's next calls."""
    if kernel is exponential and not is_within(arguments[0].shape[-1], _ONE_THREAD):
        return None
    context = copy_context()
    context.run(numpy_distances.matmul.set, _matmul)
    return context.run(on_numpy(kernel), spec, *arguments)


def _with_backward(
    kernel: Kernel[Array, *tuple[Any, ...]], backward: Callable[..., list[Array]], tracked: int
) -> None:
    """Register NumPy's kernel, with a gradient for which autograd keeps nothing of its loop.

    `backward` takes the spec, the result's gradient, the result and the arguments. It gives those
    of the first `tracked` arguments.
    """

    @kernel.register(TorchBackend)
    def native(spec: Spec, *arguments: Any) -> Array | None:
        arrays, options = arguments[:2], arguments[2:]
        if may_have_tangents() or not any(map(spec.tracing.records_history, arrays)):
            return _on_numpy(kernel, spec, *arguments)

        def forward(*arrays: Array) -> list[Array]:
            y = kernel(spec, *arrays, *options)
            return [y, *(x.clone() for x in (y, *arrays))]

        rule = CustomRule(forward, lambda *x: backward(spec, x[-1], *x[:-1], *options), 1, tracked)
        return spec.tracing.with_rule(rule, *arrays)[0]


def _of_exponential(spec: Spec, g: Array, y: Array, a: Array, counts: Array) -> list[Array]:
    return [exponential_slope(spec, a.mH.resolve_conj(), g, counts)]


def _of_distances(spec: Spec, g: Array, y: Array, a: Array, b: Array, p: float) -> list[Array]:
    of_a, of_b = distances_backward(spec, g, y, a, b, p)
    return [of_a.sum_to_size(a.shape), of_b.sum_to_size(b.shape)]


# PyTorch's own exponential loses the small elements of a matrix that also has large ones. Its
# `cdist` loses the digits of close points, or else is slow.
_with_backward(exponential, _of_exponential, 1)
_with_backward(distances, _of_distances, 2)
distances_backward.register(TorchBackend)(partial(_on_numpy, distances_backward))
