"""From a program whose nodes are expressions in CUDA C to one kernel."""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import cupy

from rawt._backends.cupy.formulas import C_TYPES
from rawt._core.spec import Spec
from rawt._program.arguments import FIXED
from rawt._program.form import Operation, Primitive, Program, Storage

# How a kernel takes an input.
CELL = "cell"  # broadcast, and read at the thread's own position
WHOLE = "whole"  # as CuPy's CArray, to be indexed
TARGET = "target"
WHOLE_TARGET = "whole target"

_OPTIONS = ("--fmad=false",)  # each step rounds, as it would in a kernel of its own
# Its `code` has `{0}`, `{1}` and so on for the operands.
_EXPRESSION = Primitive("cuda", is_elementwise=True)
# Each file defines the C++ namespace of its name, and goes into the kernels that use that.
_HEADERS = {
    path.stem: path.read_text() for path in sorted(Path(__file__).with_name("cuda").glob("*.cuh"))
}


def expression_in(spec: Spec, code: str) -> Operation:
    keywords = (("code", (FIXED, str, code)),)
    return Operation(_EXPRESSION, spec, (), keywords, Storage.FRESH, (), None, None, None)


def _filled(code: str, slots: tuple[int, ...]) -> str:
    return code.format(*(f"v{slot}" for slot in slots))


def steps_of(program: Program) -> str:
    lines = []
    for operation, operands, (slot,) in program.nodes:
        kind, text = _c_type(program, slot), _filled(operation.option("code"), operands)
        lines.append(f"const {kind} v{slot} = ({kind})({text});\n")
    return "".join(lines)


def _c_type(program: Program, slot: int) -> str:
    return C_TYPES[program.types[slot].spec.dtype.name]


def _preamble(program: Program, body: str) -> str:
    halves = sorted({"float16", "bfloat16"} & {kind.spec.dtype.name for kind in program.types})
    includes = "".join(f'#include "cupy/{name}.cuh"\n' for name in halves)
    return includes + "".join(text for name, text in _HEADERS.items() if f"{name}::" in body)


@lru_cache(maxsize=4096)
def generated(program: Program, ways: tuple[str, ...], statement: str) -> tuple[Any, list[int]]:
    """A kernel that ends with a statement about the outputs, and the order of its inputs.

    `ways` says how it takes each input.
    """
    read: dict[int, str] = {}
    written: dict[int, str] = {}
    for slot, way in enumerate(ways):
        declared = written if "target" in way else read
        declared[slot] = f"{'raw ' * ('whole' in way)}{program.types[slot].spec.dtype} v{slot}"
    body = steps_of(program) + _filled(statement, program.outputs)
    kernel = cupy.ElementwiseKernel(
        ", ".join(read.values()),
        ", ".join(written.values()),
        body,
        "rawt_fused",
        reduce_dims="_ind" not in body,  # coordinates need every axis
        preamble=_preamble(program, body),
        options=_OPTIONS,
    )
    return kernel, [*read, *written]


class Fold(NamedTuple):
    """A reduction, in CUDA C."""

    kind: str  # the type of its totals
    lifted: str  # the total of one term, which stands for `{}`. `_J` is its place in the lane
    combined: str  # of the totals `a` and `b`
    start: str
    finished: str  # the result, from the total `a`
    result: str  # the name of its dtype


@lru_cache(maxsize=1024)
def generated_reduction(program: Program, fold: Fold) -> Any:
    """A kernel that reduces the program's one output."""
    (output,), inputs = program.outputs, range(program.inputs)
    kind, parameters = _c_type(program, output), (f"{_c_type(program, k)} v{k}" for k in inputs)
    term = (
        f"__device__ {kind} term({', '.join(parameters)}) {{{steps_of(program)}return v{output};}}"
    )
    return cupy.ReductionKernel(
        ", ".join(f"{program.types[slot].spec.dtype} v{slot}" for slot in inputs),
        f"{fold.result} total",
        fold.lifted.format(f"term({', '.join(f'v{slot}' for slot in inputs)})"),
        fold.combined,
        f"total = ({C_TYPES[fold.result]}){fold.finished}",
        fold.start,
        "rawt_reduced",
        fold.kind,
        preamble=_preamble(program, term + fold.combined) + term,
        options=_OPTIONS,
    )
