"""Each elementwise op as one kernel."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import cupy

from rawt._backends.cupy.arrays import GPUArray, number
from rawt._backends.cupy.launching import CELL, TARGET, Node, in_order, kernel_for, on_gpu
from rawt._core.scheduling.scheduler import Scheduler
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.shapes._basic import broadcast


class InOneKernel(Scheduler):
    generates_kernels = True

    def compiled(
        self, op: str, function: Callable[..., Array], operands: Sequence[Spec], result: Spec
    ) -> Callable[..., Array]:
        """Recording a graph takes longer than a launch, so an op's is recorded once."""
        gpu, element, dtype = result.device, result.dtype, result.native
        # Each stand-in holds its place among the operands, the result's being last.
        inputs = [GPUArray(CELL, x.dtype, (), gpu, (), place) for place, x in enumerate(operands)]
        roots = [Node(TARGET, element, (), gpu, (), len(operands)), function(*inputs)]
        kernel, parameters = kernel_for("{0} = {1}", roots, in_order(roots))
        open_places = [(slot, x) for slot, x in enumerate(parameters) if type(x) is int]

        def call(*given: Any) -> Array:
            shape, held, arguments = (), [], parameters.copy()
            for x, spec in zip(given, operands):
                if type(x) is float:
                    x = number(x, spec.dtype, gpu)
                elif x.shape and x.shape != shape:
                    shape = broadcast(op, shape, x.shape) if shape else x.shape
                held.append(x.held)
            result.require_room(op, shape)
            with on_gpu(gpu):
                held.append(cupy.ndarray(shape, dtype))
                for slot, place in open_places:
                    arguments[slot] = held[place]
                kernel(*arguments)
            return GPUArray(CELL, element, shape, gpu, (), held[-1])

        return call
