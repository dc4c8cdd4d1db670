"""Writing a Python function. Its text has only names made here, and numbers."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from types import TracebackType
from typing import Any

from rawt._errors import RawtError
from rawt._program.form import Line

# What a value check or a library raises for bad input.
_INPUT_ERRORS = (RawtError, ValueError, IndexError, TypeError, ArithmeticError)
_RAISE = compile("raise error", "", "exec")


def located(error: BaseException, line: Line | None) -> BaseException:
    """`error`, with the line of the recorded function that it comes from in its traceback."""
    if line is None or hasattr(error, "recorded_at"):
        return error
    error.recorded_at = line  # type: ignore[attr-defined]
    error.add_note(f"The call was recorded at {line.file}, line {line.number}.")
    # No table of positions, as its columns would be those of the other text.
    code = _RAISE.replace(
        co_filename=line.file, co_name=line.function, co_firstlineno=line.number, co_linetable=b""
    )
    try:
        exec(code, {"error": error})
    except type(error):
        pass
    assert error.__traceback__ is not None
    own = error.__traceback__.tb_next
    assert own is not None
    return error.with_traceback(TracebackType(own.tb_next, own.tb_frame, -1, line.number))


class Source:
    def __init__(self) -> None:
        self._lines: list[str] = []
        self._depth = 2
        self._numbers = count()
        self._objects: dict[str, Any] = {}
        self._names: dict[int, str] = {}
        self._users_lines: dict[int, Line | None] = {}
        self.users_line: Line | None = None  # that the next statements stand for

    def variable(self) -> str:
        return f"v{next(self._numbers)}"

    def name(self, value: Any) -> str:
        """How the function refers to an object."""
        if id(value) not in self._names:
            name = self._names[id(value)] = f"k{next(self._numbers)}"
            self._objects[name] = value
        return self._names[id(value)]

    def add(self, statement: str) -> None:
        self._lines.append(" " * self._depth + statement)
        self._users_lines[len(self._lines) + 2] = self.users_line

    def assigned(self, expression: str) -> str:
        self.add(f"{(variable := self.variable())} = {expression}")
        return variable

    @contextmanager
    def under(self, heading: str) -> Iterator[None]:
        self.add(f"{heading}:")
        self._depth += 1
        length = len(self._lines)
        yield
        if len(self._lines) == length:
            self.add("pass")
        self._depth -= 1

    def function(self, parameters: list[str]) -> Callable[..., Any]:
        users_lines = self._users_lines

        def locate(error: BaseException) -> BaseException:
            assert error.__traceback__ is not None
            return located(error, users_lines.get(error.__traceback__.tb_lineno))

        text = [
            f"def program({', '.join(parameters)}):",
            " try:",
            *self._lines,
            f" except {self.name(_INPUT_ERRORS)} as error:",
            f"  raise {self.name(locate)}(error)",
        ]
        exec(compile("\n".join(text), "<rawt program>", "exec"), self._objects)
        return self._objects.pop("program")  # type: ignore[no-any-return]
