"""Whether this PyTorch can compile rawt, and the one error that says so if it cannot."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rawt._errors import BackendError

OLDEST, NEWEST = (2, 7), (2, 16)  # a newer one is tried

# What a use of Dynamo's private parts raises once they have changed.
CHANGES = (AttributeError, ImportError, LookupError, TypeError, ValueError)

_problems: list[str] = []


class CannotCompile(BackendError, AssertionError):
    """Dynamo would report any other kind of error as a fault of its own."""


def torch_version() -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", sys.modules["torch"].__version__)[:2]))


def note(problem: str) -> None:
    """From now on rawt is not compiled. Nothing else is affected."""
    if not _problems:
        _problems.append(problem)


@contextmanager
def noting_changes() -> Iterator[None]:
    """Around rawt's own uses of Dynamo's private parts, and never around Dynamo's own work."""
    try:
        yield
    except CHANGES as error:
        note(f"its compiler has changed ({type(error).__name__}: {error})")


def require_support() -> None:
    problems = ["it is too old"] if torch_version() < OLDEST else _problems
    if problems:
        oldest, newest = (".".join(map(str, version)) for version in (OLDEST, NEWEST))
        raise CannotCompile(
            f"torch.compile: rawt cannot be compiled by PyTorch {sys.modules['torch'].__version__}"
            f", as {problems[0]}. Install PyTorch {oldest} to {newest}, or leave the function "
            "that uses rawt uncompiled, as @torch.compiler.disable does"
        )
