"""The derivatives of attention, normalisation, convolution and pooling."""

from __future__ import annotations

from functools import partial
from typing import Any

from rawt._core.scheduling.tiling import WindowJob
from rawt._core.spec import Spec
from rawt._program.derivatives.rules.elementwise import conjugated
from rawt._program.derivatives.rules.table import Flow, rule
from rawt._program.rewriting import Flags, Step, spec_of
from rawt._program.tracing.backend import xp
from rawt._typing import Array, Shape
from rawt.ops.networks._attention_backward import attended_backward
from rawt.ops.networks._conv_definitions import convolve, convolve_transposed
from rawt.ops.networks._norm_backward import normalised_backward
from rawt.ops.networks._pool_definitions import avg_pool, avg_pool_reverse, max_pool
from rawt.ops.networks._window_backward import convolve_backward, max_pool_backward
from rawt.ops.networks.resizing import LONG_AXIS, Method, resized, resized_backward


def _has_depth(step: Step, varied: Flags) -> bool:
    return step.operands[0].shape[-1] > 0


@rule("rawt.attended rawt.attended_by_chunk", applies=_has_depth)
def _attended(
    g: Array, y: Array, q: Array, k: Array, v: Array, mask: Any, lead: Any, scale: float | None
) -> Any:
    """Of the two calls, only those whose results are used will run."""
    factor = q.shape[-1] ** -0.5 if scale is None else scale
    backward = partial(attended_backward, spec_of(g), g, y, q, k, v, mask, lead, factor)
    has_bias = mask is not None and mask.type.is_float
    return *backward(False), backward(True)[3] if has_bias else None


@rule("rawt.normalised", Flow.LANES)
def _normalised(
    g: Array, y: Array, x: Array, weight: Any, bias: Any, axes: Shape, eps: float, is_centred: bool
) -> Any:
    of_x, *of_weight = normalised_backward(spec_of(g), g, x, weight, axes, eps, is_centred)
    return of_x, next(iter(of_weight), None), g


def _is_long(step: Step, varied: Flags) -> bool:
    (x,), (kind,) = step.operands, step.types
    pairs = [pair for pair in zip(x.shape, kind.shape) if pair[0] != pair[1]]
    return any(max(pair) > LONG_AXIS for pair in pairs) and not kind.spec.memory.is_lazy


@rule("rawt.resized", applies=_is_long)
def _resized(g: Array, y: Array, x: Array, sizes: Shape, method: Method) -> Array:
    return resized_backward(spec_of(g), g, x.shape[-len(sizes) :], method)


@rule("rawt.resized_backward")
def _resized_backward(h: Array, y: Array, g: Array, old: Shape, method: Method) -> Array:
    return resized(spec_of(h), h, g.shape[-len(old) :], method)


_OPPOSITES: dict[Any, tuple[str, Any]] = {
    convolve: ("conv_transpose", convolve_transposed),
    convolve_transposed: ("conv", convolve),
    avg_pool: ("avg_pool_reverse", avg_pool_reverse),
    avg_pool_reverse: ("avg_pool", avg_pool),
}


def _opposite(job: WindowJob, channels: int | None) -> WindowJob:
    name, kernel = _OPPOSITES[job.kernel]
    return job._replace(name=name, kernel=kernel, channels=channels, transposed=not job.transposed)


@rule("map_windows")
def _windows(g: Any, y: Any, job: WindowJob, given: Spec, x: Array, *weights: Array) -> Any:
    g, y = (g[0], y[0]) if isinstance(g, list) else (g, y)  # without the indices of maxima
    spec = spec_of(g)
    job = job._replace(dtypes=(spec.dtype,))
    if job.kernel is max_pool:
        return None, None, max_pool_backward(spec, job, x, y, g)
    opposite = _opposite(job, x.shape[1] if weights else None)
    (of_x,) = spec.scheduler.map_windows(opposite, spec, g, *map(conjugated, weights[:1]))
    if not weights:
        return None, None, of_x
    if job.transposed:
        of_kernel = convolve_backward(spec, opposite, g, conjugated(x))
    else:
        of_kernel = convolve_backward(spec, job, conjugated(x), g)
    return None, None, of_x, of_kernel, xp.sum(g, axis=(0, *range(2, g.ndim)))


@rule("rawt.convolve_backward")
def _convolve_backward(h: Array, y: Array, job: WindowJob, x: Array, g: Array) -> Any:
    spec = spec_of(h)
    (of_x,) = spec.scheduler.map_windows(_opposite(job, x.shape[1]), spec, conjugated(g), h)
    return None, of_x, spec.scheduler.map_windows(job, spec, conjugated(x), h)[0]
