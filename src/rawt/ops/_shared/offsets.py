"""Taking a large common offset off values, and losing none of what is left."""

from __future__ import annotations

from rawt import _dtypes
from rawt._core.spec import Spec
from rawt._typing import Array, Shape
from rawt.ops._shared.scaling import float_range


def first_elements(x: Array, axes: Shape) -> Array:
    """Of each lane along `axes`, which are kept."""
    return x[tuple(slice(0, 1) if axis in axes else slice(None) for axis in range(x.ndim))]


def is_rounded(given: Spec, spec: Spec) -> bool:
    """Whether `given` holds integers with more digits than the floats of `spec` have."""
    return given.dtype.kind in "iu" and 8 * given.dtype.itemsize > float_range(spec)[0]


def distances(given: Spec, spec: Spec, x: Array, origin: Array) -> Array:
    """`x - origin` for integers of `given`, taken exactly before the cast to `spec` rounds it."""
    xp, unsigned = given.xp, given.to(_dtypes.UNSIGNED[given.dtype.itemsize])
    size = spec.cast(unsigned.cast(xp.subtract(xp.maximum(x, origin), xp.minimum(x, origin))))
    return spec.xp.where(xp.less(x, origin), -size, size)


def less_offset(spec: Spec, x: Array, offset: Array) -> Array:
    """`x - offset` for real floats, which is 0 where the two are equal, even for a product `x`."""
    return spec.xp.subtract(spec.tracing.as_rounded(spec, x), offset)
