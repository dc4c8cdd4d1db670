"""Record: a program with all that a call needs, from tensors to tensors."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from rawt._core.base import MUTABLE, RawTensor, new, renewed
from rawt._core.views import Step, link_of, path_of
from rawt._core.writing import assign, store
from rawt._program.graph import program_of
from rawt._program.running.engines import compiled
from rawt._program.tracing.lifting import Lifted
from rawt._program.tracing.recording import Fed, Recording
from rawt._program.tracing.tracer import Tracer
from rawt._typing import Array


class _View(NamedTuple):
    """A result that is, or is a view of, one of the program's outputs or a tensor from outside."""

    source: int
    steps: list[Step]
    access: int


class Record:
    """Made within the recording, of which it keeps nothing but the tensors from outside."""

    def __init__(self, recording: Recording, results: Sequence[RawTensor]) -> None:
        recording.settle()
        arguments = recording.arguments
        lifted = [*arguments, *recording.outside.values()]
        recording.written()
        self.written = [place for place, one in enumerate(lifted) if one.is_written]
        outputs: list[Tracer] = []
        self._accesses: list[int] = []
        self._views = self._planned(results, lifted, outputs, recording.is_kept)
        self._specs = [value.type.spec for value in outputs]
        self._is_direct = self._views == [
            _View(len(lifted) + place, [], access) for place, access in enumerate(self._accesses)
        ]
        count = len(outputs)
        outputs += [lifted[place].proxy._array for place in self.written]
        self._write_modes = [x.call and x.call.operation.mode for x in outputs[count:]]
        calls, leaves = recording.needs(outputs)
        places = {id(one.first): place for place, one in enumerate(lifted)}
        held = [x for x in leaves if places.get(id(x), -1) >= len(arguments)]
        others = [x for x in leaves if id(x) not in places]
        inputs = [*(one.first for one in arguments), *held, *others]
        self.program = program_of(inputs, calls, outputs)
        slots = {id(value): slot for slot, value in enumerate(inputs)}
        self._paired = tuple(
            (slots[id(lifted[place].first)], output)
            for output, place in enumerate(self.written, count)
            if id(lifted[place].first) in slots
        )
        self.outside = [one.outer for one in lifted[len(arguments) :]]
        self._kinds = [(t._spec, t.shape, t._access) for t in self.outside]
        self._held = [self.outside[places[id(x)] - len(arguments)] for x in held]
        self._pinned, self._is_kept = recording.pinned, recording.is_kept
        # A kept record has no array of the call that made it.
        self._feeds = [x.origin if type(x.origin) is Fed else x.sample for x in others]
        modes = {spec.tracing.mode: spec.tracing.mode() for spec in self.program.specs}
        self._modes = [(mode, value) for mode, value in modes.items() if value is not None]
        self._run: Any = None

    def _planned(
        self,
        results: Sequence[RawTensor],
        lifted: list[Lifted],
        outputs: list[Tracer],
        is_kept: bool,
    ) -> list[_View]:
        """A view of a tensor from outside, or one of several of one base, is taken again."""
        sources: dict[int, int] = {}
        for place, one in enumerate(lifted):
            if not (one.is_bare and is_kept):  # or each call would give the same memory
                sources[id(one.proxy)] = sources[id(link_of(one.proxy).family or one.proxy)] = place
        families = Counter(id(link_of(t).family) for t in {id(t): t for t in results}.values())

        def output(key: object, value: Tracer, access: int) -> int:
            if id(key) not in sources:
                sources[id(key)] = len(lifted) + len(outputs)
                outputs.append(value)
                self._accesses.append(access)
            return sources[id(key)]

        views = []
        for t in results:
            family, steps = link_of(t).family, path_of(t)
            is_shared = family and (id(family) in sources or families[id(family)] > 1)
            if family and is_shared and id(t) not in sources and all(x.is_fixed for x in steps):
                views.append(_View(output(family, family.base, MUTABLE), steps, t._access))
            else:
                views.append(_View(output(t, t._array, t._access), [], t._access))
        return views

    def holds(self) -> bool:
        """Whether the tensors from outside and the libraries' modes are still as they were."""
        for t, (spec, shape, access) in zip(self.outside, self._kinds):
            if renewed(t)._spec is not spec or t._access != access or t._array.shape != shape:
                return False
        for mode, value in self._modes:
            if mode() != value:
                return False
        return not self._pinned or all(
            now.tobytes() == then.tobytes() for now, then in self._pinned
        )

    def has_overlap(self, arguments: Sequence[RawTensor]) -> bool:
        """Whether a tensor that is written shares memory with another. Traced ones do not."""
        tensors = [*arguments, *self.outside]
        owners: defaultdict[Any, list[int]] = defaultdict(list)
        keys = list(map(_owner, tensors))
        for place, key in enumerate(keys):
            owners[key].append(place)
        for place in self.written:
            key = keys[place]
            others = range(len(tensors)) if key is None else (*owners[key], *owners[None])
            if any(other != place and _overlap(tensors[place], tensors[other]) for other in others):
                return True
        return False

    def outputs(self, arrays: list[Array], values: Sequence[Any]) -> Sequence[Array]:
        """Run the program on the arguments' arrays, and the values of the call's tape."""
        if self._run is None:
            self._run = compiled(self.program, self._paired, self._is_kept)
        if self._held or self._feeds:
            arrays = [
                *arrays,
                *[t._array for t in self._held],
                *[x.make(values[x.slot]) if type(x) is Fed else x for x in self._feeds],
            ]
        return self._run(*arrays)  # type: ignore[no-any-return]

    @property
    def is_direct(self) -> bool:
        """Whether the results are just the program's outputs, and nothing is written."""
        return self._is_direct and not self.written

    def wrapped(self, outputs: Sequence[Array]) -> list[RawTensor]:
        return list(map(new, outputs, self._specs, self._accesses))

    def bare(self, outputs: Sequence[Array]) -> list[Array]:
        return [
            x if type(x) is spec.array_type else spec.memory.released(spec.memory.adopted(x))
            for x, spec in zip(outputs, self._specs)
        ]

    def results(self, arguments: Sequence[RawTensor], outputs: Sequence[Array]) -> list[RawTensor]:
        """Make the call's writes, and give its tensors."""
        tensors = [*arguments, *self.outside]
        for place, mode, array in zip(self.written, self._write_modes, outputs[len(self._specs) :]):
            memory = (target := tensors[place])._spec.memory
            if not (memory.shares_memory or memory.is_lazy):  # which would have chunks to keep
                store(target, array)
            elif array is not target._array:
                with target._spec.tracing.in_mode(mode):
                    assign(target, ..., array)
        given, tensors = len(tensors), tensors + self.wrapped(outputs)
        results = []
        for source, steps, access in self._views:
            t = tensors[source]
            for step in steps:
                t = step.take(t)
            if steps or source >= given:
                t._access = access
            results.append(t)
        return results


def _owner(t: RawTensor) -> Any:
    return t._spec.memory.owner(t._array) if t._spec.shares_memory else id(link_of(t).family or t)


def _overlap(first: RawTensor, second: RawTensor) -> bool:
    spec = first._spec
    if not (spec.shares_memory and second._spec.shares_memory):
        return bool(_owner(first) == _owner(second))
    is_beside = spec.backend is second._spec.backend and first.size and second.size
    return bool(is_beside) and spec.memory.shares_cells(first._array, second._array)
