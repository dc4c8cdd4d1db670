"""Recording a function and running that record, anew at each call."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from rawt._core.base import RawTensor
from rawt._core.recording import recorder
from rawt._errors import TraceError
from rawt._program.record import Record
from rawt._program.tracing.recording import Recording
from rawt._program.trees import flatten, unflatten


def run(recording: Recording, record: Record) -> list[RawTensor]:
    if record.written and record.has_overlap(()):
        raise TraceError(
            f"{recording.op}: the function writes to a tensor that shares memory with another "
            "that it uses; reach both through one tensor, or clone() one"
        )
    with recording.first_run():
        return record.results((), record.outputs([], recording.tape.values))


def run_once(op: str, function: Callable[[], Any]) -> Any:
    """`function()`, all of whose leaves are tensors. Within a recording it becomes part of that."""
    if recorder.get() is not None:
        return function()
    with Recording(op, is_kept=False) as recording:
        with recording.entered():
            leaves: Sequence[RawTensor]
            leaves, structure = flatten(function())
            record = Record(recording, leaves)
        return unflatten(structure, run(recording, record))
