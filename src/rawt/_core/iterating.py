"""Loops and branches that each element takes on its own, for series, rejection and rare ranges.

No gradient passes through them, so an op that needs one is a `Sloped` kernel. In machine code and
in CUDA they are real loops and branches, which end as soon as a vector's elements are done.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from rawt._core.kernel import Pointwise
from rawt._core.spec import Spec
from rawt._typing import Array, Shape
from rawt.shapes._basic import broadcast

# From `(spec, k, *carries, *others)` to `(is_done, *carries)`, by elementwise work alone. `k` is
# the number of steps so far, as a 0-d int32. The function must be hashable and hold no array.
Step = Callable[..., Sequence[Array]]
Arrays = tuple[Array, ...]


def shape_of(*arrays: Array) -> Shape:
    return broadcast("iterate", *[x.shape for x in arrays])


def advanced(
    spec: Spec, step: Step, k: Array, state: Sequence[Array], others: Sequence[Array]
) -> list[Array]:
    """The state is the flags of the elements that go on, and then the carries."""
    (is_open, *carries), xp = state, spec.xp
    is_done, *new = step(spec, k, *carries, *others)
    kept = [xp.where(is_open, *pair) for pair in zip(new, carries, strict=True)]
    return [xp.logical_and(is_open, xp.logical_not(is_done)), *kept]


@Pointwise
def iterate(
    spec: Spec, step: Step, most: int, is_open: Array, carries: Arrays, others: Arrays
) -> Array:
    """`iterated` for the elements that are open. The others keep their first carry."""
    if (result := spec.scheduler.looped(spec, step, most, is_open, carries, others)) is not None:
        return result
    tracing, shape = spec.tracing, shape_of(is_open, *carries, *others)
    state = [spec.xp.broadcast_to(tracing.detach(x), shape) for x in (is_open, *carries)]
    with spec.quiet():
        given = list(map(tracing.detach, others))
        return spec.memory.copy(
            tracing.repeated(spec, partial(advanced, spec, step), most, state, given)[1]
        )


def iterated(
    spec: Spec, step: Step, most: int, carries: Sequence[Array], others: Sequence[Array] = ()
) -> Array:
    """Each element's first carry after the step that said it was done, or after `most` steps.

    The arrays broadcast, and may have any real dtypes. A step must keep those of the carries.
    """
    return iterate(spec, step, most, spec.mask.constant(True), tuple(carries), tuple(others))


class _Once(NamedTuple):
    function: Callable[..., Array]

    def __call__(self, spec: Spec, k: Array, usual: Array, *arrays: Any) -> Sequence[Array]:
        return spec.mask.constant(True), self.function(spec, *arrays)


def wherever(
    spec: Spec, flag: Array, function: Callable[..., Array], arrays: Sequence[Array], usual: Array
) -> Array:
    """`where(flag, function(spec, *arrays), usual)`, without the work where no flag is set."""
    step: Any = _Once(function)
    return iterate(spec, step, 1, flag, (usual,), tuple(arrays))
