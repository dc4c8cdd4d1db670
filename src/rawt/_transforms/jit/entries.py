"""One record of a jitted function: making it, and building the function's result from it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from operator import is_
from typing import Any

from rawt._core.base import RawTensor
from rawt._core.host import is_host_array
from rawt._core.operands import tensor
from rawt._core.spec import Spec
from rawt._program.record import Record
from rawt._program.tracing.backend import traced
from rawt._program.tracing.carry import settled
from rawt._program.tracing.numbers import FLOATS, TracedNumber
from rawt._program.tracing.recording import Recording
from rawt._program.tracing.scope import refusal
from rawt._program.trees import flatten, paths, unflatten
from rawt._transforms.jit.signatures import INPUTS, Static, is_immutable
from rawt._transforms.portable import Call, argument
from rawt.ops.creation.moving import placed


def _stand_ins(
    recording: Recording, leaves: list[Any], tensors: list[RawTensor | None], place: Spec | None
) -> Iterator[Any]:
    slots = iter(range(recording.tape.given))
    for leaf, t in zip(leaves, tensors):
        if t is not None:
            t = recording.argument(t)
            follows = place and is_host_array(leaf) and place.backend.name != "numpy"
            yield placed("jit", t, traced(place)).set_mutable(False) if place and follows else t
        elif isinstance(leaf, INPUTS):
            number = TracedNumber(recording.tape, next(slots))
            yield number if isinstance(leaf, FLOATS) else leaf
        else:
            yield leaf.value if type(leaf) is Static else leaf


def _result_leaf(name: str, leaf: Any) -> Any:
    if (t := argument("jit", leaf)) is not None:
        return settled(t)
    if type(leaf) is TracedNumber or is_immutable(leaf):
        return leaf
    raise refusal(
        "jit",
        f"{name} is of type {type(leaf).__name__}, which cannot be made again; return tensors "
        "and numbers in tuples, lists, dicts or dataclasses, or use rawt.fuse",
    )


class Entry:
    def __init__(self, function: Callable[..., Any], recording: Recording, arguments: Any) -> None:
        leaves, structure = flatten(arguments)
        tensors, this = [argument("jit", leaf) for leaf in leaves], Call("jit", deep=False)
        this.wrapped([leaf for leaf, t in zip(leaves, tensors) if t is not None])
        with this.defaults(), recording.entered():
            given = unflatten(structure, list(_stand_ins(recording, leaves, tensors, this.place)))
            before = flatten(given)
            result = function(*given[0], **given[1])
            after = flatten(given)
            if before[1] != after[1] or not all(map(is_, before[0], after[0])):
                raise refusal(
                    "jit",
                    "the function changes a list, dict or dataclass that it was given, which its "
                    "caller would not see; return the new values, or write with copy_",
                )
            leaves, self._structure = flatten(result)
            leaves = list(map(_result_leaf, paths(self._structure, "the result"), leaves))
            self.record = Record(recording, [x for x in leaves if isinstance(x, RawTensor)])
        self.tape, self._keeps_wrapped = recording.tape.kept(), this.keeps_wrapped
        # The leaves that are no tensors, by their places: a slot of the tape, or else a value.
        self._others: list[tuple[int, int | None, Any]] = [
            (place, x.slot, None) if type(x) is TracedNumber else (place, None, x)
            for place, x in enumerate(leaves)
            if not isinstance(x, RawTensor)
        ]
        self._is_direct = self.record.is_direct and not self._others

    def has_overlap(self, given: list[Any]) -> bool:
        return self.record.has_overlap([tensor("jit", x) for x in given])

    def run(self, given: list[Any], arrays: list[Any], values: Sequence[Any]) -> Any:
        """`values` are those of the call's tape."""
        record = self.record
        leaves: list[Any]
        outputs = record.outputs(arrays, values)
        if self._is_direct:
            leaves = record.wrapped(outputs) if self._keeps_wrapped else record.bare(outputs)
            return leaves[0] if self._structure is None else unflatten(self._structure, leaves)
        leaves = record.results([tensor("jit", x) for x in given], outputs)
        if not self._keeps_wrapped:
            leaves = [t.unwrap() for t in leaves]
        for place, slot, value in self._others:
            leaves.insert(place, value if slot is None else values[slot])
        return unflatten(self._structure, leaves)
