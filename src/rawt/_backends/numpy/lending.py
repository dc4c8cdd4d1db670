"""NumPy's kernels for other libraries' arrays, where those are plain memory on the CPU."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rawt._core.host import host_spec
from rawt._core.kernel import Kernel
from rawt._core.spec import Spec
from rawt._typing import Array


def on_numpy(step: Kernel[Any, *tuple[Any, ...]]) -> Callable[..., Any]:
    """A native function that takes `step` on NumPy, unless a gradient or a trace would be lost."""

    def native(spec: Spec, *arguments: Any) -> Any:
        backend, there = spec.backend, host_spec(spec.dtype)
        arrays = [x for x in arguments if hasattr(x, "shape")]
        if not all(
            backend.tracing.can_read(x) and not backend.tracing.records_history(x) for x in arrays
        ):
            return None
        if any(0 in x.shape for x in arrays):
            return None

        def lent(x: Any) -> Any:
            if not hasattr(x, "shape"):
                return x
            return backend.memory.lent_to_host(x, backend.spec_of(step.name, x).dtype)

        def returned(values: Array) -> Array:
            values = there.memory.adopted(values)
            return backend.memory.from_host(
                values, spec.to(there.backend.spec_of(step.name, values).dtype)
            )

        with there.quiet():
            found = step(there, *map(lent, arguments))
        return tuple(map(returned, found)) if isinstance(found, tuple) else returned(found)

    return native
