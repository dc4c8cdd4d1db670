"""Random floats whose distribution has a shape: gamma, beta, Dirichlet and two kinds of normal."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from rawt import _dtypes
from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.placement import Keywords
from rawt._core.spec import Spec
from rawt._errors import ShapeError
from rawt._typing import Array, BackendLike, Device, DTypeLike, Ints
from rawt.ops.random import _covariance, _domains, _gammas, _truncating
from rawt.ops.random._drawing import drawn
from rawt.ops.random._keys import Seed, keys_of
from rawt.ops.random._parameters import as_array, required, result_specs
from rawt.shapes._arguments import as_shape

Numbers: TypeAlias = TensorLike | Sequence[Any]


def _specs(op: str, step: object, given: Sequence[object], keywords: Keywords) -> tuple[Spec, Spec]:
    source, spec = result_specs(op, _dtypes.float_of_draws(), step, given, keywords)
    _dtypes.require_kind(op, spec.dtype, "f", "the dtype")
    return source, spec


def _as_result(spec: Spec, working: Spec, values: Array) -> RawTensor:
    if spec is working:
        return new(values, spec)
    with spec.quiet():
        return new(spec.cast(values), spec)


def _draw(
    op: str,
    check: Callable[..., tuple[Any, ...]],
    sample: Callable[..., Array],
    shape: Ints,
    seed: Seed,
    step: object,
    given: tuple[Any, ...],
    keywords: Keywords,
) -> RawTensor:
    spec, sizes = _specs(op, step, given, keywords)[1], as_shape(op, shape)
    working = _domains.working_spec(op, spec, given)
    parameters = check(working, sizes, *given)
    spec.require_room(op, sizes)
    keys = keys_of(op, spec, seed, step)
    return _as_result(spec, working, sample(working, sizes, keys, *parameters))


def gamma(
    shape: Ints,
    a: float | TensorLike,
    scale: float | TensorLike = 1.0,
    *,
    seed: Seed = None,
    step: int | TensorLike | None = None,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """Gamma distributed floats, whose mean is `a * scale`.

    Args:
        shape: of the result.
        a, scale: numbers, or tensors that broadcast to `shape` and get gradients; finite, with `a >
            0` and `scale >= 0`.
        seed: an int, a Generator, which the call advances, or None for a fresh seed, which on
            PyTorch comes from PyTorch's own generator.
        step: picks another stream of the same seed. An int or a 0-d integer tensor, which can
            change in compiled code.
        dtype, device, backend, like: the result's dtype and place. The default float, unless
            `dtype` or `like` gives another float, or a parameter is a float64 tensor.

    >>> round(rawt.random.gamma(10_000, 2.5, 2.0, seed=0).mean().item())
    5
    """
    given, keywords = (a, scale), (dtype, device, backend, like)
    return _draw("gamma", _domains.of_gamma, _gammas.gamma, shape, seed, step, given, keywords)


def beta(
    shape: Ints,
    a: float | TensorLike,
    b: float | TensorLike,
    *,
    seed: Seed = None,
    step: int | TensorLike | None = None,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """Beta distributed floats from 0 to 1, whose mean is `a / (a + b)`.

    Args:
        shape: of the result.
        a, b: numbers, or tensors that broadcast to `shape` and get gradients; finite and above 0.
        seed: an int, a Generator, which the call advances, or None for a fresh seed, which on
            PyTorch comes from PyTorch's own generator.
        step: picks another stream of the same seed. An int or a 0-d integer tensor, which can
            change in compiled code.
        dtype, device, backend, like: the result's dtype and place. The default float, unless
            `dtype` or `like` gives another float, or a parameter is a float64 tensor.

    >>> round(rawt.random.beta(10_000, 1, 4, seed=0).mean().item(), 1)
    0.2
    """
    keywords = (dtype, device, backend, like)
    return _draw("beta", _domains.of_beta, _gammas.beta, shape, seed, step, (a, b), keywords)


def truncated_normal(
    shape: Ints,
    low: float | TensorLike,
    high: float | TensorLike,
    *,
    seed: Seed = None,
    step: int | TensorLike | None = None,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """Standard normal floats, given that they lie from `low` to `high`.

    Args:
        shape: of the result.
        low, high: numbers, or tensors that broadcast to `shape` and get gradients, with `low <
            high`. Either may be infinite.
        seed: an int, a Generator, which the call advances, or None for a fresh seed, which on
            PyTorch comes from PyTorch's own generator.
        step: picks another stream of the same seed. An int or a 0-d integer tensor, which can
            change in compiled code.
        dtype, device, backend, like: the result's dtype and place. The default float, unless
            `dtype` or `like` gives another float, or a parameter is a float64 tensor.

    >>> x = rawt.random.truncated_normal(100, 20, rawt.inf, seed=0)
    >>> bool(((x >= 20) & (x < 21)).all())
    True
    """
    steps = _domains.of_truncated_normal, _truncating.truncated_normal
    keywords = (dtype, device, backend, like)
    return _draw("truncated_normal", *steps, shape, seed, step, (low, high), keywords)


def dirichlet(
    shape: Ints,
    alpha: Numbers,
    *,
    seed: Seed = None,
    step: int | TensorLike | None = None,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """Dirichlet distributed vectors, whose shares add up to 1 and on average follow `alpha`.

    Args:
        shape: of the batch of vectors.
        alpha: (..., k), finite and above 0. Its leading axes broadcast to `shape`, and it gets a
            gradient.
        seed: an int, a Generator, which the call advances, or None for a fresh seed, which on
            PyTorch comes from PyTorch's own generator.
        step: picks another stream of the same seed. An int or a 0-d integer tensor, which can
            change in compiled code.
        dtype, device, backend, like: the result's dtype and place. The default float, unless
            `dtype` or `like` gives another float, or a parameter is a float64 tensor.

    Returns:
        The shape (*shape, k).

    >>> x = rawt.random.dirichlet(10_000, [1, 2, 7], seed=0)
    >>> [round(share, 1) for share in x.mean(axis=0).tolist()]
    [0.1, 0.2, 0.7]
    """
    op, sizes = "dirichlet", as_shape("dirichlet", shape)
    spec = _specs(op, step, [alpha], (dtype, device, backend, like))[1]
    t = _domains.batch_of(op, "alpha", alpha, spec, sizes, 1)
    working, sizes = _domains.working_spec(op, spec, [t]), (*sizes, t.shape[-1])
    array = as_array(t, working)
    (array,) = required(
        working, [array], (array > 0) & (array < math.inf), f"{op}: needs finite alpha > 0"
    )
    spec.require_room(op, sizes)
    keys = keys_of(op, spec, seed, step)
    return _as_result(spec, working, _gammas.dirichlet(working, sizes, keys, array))


def multivariate_normal(
    shape: Ints,
    mean: Numbers,
    cov: Numbers,
    *,
    seed: Seed = None,
    step: int | TensorLike | None = None,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """Normally distributed vectors with a given mean and covariance.

    Args:
        shape: of the batch of vectors.
        mean: (..., d), finite. Its leading axes broadcast to `shape`, and it gets a gradient.
        cov: (..., d, d), likewise; symmetric and positive semidefinite. It may be singular.
        seed: an int, a Generator, which the call advances, or None for a fresh seed, which on
            PyTorch comes from PyTorch's own generator.
        step: picks another stream of the same seed. An int or a 0-d integer tensor, which can
            change in compiled code.
        dtype, device, backend, like: the result's dtype and place. The default float, unless
            `dtype` or `like` gives another float, or a parameter is a float64 tensor.

    Returns:
        The shape (*shape, d).

    >>> x = rawt.random.multivariate_normal(100, [0, 5], [[1, 1], [1, 1]], seed=0)
    >>> x.shape, round((x[:, 1] - x[:, 0]).max().item(), 3)
    ((100, 2), 5.0)
    """
    op, sizes = "multivariate_normal", as_shape("multivariate_normal", shape)
    source, spec = _specs(op, step, [mean, cov], (dtype, device, backend, like))
    centres = _domains.batch_of(op, "mean", mean, spec, sizes, 1)
    matrices, length = _domains.batch_of(op, "cov", cov, spec, sizes, 2), centres.shape[-1]
    if matrices.shape[-2:] != (length, length):
        raise ShapeError(
            f"{op}: cov has shape {matrices.shape}; make it end in {(length, length)}, as mean has "
            f"shape {centres.shape}"
        )
    working, sizes, floats = spec.working, (*sizes, length), matrices._spec.floating
    spec.require_room(op, sizes)
    with spec.quiet():
        centre = as_array(centres, working)
        (centre,) = required(
            working, [centre], working.xp.isfinite(centre), f"{op}: needs a finite mean"
        )
        factor = working.cast(_covariance.factor_of(op, floats, as_array(matrices, floats)))
        centre = working.tracing.spoilt_with(centre, factor)
        normals = drawn("normal", source.working, sizes, keys_of(op, spec, seed, step), (0, 1))
        values = _covariance.correlated(working, working.cast(normals), factor) + centre
    return _as_result(spec, working, values)
