"""The loops and `cond` under `torch.compile`. Dynamo runs this file, unread.

Only Dynamo can run the user's body, and only rawt's own `scan` knows what to run it on. So they
take turns. rawt's function is tried, and stops at the first body that it has no log of. The twin
runs that body on stand-ins and logs its calls. When nothing is missing, the call and its logs
become one node, in which the logs take the place of the user's functions.

A step is `(name, settings, args, kwargs, logs)`. A log is `(function's number, its arguments
described, first slot, steps, result)`, and each of its steps follows the first slot that it fills.
"""

from __future__ import annotations

from functools import partial
from typing import Any

from rawt._config import overridden
from rawt._core.base import RawTensor, new
from rawt._core.libraries import spec_named
from rawt._core.operands import tensor
from rawt._core.weak import WeakTensor, weakened
from rawt._dtypes import as_dtype
from rawt._interop.dynamo import ENTRIES, node
from rawt._program.form import Type
from rawt._program.tracing.backend import traced
from rawt._program.tracing.recording import Recording
from rawt._program.tracing.scope import made_current

Step = tuple[Any, ...]


class _Unlogged(TypeError):
    """Its arguments are the logs that lack one, and what the twin needs to add it."""


def _as_stand_in(t: RawTensor, outputs: list[Any]) -> node.Outcome:
    outputs.append(t)
    shape, spec, _ = tensor("compile", t)._array.type
    return "stand-in", len(outputs) - 1, shape, node.kept(spec), t._access, type(t) is WeakTensor


class _Interpreter:
    """With a `recording`, a slot that was not filled gets a new input of that."""

    def __init__(self, slots: dict[int, Any], recording: Recording | None = None) -> None:
        self._slots, self._recording = slots, recording

    def call(self, step: Step, tensors: list[RawTensor]) -> Any:
        name, settings, args, kwargs, logs = step
        resolve = partial(self._resolved, logs)
        positional, named = (node.decoded(x, tensors, resolve) for x in (args, kwargs))
        with overridden(dict(settings)):
            return ENTRIES[name](*positional, **dict(named))

    def _resolved(self, logs: Any, reference: Any, tensors: list[RawTensor]) -> Any:
        tag, number, *kind = reference
        if tag == "function":
            return partial(self._body, logs, number)
        if number not in self._slots:
            self._slots[number] = self._input(*kind)
        tensors.append(self._slots[number])
        return tensors[-1]

    def _input(self, shape: Any, dtype: Any, device: Any, access: int, is_weak: bool) -> RawTensor:
        assert self._recording is not None
        spec = spec_named("torch", as_dtype("compile", dtype), device)
        with made_current(self._recording):
            t = new(self._recording.input(Type(shape, spec)), traced(spec), access)
            return weakened(t) if is_weak else t

    def _body(self, logs: Any, number: int, *args: Any) -> Any:
        parameters: list[RawTensor] = []
        wanted = number, node.described(args, [], parameters, _as_stand_in)
        log = next((log for log in logs if log[:2] == wanted), None)
        if log is None:
            raise _Unlogged(logs, *wanted, tuple(node.in_force().items()))
        first, steps, result = log[2:]
        self._slots.update(enumerate(parameters, first))
        for first, step in steps:
            tensors: list[RawTensor] = []
            made: list[RawTensor] = []
            node.described(self.call(step, tensors), tensors, made, _as_stand_in)
            self._slots.update(enumerate(made, first))
        return node.decoded(result, [], partial(self._resolved, ()))


@node.constant
def outline(step: Step) -> node.Outcome:
    """What a step gives, with stand-ins for its tensors; or why it cannot run yet."""
    tensors: list[RawTensor] = []
    made: list[RawTensor] = []
    with Recording("compile", True) as recording, recording.entered():
        try:
            result = _Interpreter({}, recording).call(step, tensors)
            outcome = node.described(result, tensors, made, _as_stand_in)
        except node.REFUSALS as error:
            if type(error) is _Unlogged and error.args[0] is step[-1]:
                return "unlogged", *error.args[1:]
            return "refused", f"{step[0]}: {type(error).__name__}: {error}"
        return "returned", outcome, tuple(t._access for t in tensors)


@node.constant
def mode() -> str:
    """As text, since Dynamo 2.11 cannot compare two constant tuples."""
    return repr(node.TORCH.tracing.mode())


def _run(step: Step, numbers: tuple[int, ...], *captured: Any) -> Any:
    return _Interpreter(dict(zip(numbers, captured))).call(step, [])


ENTRIES["loop"] = _run
