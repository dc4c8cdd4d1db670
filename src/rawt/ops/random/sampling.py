"""Seeded random numbers."""

from __future__ import annotations

from typing import Any

from rawt import _dtypes
from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.placement import Keywords, creation_spec
from rawt._typing import BackendLike, Device, DTypeLike, Ints
from rawt.ops.random._drawing import drawn, scaled, shuffled
from rawt.ops.random._keys import Seed, keys_of
from rawt.ops.random._parameters import (
    CHECKS,
    leading_spec,
    require_whole_numbers,
    result_specs,
)
from rawt.shapes._arguments import as_shape, as_size


def _draw(
    op: str,
    shape: Ints,
    seed: Seed,
    step: object,
    given: tuple[Any, ...],
    keywords: Keywords,
) -> RawTensor:
    default = _dtypes.int64 if op == "integers" else _dtypes.float_of_draws()
    source, spec = result_specs(op, default, step, given, keywords)
    sizes = as_shape(op, shape)
    parameters = CHECKS[op](spec, sizes, *given)
    spec.require_room(op, sizes)
    keys = keys_of(op, spec, seed, step)
    if spec is source:
        return new(drawn(op, spec, sizes, keys, parameters), spec)
    return new(scaled(op, source, spec, sizes, keys, parameters), spec)


def uniform(
    shape: Ints,
    low: float | TensorLike = 0.0,
    high: float | TensorLike = 1.0,
    *,
    seed: Seed = None,
    step: int | TensorLike | None = None,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """Uniform floats from `low` up to but never reaching `high`.

    Args:
        shape: of the result.
        low, high: numbers, or tensors that broadcast to `shape`; finite, with `low < high`.
        seed: an int, a Generator, which the call advances, or None for a fresh seed, which on
            PyTorch comes from PyTorch's own generator.
        step: picks another stream of the same seed. An int or a 0-d integer tensor, which can
            change in compiled code.
        dtype, device, backend, like: the result's dtype and place. The default float, unless
            `dtype` or `like` gives another float, or a parameter is a float64 tensor.

    >>> x = rawt.random.uniform(100, 2, 3, seed=0)
    >>> x.shape, bool(((x >= 2) & (x < 3)).all())
    ((100,), True)
    """
    return _draw("uniform", shape, seed, step, (low, high), (dtype, device, backend, like))


def normal(
    shape: Ints,
    mean: float | TensorLike = 0.0,
    std: float | TensorLike = 1.0,
    *,
    seed: Seed = None,
    step: int | TensorLike | None = None,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """Normally distributed floats.

    Args:
        shape: of the result.
        mean, std: numbers, or tensors that broadcast to `shape` and get gradients; finite, with
            `std >= 0`.
        seed: an int, a Generator, which the call advances, or None for a fresh seed, which on
            PyTorch comes from PyTorch's own generator.
        step: picks another stream of the same seed. An int or a 0-d integer tensor, which can
            change in compiled code.
        dtype, device, backend, like: the result's dtype and place. The default float, unless
            `dtype` or `like` gives another float, or a parameter is a float64 tensor.

    >>> x = rawt.random.normal(10_000, 5, 2, seed=0)
    >>> round(x.mean().item()), round(x.std().item())
    (5, 2)
    """
    return _draw("normal", shape, seed, step, (mean, std), (dtype, device, backend, like))


def integers(
    shape: Ints,
    low: int | TensorLike,
    high: int | TensorLike,
    *,
    seed: Seed = None,
    step: int | TensorLike | None = None,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """Uniform whole numbers from `low` to `high - 1`.

    Args:
        shape: of the result.
        low, high: ints, or integer tensors that broadcast to `shape`, with `low < high`.
        seed: an int, a Generator, which the call advances, or None for a fresh seed, which on
            PyTorch comes from PyTorch's own generator.
        step: picks another stream of the same seed. An int or a 0-d integer tensor, which can
            change in compiled code.
        dtype, device, backend, like: the result's dtype and place. int64, unless `dtype` or `like`
            gives another that holds every value.

    >>> rawt.random.integers(100, 1, 4, seed=0).unique_values().tolist()
    [1, 2, 3]
    """
    return _draw("integers", shape, seed, step, (low, high), (dtype, device, backend, like))


def exponential(
    shape: Ints,
    scale: float | TensorLike = 1.0,
    *,
    seed: Seed = None,
    step: int | TensorLike | None = None,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """Exponentially distributed floats.

    Args:
        shape: of the result.
        scale: the mean, finite and 0 or more. A number, or a tensor that broadcasts to `shape` and
            gets a gradient.
        seed: an int, a Generator, which the call advances, or None for a fresh seed, which on
            PyTorch comes from PyTorch's own generator.
        step: picks another stream of the same seed. An int or a 0-d integer tensor, which can
            change in compiled code.
        dtype, device, backend, like: the result's dtype and place. The default float, unless
            `dtype` or `like` gives another float, or a parameter is a float64 tensor.

    >>> round(rawt.random.exponential(10_000, 3.0, seed=0).mean().item())
    3
    """
    return _draw("exponential", shape, seed, step, (scale,), (dtype, device, backend, like))


def bernoulli(
    shape: Ints,
    p: float | TensorLike = 0.5,
    *,
    seed: Seed = None,
    step: int | TensorLike | None = None,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """Bools that are each True with probability `p`.

    Args:
        shape: of the result.
        p: from 0 to 1. A number, or a tensor that broadcasts to `shape`.
        seed: an int, a Generator, which the call advances, or None for a fresh seed, which on
            PyTorch comes from PyTorch's own generator.
        step: picks another stream of the same seed. An int or a 0-d integer tensor, which can
            change in compiled code.
        dtype, device, backend, like: the result's dtype and place. bool, unless `dtype` is given.

    >>> rawt.random.bernoulli(2, rawt.asarray([0.0, 1.0]), seed=0).tolist()
    [False, True]
    """
    keywords = (_dtypes.bool_ if dtype is None else dtype, device, backend, like)
    return _draw("bernoulli", shape, seed, step, (p,), keywords)


def permutation(
    n: int,
    *,
    seed: Seed = None,
    step: int | TensorLike | None = None,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """The numbers from 0 to `n - 1` in a random order.

    Args:
        n: the length of the result.
        seed: an int, a Generator, which the call advances, or None for a fresh seed, which on
            PyTorch comes from PyTorch's own generator.
        step: picks another stream of the same seed. An int or a 0-d integer tensor, which can
            change in compiled code.
        dtype, device, backend, like: the result's dtype and place. int64, unless `dtype` or `like`
            gives another that holds every value.

    >>> sorted(rawt.random.permutation(4, seed=0).tolist())
    [0, 1, 2, 3]
    """
    op = "permutation"
    spec = creation_spec(op, dtype, device, backend, like, _dtypes.int64, leading_spec(op, step))
    count = as_size(op, "n", n, 0)
    require_whole_numbers(op, spec, 0, count)
    spec.require_room(op, (count,))
    return new(shuffled(spec, count, keys_of(op, spec, seed, step)), spec)
