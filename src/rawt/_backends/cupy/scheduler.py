"""Each elementwise op as one kernel."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from rawt._backends.cupy import looping
from rawt._backends.cupy.arrays import GPUArray, number, stand_in
from rawt._backends.cupy.generating import CELL
from rawt._backends.cupy.launching import prepared
from rawt._core.scheduling.scheduler import Scheduler
from rawt._core.spec import Spec
from rawt._program.form import Type
from rawt._typing import Array
from rawt.shapes._basic import broadcast


class InOneKernel(Scheduler):
    generates_kernels = True
    looped = staticmethod(looping.looped)

    def compiled(
        self, op: str, function: Callable[..., Array], operands: Sequence[Spec], result: Spec
    ) -> Callable[..., Array]:
        """Recording takes longer than a launch, so an op is recorded once."""
        inputs = [stand_in(place, Type((), spec)) for place, spec in enumerate(operands)]
        launch, gpu, element = prepared([function(*inputs)], 0), result.device, result.dtype
        assert launch is not None

        def call(*given: Any) -> Array:
            shape, held = (), []
            for x, spec in zip(given, operands):
                if type(x) is float:
                    x = number(x, spec.dtype, gpu)
                elif x.shape and x.shape != shape:
                    shape = broadcast(op, shape, x.shape) if shape else x.shape
                held.append(x.held)
            result.require_room(op, shape)
            return GPUArray(CELL, element, shape, gpu, (), *launch(shape, held))

        return call
