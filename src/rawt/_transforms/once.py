"""Recording a function and running that record, anew at each call."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rawt._core.base import RawTensor
from rawt._core.recording import recorder
from rawt._errors import TraceError
from rawt._program.record import Record
from rawt._program.tracing.recording import Recording
from rawt._program.trees import flatten, unflatten
from rawt._transforms.portable import Call


def run(recording: Recording, record: Record) -> list[RawTensor]:
    if record.written and record.has_overlap(()):
        raise TraceError(
            f"{recording.op}: the function writes to a tensor that shares memory with another "
            "that it uses; reach both through one tensor, or clone() one"
        )
    with recording.first_run():
        return record.results((), record.outputs([], recording.tape.values))


def run_once(op: str, function: Callable[[], Any]) -> Any:
    """`function()`, which gives containers. Within a recording it becomes part of that."""
    if recorder.get() is not None:
        return function()
    with Recording(op, is_kept=False) as recording:
        with recording.entered():
            leaves, structure = flatten(function())
            record = Record(recording, [x for x in leaves if isinstance(x, RawTensor)])
        results = iter(run(recording, record))
        return unflatten(
            structure, [next(results) if isinstance(x, RawTensor) else x for x in leaves]
        )


def portably(op: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """`run_once`, for arguments and results as in `portable`.

    With no array among the arguments, the results are RawTensors.
    """
    this = Call(op, deep=True)
    arguments = this.wrapped(arguments)
    with this.defaults():
        result = run_once(op, lambda: function(*arguments))
    return result if this.place is None else this.unwrapped(result)
