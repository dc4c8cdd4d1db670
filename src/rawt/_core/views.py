"""Views that share writes, on backends whose arrays are immutable.

A tensor and its views form a family, which holds the base array. Each member knows the steps that
lead from that array to its own. A write to one member is carried back along its steps, and the
other members take their steps again when they are next read.
"""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable
from math import prod
from typing import NamedTuple

from rawt._core.base import RawTensor, new
from rawt._core.spec import Spec
from rawt._typing import Array, Shape

_lock = threading.RLock()
_array_slot = vars(RawTensor)["_array"]


class Step(NamedTuple):
    """How a view's array follows from its source's, and the other way round."""

    read: Callable[[Array], Array]
    write: Callable[[Array, Array], Array]  # from the old source and the new view, the new source
    take: Callable[[RawTensor], RawTensor]  # the same view of another tensor, on any backend
    is_fixed: bool = True  # or else it depends on a traced index


class _Path(NamedTuple):
    earlier: _Path | None
    last: Step


class Framing(NamedTuple):
    """What a tensor of sliding windows was made from, so that a slice of it can be made alone."""

    source: RawTensor
    axis: int
    hop: int
    shape: Shape  # of the windows


class Link(NamedTuple):
    family: _Family | None
    path: _Path | None
    # What the strides would be in memory, in elements. None stands for row-major.
    strides: Shape | None
    framing: Framing | None = None


_ALONE = Link(None, None, None)


class _Family:
    """It holds its members weakly. Those that are up to date are listed apart."""

    def __init__(self, base: Array) -> None:
        self.base = base
        self.members: dict[int, weakref.ref[RawTensor]] = {}
        self.current: dict[int, weakref.ref[RawTensor]] = {}

    def admit(self, t: RawTensor, path: _Path | None, strides: Shape | None) -> None:
        key = id(t)
        self.members[key] = self.current[key] = weakref.ref(t, lambda _: self._forget(key))
        t._link = Link(self, path, strides)

    def _forget(self, key: int) -> None:
        """The last member needs no base, which would double the memory of a reshaped tensor."""
        self.members.pop(key, None)
        self.current.pop(key, None)
        if len(self.members) == 1 and _lock.acquire(blocking=False):
            try:
                for reference in list(self.current.values()) if len(self.members) == 1 else ():
                    if (last := reference()) is not None:
                        last._link = Link(None, None, last._link.strides)
                        self.members, self.current = {}, {}
            finally:
                _lock.release()


class OutdatedView(RawTensor):
    """A member of a family whose steps are yet to be taken. Reading it makes it a RawTensor."""

    __slots__ = ()

    @property
    def shape(self) -> Shape:
        framing = self._link.framing
        return tuple(self._array.shape) if framing is None else framing.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return prod(self.shape)

    def __len__(self) -> int:
        return self.shape[0] if self.shape else RawTensor.__len__(self)

    @property
    def _array(self) -> Array:
        with _lock:
            if type(self) is not OutdatedView:
                return self._array
            family, path = self._link[:2]
            assert family is not None
            array = family.base
            for step in _steps(path):
                array = step.read(array)
            if not self._spec.tracing.is_compiling():  # a tracer must not outlive its trace
                self._array = array
            return array

    @_array.setter
    def _array(self, array: Array) -> None:
        family = self._link.family
        assert family is not None
        family.current[id(self)] = family.members[id(self)]
        _array_slot.__set__(self, array)
        self.__class__ = RawTensor  # type: ignore[assignment]


def _steps(path: _Path | None) -> list[Step]:
    steps = []
    while path is not None:
        path, step = path
        steps.append(step)
    return steps[::-1]


def link_of(t: RawTensor) -> Link:
    return getattr(t, "_link", _ALONE)


def detach_from_family(t: RawTensor) -> None:
    with _lock:
        if (family := link_of(t).family) is not None:
            family.members.pop(id(t), None)
            family.current.pop(id(t), None)
        t._link = _ALONE


def path_of(t: RawTensor) -> list[Step]:
    """The steps from the base of its family to `t`."""
    return _steps(link_of(t).path)


def rooted(t: RawTensor, spec_of: Callable[[Array], Spec]) -> tuple[object, RawTensor, list[Step]]:
    """The family of `t`, a new member that is its whole base, and one or more steps to `t`."""
    with _lock:
        member = _aliased(t)  # so that there is a family
        family = link_of(member).family
        assert family is not None
        base = new(family.base, spec_of(family.base))
        family.admit(base, None, None)
        return family, base, path_of(member)


def linked(view: RawTensor, source: RawTensor, step: Step, strides: Shape | None) -> RawTensor:
    """`view`, which `step` has made from `source`, as a member of that tensor's family."""
    with _lock:
        while True:
            link = link_of(source)
            if link.family is None:
                _Family(source._array).admit(source, None, link.strides)
                continue
            link.family.admit(view, _Path(link.path, step), strides)
            if source._link is link:  # or the garbage collector has just ended that family
                return view


def write_to_family(target: RawTensor, array: Array) -> None:
    """Give `target` a new array, and carry that to its base and its other views."""
    revalued = target._spec.tracing.revalued
    array = revalued(target._array, array)
    with _lock:
        family, path = link_of(target)[:2]
        if family is None:
            target._array = array
            return
        base, steps, sources = array, _steps(path), [family.base]
        for step in steps[:-1]:
            sources.append(step.read(sources[-1]))
        for step, source in zip(steps[::-1], sources[::-1]):
            base = step.write(source, base)
        family.base, target._array = revalued(family.base, base) if steps else base, array
        others = [reference() for reference in list(family.current.values())]
        for member in others:
            if member is not None and member is not target and member._link.family is family:
                outdate(member)


def outdate(member: RawTensor) -> None:
    """Drop its array, until it is next read."""
    with _lock:
        family = member._link.family
        assert family is not None
        del family.current[id(member)]
        member._array = None
        member.__class__ = OutdatedView


def _same(array: Array) -> Array:
    return array


def _replaced(source: Array, view: Array) -> Array:
    return view


def _aliased(t: RawTensor) -> RawTensor:
    return alias(new(t._array, t._spec, t._access), t)


def alias(view: RawTensor, source: RawTensor) -> RawTensor:
    """`view`, which holds the very array of `source`, or one of its shape over the same memory."""
    if source._spec.shares_memory:
        source._spec.memory.note_shared(source._array, view._array)
        return view
    return linked(view, source, Step(_same, _replaced, _aliased), link_of(source).strides)
