"""What ops must know while rawt records a function. `_program/` does the recording.

A recorded function gets tensors on a tracing backend. It may also reach ordinary tensors from
outside, and make new ones, so the few places where an op takes or places a tensor ask here.
"""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Protocol

from rawt._typing import Array
from rawt.shapes._sizes import SYMBOLS

if TYPE_CHECKING:
    from rawt._core.backend import Backend
    from rawt._core.base import RawTensor
    from rawt._core.spec import Spec


class Recorder(Protocol):
    """The function, loop body or branch that is being recorded."""

    op: str  # the transform that records it
    repeats: bool  # it is the body of a loop, or is mapped
    is_branch: bool
    can_read: bool  # the values of any tensor, and not just of constants

    @property
    def parent(self) -> Recorder | None: ...

    @property
    def runs_once(self) -> bool:
        """Whether the record is run just once, so that it follows Python's state."""

    def note(self, t: RawTensor) -> None:
        """Remember a tensor that was just made."""

    def lifted(self, t: RawTensor) -> RawTensor:
        """`t` if it was made here. For one from outside, the traced tensor that stands for it."""

    def lifted_array(self, t: RawTensor) -> RawTensor:
        """`lifted` for a tensor that was made only to hold a bare array."""

    def traced(self, backend: Backend) -> Backend:
        """The tracing backend that stands for a library."""

    def pin_array(self, array: Array) -> None:
        """The record holds only while this NumPy array keeps its values."""

    def key_words(
        self, spec: Spec, draw: Callable[[Any, Spec], Any], source: Any
    ) -> tuple[Array, ...]:
        """Four arrays of uint32, which `draw(source, real spec)` fills anew at each call."""


recorder: ContextVar[Recorder | None] = ContextVar("rawt_recorder", default=None)
# An item for each recording in any thread. Quick paths test this, as that takes the least time.
RECORDINGS: list[object] = []


def known(value: Any) -> Any:
    """The number that a compiler's symbol stands for, which ties the program to that number.

    Anything else is given back as it is.
    """
    symbols = SYMBOLS.get(type(value))
    return value if symbols is None else symbols.number_type(value)
