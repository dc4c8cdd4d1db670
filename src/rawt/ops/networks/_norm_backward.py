"""The backward step of layer, RMS and group normalisation."""

from __future__ import annotations

from typing import Any

from rawt._core.kernel import Kernel
from rawt._core.spec import Spec
from rawt._typing import Array, Shape
from rawt.ops.networks.norms import lane_means, standardised_and_factor
from rawt.shapes._basic import with_rank


def summed_to(spec: Spec, x: Array, shape: Shape) -> Array:
    axes = tuple([k for k, n in enumerate(with_rank(shape, x.ndim)) if n != x.shape[k]])
    total = spec.xp.sum(x, axis=axes) if axes else spec.memory.copy(x)
    return spec.xp.reshape(total, shape)


@Kernel
def normalised_backward(
    spec: Spec, g: Array, x: Array, weight: Any, axes: Shape, eps: float, is_centred: bool
) -> list[Array]:
    """The cotangent of `x`, and of the weight if there is one."""
    lanes, factor = standardised_and_factor(spec, x, axes, eps, is_centred)
    of_weight = [] if weight is None else [summed_to(spec, g * lanes, tuple(weight.shape))]
    g = g if weight is None else g * weight
    rest = g - lanes * lane_means(spec, g * lanes, axes)
    return [(rest - lane_means(spec, g, axes) if is_centred else rest) * factor, *of_weight]
