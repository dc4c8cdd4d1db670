"""A program as one custom op, which `torch.compile` calls but does not look into.

It is for loops that need a gradient, as Inductor gets that of PyTorch's own loop ops wrong. The
backward op runs the program again, under autograd.
"""

from __future__ import annotations

from typing import Any
from uuid import uuid4

import torch

from rawt._backends.torch.masking import Arrays, apart, is_float
from rawt._program.form import Program
from rawt._program.running.engines import compiled
from rawt._typing import Array

# As in PyTorch's own caches, what was compiled is kept. A program holds no user's array.
_programs: dict[str, Program] = {}
_names: dict[Program, str] = {}


def _forward(name: str, arrays: Arrays) -> list[Array]:
    return apart(compiled(_programs[name])(*[x.detach() for x in arrays]))


def _blanks(name: str, arrays: Arrays) -> list[Array]:
    program = _programs[name]
    return [program.types[x].spec.empty(program.types[x].shape) for x in program.outputs]


def _backward(name: str, wanted: list[int], arrays: Arrays, slopes: Arrays) -> list[Array]:
    with torch.inference_mode(False), torch.enable_grad():  # an op runs below autograd
        given = [x.detach().requires_grad_(place in wanted) for place, x in enumerate(arrays)]
        results = filter(is_float, compiled(_programs[name])(*given))
        pairs = [pair for pair in zip(results, slopes) if pair[0].requires_grad]
        outputs, weights = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
        inputs = [given[place] for place in wanted]
        return apart(torch.autograd.grad(outputs, inputs, weights, materialize_grads=True))


def _blank_slopes(name: str, wanted: list[int], arrays: Arrays, slopes: Arrays) -> list[Array]:
    return [arrays[place].new_empty(arrays[place].shape) for place in wanted]


_library = torch.library.Library("rawt", "FRAGMENT")
_library.define("loop(str name, Tensor[] arrays) -> Tensor[]")
_library.define("loop_slopes(str name, int[] wanted, Tensor[] arrays, Tensor[] slopes) -> Tensor[]")
for _name, _real, _fake in (("loop", _forward, _blanks), ("loop_slopes", _backward, _blank_slopes)):
    _library.impl(_name, _real, "CompositeExplicitAutograd")
    torch.library.register_fake(f"rawt::{_name}", _fake, lib=_library)


class _Loop(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, name: str, *arrays: Array) -> tuple[Array, ...]:
        context.name_of_program = name
        context.save_for_backward(*arrays)
        return tuple(torch.ops.rawt.loop(name, arrays))

    @staticmethod
    def backward(context: Any, *slopes: Array) -> tuple[Array | None, ...]:
        name, arrays = context.name_of_program, context.saved_tensors
        wanted = [place for place, needs in enumerate(context.needs_input_grad[1:]) if needs]
        program = _programs[name]
        kinds = [program.types[slot].spec.dtype.kind for slot in program.outputs]
        floats = [slope for slope, kind in zip(slopes, kinds) if kind in "fc"]
        found = dict(zip(wanted, torch.ops.rawt.loop_slopes(name, wanted, arrays, floats)))
        return None, *map(found.get, range(len(arrays)))


def called(program: Program, *arrays: Array) -> Arrays:
    """The name is new in each process, or Inductor's cache on disk would mistake it for another."""
    name = _names.setdefault(program, uuid4().hex)
    _programs[name] = program
    return _Loop.apply(name, *arrays)  # type: ignore[no-any-return]
