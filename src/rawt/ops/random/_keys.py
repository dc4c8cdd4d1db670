"""From a seed to the keys of each draw."""

from __future__ import annotations

import hashlib
import secrets
import struct
import threading
import weakref
from collections.abc import Hashable
from functools import partial
from typing import Any

from rawt._core.base import RawTensor
from rawt._core.libraries import bound_backends
from rawt._core.recording import Recorder, recorder
from rawt._core.spec import Spec
from rawt._errors import TraceError
from rawt.ops.random import _distributions
from rawt.ops.random._steps import Step, checked_step, stepped
from rawt.shapes._arguments import as_int

_STATE_VERSION = 1
_DIGEST_BYTES = 16
_BLANK = hashlib.blake2b(digest_size=_DIGEST_BYTES)  # to copy it is quicker than to make another


def derive(message: bytes) -> bytes:
    digest = _BLANK.copy()
    digest.update(message)
    return digest.digest()


def _identity(op: str, seed: int | None) -> bytes:
    value = secrets.randbits(128) if seed is None else as_int(op, "seed", seed, 0)
    return derive(b"rawt seed %x" % value)


def _keys(identity: bytes, draw: int, name: str) -> _distributions.Keys:
    a, b, c, d = struct.unpack("<4I", derive(identity + draw.to_bytes(8, "little") + name.encode()))
    return (a, b), (c, d)


def repetitions() -> tuple[Hashable, ...]:
    """Of every library, as a draw on one backend may end up in another's program."""
    return tuple([way for backend in bound_backends() if (way := backend.tracing.repetition())])


def _is_recomputing() -> bool:
    return any(backend.tracing.is_recomputing() for backend in bound_backends())


class KeySource:
    """The state of a Generator, apart from the draws that need it."""

    # If made in compiled code, where its count of draws is traced too: under how many `vmap`s.
    _traced_depth: int | None = None
    # What was repeating the code that seeded it. There it starts anew each time, as it should.
    _seeded_in: tuple[Hashable, ...] = ()
    _seeded_within: weakref.ref[Recorder] | None = None  # likewise, among rawt's own recordings

    def __init__(self, seed: int | None = None) -> None:
        self._start(_identity("Generator", seed))
        self._seeded_in = () if seed is None else repetitions()
        if seed is not None and (scope := recorder.get()):
            self._seeded_within = weakref.ref(scope)

    def _start(self, identity: bytes) -> None:
        self._identity, self._draws, self._children = identity, 0, 0
        self._lock = threading.Lock()

    def __getstate__(self) -> tuple[int, bytes, int, int]:
        return _STATE_VERSION, self._identity, self._draws, self._children

    def __setstate__(self, state: tuple[int, bytes, int, int]) -> None:
        types = tuple(map(type, state)) if isinstance(state, tuple) else ()
        if types[:1] == (int,) and state[0] > _STATE_VERSION:
            raise ValueError(
                f"pickle: generator state {state[0]} is newer than this rawt; upgrade it"
            )
        if (
            types != (int, bytes, int, int)
            or (state[0], len(state[1])) != (_STATE_VERSION, _DIGEST_BYTES)
            or min(state[2:]) < 0
        ):
            raise ValueError("pickle: this generator's state is damaged; restore it from a copy")
        _, self._identity, self._draws, self._children = state
        self._lock = threading.Lock()

    def _next_draw(self) -> tuple[bytes, int]:
        with self._lock:
            self._draws += 1
            return self._identity, self._draws - 1

    def _next_keys(self, distribution: str) -> _distributions.Keys:
        identity, draw = self._next_draw()
        return _keys(identity, draw, distribution)


Seed = int | KeySource | None


def _require_fresh(op: str, source: KeySource | None, step_changes: bool) -> None:
    """Refuse a draw whose keys come from a state that a transform neither sees nor rewinds."""
    ways = repetitions()
    if not ways or (source is not None and source._seeded_in == ways):
        return
    kind = "no seed" if source is None else "a Generator that was not seeded there"
    if _is_recomputing():
        raise ValueError(
            f"{op}: a checkpoint is recomputing a draw from {kind}, which would give other values "
            "than the first time; pass an int seed and step=, or on PyTorch leave seed out"
        )
    if not step_changes:  # a number is read once, like the keys
        raise ValueError(
            f"{op}: in compiled or mapped code, a draw from {kind} would repeat its values; pass "
            "step=, a tensor that changes, or an int seed if they are meant to repeat"
        )


def scopes_since_seeding(source: KeySource | None) -> list[Recorder]:
    """The recordings under way, innermost first, that did not themselves seed `source`."""
    seeding = source and source._seeded_within and source._seeded_within()
    scopes, scope = [], recorder.get()
    while scope is not None and scope is not seeding:
        scopes.append(scope)
        scope = scope.parent
    return scopes


def _require_step(op: str, seed: Seed, step: Step) -> None:
    """A loop's body, a branch and a mapped function are recorded once for all their runs."""
    has_state = seed is None or isinstance(seed, KeySource)
    stateful = scopes_since_seeding(seed) if seed is None or isinstance(seed, KeySource) else []
    for scope in scopes_since_seeding(None):
        must_change = has_state and scope.repeats and scope in stateful
        needs_step = scope.repeats or (scope.is_branch and scope in stateful)
        if (needs_step and step is None) or (must_change and not isinstance(step, RawTensor)):
            raise TraceError(
                f"{op}: a draw within {scope.op} is recorded once, so it needs step=; pass the "
                "loop's index, a counter that is carried, or under vmap a mapped one"
            )


def _fresh_words(op: str, name: str, step_changes: bool, source: Any, spec: Spec) -> Any:
    """The four words of a draw's keys, from a generator or from no seed."""
    if source is None and (words := spec.tracing.random_key(spec)) is not None:
        return words
    _require_fresh(op, source, step_changes)
    first, second = (
        _keys(_identity(op, None), 0, name) if source is None else source._next_keys(name)
    )
    return (*first, *second)


def keys_of(op: str, spec: Spec, seed: Seed, step: object) -> _distributions.Keys:
    """Called after validation, so that a failed call does not advance a generator."""
    scope = recorder.get()
    if step is None and scope is None and isinstance(seed, KeySource) and not repetitions():
        return seed._next_keys(op)
    checked = checked_step(op, spec, step)
    name = op if checked is None else f"{op} step"
    if scope is not None:
        _require_step(op, seed, checked)
    if seed is None or isinstance(seed, KeySource):
        draw = partial(_fresh_words, op, name, isinstance(checked, RawTensor))
        # The outermost recording has no parent. If it did not seed the source, each run draws anew.
        is_fed = scope is not None and any(x.parent is None for x in scopes_since_seeding(seed))
        words = scope.key_words(spec, draw, seed) if scope and is_fed else draw(seed, spec)
        first, second = (words[0], words[1]), (words[2], words[3])
    else:
        first, second = _keys(_identity(op, seed), 0, name)
    if checked is None:
        return first, second
    return stepped(spec, (first, second), checked)
