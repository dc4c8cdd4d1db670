"""A reduction as a job that can be cut into parts, to bound memory or to follow chunks."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from rawt._core.spec import Spec
from rawt._core.summing import terms
from rawt._dtypes import DType
from rawt._typing import Array, Shape

_BLOCKS_PER_PART = 4


class Summary(NamedTuple):
    """What a reduction needs to know of some cells. Its arrays keep the reduced axes."""

    cells: int  # in each lane
    arrays: list[Array]


class ReductionJob(NamedTuple):
    """Each function first takes the spec to work in."""

    name: str
    summarise: Callable[[Spec, Array, Shape], list[Array]]
    merge: Callable[[Spec, Summary, Summary], list[Array]]
    finish: Callable[[Spec, Summary], Array]
    axes: Shape  # at least one
    dtype: DType  # of the result
    makes_temporaries: bool = True

    def run(self, spec: Spec, x: Array) -> Array:
        return self.finish(spec, self.summary(spec, x))

    def summary(self, spec: Spec, x: Array) -> Summary:
        shape, count = tuple(x.shape), terms(x.shape, range(x.ndim))
        limit = spec.scheduler.block_size(spec, count // _BLOCKS_PER_PART, x)
        if limit is None or not self.makes_temporaries:
            return Summary(terms(shape, self.axes), self.summarise(spec, x, self.axes))
        # An outer axis leaves long rows, unless merging many lanes would then cost more.
        lanes = count // terms(shape, self.axes)
        axis = next(
            axis
            for axis in spec.memory.memory_order(x)
            if shape[axis] > 1 and (axis not in self.axes or lanes <= limit // 32)
        )
        middle = shape[axis] // 2
        first, second = (
            self.summary(spec, x[(*(slice(None),) * axis, half)])
            for half in (slice(middle), slice(middle, None))
        )
        if axis in self.axes:
            return self.merged(spec, first, second)
        pairs = zip(first.arrays, second.arrays)
        return Summary(first.cells, [spec.xp.concat(list(pair), axis=axis) for pair in pairs])

    def merged(self, spec: Spec, first: Summary, second: Summary) -> Summary:
        return Summary(first.cells + second.cells, self.merge(spec, first, second))


def add_summaries(spec: Spec, first: Summary, second: Summary) -> list[Array]:
    """The `merge` of a job that keeps totals."""
    return list(map(spec.xp.add, first.arrays, second.arrays))


def only_array(spec: Spec, summary: Summary) -> Array:
    """The `finish` of a job whose summary is its result."""
    return summary.arrays[0]
