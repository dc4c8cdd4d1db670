"""The records of one jitted function, and the choice among them at each call."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import Any

from rawt._config import settings
from rawt._core.recording import RECORDINGS, recorder
from rawt._program.form import Program
from rawt._program.running.inlining import inlined
from rawt._program.tracing.numbers import Tape
from rawt._program.tracing.recording import Recording
from rawt._transforms.jit.causes import Causes
from rawt._transforms.jit.entries import Entry
from rawt._transforms.jit.signatures import Parameters, Refused, has_symbols, read
from rawt._transforms.jit.variables import Variables
from rawt._transforms.portable import portable

_SIGNATURES = 64
_VARIANTS = 8  # for one signature, which differ in a float's value or in a tensor from outside
_of_settings = attrgetter(
    *("backend", "device", "default_float", "inferred_float", "namespace_float"),
    *("native_kernels", "check_values"),
)


class Cache:
    """The function runs unrecorded within another recording, and where no record can be right:
    if sizes are another compiler's symbols, or if a tensor that it writes overlaps another."""

    def __init__(self, function: Callable[..., Any], static: Iterable[str]) -> None:
        self.function, self.unrecorded = function, portable(function, deep=True)
        self._parameters, self._variables = Parameters(function, static), Variables(function)
        self._causes = Causes(getattr(function, "__name__", "a function"))
        self._entries: dict[tuple[Any, ...], list[Entry]] = {}
        self._lock = threading.Lock()

    def call(self, args: Any, kwargs: Any) -> Any:
        if RECORDINGS and recorder.get():
            return self.unrecorded(*args, **kwargs)
        marked = (
            self._parameters.marked(args, kwargs) if self._parameters.static else (args, kwargs)
        )
        key: list[Any] = [_of_settings(settings()), not kwargs]
        given: list[Any] = []
        arrays: list[Any] = []
        inputs: list[Any] = []
        try:
            read(marked if kwargs else marked[0], key, given, arrays, inputs)
            entries = self._entries.get(signature := tuple(key), ())
        except (Refused, TypeError) as error:
            if has_symbols(marked):
                return self.unrecorded(*args, **kwargs)
            raise self._parameters.explained(*marked, error) from None
        rebound = self._variables.rebound()
        for entry in () if rebound else entries:
            if not entry.record.holds():
                continue
            if entry.record.written and entry.has_overlap(given):
                return self.unrecorded(*args, **kwargs)
            if entry.tape.is_empty:
                return entry.run(given, arrays, inputs)
            if (tape := entry.tape.again(inputs)) is not None:
                with tape:
                    return entry.run(given, arrays, tape.values)
        if not has_symbols(marked):
            with Recording("jit", True, tape := Tape(inputs)) as recording:
                entry = Entry(self.function, recording, marked)
                self._keep(signature, entry, marked, rebound)
                if not (entry.record.written and entry.has_overlap(given)):
                    with recording.first_run():
                        return entry.run(given, arrays, tape.values)
                tape.undo_draws()
        return self.unrecorded(*args, **kwargs)

    def _keep(self, signature: Any, entry: Entry, marked: Any, rebound: str | None) -> None:
        with self._lock:
            is_known, entries = signature in self._entries, {} if rebound else self._entries.copy()
            entries[signature] = [entry, *entries.pop(signature, [])[: _VARIANTS - 1]]
            if len(entries) > _SIGNATURES:
                del entries[next(iter(entries))]
            # The function may itself rebind a variable, as a counter of its calls does.
            self._entries, self._variables = entries, Variables(self.function)
            self._causes.note(self._parameters.leaves(*marked), rebound, is_known)

    def program(self, *args: Any, **kwargs: Any) -> Program:
        marked = self._parameters.marked(args, kwargs)
        inputs: list[Any] = []
        try:
            read(marked, [], [], [], inputs)
        except Refused as error:
            raise self._parameters.explained(*marked, error) from None
        with Recording("jit", True, Tape(inputs)) as recording:
            entry = Entry(self.function, recording, marked)
            recording.tape.undo_draws()
        return inlined(entry.record.program)
