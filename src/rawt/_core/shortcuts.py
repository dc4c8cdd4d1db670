"""Questions about values that let an op skip work. Where values cannot be read, none is skipped."""

from __future__ import annotations

import cmath
from typing import Any

from rawt._core.kernel import Shortcut
from rawt._core.spec import Spec
from rawt._typing import Array, Scalar


def may_hold_true(spec: Spec, flags: Array) -> bool:
    """False only if it is known that no flag is set."""
    return not spec.tracing.can_read(flags) or bool(spec.xp.any(flags))


@Shortcut
def value_range(spec: Spec, x: Array, needs_greatest: bool) -> tuple[Any, Any]:
    """The least value as a Python number, and the greatest if it is needed; NaN if there is one."""
    item = spec.memory.item
    return item(spec.xp.min(x)), item(spec.xp.max(x)) if needs_greatest else None


def known_between(spec: Spec, x: Array, low: Scalar, high: Scalar | None = None) -> bool:
    """True only if `low < x < high` is known to hold everywhere. It allocates nothing."""
    if not spec.tracing.can_read(x) or 0 in x.shape:
        return False
    if x.ndim:
        least, greatest = value_range(spec, x, high is not None)
    else:
        least = greatest = spec.memory.item(x)
    return bool(least > low and (high is None or greatest < high))


def known_finite(spec: Spec, x: Array) -> bool:
    """True only if no cell is inf or NaN. It may warn, so call it quietly."""
    return spec.tracing.can_read(x) and cmath.isfinite(
        spec.memory.item(spec.xp.sum(x) if x.ndim else x)
    )
