"""Questions about values that let an op skip work. Where values cannot be read, none is skipped."""

from __future__ import annotations

from rawt._backends.spec import Spec
from rawt._typing import Array, Scalar


def may_hold_true(spec: Spec, flags: Array) -> bool:
    """False only if it is known that no flag is set."""
    return not spec.backend.can_read(flags, spec.device) or bool(spec.xp.any(flags))


def known_between(spec: Spec, x: Array, low: Scalar, high: Scalar | None = None) -> bool:
    """True only if `low < x < high` is known to hold everywhere. It allocates nothing."""
    xp = spec.xp
    if 0 in x.shape or not spec.backend.can_read(x, spec.device):
        return False
    ends = [xp.greater(xp.min(x), spec.constant(low))]
    ends += [] if high is None else [xp.less(xp.max(x), spec.constant(high))]
    return all(spec.backend.can_read(end, spec.device) and bool(end) for end in ends)
