"""Elementwise work that has been put off: made into a program, and launched as one kernel."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import lru_cache
from typing import Any

import cupy
import numpy as np

from rawt._backends.cupy.generating import CELL, TARGET, expression_in, generated
from rawt._core.libraries import spec_named
from rawt._dtypes import BY_NAME, DType, bool_
from rawt._program.form import Operation, Program, Type
from rawt._program.graph import Call, Value, program_of, reached
from rawt._typing import Shape

_PARAMETER_BYTES = 4000  # CUDA allows 4,096 before Volta, and CuPy adds its own
_NO_CHANGE = nullcontext()


class Operand(Value):
    """An input of a kernel, which holds an array or a NumPy scalar; or else the result of a call.

    For an input, `code` says how the kernel takes it. For a result it is an expression in CUDA C.
    """

    __slots__ = ("code", "held")

    def __init__(
        self,
        code: str,
        element: DType,
        shape: Shape,
        gpu: int,
        operands: Sequence[Any] = (),
        held: Any = None,
    ) -> None:
        operation, types = _expression(code, element.name, gpu)
        call = Call(operation, operands, types) if held is None else None
        super().__init__(Type(shape, operation.spec), call)
        self.code, self.held = code, held

    @property
    def shape(self) -> Shape:
        return self.type.shape

    @property
    def element(self) -> DType:
        return self.type.spec.dtype

    @property
    def gpu(self) -> Any:
        return self.type.spec.device

    @property
    def operands(self) -> Sequence[Any]:
        return self.call.operands if self.call else ()


@lru_cache(maxsize=4096)
def _expression(code: str, dtype: str, gpu: int) -> tuple[Operation, list[Type]]:
    """One kernel serves all shapes, so its program has none."""
    spec = spec_named("cupy", BY_NAME[dtype], gpu)
    return expression_in(spec, code), [Type((), spec)]


def on_gpu(gpu: int) -> Any:
    """A context, because CuPy allocates and launches on the current GPU."""
    return _NO_CHANGE if gpu == cupy.cuda.runtime.getDevice() else cupy.cuda.Device(gpu)


def passed(how: str, array: Any, like: Operand) -> Operand:
    """A bare array of the dtype of `like`, for a kernel to take in another way than as CELL."""
    return Operand(how, like.element, () if "whole" in how else array.shape, like.gpu, (), array)


def slots(first: int, count: int) -> list[str]:
    """How code names its operands."""
    return [f"{{{place}}}" for place in range(first, first + count)]


def inputs_of(values: Sequence[Operand]) -> list[Operand]:
    return reached(values, ())[1]


def _launch(statement: str, operands: Sequence[Operand], shape: Shape) -> None:
    if 0 in shape:
        return
    calls, inputs = reached(operands, ())
    while not fits(inputs, len(shape)):
        steps = [x for call in calls for x in call.operands if x.operands]
        steps += [x for x in operands if x.operands]
        if len(steps) < 2:  # nothing is left to do beforehand
            break
        evaluate([steps[(len(steps) - 1) // 2]])
        calls, inputs = reached(operands, ())
    kernel, arguments = kernel_for(statement, operands, calls, inputs)
    with on_gpu(operands[0].gpu):
        kernel(*arguments)


def program_for(
    outputs: Sequence[Operand], calls: list[Call[Any]], inputs: Sequence[Operand]
) -> Program:
    return program_of(inputs, calls, outputs, [Type((), x.type.spec) for x in inputs])


def kernel_for(
    statement: str, operands: Sequence[Operand], calls: list[Call[Operand]], inputs: list[Operand]
) -> tuple[Any, list[Any]]:
    """The kernel, and its arguments: what the inputs hold."""
    program = program_for(operands, calls, inputs)
    kernel, places = generated(program, tuple([x.code for x in inputs]), statement)
    return kernel, [inputs[place].held for place in places]


def fits(inputs: Sequence[Operand], rank: int) -> bool:
    """Whether one kernel can take them. An array is passed with its shape and strides."""
    ranks = [getattr(x.held, "ndim", 0) for x in inputs if not isinstance(x.held, np.generic)]
    return 16 * (len(inputs) + sum(max(own, rank) for own in ranks)) <= _PARAMETER_BYTES


def _assignments(count: int) -> str:
    """The statement that stores the later half of its operands in the earlier half."""
    return "; ".join(map(" = ".join, zip(slots(0, count), slots(count, count))))


def store(targets: Sequence[Any], values: Sequence[Operand]) -> None:
    """Write to bare arrays of one shape, whose memory the values do not read out of place."""
    outputs = [passed(TARGET, *pair) for pair in zip(targets, values)]
    _launch(_assignments(len(targets)), [*outputs, *values], targets[0].shape)


def launch_over(shape: Shape, statement: str, *operands: Operand) -> None:
    """Run a statement for each cell of `shape`, with `i` as the cell's row-major position."""
    gpu = operands[0].gpu
    with on_gpu(gpu):  # CuPy takes the shape from an operand, here one that is not read
        extent = cupy.broadcast_to(cupy.empty((), bool), shape)
    _launch(statement, [*operands, Operand(CELL, bool_, shape, gpu, (), extent)], shape)


def evaluate(values: Sequence[Operand]) -> None:
    """Compute values of one shape, which from then on hold their arrays."""
    values = [x for x in dict.fromkeys(values) if x.held is None]
    if not values:
        return
    most = max(_PARAMETER_BYTES // (32 + 32 * len(values[0].shape)) - 1, 1)
    with on_gpu(values[0].gpu):
        arrays = [cupy.ndarray(x.shape, x.element.dtype) for x in values[:most]]
    store(arrays, values[:most])
    for x, array in zip(values, arrays):
        x.code, x.call, x.held = CELL, None, array
    evaluate(values[most:])


def prepared(values: Sequence[Operand], rank: int) -> Callable[[Shape, list[Any]], Any] | None:
    """For values made from stand-ins, which each hold a number: their place in a later call.

    Gives a function from a shape, and what those places hold, to new arrays for the values. None if
    one kernel cannot take so many arrays of that rank.
    """
    gpu, count, dtypes = values[0].gpu, len(values), [x.element.dtype for x in values]
    targets = [Operand(TARGET, x.element, (), gpu, (), k - count) for k, x in enumerate(values)]
    calls, inputs = reached([*targets, *values], ())
    if not fits(inputs, rank):
        return None
    kernel, parameters = kernel_for(_assignments(count), [*targets, *values], calls, inputs)
    open_places = [(slot, x) for slot, x in enumerate(parameters) if type(x) is int]

    def launch(shape: Shape, held: list[Any]) -> Any:
        arguments = parameters.copy()
        with on_gpu(gpu):
            held = held + [cupy.ndarray(shape, dtype) for dtype in dtypes]
            for slot, place in open_places:
                arguments[slot] = held[place]
            kernel(*arguments)
        return held[-count:]

    return launch
