"""Normal vectors with a given covariance.

The factor is the symmetric root of the correlations, scaled by the deviations. Unlike eigenvectors
it is the same from every library, and unlike Cholesky's it exists for a singular matrix.
"""

from __future__ import annotations

import math

from rawt._config import settings
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.ops._shared.scaling import float_range, with_gradient_of

_ORDERS = 3  # of the root's derivatives that are exact


def _scaled(spec: Spec, matrices: Array, sizes: Array) -> Array:
    """No correlation is beyond 2, so that a bad matrix stays bad and finite."""
    xp, ratios = spec.xp, matrices / sizes[..., None, :] / sizes[..., None]
    return xp.minimum(xp.maximum(ratios, spec.constant(-2)), spec.constant(2))


def _following(spec: Spec, matrices: Array, vectors: Array, roots: Array) -> Array:
    """A root of `matrices` that has a gradient, also where their eigenvalues are equal.

    In the basis of `vectors`, each step solves for the change that the root's square still lacks.
    """
    xp, turned, one = spec.xp, spec.xp.matrix_transpose(vectors), spec.constant(1)
    sums = roots[..., None] + roots[..., None, :]
    weights = spec.cast(sums > 0) / xp.where(sums > 0, sums, one)
    change = xp.matmul(xp.matmul(turned, matrices - spec.tracing.detach(matrices)), vectors)
    step = change * weights
    for _ in range(_ORDERS - 1):
        step = (change - xp.matmul(step, step)) * weights
    return xp.matmul(xp.matmul(vectors, step), turned)


def factor_of(op: str, given: Spec, cov: Array) -> Array:
    """The transpose of the factor, in the widest float. `given` is the spec of `cov`."""
    spec, checks = given.widest, settings().check_values
    xp, detach, zero, cov = spec.xp, spec.tracing.detach, spec.constant(0), spec.cast(cov)
    eps, own_eps = (2.0 ** (1 - float_range(x)[0]) for x in (given, spec))
    if checks:
        error = ValueError(f"{op}: needs a finite cov, in every cell")
        cov = spec.tracing.guard(cov, ~xp.isfinite(cov), error)
    skew = xp.abs(cov / 2 - xp.matrix_transpose(cov) / 2)
    cov = cov / 2 + xp.matrix_transpose(cov) / 2
    variances = xp.linalg.diagonal(cov, offset=0)
    top = xp.max(variances, axis=-1, keepdims=True)
    top = xp.where(top > 0, top, spec.constant(1))
    sizes = xp.sqrt(xp.where(variances > 0, variances, top))
    # Where small variances are only the rounding of large ones, they have no correlations.
    least = xp.linalg.eigvalsh(detach(_scaled(spec, cov, sizes)))[..., :1]
    sizes = xp.where(least > -math.sqrt(eps), sizes, xp.sqrt(top))
    matrices = _scaled(spec, cov, sizes)
    values, vectors = xp.linalg.eigh(detach(matrices))
    largest = values[..., -1:]
    noise = 2 * math.sqrt(cov.shape[-1]) * min(eps, 2.0**-23) + 4 * own_eps * largest
    roots = xp.sqrt(xp.where(values > noise, values, zero))
    root = xp.matmul(vectors * roots[..., None, :], xp.matrix_transpose(vectors))
    if spec.tracing.may_need_gradient(cov):
        root = with_gradient_of(spec, _following(spec, matrices, vectors, roots), root)
    if checks:
        error = ValueError(f"{op}: cov must be symmetric and positive semidefinite, to rounding")
        is_skew = skew > top[..., None] * math.sqrt(eps)
        is_indefinite = values[..., :1] < largest * -math.sqrt(eps)
        root = spec.tracing.guard(root, is_skew | is_indefinite[..., None], error)
    return root * xp.where(variances > 0, sizes, zero)[..., None, :]


def correlated(spec: Spec, normals: Array, factor: Array) -> Array:
    """All the vectors that share a factor are the rows of one product."""
    xp, shape = spec.xp, tuple(normals.shape)
    lead = len(shape) + 1 - factor.ndim
    rows = xp.reshape(normals, (math.prod(shape[:lead]), *shape[lead:]))
    products = xp.matmul(xp.moveaxis(rows, 0, rows.ndim - 2), factor)
    return xp.reshape(xp.moveaxis(products, rows.ndim - 2, 0), shape)
