"""The operands of products and convolutions, which alone follow a mixed-precision mode."""

from __future__ import annotations

from rawt._backends.spec import Spec
from rawt._core.promotion import promoted
from rawt._typing import Array


def factors(op: str, *values: object) -> tuple[Spec, list[Array]]:
    """`promoted`, and then in the dtype that autocast asks for."""
    spec, arrays = promoted(op, *values)
    narrow = spec.backend.autocast_spec(spec)
    return narrow, arrays if narrow is spec else list(map(narrow.cast, arrays))


def is_autocast(spec: Spec) -> bool:
    """Whether autocast is on where `spec` is, and its dtype is among those that it changes."""
    return spec.backend.autocast_spec(spec.working) is not spec.working
