"""Tensors as text, the same on every backend."""

from __future__ import annotations

from rawt._core import host
from rawt._core.base import RawTensor
from rawt._core.operands import unpack
from rawt._core.spec import Spec
from rawt.shapes._arguments import as_int


def to_string(
    x: RawTensor, /, *, precision: int = 4, threshold: int = 1000, edge_items: int = 3
) -> str:
    """The values as text, the same on every backend.

    Args:
        precision: the most digits after the point.
        threshold: with more elements than this, only the ends of each axis are fetched and shown.
        edge_items: how many are then shown at each end.

    >>> rawt.arange(100).to_string(threshold=8, edge_items=2)
    '[ 0,  1, ..., 98, 99]'
    """
    op = "to_string"
    precision, threshold = (
        as_int(op, "precision", precision, 0),
        as_int(op, "threshold", threshold, 0),
    )
    return _text(x, precision, threshold, as_int(op, "edge_items", edge_items, 0), indent=0)


def _text(x: RawTensor, precision: int, threshold: int, edge: int, indent: int) -> str:
    array, spec = unpack("to_string", x)
    summarise = x.size > threshold
    for axis, size in enumerate(x.shape):
        if summarise and size > 2 * edge + 1:
            # One cell too many is kept, for the formatter to replace with dots.
            lead = (slice(None),) * axis
            ends = [
                array[(*lead, slice(0, edge + 1), ...)],
                array[(*lead, slice(size - edge, size), ...)],
            ]
            array = spec.xp.concat(ends, axis=axis)
    return host.format_values(host.values_of(array, spec), precision, summarise, edge, indent)


def describe(x: RawTensor, /) -> str:
    """Values that are not at hand, as on Dask or under a trace, are left out."""
    if not isinstance(x._spec, Spec):  # as a pytree, it may hold anything
        return f"RawTensor({x._array!r})"
    known = x._spec.tracing.has_values(x._array)
    parts = [_text(x, 4, 1000, 3, indent=len("RawTensor(")) if known else "..."]
    if not known or not 0 < x.size <= 1000:
        parts.append(f"shape={x.shape}")
    parts += [f"dtype={x.dtype}", f"backend={x.backend!r}"]
    if x.device_type != "cpu":
        parts.append(f"device={x._spec.backend.device_name(x._spec.device)!r}")
    return f"RawTensor({', '.join(parts)})"
