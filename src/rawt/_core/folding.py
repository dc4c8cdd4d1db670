"""A loop over whole arrays within an op's definition. Gradients pass through it."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from rawt._core.spec import Spec
from rawt._typing import Array

Arrays = Sequence[Array]


def folded(
    spec: Spec,
    step: Callable[..., Arrays],
    most: int,
    carries: Arrays,
    others: Arrays = (),
    needed: Array | None = None,
) -> Arrays:
    """The carries after `most` turns of `carries = step(spec, k, *carries, *others)`.

    `k` counts from 0, as a 0-d array of indices. If `needed` is given, the steps from that 0-d
    count on change nothing, and are skipped where that can be done.
    """
    tracing, indices = spec.tracing, spec.indices
    if needed is not None and tracing.has_values(needed):
        most, needed = min(most, int(needed)), None
    if tracing.is_compiling():  # PyTorch's compiler gets the gradient of a loop wrong
        is_kept = not any(map(tracing.records_history, (*carries, *others)))
    else:
        is_kept = spec.is_recorded or (needed is not None and tracing.may_need_gradient(needed))
    if most < 2 or not is_kept:
        for k in range(most):
            carries = step(spec, indices.constant(k), *carries, *others)
        return carries

    def advance(k: Array, state: Arrays, given: Arrays) -> Arrays:
        k = indices.cast(k)
        return [k + 1 < given[0], *step(spec, k, *state[1:], *given[1:])]

    count = indices.full((), most) if needed is None else needed
    state = [count > 0, *carries]
    return tracing.repeated_with_gradient(spec, advance, most, state, [count, *others])[1:]


def slice_at(spec: Spec, x: Array, axis: int, k: Array) -> Array:
    """At a step's `k`, along an axis that is counted from the end, and is kept with size 1."""
    return spec.xp.take(x, spec.xp.reshape(k, (1,)), axis=x.ndim + axis)
