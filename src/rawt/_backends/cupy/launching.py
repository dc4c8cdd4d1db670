"""A graph of expressions over the cells of arrays, run as one generated kernel."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from functools import lru_cache
from pathlib import Path
from typing import Any

import cupy

from rawt._backends.cupy.formulas import C_TYPES
from rawt._dtypes import DType, bool_
from rawt._typing import Shape

# The code of a node that holds an array or a number says how the kernel takes it.
CELL = "cell"  # broadcast, and read at the thread's own position
WHOLE = "whole"  # as CuPy's CArray, to be indexed
TARGET = "target"
WHOLE_TARGET = "whole target"

_PARAMETER_BYTES = 4000  # CUDA allows 4,096 before Volta, and CuPy adds its own
# Each file defines the C++ namespace of its name, and goes into the kernels that use that.
_HEADERS = {
    path.stem: path.read_text() for path in sorted(Path(__file__).with_name("cuda").glob("*.cuh"))
}

_NO_CHANGE = nullcontext()

_Step = tuple[str, str, tuple[int, ...]]  # code, dtype, and the steps that are its operands


class Node:
    """Holds an array or a NumPy scalar; or else `code` computes each cell from `operands`."""

    __slots__ = ("code", "element", "gpu", "held", "operands", "shape")

    def __init__(
        self,
        code: str,
        element: DType,
        shape: Shape,
        gpu: int,
        operands: Sequence[Any] = (),
        held: Any = None,
    ) -> None:
        self.code, self.element, self.shape, self.gpu = code, element, shape, gpu
        self.operands, self.held = operands, held


def on_gpu(gpu: int) -> Any:
    """A context, because CuPy allocates and launches on the current GPU."""
    return _NO_CHANGE if gpu == cupy.cuda.runtime.getDevice() else cupy.cuda.Device(gpu)


def passed(how: str, array: Any, like: Node) -> Node:
    """A bare array of the dtype of `like`, for a kernel to take in another way than as CELL."""
    return Node(how, like.element, () if "whole" in how else array.shape, like.gpu, (), array)


def slots(first: int, count: int) -> list[str]:
    """How code names its operands."""
    return [f"{{{place}}}" for place in range(first, first + count)]


def in_order(roots: Sequence[Node]) -> dict[Node, int]:
    """Each node and its number, operands first. A chain may be too long for recursion."""
    numbers: dict[Node, int] = {}
    pending = list(reversed(roots))
    while pending:
        node, waiting = pending[-1], len(pending)
        for operand in reversed(node.operands):
            if operand not in numbers:
                pending.append(operand)
        if len(pending) == waiting:
            numbers.setdefault(pending.pop(), len(numbers))
    return numbers


def _launch(statement: str, operands: Sequence[Node], shape: Shape) -> None:
    if 0 in shape:
        return
    numbers = in_order(operands)
    while len(numbers) > 3 and _parameter_bytes(numbers, len(shape)) > _PARAMETER_BYTES:
        steps = [node for node in numbers if node.operands]
        if len(steps) < 2:  # nothing is left to do beforehand
            break
        evaluate([steps[(len(steps) - 1) // 2]])
        numbers = in_order(operands)
    kernel, arguments = kernel_for(statement, operands, numbers)
    with on_gpu(operands[0].gpu):
        kernel(*arguments)


def kernel_for(
    statement: str, operands: Sequence[Node], numbers: dict[Node, int]
) -> tuple[Any, list[Any]]:
    """The kernel, and its arguments: what the nodes hold."""
    number_of, nodes = numbers.__getitem__, list(numbers)
    program = [(x.code, x.element.name, tuple(map(number_of, x.operands))) for x in nodes]
    kernel, places = _kernel((*program, (statement, "", tuple(map(number_of, operands)))))
    return kernel, [nodes[place].held for place in places]


def _parameter_bytes(nodes: dict[Node, int], rank: int) -> int:
    """An array is passed with its shape and strides."""
    held = [node.held for node in nodes if node.held is not None]
    return sum(
        16 + 16 * max(x.ndim, rank) if isinstance(x, cupy.ndarray) else max(x.itemsize, 8)
        for x in held
    )


def store(targets: Sequence[Any], values: Sequence[Node]) -> None:
    """Write to bare arrays of one shape, whose memory the values do not read out of place."""
    count = len(targets)
    statement = "; ".join(map(" = ".join, zip(slots(0, count), slots(count, count))))
    outputs = [passed(TARGET, *pair) for pair in zip(targets, values)]
    _launch(statement, [*outputs, *values], targets[0].shape)


def launch_over(shape: Shape, statement: str, *operands: Node) -> None:
    """Run a statement for each cell of `shape`, with `i` as the cell's row-major position."""
    gpu = operands[0].gpu
    with on_gpu(gpu):  # CuPy takes the shape from an operand, here one that is not read
        extent = cupy.broadcast_to(cupy.empty((), bool), shape)
    _launch(statement, [*operands, Node(CELL, bool_, shape, gpu, (), extent)], shape)


def evaluate(nodes: Sequence[Node]) -> None:
    """Compute nodes of one shape, which from then on hold their arrays."""
    nodes = [node for node in dict.fromkeys(nodes) if node.held is None]
    if not nodes:
        return
    most = max(_PARAMETER_BYTES // (32 + 32 * len(nodes[0].shape)) - 1, 1)
    with on_gpu(nodes[0].gpu):
        arrays = [cupy.ndarray(node.shape, node.element.dtype) for node in nodes[:most]]
    store(arrays, nodes[:most])
    for node, array in zip(nodes, arrays):
        node.code, node.operands, node.held = CELL, (), array
    evaluate(nodes[most:])


@lru_cache(maxsize=4096)
def _kernel(program: tuple[_Step, ...]) -> tuple[Any, list[int]]:
    """The kernel, and the steps whose arrays and numbers it takes. No shape or value is in it."""
    inputs: dict[int, str] = {}
    outputs: dict[int, str] = {}
    lines = []
    for place, (code, dtype, operands) in enumerate(program):
        if code in (CELL, WHOLE, TARGET, WHOLE_TARGET):
            declared = outputs if "target" in code else inputs
            declared[place] = f"{'raw ' * ('whole' in code)}{dtype} v{place}"
            continue
        text, kind = code.format(*(f"v{operand}" for operand in operands)), C_TYPES.get(dtype)
        lines.append(f"const {kind} v{place} = ({kind})({text});" if kind else text)
    halves = sorted({dtype for _, dtype, _ in program} & {"float16", "bfloat16"})
    body = "\n".join(lines)
    includes = "".join(f'#include "cupy/{name}.cuh"\n' for name in halves)
    kernel = cupy.ElementwiseKernel(
        ", ".join(inputs.values()),
        ", ".join(outputs.values()),
        body,
        "rawt_fused",
        reduce_dims="_ind" not in body,  # coordinates need every axis
        preamble=includes + "".join(text for name, text in _HEADERS.items() if f"{name}::" in body),
        options=("--fmad=false",),  # each step rounds, as it would in a kernel of its own
    )
    return kernel, [*inputs, *outputs]
