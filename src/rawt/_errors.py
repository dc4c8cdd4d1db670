"""rawt's exceptions. Each names `rawt` as its module, so tracebacks and pickles do too."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

import numpy as np


class RawtError(Exception):
    """The base of every error that rawt defines."""

    __module__ = "rawt"


class ShapeError(RawtError, ValueError):
    """Shapes that do not fit the op or each other."""

    __module__ = "rawt"


class DTypeError(RawtError, TypeError):
    """A dtype that the op, the other operand or the backend cannot take."""

    __module__ = "rawt"


class BackendError(RawtError, TypeError):
    """Operands on different backends or devices, or an object that rawt cannot wrap."""

    __module__ = "rawt"


class ImmutableError(RawtError, ValueError):
    """A write to an immutable tensor."""

    __module__ = "rawt"


class LinAlgError(RawtError, np.linalg.LinAlgError, ValueError):
    """A matrix that cannot be factorised."""

    __module__ = "rawt"


class TraceError(RawtError, TypeError, ValueError):
    """Something that a recorded function cannot do, such as a Python branch on a tensor."""

    __module__ = "rawt"


@contextmanager
def explaining() -> Iterator[None]:
    """Around a validation that follows a library's refusal: rawt's error takes that one's place."""
    try:
        yield
    except ShapeError as error:
        raise error from None


def _first_outside() -> tuple[FrameType, int]:
    level, frame = 0, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("rawt."):
        level, frame = level + 1, frame.f_back
    return frame, level


def caller() -> FrameType:
    """The frame of the code that called rawt."""
    return _first_outside()[0]


def warn(message: str) -> None:
    """A UserWarning that points at the code that called rawt."""
    warnings.warn(message, stacklevel=_first_outside()[1])
