"""Python floats as inputs of a recorded function, and what Python computes from them.

Arithmetic on them goes on a tape, which is run again in Python at each call, so it rounds as it
would without `jit`. Where the function needs the value itself, the record is tied to that value.
"""

from __future__ import annotations

import numbers
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from rawt._program.tracing.scope import current, escaped
from rawt.shapes._sizes import SYMBOLS, Symbols

FLOATS = (float, np.floating)
_FREE = object()


class _Step(NamedTuple):
    function: Callable[..., Any]
    operands: tuple[int, ...]
    result: int
    pinned: Any  # the result that the record is tied to, as text; or _FREE


class Tape:
    """Its first slots hold the call's floats and generators."""

    def __init__(self, given: Sequence[Any] = ()) -> None:
        self.values, self.given = list(given), len(given)
        self.is_empty = False
        self._steps: list[_Step] = []
        self._draws: list[_Step] = []
        self._counts: list[tuple[Any, int]] = []  # of each generator, before a draw

    def slot_of(self, value: Any) -> int:
        if type(value) is TracedNumber:
            if value.tape is not self:
                raise escaped()
            return value.slot
        self.values.append(value)
        return len(self.values) - 1

    def applied(self, function: Callable[..., Any], *operands: Any) -> Any:
        slots = tuple(map(self.slot_of, operands))
        result = function(*[self.values[slot] for slot in slots])
        is_free = isinstance(result, FLOATS) and function is not float
        place = self.slot_of(result)
        self._steps.append(_Step(function, slots, place, _FREE if is_free else repr(result)))
        return TracedNumber(self, place) if is_free else result

    def drawn(self, draw: Callable[..., Any], source: Any, spec: Any) -> int:
        """The slot of the words that `draw` gives, now and at each later call."""
        places = [k for k, value in enumerate(self.values[: self.given]) if value is source]
        slots = places[0] if places else self.slot_of(source), self.slot_of(spec)
        self._draws.append(step := _Step(draw, slots, self.slot_of(None), _FREE))
        self._draw(step)
        return step.result

    def _draw(self, step: _Step) -> None:
        source, spec = (self.values[slot] for slot in step.operands)
        self._counts.append((source, 0 if source is None else source._draws))
        self.values[step.result] = step.function(source, spec)

    @property
    def draws(self) -> int:
        return len(self._counts)

    def undo_draws(self, kept: int = 0) -> None:
        """Put the generators back as they were after so many draws."""
        for source, count in reversed(self._counts[kept:]):
            if source is not None:
                source._draws = count
        self._counts, self._draws = self._counts[:kept], self._draws[:kept]

    def __enter__(self) -> Tape:
        return self

    def __exit__(self, kind: type | None, *exception: object) -> None:
        """A call that raises leaves its generators as they were."""
        if kind is not None:
            self.undo_draws()

    def kept(self) -> Tape:
        """The steps alone, for `again`."""
        tape = Tape([None] * self.given)
        tape.values += self.values[self.given :]
        tape._steps, tape._draws = self._steps, self._draws.copy()
        tape.is_empty = len(self.values) == self.given
        return tape

    def again(self, given: Sequence[Any]) -> Tape | None:
        """The tape of another call, with its draws made; None if the record does not hold."""
        tape = Tape(given)
        values = tape.values = [*given, *self.values[self.given :]]
        for function, operands, result, pinned in self._steps:
            try:
                value = function(*[values[slot] for slot in operands])
            except (ArithmeticError, ValueError):  # recording again raises it at the user's line
                return None
            if type(value) is not type(values[result]) or pinned not in (_FREE, repr(value)):
                return None
            values[result] = value
        for step in self._draws:
            tape._draw(step)
        return tape


def _method(function: Callable[..., Any], is_reflected: bool = False) -> Callable[..., Any]:
    def method(self: TracedNumber, *others: Any) -> Any:
        if not all(isinstance(other, numbers.Number | np.bool_) for other in others):
            return NotImplemented
        operands = (*others, self) if is_reflected else (self, *others)
        return self.tape.applied(function, *operands)

    return method


class TracedNumber:
    """It is no subclass of float, or functions written in C would read its value unseen."""

    __slots__ = ("slot", "tape")

    def __init__(self, tape: Tape, slot: int) -> None:
        self.tape, self.slot = tape, slot

    __float__, __int__, __bool__ = _method(float), _method(int), _method(bool)
    __neg__, __pos__, __abs__ = _method(operator.neg), _method(operator.pos), _method(abs)
    __hash__, __round__ = _method(hash), _method(round)

    def __repr__(self) -> str:
        return repr(float(self))

    def __format__(self, format_spec: str) -> str:
        return format(float(self), format_spec)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(float, name):
            raise AttributeError(f"'float' object has no attribute {name!r}")
        return getattr(float(self), name)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(float(self), dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        are_numbers = all(
            isinstance(x, numbers.Number) or (type(x) is np.ndarray and not x.ndim) for x in inputs
        )
        if method == "__call__" and are_numbers and not kwargs:
            return self.tape.applied(ufunc, *inputs)
        if any(hasattr(x, "_spec") for x in inputs):
            return NotImplemented
        values = [float(x) if type(x) is TracedNumber else x for x in inputs]
        return getattr(ufunc, method)(*values, **kwargs)


for _name in "add sub mul truediv floordiv mod pow".split():
    setattr(TracedNumber, f"__{_name}__", _method(getattr(operator, _name)))
    setattr(TracedNumber, f"__r{_name}__", _method(getattr(operator, _name), True))
for _name in "eq ne lt le gt ge".split():
    setattr(TracedNumber, f"__{_name}__", _method(getattr(operator, _name)))

numbers.Real.register(TracedNumber)
SYMBOLS[TracedNumber] = Symbols(
    float, operator.le, min, lambda number: current().root.fed_number(number)
)
