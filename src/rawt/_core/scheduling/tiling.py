"""A window op as a job that can be cut into tiles, to bound memory or to follow chunks."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from math import prod
from typing import Any, NamedTuple

from rawt._core.spec import Spec
from rawt._dtypes import DType
from rawt._typing import Array, Shape
from rawt.shapes._basic import blocks
from rawt.shapes._windows import Window

Key = tuple[slice, ...]

GPU_TILE_BYTES = 256 * 2**20  # few launches, and a small part of any card's memory
_LARGEST_CPU_TILE_BYTES = 24 * 2**20  # within 64 MiB with its temporaries


class WindowJob(NamedTuple):
    """One convolution or pool over an (N, C, spatial...) array."""

    name: str
    kernel: Callable[..., list[Array]]  # (spec, job, x, *extras): the op on a whole array
    window: Window
    dtypes: tuple[DType, ...]  # one for each result
    options: dict[str, Any]
    channels: int | None = None  # of the result; None if each channel maps to itself
    transposed: bool = False

    def result_shape(self, shape: Shape) -> Shape:
        channels = shape[1] if self.channels is None else self.channels
        sizes = (axis.size if self.transposed else axis.windows for axis in self.window)
        return (shape[0], channels, *sizes)

    def tile(self, key: Key) -> tuple[Key, WindowJob]:
        """The part of the input that a part of the result needs, and the job for it."""
        parts = [
            axis.for_cells(part) if self.transposed else axis.for_windows(part)
            for axis, part in zip(self.window, key[2:])
        ]
        channels = key[1] if self.channels is None else slice(None)
        source = (key[0], channels, *(cells for cells, _ in parts))
        return source, self._replace(window=tuple(axis for _, axis in parts))

    def tiles(self, shape: Shape, cells: int, unfolds: bool = True) -> Iterator[Key]:
        """Parts of the result whose working arrays hold about `cells` cells."""
        result = self.result_shape(shape)
        steps = 1 if self.transposed else prod(min(a.stride, a.size + 1) for a in self.window)
        if self.channels is None:
            # Pools make several temporaries, and the halo of a long window counts too.
            halo = prod(-(-axis.span // (axis.windows * axis.stride or 1)) for axis in self.window)
            copies = 2 * len(self.dtypes) ** 2
            return blocks(result, cells // (copies * steps * (1 if self.transposed else halo)))
        columns = shape[1] * max(prod(axis.kernel for axis in self.window) if unfolds else 1, steps)
        if self.transposed:  # a phase has its share of the taps and of the cells
            phases = prod(axis.stride for axis in self.window)
            columns = columns // phases**2 + min(shape[1], 4 * shape[1] // phases + 1)
        return self.position_tiles(shape, cells // (columns + self.channels))

    def position_tiles(self, shape: Shape, positions: int) -> Iterator[Key]:
        """Parts of the result that have every channel at so many positions, or fewer."""
        batch, _, *sizes = self.result_shape(shape)
        return ((key[0], slice(None), *key[1:]) for key in blocks((batch, *sizes), positions))

    def run(self, spec: Spec, x: Array, *extras: Array) -> list[Array]:
        shape = self.result_shape(x.shape)
        if 0 in shape:
            return [spec.to(dtype).zeros(shape) for dtype in self.dtypes]
        return self.kernel(spec, self, x, *extras)

    def in_tiles(
        self,
        define: Callable[..., list[Array]],
        spec: Spec,
        x: Array,
        *extras: Array,
        unfolds: bool = True,
    ) -> list[Array]:
        """Run `define(spec, job, x, *extras)`, the generic op on one tile, over the array."""
        budget = spec.scheduler.tile_bytes(spec)
        if budget is None:
            return define(spec, self, x, *extras)
        itemsize = spec.working.dtype.itemsize
        if extras:  # every tile reads the whole kernel, so a large one wants few tiles
            budget = max(
                budget, min(16 * itemsize * prod(extras[0].shape), _LARGEST_CPU_TILE_BYTES)
            )
        keys = list(self.tiles(x.shape, budget // itemsize, unfolds))
        return self.by_tiles(keys, define, spec, x, *extras)

    def by_tiles(
        self,
        keys: list[Key],
        define: Callable[..., list[Array]],
        spec: Spec,
        x: Array,
        *extras: Array,
    ) -> list[Array]:
        if len(keys) == 1:
            return define(spec, self, x, *extras)
        results = [spec.to(dtype).empty(self.result_shape(x.shape)) for dtype in self.dtypes]

        def fill(key: Key) -> None:  # a function, so that one tile's memory is free for the next
            source, job = self.tile(key)
            for result, part in zip(results, define(spec, job, x[source], *extras)):
                result[key] = part

        for key in keys:
            fill(key)
        return results
