"""Random indices, with given odds."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from math import inf, prod
from typing import TypeAlias

from rawt import _dtypes
from rawt._config import settings
from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.operands import beside, find_tensor, tensor
from rawt._core.placement import Keywords, creation_spec
from rawt._core.promotion import same_place
from rawt._core.spec import Spec
from rawt._errors import ShapeError
from rawt._typing import Array, BackendLike, Device, DTypeLike, Ints, Shape
from rawt.ops._shared.borders import pad_constant
from rawt.ops._shared.offsets import distances, is_rounded
from rawt.ops.creation.importing import asarray
from rawt.ops.random import _distributions
from rawt.ops.random._distributions import Keys
from rawt.ops.random._drawing import drawn, shuffled
from rawt.ops.random._keys import Seed, keys_of
from rawt.ops.random._parameters import leading_spec, require_whole_numbers
from rawt.ops.reductions.sorting import top_k
from rawt.shapes._arguments import as_axis, as_flag, as_int, as_shape

Weights: TypeAlias = TensorLike | Sequence[float]

_LEVELS_PER_WORD = 8  # of the 24 bits of a fraction, so that 16 are left to make it fair


def _index_spec(op: str, keywords: Keywords, source: Spec | None, count: int) -> Spec:
    dtype, device, backend, like = keywords
    spec = creation_spec(op, dtype, device, backend, like, _dtypes.int64, source)
    spec = spec.indices if dtype is None else spec
    require_whole_numbers(op, spec, 0, count)
    return spec


def _working_spec(op: str, t: RawTensor) -> Spec:
    """For logits or weights. Integers take the float of draws, so that seeds keep their values."""
    _dtypes.require_kind(op, t.dtype, "biuf")
    return (t._spec if t.dtype.kind == "f" else t._spec.to(_dtypes.float_of_draws())).working


def _perturbed(spec: Spec, keys: Keys, logits: Array) -> Array:
    """With Gumbel noise added, each is the largest with the probability that its logit gives."""
    noise = partial(_distributions.gumbel, keys)
    single = spec.to(_dtypes.float32)
    return logits + spec.cast(spec.scheduler.map_positions(noise, single, tuple(logits.shape)))


def categorical(
    logits: TensorLike,
    *,
    axis: int = -1,
    seed: Seed = None,
    step: int | TensorLike | None = None,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """One index for each lane of `logits`, drawn with the odds of its softmax.

    Args:
        logits: (..., classes). -inf is never drawn. Each lane needs a larger value, and no NaN.
        axis: where the classes lie.
        seed: an int, a Generator, which the call advances, or None for a fresh seed, which on
            PyTorch comes from PyTorch's own generator.
        step: picks another stream of the same seed. An int or a 0-d integer tensor, which can
            change in compiled code.
        dtype, device, backend, like: the result's dtype and place. int64, unless `dtype` is given.

    Returns:
        The shape of `logits` without `axis`.

    >>> logits = rawt.asarray([[-rawt.inf, 0.0], [50.0, 0.0]])
    >>> rawt.random.categorical(logits, seed=0).tolist()
    [1, 0]
    """
    op = "categorical"
    t = tensor(op, logits)
    floats, shape = _working_spec(op, t), t.shape
    place = as_axis(op, axis, shape)
    spec = _index_spec(op, (dtype, device, backend, like), floats, shape[place])
    same_place(op, spec, floats)
    if shape[place] == 0:
        raise ShapeError(f"{op}: axis {axis} of shape {shape} is empty; give at least one logit")
    xp, array = floats.xp, floats.tracing.detach(t._array)
    if is_rounded(t._spec, floats):
        array = distances(t._spec, floats, array, t._spec.xp.max(array, axis=place, keepdims=True))
    array = floats.cast(array)
    peak = xp.max(array, axis=place, keepdims=True)
    if settings().check_values:
        error = ValueError(f"{op}: each lane of logits needs a value above -inf, and no NaN")
        peak = floats.tracing.guard(peak, ~(peak > -inf), error)
    with floats.quiet():  # a large offset would swallow the noise
        lowered = xp.where(array == peak, floats.constant(0), array - peak)
    scores = _perturbed(floats, keys_of(op, spec, seed, step), lowered)
    return new(spec.tracing.spoilt_with(spec.cast(xp.argmax(scores, axis=place)), peak, op), spec)


def _checked_weights(op: str, spec: Spec, p: object, n: int, needed: int) -> tuple[Array, Spec]:
    """Scaled so that the largest is 1, and their spec."""
    given = tensor(op, beside(op, p, spec))
    floats = _working_spec(op, given)
    same_place(op, spec, floats)
    if given.shape != (n,):
        raise ShapeError(f"{op}: p has shape {given.shape}; give it shape {(n,)}, as n is {n}")
    xp, array = floats.xp, floats.cast(floats.tracing.detach(given._array))
    with floats.quiet():
        weights = xp.divide(array, xp.max(array)) if n else array
    if settings().check_values and n:
        error = ValueError(
            f"{op}: p must be finite and not negative, with {needed} or more values above 0"
        )
        positives = floats.indices.xp.sum(floats.indices.cast(weights > 0))
        is_bad = (positives < needed) | xp.any(array < 0)
        weights = floats.tracing.guard(weights, is_bad, error)
    return weights, floats


def _by_descent(spec: Spec, keys: Keys, weights: Array, shape: Shape) -> Array:
    """Down a tree of pairwise sums, which unlike a running total round alike on every backend."""
    xp, whole, levels = spec.xp, spec.indices, []
    while (size := weights.shape[0]) > 1:
        weights = pad_constant(spec, weights, [(0, size % 2)], spec.constant(0))
        levels.append((weights[0::2], weights[1::2]))
        weights = levels[-1][0] + levels[-1][1]
    nodes = whole.zeros((prod(shape),))
    for depth, level in enumerate(reversed(levels)):
        left, right = (xp.take(side, nodes, axis=0) for side in level)
        if depth % _LEVELS_PER_WORD == 0:
            key, word = divmod(depth // _LEVELS_PER_WORD % 4, 2)
            fractions = partial(_distributions.word_fraction, keys[key], word)
            target = spec.scheduler.map_positions(fractions, spec, nodes.shape) * (left + right)
        goes_right = (target >= left) & (right > 0)
        target = target - left * spec.cast(goes_right)
        nodes = nodes * 2 + whole.cast(goes_right)
    return nodes


def choice(
    n: int,
    shape: Ints,
    *,
    replace: bool = True,
    p: Weights | None = None,
    seed: Seed = None,
    step: int | TensorLike | None = None,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """Random indices, with which to pick from a tensor.

    Args:
        n: the indices run from 0 to `n - 1`.
        shape: of the result.
        replace: whether an index may come twice. If not, the time and memory grow with `n`.
        p: (n,) weights, which need not add up to 1; a 0 is never drawn. None means equal odds.
        seed: an int, a Generator, which the call advances, or None for a fresh seed, which on
            PyTorch comes from PyTorch's own generator.
        step: picks another stream of the same seed. An int or a 0-d integer tensor, which can
            change in compiled code.
        dtype, device, backend, like: the result's dtype and place. int64, unless `dtype` is given.

    >>> sorted(rawt.random.choice(4, 2, replace=False, p=[0, 3, 0, 1], seed=0).tolist())
    [1, 3]
    """
    op = "choice"
    n, sizes, given = as_int(op, "n", n, 0), as_shape(op, shape), find_tensor(op, p)
    source = leading_spec(op, step) if given is None else given._spec
    spec = _index_spec(op, (dtype, device, backend, like), source, n)
    replace = as_flag(op, "replace", replace)
    whole, count = spec.indices, prod(sizes)
    require_whole_numbers(op, whole, 0, n)
    if (n == 0 or not replace) and count > n:
        raise ShapeError(
            f"{op}: shape {sizes} takes {count} indices, and n={n} has only {n} to give; "
            f"raise n{', or pass replace=True' if n else ''}"
        )
    whole.require_room(op, sizes if replace else (n,))
    if isinstance(p, list | tuple):
        p = asarray(p, like=new(whole.constant(0), whole), dtype=spec.widest.dtype)
    if p is not None:
        weights, floats = _checked_weights(op, spec, p, n, 1 if replace else max(count, 1))
    keys = keys_of(op, spec, seed, step)
    if count == 0:
        return new(spec.zeros(sizes), spec)
    if p is None and replace:
        indices = drawn("integers", whole, sizes, keys, (0, n))
    elif p is None:
        indices = whole.memory.copy(shuffled(whole, n, keys)[:count])
    elif replace:
        indices = _by_descent(floats, keys, weights, sizes)
    else:
        with floats.quiet():
            scores = _perturbed(floats, keys, floats.xp.log(weights))
        indices = top_k(new(scores, floats), count).indices._array
    indices = spec.cast(whole.xp.reshape(indices, sizes))
    return new(indices if p is None else spec.tracing.spoilt_with(indices, weights, op), spec)
