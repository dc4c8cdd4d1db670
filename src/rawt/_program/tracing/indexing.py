"""Reads and writes by ints, slices and traced positions, each as one `index` or `write` node."""

from __future__ import annotations

from typing import Any

from rawt._core.base import RawTensor
from rawt._core.spec import Spec
from rawt._program.arguments import filled
from rawt._program.form import Type
from rawt._program.primitives import INDEX, POSITION, STANDARD, WRITE, Key
from rawt._program.tracing import tracer
from rawt._program.tracing.tracer import Tracer, emit, like
from rawt._typing import Shape
from rawt.ops._shared.indices import checked_indices, checked_positions
from rawt.ops.indexing.assignment import fitted
from rawt.ops.indexing.keys import Entries, flipped
from rawt.shapes._basic import with_rank
from rawt.shapes._index import IndexPlan, plan_index


def position(spec: Spec, x: Tracer, op: str, shape: Shape, axis: int, is_unsigned: bool) -> Tracer:
    """One index, which needs no check if its range is known to lie within the axis."""
    size, bounds = shape[axis], x.type.bounds
    if bounds and -size * (not is_unsigned) <= bounds[0] and bounds[1] < size:
        return x if bounds[0] >= 0 else x % size
    if not size:
        return checked_positions.generic(spec, x, op, shape, axis, is_unsigned)  # type: ignore[no-any-return]
    kind = Type((), x.type.spec, (0, size - 1))
    return emit(POSITION, kind, spec, x, op, shape, axis, is_unsigned)


def _planned(op: str, spec: Spec, x: Tracer, entries: Entries) -> tuple[IndexPlan, Key] | None:
    """None unless each tensor among the entries is one integer."""
    tensors = [entry for entry in entries if isinstance(entry, RawTensor)]
    if any(t.ndim or t.dtype.kind not in "iu" for t in tensors):
        return None
    plan = plan_index(op, x.shape, entries)
    key = list(plan.key)
    kept = [place for place, entry in enumerate(key) if type(entry) is not int]
    for pick in plan.picks:
        (axis,) = pick.axes
        key[kept[axis]] = checked_indices(op, spec, pick.array, plan.sliced, axis)
    return plan, tuple(key)


def read_cells(spec: Spec, x: Tracer, entries: Entries) -> Any:
    if (planned := _planned("index", spec, x, entries)) is None:
        return None
    plan, key = planned
    for entry in key:
        x = spec.tracing.spoilt_with(x, entry) if type(entry) is Tracer else x
    return flipped(spec, tracer.indexed(x, key, plan.result(())), plan.flips_after(0))


def write_cells(spec: Spec, x: Tracer, entries: Entries, source: Tracer) -> Any:
    if (planned := _planned("assignment", spec, x, entries)) is None:
        return None
    plan, key = planned
    shape = plan.result(())
    source = fitted(source, shape)
    source = tracer.reshape(None, source, with_rank(source.shape, len(shape)))
    result = written(x, key, flipped(spec, source, plan.flips_after(0)))
    for entry in key:
        result = spec.tracing.spoilt_with(result, entry) if type(entry) is Tracer else result
    return result


def _simplest(key: Key, shape: Shape) -> Key:
    """The key with no None, with each slice as a range, and with an int for a slice of one."""
    entries = []
    for entry, size in zip([entry for entry in key if entry is not None], shape):
        cells = range(size)[entry] if type(entry) is slice else entry
        entries.append(cells[0] if type(cells) is range and len(cells) == 1 else cells)
    return tuple(entries)


def _are_same(first: Key, second: Key) -> bool:
    return all(
        a is b or (Tracer not in (type(a), type(b)) and a == b) for a, b in zip(first, second)
    )


def _arguments_of(x: Tracer) -> list[Any]:
    assert x.call is not None
    return [filled(part, x.call.operands) for part in x.call.operation.positional]


def _unreshaped(x: Tracer) -> Tracer:
    """`x` as it was before axes of size 1 were added or dropped."""
    while x.call and x.made_by(STANDARD["reshape"]):
        source = x.call.operands[0]
        if [n for n in source.shape if n != 1] != [n for n in x.shape if n != 1]:
            break
        x = source
    return x


def _within(outer: range, inner: Any) -> Any:
    if type(inner) is Tracer:
        return inner if (outer.start, outer.step) == (0, 1) else inner * outer.step + outer.start
    return outer[slice(inner.start, inner.stop, inner.step) if type(inner) is range else inner]


def _through_view(x: Tracer, key: Key, values: Tracer) -> tuple[Key, Tracer] | None:
    """If `values` is the part of `x` at `key` with some elements written, just that write."""
    values = _unreshaped(values)
    if not values.made_by(WRITE):
        return None
    view, inner, new = _arguments_of(values)
    if not (read := _unreshaped(view)).made_by(INDEX):
        return None
    source, outer = _arguments_of(read)
    if source is not x or not _are_same(_simplest(outer, x.shape), key):
        return None
    rest = (entry for entry, n in zip(_simplest(inner, view.shape), view.shape) if n != 1)
    return tuple([_within(e, next(rest)) if type(e) is range else e for e in key]), new


def written(x: Tracer, key: Key, values: Tracer) -> Tracer:
    """`x` with `values`, which has an axis for each slice and each None, stored at `key`."""
    axes = [entry for entry in key if entry is None or type(entry) is slice]
    simple = _simplest(key, x.shape)
    kept = iter([new for new, old in zip(simple, filter(_is_axis, key)) if type(old) is slice])
    sizes = [n for n, e in zip(values.shape, axes) if e is not None and type(next(kept)) is range]
    if any(type(entry) is range and not entry for entry in simple):
        return x
    if all(n == 1 or (type(e) is range and len(e) == n) for e, n in zip(simple, x.shape)):
        shape = iter(sizes)
        whole = tracer.reshape(None, values, tuple([1 if n == 1 else next(shape) for n in x.shape]))
        whole = tracer.reshape(None, whole, ()) if whole.type.size == 1 else whole
        return tracer.copied(tracer.broadcast_to(None, whole, x.shape))
    values = tracer.reshape(None, values, () if values.type.size == 1 else tuple(sizes))
    simple, values = _through_view(x, simple, values) or (simple, values)
    if x.made_by(WRITE):
        earlier, old_key, _ = _arguments_of(x)
        x = earlier if _are_same(_simplest(old_key, x.shape), simple) else x
    key = tuple([slice(e.start, e[-1] + 1, e.step) if type(e) is range else e for e in simple])
    return like(WRITE, x, key, values)


def _is_axis(entry: Any) -> bool:
    return entry is not None


def write(x: Tracer, key: Any, values: Tracer) -> Tracer:
    """`Memory.write`, whose key has ints, slices and `...`."""
    plan = plan_index("assignment", x.shape, key if type(key) is tuple else (key,))
    values = tracer.astype(None, values, x.dtype)
    return written(
        x, plan.key, tracer.reshape(None, values, with_rank(values.shape, len(plan.sliced)))
    )


def divided(name: str, spec: Spec, x1: Any, x2: Any) -> Any:
    """An integer quotient or remainder, which is the primitive if the divisor is positive."""
    if spec.dtype.kind in "iu" and (bounds := x2.type.bounds) and bounds[0] > 0:
        return getattr(spec.xp, name)(x1, x2)
    return None
