"""Each native kernel against the generic definition that it stands in for."""

import rawt
from tests.cases.kernels import kernel_calls

from .harness import Race, run


def kernels(backend, rounds):
    calls = kernel_calls(1024)
    for name in sorted(kernel.name for kernel in rawt.zeros(0)._spec.kernels):
        # Both sides enter a block, which a small call would feel.
        ours, generic = (
            rawt.config(native_kernels=switch)(lambda call=calls[name]: computed(call()))
            for switch in (True, False)
        )
        yield run(Race(f"Kernel `{name}`", "generic", ours, generic, same_library=True), 2)


def computed(t):
    return t.to_backend("numpy") if t.backend == "dask" else t
