"""CuPy's kernels for pools, in which a thread visits every cell of its window."""

from __future__ import annotations

from math import prod

from rawt._backends.cupy.arrays import whole
from rawt._backends.cupy.backend import CuPyBackend
from rawt._backends.cupy.formulas import C_TYPES
from rawt._backends.cupy.generating import TARGET
from rawt._backends.cupy.kernels.windows import over_windows
from rawt._backends.cupy.launching import passed
from rawt._core.scheduling.tiling import WindowJob
from rawt._core.spec import Spec
from rawt._core.summing import SAFE_RUN
from rawt._typing import Array
from rawt.ops.networks._pool_definitions import avg_pool, avg_pool_reverse, max_pool
from rawt.shapes._windows import Axis

_MOST_VISITS = 2**12  # beyond this the generic definitions' log k passes are less work


def _visits(job: WindowJob) -> int:
    return prod(-(-a.kernel // a.stride) if job.transposed else a.kernel for a in job.window)


def _passes(job: WindowJob) -> list[WindowJob] | None:
    """A large window is pooled along the last axis, and then along the others."""
    *outer, last = job.window
    jobs = [job]
    if outer and _visits(job) > SAFE_RUN:

        def unpooled(axis: Axis, is_done: bool) -> Axis:
            size = axis.size if is_done == job.transposed else axis.windows
            return Axis(size, size, 1, 1, 1, 0, 0)

        windows = (*(unpooled(axis, False) for axis in outer), last), (*outer, unpooled(last, True))
        jobs = [job._replace(window=window) for window in windows]
    return jobs if max(map(_visits, jobs)) <= _MOST_VISITS else None


def _maxima(spec: Spec, job: WindowJob, x: Array, *earlier_indices: Array) -> list[Array]:
    shape, working = job.result_shape(x.shape), spec.working.dtype
    indices = [spec.indices.empty(shape) for _ in job.dtypes[1:]]
    offsets = [passed(TARGET, array.held, array) for array in indices]
    offsets += map(whole, earlier_indices)
    values = over_windows(f"largest<{C_TYPES[working.name]}>", working, shape, x, job, *offsets)
    return [spec.memory.adopted(spec.cast(values)), *indices]  # the launch fills both


@max_pool.register(CuPyBackend)
def _max_pool(spec: Spec, job: WindowJob, x: Array) -> list[Array] | None:
    jobs = _passes(job)
    if jobs is None:
        return None
    results = [x]
    for part in jobs:
        results = _maxima(spec, part, *results)
    return results


@avg_pool.register(CuPyBackend)
@avg_pool_reverse.register(CuPyBackend)
def _average(spec: Spec, job: WindowJob, x: Array) -> list[Array] | None:
    jobs, result = _passes(job), spec.to(job.dtypes[0])
    if jobs is None:
        return None
    for part in jobs:
        total = result.widest if _visits(part) > SAFE_RUN else result.working
        types = ", ".join(C_TYPES[s.dtype.name] for s in (total, total.real, result.working))
        function = f"{'shares' if job.transposed else 'average'}<{types}>"
        x = over_windows(function, total.dtype, part.result_shape(x.shape), x, part)
    return [result.cast(x)]
