"""Logging the calls of a loop's body, for `bodies.py`. Dynamo reads this file."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.fx.experimental.symbolic_shapes import guard_scalar

from rawt._core.base import FROZEN, RawTensor
from rawt._core.weak import WeakTensor
from rawt._interop.dynamo import bodies, node
from rawt._interop.dynamo.encoding import built, encoded, leave_graph

_UNCALLED = (type, tuple, list, dict, slice, range)  # Dynamo cannot ask `callable` of them all


class _Reading:
    def __init__(self) -> None:
        self.loop: Loop | None = None  # set while a body is being read


READING = _Reading()


class _Slot:
    """A stand-in's array."""

    def __init__(self, number: int, shape: tuple[int, ...], spec: Any) -> None:
        self.number, self.shape, self.ndim = number, shape, len(shape)
        self.dtype, self.device = spec.native, spec.device


class Loop:
    """The outermost loop, with all that it holds. Each tensor that it meets gets a slot."""

    def __init__(self) -> None:
        self.captured: list[Any] = []  # the tensors from outside
        self.numbers: list[int] = []  # their slots
        self._count, self._mode = 0, bodies.mode()
        self._steps: list[Any] = []  # of the innermost body
        self._functions: list[Callable[..., Any]] = []

    def reference(self, value: Any, tensors: list[Any]) -> list[Any] | None:
        """The encoding of `value` in a list, if it differs from the usual one."""
        if isinstance(value, RawTensor):
            array, access, is_weak = value._array, value._access, type(value) is WeakTensor
            if not isinstance(array, (torch.Tensor, _Slot)):
                leave_graph("a tensor on another backend")
        elif isinstance(value, (torch.Tensor, np.ndarray)):
            array, access, is_weak = torch.as_tensor(value), FROZEN, isinstance(value, np.ndarray)
        elif isinstance(value, (int, float)):
            return [guard_scalar(value)]
        elif not isinstance(value, _UNCALLED) and callable(value):
            self._functions.append(value)
            return [("function", len(self._functions) - 1)]
        else:
            return None
        tensors.append(value)
        number = array.number if type(array) is _Slot else self._captured(value)
        shape = tuple([guard_scalar(size) for size in array.shape])
        return [("slot", number, shape, array.dtype, array.device, access, is_weak)]

    def _captured(self, value: Any) -> int:
        for number, known in zip(self.numbers, self.captured):
            if known is value:
                return number
        self.captured.append(value)
        self.numbers.append(self._count)
        self._count += 1
        return self._count - 1

    def _stand_in(
        self, first: int, place: int, shape: Any, spec: str, access: int, is_weak: bool
    ) -> RawTensor:
        t = object.__new__(WeakTensor if is_weak else RawTensor)
        t._spec, t._access = getattr(node.returned, spec), access
        t._array, self._count = _Slot(first + place, shape, t._spec), first + place + 1
        return t

    def step(self, name: str, args: Any, kwargs: Any, tensors: list[Any]) -> tuple[Any, Any]:
        """A call with the logs of its bodies, and its outline."""
        if bodies.mode() != self._mode:
            leave_graph("a loop's body that changes PyTorch's modes")
        given = encoded(args, tensors, self), encoded(list(kwargs.items()), tensors, self)
        step: Any = name, node.carried_settings(), *given, ()
        outline = bodies.outline(step)
        while outline[0] == "unlogged":
            step = *step[:-1], (*step[-1], self._log(*outline[1:]))
            outline = bodies.outline(step)
        if outline[0] == "refused":  # so the loop runs uncompiled, and raises
            leave_graph(outline[1])
        return step, outline

    def _log(self, number: int, parameters: Any, settings: Any) -> Any:
        first = self._count
        steps: list[Any] = []
        args = built(parameters, [], partial(self._stand_in, first))
        outer = READING.loop, self._steps
        READING.loop, self._steps = self, steps
        node.open_block(dict(settings))
        try:
            result = encoded(self._functions[number](*args), [], self)
        finally:
            node.close_block()
            READING.loop, self._steps = outer
        return number, parameters, first, tuple(steps), result

    def logged(self, name: str, args: Any, kwargs: Any) -> Any:
        """Add a call to the innermost body, and give stand-ins for its results."""
        tensors: list[Any] = []
        step, (_, outcome, accesses) = self.step(name, args, kwargs, tensors)
        self._steps.append((self._count, step))
        for t, access in zip(tensors, accesses):
            if isinstance(t, RawTensor) and type(t._array) is _Slot:
                t._access = access
        return built(outcome, tensors, partial(self._stand_in, self._count))
