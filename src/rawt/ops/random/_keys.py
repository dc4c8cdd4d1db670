"""From a seed to the keys of each draw."""

from __future__ import annotations

import hashlib
import secrets
import struct
import threading

from rawt._backends import Spec
from rawt._errors import warn
from rawt.ops.random import _distributions
from rawt.ops.random._steps import checked_step, stepped
from rawt.shapes._arguments import as_int

_STATE_VERSION = 1
_DIGEST_BYTES = 16


def derive(*parts: bytes) -> bytes:
    return hashlib.blake2b(b"".join(parts), digest_size=_DIGEST_BYTES).digest()


class KeySource:
    """The state of a Generator, apart from the draws that need it."""

    _is_traced = False  # made in compiled code, where its count of draws is traced too

    def __init__(self, seed: int | None = None) -> None:
        value = secrets.randbits(128) if seed is None else as_int("Generator", "seed", seed, 0)
        self._start(derive(b"rawt seed ", f"{value:x}".encode()))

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
        a, b, c, d = struct.unpack(
            "<4I", derive(identity, struct.pack("<Q", draw), distribution.encode())
        )
        return (a, b), (c, d)


Seed = int | KeySource | None


def keys_of(op: str, spec: Spec, seed: Seed, step: object) -> _distributions.Keys:
    """Called after validation, so that a failed call does not advance a generator."""
    checked = checked_step(op, spec, step)
    if (
        checked is None
        and (seed is None or isinstance(seed, KeySource))
        and spec.backend.is_compiling()
    ):
        warn(
            f"{op}: this draw is being traced, so the compiled function will give the same values "
            "at every call; pass step=, a tensor that changes, or an int seed to mean that"
        )
    if not isinstance(seed, KeySource):
        seed = KeySource(None if seed is None else as_int(op, "seed", seed, 0))
    if checked is None:
        return seed._next_keys(op)
    first, second = seed._next_keys(f"{op} step")
    return stepped(first, checked), stepped(second, checked)
