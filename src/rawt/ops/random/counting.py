"""Random counts."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rawt import _dtypes
from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.placement import Keywords
from rawt._typing import Array, BackendLike, Device, DTypeLike, Ints
from rawt.ops.random import _counts, _domains
from rawt.ops.random._keys import Seed, keys_of
from rawt.ops.random._parameters import are_numbers, result_specs
from rawt.shapes._arguments import as_shape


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
    spec, sizes = result_specs(op, _dtypes.int64, step, given, keywords)[1], as_shape(op, shape)
    parameters = check(spec, sizes, *given)
    spec.require_room(op, sizes)
    counts = spec.cast(sample(spec.indices, sizes, keys_of(op, spec, seed, step), *parameters))
    if not are_numbers(parameters):
        counts = spec.tracing.spoilt_with(counts, parameters[-1], op)
    return new(counts, spec)


def poisson(
    shape: Ints,
    lam: float | TensorLike,
    *,
    seed: Seed = None,
    step: int | TensorLike | None = None,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """Poisson distributed counts.

    Args:
        shape: of the result.
        lam: the mean. A number, or a tensor that broadcasts to `shape`; from 0 to ten standard
            deviations below the largest count that the dtype holds.
        seed: an int, a Generator, which the call advances, or None for a fresh seed, which on
            PyTorch comes from PyTorch's own generator.
        step: picks another stream of the same seed. An int or a 0-d integer tensor, which can
            change in compiled code.
        dtype, device, backend, like: the result's dtype and place. int64, unless `dtype` or `like`
            gives another.

    >>> round(rawt.random.poisson(10_000, 4.0, seed=0).mean().item())
    4
    """
    steps, keywords = (_domains.of_poisson, _counts.poisson), (dtype, device, backend, like)
    return _draw("poisson", *steps, shape, seed, step, (lam,), keywords)


def binomial(
    shape: Ints,
    n: int | TensorLike,
    p: float | TensorLike,
    *,
    seed: Seed = None,
    step: int | TensorLike | None = None,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """The number of successes in `n` trials, each of which succeeds with probability `p`.

    Args:
        shape: of the result.
        n, p: numbers, or tensors that broadcast to `shape`. `n` is whole, 0 or more, and fits the
            dtype; `p` is from 0 to 1.
        seed: an int, a Generator, which the call advances, or None for a fresh seed, which on
            PyTorch comes from PyTorch's own generator.
        step: picks another stream of the same seed. An int or a 0-d integer tensor, which can
            change in compiled code.
        dtype, device, backend, like: the result's dtype and place. int64, unless `dtype` or `like`
            gives another.

    >>> round(rawt.random.binomial(10_000, 20, 0.25, seed=0).mean().item())
    5
    """
    steps, keywords = (_domains.of_binomial, _counts.binomial), (dtype, device, backend, like)
    return _draw("binomial", *steps, shape, seed, step, (n, p), keywords)
