"""Program: a function of arrays, as a list of calls. It holds no user's array and is hashable.

Each value has a numbered slot, which is assigned once. No node changes its operands: a write gives
a new value, and whoever runs the program decides where memory can be reused. So a pass may move,
merge or drop any node that has no effect, and a primitive's rules only map values to values.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from enum import Enum
from functools import cached_property
from math import prod
from typing import Any, NamedTuple

import numpy as np

from rawt._core.spec import Spec
from rawt._program.arguments import FIXED, Part, fixed_value
from rawt._typing import Shape


class Type(NamedTuple):
    shape: Shape
    spec: Spec  # of the library that will run the program
    bounds: tuple[int, int] | None = None  # the least and greatest value of a 0-d integer, if known

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.spec.dtype.itemsize

    @property
    def is_float(self) -> bool:
        """Real or complex."""
        return self.spec.dtype.kind in "fc"


class Storage(Enum):
    """Where the results of a node lie, on a library whose arrays can share memory."""

    FRESH = "each in new memory"
    VIEW = "in the memory of the first operand"
    READ_ONLY_VIEW = "likewise, and not to be written"
    OVERWRITES = "in the memory of the first operand, which the call changes"
    SHARED = "anywhere: with an operand, with each other, or in a constant"


VIEWS = (Storage.VIEW, Storage.READ_ONLY_VIEW)
PRIMITIVES: dict[str, Primitive] = {}


class Primitive:
    """A kind of node. Rules for it, such as its shapes, are kept in tables by its name."""

    def __init__(
        self,
        name: str,
        bind: Callable[[Spec], Callable[..., Any]] | None = None,
        storage: Storage = Storage.FRESH,
        *,
        is_elementwise: bool = False,
        may_raise: bool = False,
        is_loose: bool = False,
        define: Callable[..., Any] | None = None,
    ) -> None:
        self.name = name
        self.bind = bind  # from a spec to the function of bare arrays; None if it holds programs
        self.storage, self.is_elementwise, self.may_raise = storage, is_elementwise, may_raise
        self.is_loose = is_loose  # libraries differ in the dtypes of its results, so they are cast
        # For a step, such as a kernel: `define(tracing spec, *arguments)` records the same work in
        # smaller nodes. A pass that has no rule for the step can use that.
        self.define = define
        if PRIMITIVES.setdefault(name, self) is not self:
            raise ValueError(f"there are two primitives named {name}")

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        from rawt._program.primitives import named  # which needs this module

        return named, (self.name,)


class Line(NamedTuple):
    """A place in the user's code."""

    file: str
    number: int
    function: str


Pairs = tuple[tuple[str, Any], ...]
QUIET: Pairs = tuple((kind, "ignore") for kind in np.geterr())


class Operation(NamedTuple):
    """All of a node but its slots."""

    primitive: Primitive
    spec: Spec  # whose functions run it
    positional: tuple[Part, ...]  # with a hole for each operand
    keywords: tuple[tuple[str, Part], ...]
    storage: Storage
    settings: Pairs  # rawt's, as `_config.of_kernels` gives them
    errstate: Pairs | None  # NumPy's, unless that is the caller's
    mode: Hashable  # the library's own settings, as `Tracing.mode` gives them
    line: Line | None  # set if the node has an effect: it can raise, or it calls the user's code

    def option(self, name: str) -> Any:
        """A keyword argument that holds no array."""
        return fixed_value(dict(self.keywords)[name])

    def with_options(self, **options: Any) -> Operation:
        """With other values for some keyword arguments that hold no array."""
        parts = {name: (FIXED, type(value), value) for name, value in options.items()}
        return self._replace(keywords=tuple((dict(self.keywords) | parts).items()))

    @property
    def programs(self) -> list[Program]:
        """The bodies or branches that it holds."""
        if self.primitive.bind is not None:
            return []
        return [x for _, part in self.keywords if type(x := fixed_value(part)) is Program]


class Node(NamedTuple):
    operation: Operation
    operands: tuple[int, ...]
    results: tuple[int, ...]


class Program:
    """The inputs fill the first slots. Two programs are equal if they do the same work."""

    def __init__(
        self,
        types: tuple[Type, ...],
        inputs: int,
        nodes: tuple[Node, ...],
        outputs: tuple[int, ...],
    ) -> None:
        self.types, self.inputs, self.nodes, self.outputs = types, inputs, nodes, outputs

    @cached_property
    def _hash(self) -> int:
        return hash((self.types, self.inputs, self.nodes, self.outputs))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if type(other) is not Program or self._hash != other._hash:
            return False
        mine = (self.types, self.inputs, self.nodes, self.outputs)
        return mine == (other.types, other.inputs, other.nodes, other.outputs)

    def __repr__(self) -> str:
        from rawt._program.printing import printed  # which needs this module

        return printed(self)

    def __reduce__(self) -> tuple[Any, ...]:
        """Dask sends it to workers, where its hash is another."""
        return Program, (self.types, self.inputs, self.nodes, self.outputs)

    @property
    def input_types(self) -> tuple[Type, ...]:
        return self.types[: self.inputs]

    @property
    def output_types(self) -> list[Type]:
        return [Type(*self.types[slot][:2]) for slot in self.outputs]

    def reads(self, slot: int) -> bool:
        return slot in self.outputs or any(slot in node.operands for node in self.nodes)

    def walk(self) -> Iterator[Program]:
        """This program, and all that its nodes hold."""
        yield self
        for node in self.nodes:
            for inner in node.operation.programs:
                yield from inner.walk()

    @cached_property
    def primitives(self) -> frozenset[Primitive]:
        return frozenset(node.operation.primitive for one in self.walk() for node in one.nodes)

    @cached_property
    def specs(self) -> frozenset[Spec]:
        return frozenset(kind.spec for one in self.walk() for kind in one.types)

    @cached_property
    def modes(self) -> frozenset[Hashable]:
        return frozenset(node.operation.mode for one in self.walk() for node in one.nodes)

    @cached_property
    def has_effects(self) -> bool:
        return any(node.operation.line for node in self.nodes)

    def part(self, nodes: list[Node], inputs: list[int], outputs: list[int]) -> Program:
        """Some of the nodes as a program of their own."""
        old = [*inputs, *(slot for node in nodes for slot in node.results)]
        renamed = {slot: place for place, slot in enumerate(old)}.__getitem__
        return Program(
            tuple([self.types[slot] for slot in old]),
            len(inputs),
            tuple(
                Node(operation, tuple(map(renamed, operands)), tuple(map(renamed, results)))
                for operation, operands, results in nodes
            ),
            tuple(map(renamed, outputs)),
        )
