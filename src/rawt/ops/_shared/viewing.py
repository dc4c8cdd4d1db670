"""Each way of taking a view, with its way back for backends whose arrays are immutable."""

from __future__ import annotations

from functools import partial
from typing import Any, Literal

from rawt._core.base import BROADCAST, RawTensor, new, renewed
from rawt._core.recording import RECORDINGS
from rawt._core.spec import Spec
from rawt._core.views import Step, alias, link_of, linked
from rawt._typing import Array, Shape
from rawt.ops._shared.parts import from_parts
from rawt.ops._shared.scaling import with_gradient_of
from rawt.shapes import _strides
from rawt.shapes._index import is_position
from rawt.shapes._sizes import is_symbolic

Key = tuple[Any, ...]  # positions in range, ascending slices and None


def _strides_of(t: RawTensor) -> Shape | None:
    """None where a size is a symbol. Every reshape of such a tensor is taken for a view."""
    if any(map(is_symbolic, t.shape)):
        return None
    return link_of(t).strides or _strides.row_major(t.shape)


def _as_slice(entry: Any) -> Any:
    return slice(entry, entry + 1) if is_position(entry) else entry


def _read_at(spec: Spec, key: Key, array: Array) -> Array:
    if not any(map(is_symbolic, key)):
        return array[(*key, ...)]
    # PyTorch pins a symbolic position, but not a bound.
    part = array[(*map(_as_slice, key), ...)]
    dropped = [axis for axis, entry in enumerate(key) if is_position(entry)]
    kept = [size for axis, size in enumerate(part.shape) if axis not in dropped]
    return spec.xp.reshape(part, tuple(kept))


def written_at(spec: Spec, array: Array, key: Key, values: Array) -> Array:
    """`values` has the rank of what `key` selects. Gives the array that holds the result."""
    sizes, shape, region = iter(values.shape), [], []
    for entry in key:  # backends are given slices alone
        size = 1 if is_position(entry) else next(sizes)
        if entry is not None:
            shape.append(size)
            region.append(_as_slice(entry))
    return spec.memory.write(array, (*region, ...), spec.xp.reshape(values, (*shape, *sizes)))


def sliced(t: RawTensor, key: Key) -> RawTensor:
    spec = t._spec
    view = new(_read_at(spec, key, t._array), spec, t._access)
    if spec.shares_memory:
        return view

    def write(array: Array, values: Array) -> Array:
        return array if 0 in values.shape else written_at(spec, array, key, values)

    strides = _strides_of(t)
    step = Step(partial(_read_at, spec, key), write, partial(sliced, key=key))
    return linked(view, t, step, strides and _strides.sliced(strides, key))


def with_shape(t: RawTensor, shape: Shape) -> RawTensor:
    """A view where memory would allow one, so that a write reaches `t` on all backends or none."""
    spec = t._spec
    view = new(spec.xp.reshape(t._array, shape), spec, t._access)
    if spec.shares_memory:
        return view
    reshape, strides = spec.xp.reshape, _strides_of(t)
    if strides is not None:
        strides = _strides.reshaped(t.shape, strides, shape)
        if strides is None:
            return view
    step = Step(
        lambda x: reshape(x, shape),
        lambda x, values: reshape(values, tuple(x.shape)),
        partial(with_shape, shape=shape),
    )
    return linked(view, t, step, strides)


def is_view_of(view: RawTensor, t: RawTensor) -> bool:
    """For a result of `with_shape`."""
    if t._spec.shares_memory:
        return t._spec.memory.may_overlap(view._array, t._array)
    return link_of(view).family is not None


def with_axes(t: RawTensor, axes: Any) -> RawTensor:
    spec, order = t._spec, tuple(axes)
    view = new(spec.xp.permute_dims(t._array, order), spec, t._access)
    if spec.shares_memory:
        return view
    permute, strides = spec.xp.permute_dims, _strides_of(t)
    inverse = tuple(map(order.index, range(len(order))))
    step = Step(
        lambda x: permute(x, order),
        lambda _, values: permute(values, inverse),
        partial(with_axes, axes=order),
    )
    return linked(view, t, step, strides and tuple([strides[axis] for axis in order]))


def never_written(array: Array, values: Array) -> Array:
    raise AssertionError("a broadcast and its views are immutable")


def broadcast(t: RawTensor, shape: Shape) -> RawTensor:
    spec = t._spec
    view = new(spec.xp.broadcast_to(t._array, shape), spec, BROADCAST)
    if spec.shares_memory:
        return view
    strides, again = _strides_of(t), partial(broadcast, shape=shape)
    step = Step(lambda x: spec.xp.broadcast_to(x, shape), never_written, again)
    return linked(view, t, step, _strides.broadcast(t.shape, strides, shape) if strides else None)


def is_row_major(t: RawTensor) -> bool:
    if RECORDINGS:
        t = renewed(t)
    if t._spec.shares_memory:
        return t._spec.memory.is_row_major(t._array)
    strides, wanted = link_of(t).strides, _strides.row_major(t.shape)
    return not strides or all(n < 2 or a == b for n, a, b in zip(t.shape, strides, wanted))


def complex_part(t: RawTensor, name: Literal["real", "imag"]) -> RawTensor:
    spec, read = t._spec, getattr(t._spec.xp, name)
    view = new(read(t._array), spec.real, t._access)
    if spec.shares_memory:
        return view

    def write(z: Array, part: Array) -> Array:
        parts = {"real": spec.xp.real(z), "imag": spec.xp.imag(z), name: part}
        return spec.scheduler.over_cells(_joining, spec, spec)(parts["real"], parts["imag"])

    return linked(view, t, Step(read, write, partial(complex_part, name=name)), link_of(t).strides)


def _joining(spec: Spec) -> Any:
    return spec.quiet()(partial(from_parts, spec))


def detached(t: RawTensor) -> RawTensor:
    spec = t._spec
    view = new(spec.tracing.detach(t._array), spec, t._access)
    if spec.shares_memory:
        return alias(view, t)

    def write(array: Array, values: Array) -> Array:
        """As in PyTorch, the source takes the values and keeps its gradient."""
        has_gradient = spec.dtype.kind in "fc" and spec.tracing.may_need_gradient(array)
        return with_gradient_of(spec, array, values) if has_gradient else values

    return linked(view, t, Step(spec.tracing.detach, write, detached), link_of(t).strides)
