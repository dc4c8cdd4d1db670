"""Running work that may be cut up. This base class runs each piece of work whole, at once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

from rawt._core.scheduling.reducing import ReductionJob
from rawt._core.scheduling.tiling import GPU_TILE_BYTES, WindowJob
from rawt._core.spec import Spec
from rawt._typing import Array, Shape
from rawt.shapes._basic import blocks
from rawt.shapes._sizes import exceeds

_CPU_TILE_BYTES = 8 * 2**20  # stays in cache


class Scheduler:
    """Functions are given the spec to work in, as a chunked library runs them on NumPy's."""

    # Whether casts, elementwise steps and the write of their result can all be one kernel.
    generates_kernels = False

    def compiled(
        self, op: str, function: Callable[..., Array], operands: Sequence[Spec], result: Spec
    ) -> Callable[..., Array]:
        """Where kernels are generated: an elementwise function as one, which checks its shapes."""
        raise NotImplementedError(f"{result.backend.name} generates no kernels")

    def over_cells(
        self, prepare: Callable[[Spec], Callable[..., Array]], spec: Spec, result: Spec
    ) -> Callable[..., Array]:
        """An elementwise function of arrays, which `prepare` makes for any spec."""
        return prepare(spec)

    @staticmethod
    def looped(
        spec: Spec, step: Any, most: int, is_open: Array, carries: Any, others: Any
    ) -> Array | None:
        """`iterate`, where work is put off and so cannot ask whether to go on. Elsewhere None."""
        return None

    def map_lanes(
        self, function: Callable[..., Array], spec: Spec, axis: int, *arrays: Array
    ) -> Array:
        """`function(spec, axis, *arrays)`, which mixes cells along `axis` only."""
        return function(spec, axis, *arrays)

    def map_batches(
        self,
        name: str,
        function: Callable[..., Array],
        spec: Spec,
        arrays: Sequence[Array],
        core_ranks: Sequence[int],
        core_shape: Shape,
    ) -> Array:
        """`function(spec, *arrays)`, which mixes only the last `core_ranks` axes of each array.

        The axes before those broadcast, and in the result `core_shape` follows them.
        """
        return function(spec, *arrays)

    def map_totals(
        self,
        name: str,
        function: Callable[..., Array],
        spec: Spec,
        tables: Sequence[Array],
        arrays: Sequence[Array],
        length: int,
    ) -> Array:
        """`function(spec, *tables, *arrays)`, a vector of totals to which each cell adds its share.

        The arrays have one shape and some cells. The tables are vectors, which every part needs.
        """
        return function(spec, *tables, *arrays)

    def read_again(self, arrays: list[Array], summary: Array) -> list[Array]:
        """`arrays`, for a second pass that has to wait for a `summary` of the first."""
        return arrays

    def map_windows(self, job: WindowJob, spec: Spec, x: Array, *extras: Array) -> list[Array]:
        return job.run(spec, x, *extras)

    def map_reduction(self, job: ReductionJob, spec: Spec, x: Array) -> Array:
        return job.run(spec, x)

    def map_positions(self, function: Callable[..., Array], spec: Spec, shape: Shape) -> Array:
        """An array whose row-major cells `start:stop` are `function(spec, start, stop)`."""
        count = prod(shape)
        limit = self.block_size(spec, count) or 2**30
        if not exceeds(count, limit):
            return spec.xp.reshape(function(spec, 0, count), shape)
        flat = spec.empty((count,))
        for (part,) in blocks((count,), limit):
            flat = spec.memory.write(flat, (part,), function(spec, part.start, part.stop))
        return spec.xp.reshape(flat, shape)

    def block_size(self, spec: Spec, count: int, *operands: Array) -> int | None:
        """The size of the blocks to cut `count` elements of work into; None to do it whole.

        Work on operands that autograd tracks is done whole, as each block would be kept.
        """
        limit = self.cached_elements(spec)
        if limit is None or not exceeds(count, limit):
            return None
        tracing = spec.tracing
        are_plain = all(tracing.can_read(x) and not tracing.may_need_gradient(x) for x in operands)
        return limit if are_plain else None

    def cached_elements(self, spec: Spec) -> int | None:
        """How many elements of an elementwise chain fit in cache; None if blocks do not pay."""
        return None

    def tile_bytes(self, spec: Spec) -> int | None:
        """The size of a window op's working arrays; None if tiles do not pay."""
        on_cpu = spec.backend.device_type(spec.device) == "cpu"
        return _CPU_TILE_BYTES if on_cpu else GPU_TILE_BYTES

    def run_all(self, task: Callable[[Any], None], items: Sequence[Any]) -> None:
        """Run independent blocks of work, on several threads where that pays."""
        for item in items:
            task(item)
