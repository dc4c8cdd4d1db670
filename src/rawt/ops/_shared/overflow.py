"""Totals in 32-bit integers that stand in for 64-bit ones, and so must not wrap."""

from __future__ import annotations

from collections.abc import Callable

from rawt import _dtypes
from rawt._config import settings
from rawt._core.spec import Spec
from rawt._typing import Array
from rawt.shapes._sizes import is_within


def may_overflow(given: Spec, spec: Spec, count: int, multiplies: bool = False) -> bool:
    """Whether `count` elements of `given` need a check, if rawt chose `spec` for their total."""
    if spec.dtype.kind not in "iu" or spec.dtype.itemsize == 8 or given.dtype.kind == "b":
        return False
    least, most = _dtypes.limits(given.dtype)
    size, room = max(-least, most), _dtypes.limits(spec.dtype)[1]
    safe = room.bit_length() // size.bit_length() if multiplies else room // size
    return settings().check_values and not is_within(count, max(safe, 1))


def unwrapped_totals(
    op: str, spec: Spec, totals: Array, estimate: Callable[[Spec], Array]
) -> Array:
    """`totals`, provided that none wrapped. `estimate` works them out in a spec of floats.

    One that wrapped is off by a multiple of 2**32, which is far more than floats lose.
    """
    floats = spec.to(_dtypes.float32)
    error = OverflowError(
        f"{op}: a result does not fit {spec.dtype}, and {spec.place} has no 64-bit integers as it "
        "is set up; cast the input to a float, or enable 64 bits (JAX: jax_enable_x64)"
    )
    with floats.quiet():
        gaps = floats.xp.abs(estimate(floats) - floats.cast(totals))
        return spec.tracing.guard(totals, gaps > 2.0**31, error)
