"""Steps on halves that work in float32, without a backward pass that keeps the wider copies."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from rawt._core.kernel import Kernel
from rawt._core.spec import Spec
from rawt._typing import Array

Step = Kernel[Array, *tuple[Any, ...]]


@Kernel
def widened_step(spec: Spec, step: Step, *arguments: Any) -> Array:
    """`step` in float32, on arguments among which are the halves of `spec`. It rounds once."""
    working = spec.working
    widened = [
        working.cast(x) if getattr(x, "dtype", None) is spec.native else x for x in arguments
    ]
    return spec.cast(step(working, *widened))


def spares_memory(spec: Spec, arrays: Sequence[Array]) -> bool:
    """Whether to leave it to `widened_step` to widen these halves."""
    return (
        widened_step in spec.kernels
        and spec.dtype.kind == "f"
        and any(map(spec.tracing.may_need_gradient, arrays))
        and spec.backend.autocast_spec(spec.working) is spec.working
    )


def in_floats(spec: Spec, step: Step, *arguments: Any) -> Array:
    """For the floats of `all_as_floats`, which may have been left as halves."""
    return step(spec, *arguments) if spec.is_plain else widened_step(spec, step, *arguments)
