"""Tensors from pictures."""

from __future__ import annotations

from typing import Any

from rawt import _dtypes
from rawt._core import host
from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.casts import converted
from rawt._core.operands import tensor
from rawt._core.placement import creation_spec
from rawt._errors import ShapeError
from rawt._typing import BackendLike, Device, DTypeLike
from rawt.ops.creation.importing import delivered
from rawt.ops.elementwise.casting import clone
from rawt.ops.manipulation.joining import concat
from rawt.ops.manipulation.reshaping import permute_dims
from rawt.shapes._arguments import require_choice

_LUMA = (0.299, 0.587, 0.114)  # ITU-R BT.601


def from_image(
    image: Any,
    *,
    channels: int | None = None,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """An image as floats with its channels first. Integers are divided by their dtype's maximum.

    Args:
        image: a Pillow image (Pillow 10.1 or later), or an (H, W) or (H, W, C) array.
        channels: 1, 2, 3 or 4 converts to grey, grey with alpha, RGB or RGBA. None keeps them.
        dtype, device, backend, like: the result's dtype, which must be a float, and its place.

    Returns:
        (C, H, W), with the top row first.

    >>> rawt.from_image(np.array([[0, 255]], np.uint8), channels=3).shape
    (3, 1, 2)
    """
    op = "from_image"
    require_choice(op, "channels", channels, (None, 1, 2, 3, 4))
    is_pillow = hasattr(image, "getbands")
    pixels = tensor(op, host.read_pillow(image) if is_pillow else image)
    source = None if is_pillow else pixels._spec
    _dtypes.require_kind(op, pixels.dtype, "biuf", "the image")
    if pixels.ndim not in (2, 3):
        raise ShapeError(f"{op}: the image has shape {pixels.shape}; pass (H, W) or (H, W, C)")
    spec = creation_spec(op, dtype, device, backend, like, _dtypes.default_float(), source)
    _dtypes.require_kind(op, spec.dtype, "f", "the dtype")
    planes = pixels[None] if pixels.ndim == 2 else permute_dims(pixels, (2, 0, 1))
    planes = delivered(op, planes, spec.working, None)
    if pixels.dtype.kind in "iu":
        planes = planes / _dtypes.limits(pixels.dtype)[1]
    if channels not in (None, len(planes)):
        planes = _with_channels(planes, channels)
    return clone(converted(op, planes, spec))


def _with_channels(planes: RawTensor, channels: Any) -> RawTensor:
    if not 1 <= len(planes) <= 4:
        raise ShapeError(f"from_image: cannot convert {len(planes)} channels; pass channels=None")
    colour = planes[: 1 if len(planes) < 3 else 3]
    if channels < 3 and len(colour) == 3:
        colour = colour[:1] * _LUMA[0] + colour[1:2] * _LUMA[1] + colour[2:] * _LUMA[2]
    parts = [colour] * (3 if channels >= 3 and len(colour) == 1 else 1)
    if channels % 2 == 0:
        spec, last = planes._spec, planes[-1:]
        parts.append(last if len(planes) % 2 == 0 else new(spec.full(last.shape, 1), spec))
    return concat(parts)
