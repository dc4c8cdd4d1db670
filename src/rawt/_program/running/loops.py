"""Loops and branches as Python's own, within the function that a Replay writes.

A carry that the body writes to, or that is large, is given memory of its own before the loop. The
body may then reuse that memory, so a write costs only the elements that it changes.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rawt._program.form import Program, Type
from rawt._program.running.buffers import Buffers
from rawt._program.running.refs import SMALL_BYTES, Ref, Task

if TYPE_CHECKING:
    from rawt._program.running.replay import Replay


def _assign(replay: Replay, targets: Sequence[Ref], codes: Sequence[str]) -> None:
    if pairs := [(x.code, code) for x, code in zip(targets, codes) if x.code != code]:
        replay.source.add(" = ".join(", ".join(side) for side in zip(*pairs)))


class Carries:
    """The variables that a loop carries. In `body` they are the inputs from `first` on."""

    def __init__(self, replay: Replay, task: Task, body: Program, first: int, count: int) -> None:
        self.replay, self.body, self.first = replay, body, first
        written = Buffers(body).written_inputs
        self.owned = [
            place
            for place, kind in enumerate(task.types[:count])
            if replay.reuses_memory and (first + place in written or kind.nbytes > SMALL_BYTES)
        ]
        self.refs = []
        for place, (x, kind) in enumerate(zip(task.operands, task.types[:count])):
            is_fit = place not in self.owned or (task.spent[place] and task.apart[place])
            self.refs.append(replay.result(replay.array(x) if is_fit else replay.copy(x), kind))

    def step(self, before: list[Ref], after: list[Ref]) -> tuple[list[str], list[Ref]]:
        """Write the body. Gives the code of the next carries, and the body's other outputs."""
        replay, owned, count = self.replay, self.owned, len(self.refs)
        donated = [self.first + place for place in owned]
        outputs, slots, buffers = replay.block(self.body, before + self.refs + after, donated)
        kept = [slots[place] for place in owned]
        shared = {owned[k] for k in buffers.must_copy(kept, range(len(kept)))}
        shared |= {
            place
            for place in range(count)
            if place not in owned and buffers.lies_in(slots[place], donated + kept)
        }
        return replay.after_step(self.refs, replay.codes(outputs[:count], shared), outputs[count:])

    def advance(self, codes: list[str]) -> None:
        _assign(self.replay, self.refs, codes)

    def results(self) -> list[Ref]:
        copy = self.replay.copy
        codes = [x.code if place in self.owned else copy(x) for place, x in enumerate(self.refs)]
        self.advance(codes)
        return self.refs


def scan(replay: Replay, task: Task) -> list[Ref]:
    source, option = replay.source, task.operation.option
    body, count, start, length = map(option, ("body", "carries", "start", "length"))
    mapped = task.operands[count : count + option("xs")]
    carries = Carries(replay, task, body, 1, count)
    stacks = [replay.stack_for(kind) for kind in task.types[count:]]
    index = Ref(source.variable(), body.types[0], True)
    steps = range(start, start + length)[:: -1 if option("reverse") else 1]
    with source.under(f"for {index.code} in {source.name(steps)}"):
        kinds = body.types[1 + count :]
        rows = [replay.row(x, index.code, kind) for x, kind in zip(mapped, kinds)]
        codes, ys = carries.step([index], rows + task.operands[count + len(mapped) :])
        for stack, y in zip(stacks, ys):
            replay.put_row(stack, index.code, y)
        carries.advance(codes)
    return carries.results() + [replay.stacked(stack) for stack in stacks]


def while_loop(replay: Replay, task: Task) -> list[Ref]:
    source, count = replay.source, len(task.types)
    test, body, most = map(task.operation.option, ("test", "body", "max_steps"))
    carries, others = Carries(replay, task, body, 0, count), task.operands[count:]
    with source.under("while True" if most is None else f"for _ in range({most:d})"):
        (goes_on,), _, _ = replay.block(test, carries.refs + others)
        source.add(f"if not {replay.truth(goes_on)}: break")
        carries.advance(carries.step([], others)[0])
    return carries.results()


def cond(replay: Replay, task: Task) -> list[Ref]:
    source, (flag, *others) = replay.source, task.operands
    results = [Ref(source.variable(), Type(*kind[:2])) for kind in task.types]
    donated = [
        place for place in range(len(others)) if task.spent[place + 1] and task.apart[place + 1]
    ]
    for heading, name in ((f"if {replay.truth(flag)}", "if_true"), ("else", "if_false")):
        with source.under(heading):
            outputs, slots, buffers = replay.block(task.operation.option(name), others, donated)
            shared = buffers.must_copy(slots, range(len(slots)))
            _assign(replay, results, replay.codes(outputs, shared))
    return results
