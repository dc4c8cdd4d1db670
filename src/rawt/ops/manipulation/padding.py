"""Padding and cropping."""

from __future__ import annotations

from collections.abc import Sequence

from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.kernel import Kernel
from rawt._core.operands import unpack
from rawt._core.spec import Spec
from rawt._core.writing import storable
from rawt._errors import ShapeError
from rawt._typing import Array, PadMode, Scalar
from rawt.ops._shared.axes import along
from rawt.ops._shared.borders import Pairs, cropped, pad_constant
from rawt.shapes._arguments import require_choice
from rawt.shapes._basic import pad_widths, replaced
from rawt.shapes._sizes import is_symbolic, is_within


def _border(spec: Spec, array: Array, axis: int, width: int, mode: str, leading: bool) -> Array:
    """The `width` cells that continue `array` before its start or after its end."""
    xp, size = spec.xp, array.shape[axis]
    if mode == "edge" or size == 1:
        period = along(array, axis, slice(0, 1) if leading else slice(size - 1, size))
    elif mode == "wrap":
        period = array
    else:
        skip = int(mode == "reflect")  # of the edge
        inner, outer = slice(skip, size), slice(0, size - skip)
        if width <= size - skip:
            near = slice(skip, width + skip) if leading else slice(size - skip - width, size - skip)
            return xp.flip(along(array, axis, near), axis=(axis,))
        mirrored = xp.flip(along(array, axis, inner if leading else outer), axis=(axis,))
        straight = along(array, axis, outer if leading else inner)
        period = xp.concat([straight, mirrored] if leading else [mirrored, straight], axis=axis)
    shape, length = tuple(period.shape), period.shape[axis]
    copies = -(-width // length)
    if copies > 1:
        period = xp.reshape(period, replaced(shape, axis, 1, length))
        period = xp.broadcast_to(period, replaced(shape, axis, copies, length))
        period = xp.reshape(period, replaced(shape, axis, copies * length))
    start = copies * length - width if leading else 0
    return along(period, axis, slice(start, start + width))


def repeated_cells(indices: Spec, size: int, before: int, after: int, mode: str) -> Array:
    """The cell that each cell of a padded axis repeats. Slices could not follow a symbolic size."""
    xp, last = indices.xp, indices.count(size - 1)
    places = indices.arange(before + size + after) - indices.count(before)
    if mode == "edge":
        return xp.minimum(xp.maximum(places, indices.constant(0)), last)
    if mode == "wrap":
        return places % (last + 1)
    if mode == "symmetric":
        turn = places % (2 * last + 2)
        return xp.minimum(turn, 2 * last + 1 - turn)
    return last - xp.abs(places % xp.maximum(2 * last, indices.constant(1)) - last)


def _bordered_in_place(spec: Spec, array: Array, pairs: Pairs, mode: str) -> Array:
    """One pass over the cells, where joining takes one per axis."""
    result = pad_constant(spec, array, pairs, spec.constant(0))
    for axis, (size, (before, after)) in enumerate(zip(array.shape, pairs)):
        cells, lead = along(result, axis, slice(before, before + size)), (slice(None),) * axis
        for width, start in ((before, 0), (after, before + size)):
            if width:
                border = _border(spec, cells, axis, width, mode, not start)
                spec.memory.write(result, (*lead, slice(start, start + width), ...), border)
    return result


@Kernel
def bordered(spec: Spec, array: Array, pairs: Pairs, mode: str, fill: Array) -> Array:
    """The result may be a view."""
    if mode == "constant":
        return pad_constant(spec, array, pairs, fill)
    array, left = cropped(array, pairs)
    if (
        spec.memory.shares_memory
        and spec.tracing.can_read(array)
        and not spec.tracing.may_need_gradient(array)
    ):
        return _bordered_in_place(spec, array, left, mode)
    for axis, (before, after) in enumerate(left):
        sizes = (array.shape[axis], before, after)
        if any(map(is_symbolic, sizes)) and not is_within(before + after, 0):
            array = spec.xp.take(array, repeated_cells(spec.indices, *sizes, mode), axis=axis)
            continue
        parts = [_border(spec, array, axis, before, mode, True)] if before else []
        parts += [array, _border(spec, array, axis, after, mode, False)] if after else [array]
        array = spec.xp.concat(parts, axis=axis) if before or after else array
    return array


def pad(
    x: TensorLike,
    /,
    widths: Sequence[Sequence[int]],
    *,
    mode: PadMode = "constant",
    value: Scalar = 0,
    constant_values: Scalar | None = None,
) -> RawTensor:
    """Pad or crop the trailing axes.

    Args:
        x: any tensor.
        widths: a (before, after) pair for each trailing axis, in axis order. A negative width
            crops, before any padding.
        mode: "constant", "edge", "wrap", "symmetric" (a mirror image) or "reflect" (a mirror image
            that does not repeat the edge).
        value: the number for "constant", which the dtype of `x` must be able to store.
        constant_values: NumPy's name for `value`, which xarray passes. If given, it is used.

    Returns:
        A new tensor with `before + size + after` elements along each of those axes.

    >>> rawt.asarray([1, 2, 3]).pad([(2, -1)], value=9).tolist()
    [9, 9, 1, 2]
    >>> rawt.asarray([1, 2, 3]).pad([(2, 1)], mode="reflect").tolist()
    [3, 2, 1, 2, 3, 2]
    """
    source, spec = unpack("pad", x)
    require_choice("pad", "mode", mode, ("constant", "edge", "reflect", "symmetric", "wrap"))
    pairs, shape = pad_widths("pad", tuple(source.shape), widths)
    spec.require_room("pad", shape)
    fill = storable("pad", value if constant_values is None else constant_values, spec)
    if fill.ndim:
        raise ShapeError(f"pad: value has shape {tuple(fill.shape)}; pass one number")
    if 0 in shape:
        return new(spec.zeros(shape), spec)
    if mode != "constant" and 0 in cropped(source, pairs)[0].shape:
        raise ShapeError(
            f"pad: widths {widths} leave no cell of shape {tuple(source.shape)} for mode "
            f"{mode!r} to extend; use mode='constant'"
        )
    return new(spec.fresh(bordered(spec, source, pairs, mode, fill), source), spec)
