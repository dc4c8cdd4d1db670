"""The operands of products and convolutions, which alone follow a mixed-precision mode."""

from __future__ import annotations

from rawt._core.promotion import promoted_unrounded
from rawt._core.spec import Spec
from rawt._typing import Array


def factors(op: str, *values: object) -> tuple[Spec, Spec, list[Array]]:
    """`promoted_unrounded`, with the dtype that autocast asks for."""
    found = result, spec, arrays = promoted_unrounded(op, *values)
    narrow = result.backend.autocast_spec(result)
    if narrow is result:
        return found
    if spec is not result:
        return narrow, spec, arrays
    return narrow, narrow, [narrow.cast(array) for array in arrays]


def is_autocast(spec: Spec) -> bool:
    """Whether autocast is on where `spec` is, and its dtype is among those that it changes."""
    return spec.backend.autocast_spec(spec.working) is not spec.working
