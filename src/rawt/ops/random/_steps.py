"""`step=`, which turns the keys of one draw into those of many."""

from __future__ import annotations

from rawt import _dtypes
from rawt._config import settings
from rawt._core.base import RawTensor, new
from rawt._core.operands import find_tensor, traced_number
from rawt._core.spec import Spec
from rawt._core.weak import settled
from rawt._errors import ShapeError
from rawt.ops.random._distributions import Keys
from rawt.ops.random._threefry import is_known, side_by_side, threefry
from rawt.shapes._arguments import as_int

Step = int | RawTensor | None  # checked; a tensor is 0-d and could not be read


def checked_step(op: str, spec: Spec, step: object) -> Step:
    if step is None or (type(step) is int and 0 <= step < 2**63):
        return step
    t = traced_number(op, step)
    if t is None and (t := find_tensor(op, step)) is None:
        number = as_int(op, "step", step, 0)
        if number >= 2**63:
            raise ValueError(f"{op}: step must be below 2**63, not {number}")
        return number
    _dtypes.require_kind(op, t.dtype, "iu", "step")
    if t.ndim:
        raise ShapeError(f"{op}: step has shape {t.shape}; pass an int or a 0-d tensor")
    stays_on_device = t._spec.mask is spec.mask and t.device_type != "cpu"
    is_lazy = t._spec.memory.is_lazy and not t._spec.is_recorded
    if is_lazy or (t._spec.tracing.has_values(t._array) and not stays_on_device):
        return checked_step(op, spec, t.item())
    t, whole = settled(op, t, spec.to(t.dtype)), spec.indices
    if not settings().check_values or (t.dtype.kind == "u" and t.dtype.itemsize < 8):
        return t
    number = whole.cast(t._array)
    error = ValueError(f"{op}: step must be 0 or more, and below 2**63")
    return new(whole.tracing.guard(number, number < 0, error), whole)


def stepped(spec: Spec, keys: Keys, step: int | RawTensor) -> Keys:
    """Block number `step` of each key, as another key."""
    if isinstance(step, RawTensor):
        words, indices = step._spec.to(_dtypes.uint32), step._spec.indices
        number = indices.cast(step._array)
        low = words.cast(number)
        high = words.cast(number >> 32) if indices.dtype is _dtypes.int64 else words.constant(0)
    elif is_known(keys[0]):
        ((a, b), (c, d)), ones = keys, 2**64 + 1
        both = c << 64 | a, d << 64 | b
        first, second = side_by_side(ones, both, ones * (step % 2**32), ones * (step >> 32))
        return (first % 2**32, second % 2**32), (first >> 64, second >> 64)
    else:
        words = spec.to(_dtypes.uint32)
        low, high = words.constant(step % 2**32), words.constant(step >> 32)
    return threefry(words, keys[0], low, high), threefry(words, keys[1], low, high)
