"""Questions about values that let an op skip work. Where values cannot be read, none is skipped."""

from __future__ import annotations

import cmath
from typing import Any

from rawt._backends.spec import Spec
from rawt._typing import Array, Scalar


def may_hold_true(spec: Spec, flags: Array) -> bool:
    """False only if it is known that no flag is set."""
    return not spec.backend.can_read(flags) or bool(spec.xp.any(flags))


def known_between(spec: Spec, x: Array, low: Scalar, high: Scalar | None = None) -> bool:
    """True only if `low < x < high` is known to hold everywhere. It allocates nothing."""
    if not spec.backend.can_read(x) or 0 in x.shape:
        return False
    xp, x = spec.xp, spec.backend.detach(x)
    number: Any = float if spec.dtype.kind == "f" else int
    least = number(xp.min(x) if x.ndim else x)
    return bool(least > low and (high is None or (number(xp.max(x)) if x.ndim else least) < high))


def known_finite(spec: Spec, x: Array) -> bool:
    """True only if no cell is inf or NaN. It may warn, so call it quietly."""
    if not spec.backend.can_read(x):
        return False
    x = spec.backend.detach(x)
    return cmath.isfinite(complex(spec.xp.sum(x) if x.ndim else x))
