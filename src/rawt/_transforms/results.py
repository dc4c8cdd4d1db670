"""The result of a function that a transform records: its tensors, and how to build it again."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from rawt._core.base import RawTensor
from rawt._program.tracing.carry import as_tensor, settled
from rawt._program.trees import flatten, paths, unflatten
from rawt._transforms.portable import argument


class Tensors:
    """Containers whose leaves must be tensors or numbers."""

    def __init__(self, op: str, name: str, value: Any) -> None:
        leaves, self.structure = flatten(value)
        self.names = paths(self.structure, name)
        self.tensors = [settled(as_tensor(op, *pair)) for pair in zip(self.names, leaves)]

    def like(self, leaves: Sequence[Any]) -> Any:
        return unflatten(self.structure, leaves)


class Anything:
    """Containers whose other leaves are handed on as they are."""

    def __init__(self, op: str, value: Any) -> None:
        self._leaves, self._structure = flatten(value)
        found = [argument(op, leaf) for leaf in self._leaves]
        self._places = [place for place, t in enumerate(found) if t is not None]
        self.tensors = [settled(t) for t in found if t is not None]

    def like(self, tensors: Sequence[RawTensor]) -> Any:
        leaves = self._leaves.copy()
        for place, t in zip(self._places, tensors):
            leaves[place] = t
        return unflatten(self._structure, leaves)
