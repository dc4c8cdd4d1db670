"""Seeded random tensors, and the Generator that hands out their keys."""

from __future__ import annotations

import hashlib
import secrets
import struct
import threading
from typing import Any

from rawt import _dtypes
from rawt._backends import Spec
from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.placement import creation_spec
from rawt._errors import warn
from rawt._typing import BackendLike, Device, DTypeLike, Ints
from rawt.ops.random import _distributions
from rawt.ops.random._drawing import drawn, shuffled
from rawt.ops.random._parameters import CHECKS, leading_spec, require_whole_numbers
from rawt.ops.random._steps import checked_step, stepped
from rawt.shapes._arguments import as_int, as_shape, as_size


def _derive(*parts: bytes) -> bytes:
    return hashlib.blake2b(b"".join(parts), digest_size=16).digest()


class Generator:
    """A stream of random tensors that is the same on every backend. Each call advances it.

    `seed` is a non-negative int, or None for a fresh one from the system.

    >>> first, second = rawt.random.Generator(7).spawn(2)
    >>> first.uniform(3).equals(second.uniform(3))
    False
    """

    __module__ = "rawt.random"
    _is_traced = False  # made in compiled code, where its count of draws is traced too

    def __init__(self, seed: int | None = None) -> None:
        value = secrets.randbits(128) if seed is None else as_int("Generator", "seed", seed, 0)
        self.__setstate__((1, _derive(b"rawt seed ", f"{value:x}".encode()), 0, 0))

    def __getstate__(self) -> tuple[int, bytes, int, int]:
        return 1, self._identity, self._draws, self._children

    def __setstate__(self, state: tuple[int, bytes, int, int]) -> None:
        types = tuple(map(type, state)) if isinstance(state, tuple) else ()
        if types[:1] == (int,) and state[0] > 1:
            raise ValueError(
                f"pickle: generator state {state[0]} is newer than this rawt; upgrade it"
            )
        if (
            types != (int, bytes, int, int)
            or (state[0], len(state[1])) != (1, 16)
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
            "<4I", _derive(identity, struct.pack("<Q", draw), distribution.encode())
        )
        return (a, b), (c, d)

    def spawn(self, n: int) -> list[Generator]:
        """`n` new generators, independent of this one, of each other and of earlier ones."""
        count = as_int("spawn", "n", n, 0)
        if count > 2**32:  # each takes some 250 bytes
            raise ValueError(f"spawn: n={count} generators would take over 1 TiB; ask for fewer")
        with self._lock:
            first = self._children
            self._children += count
        children = [Generator.__new__(Generator) for _ in range(count)]
        for index, child in enumerate(children, first):
            child.__setstate__(
                (1, _derive(self._identity, struct.pack("<Q", index), b"spawn"), 0, 0)
            )
        return children

    def uniform(
        self,
        shape: Ints,
        low: float | TensorLike = 0.0,
        high: float | TensorLike = 1.0,
        *,
        step: int | TensorLike | None = None,
        dtype: DTypeLike = None,
        device: Device = None,
        backend: BackendLike = None,
        like: TensorLike | None = None,
    ) -> RawTensor:
        """The next draw, as `rawt.random.uniform`."""
        return uniform(
            shape,
            low,
            high,
            seed=self,
            step=step,
            dtype=dtype,
            device=device,
            backend=backend,
            like=like,
        )

    def normal(
        self,
        shape: Ints,
        mean: float | TensorLike = 0.0,
        std: float | TensorLike = 1.0,
        *,
        step: int | TensorLike | None = None,
        dtype: DTypeLike = None,
        device: Device = None,
        backend: BackendLike = None,
        like: TensorLike | None = None,
    ) -> RawTensor:
        """The next draw, as `rawt.random.normal`."""
        return normal(
            shape,
            mean,
            std,
            seed=self,
            step=step,
            dtype=dtype,
            device=device,
            backend=backend,
            like=like,
        )

    def integers(
        self,
        shape: Ints,
        low: int | TensorLike,
        high: int | TensorLike,
        *,
        step: int | TensorLike | None = None,
        dtype: DTypeLike = None,
        device: Device = None,
        backend: BackendLike = None,
        like: TensorLike | None = None,
    ) -> RawTensor:
        """The next draw, as `rawt.random.integers`."""
        return integers(
            shape,
            low,
            high,
            seed=self,
            step=step,
            dtype=dtype,
            device=device,
            backend=backend,
            like=like,
        )

    def permutation(
        self,
        n: int,
        *,
        step: int | TensorLike | None = None,
        dtype: DTypeLike = None,
        device: Device = None,
        backend: BackendLike = None,
        like: TensorLike | None = None,
    ) -> RawTensor:
        """The next draw, as `rawt.random.permutation`."""
        return permutation(
            n, seed=self, step=step, dtype=dtype, device=device, backend=backend, like=like
        )


Seed = int | Generator | None


def keys_of(op: str, spec: Spec, seed: Seed, step: object) -> _distributions.Keys:
    """Called after validation, so that a failed call does not advance a generator."""
    checked = checked_step(op, spec, step)
    if (
        checked is None
        and (seed is None or isinstance(seed, Generator))
        and spec.backend.is_compiling()
    ):
        warn(
            f"{op}: this draw is being traced, so the compiled function will give the same values "
            "at every call; pass step=, a tensor that changes, or an int seed to mean that"
        )
    if not isinstance(seed, Generator):
        seed = Generator(None if seed is None else as_int(op, "seed", seed, 0))
    if checked is None:
        return seed._next_keys(op)
    first, second = seed._next_keys(f"{op} step")
    return stepped(first, checked), stepped(second, checked)


def _draw(
    op: str,
    shape: Ints,
    seed: Seed,
    step: object,
    given: tuple[Any, Any],
    keywords: tuple[Any, Any, Any, Any],
) -> RawTensor:
    default = _dtypes.int64 if op == "integers" else _dtypes.default_float()
    spec = creation_spec(op, *keywords, default, leading_spec(op, step, *given))
    sizes = as_shape(op, shape)
    parameters = CHECKS[op](spec, sizes, *given)
    spec.require_room(op, sizes)
    return new(drawn(op, spec, sizes, keys_of(op, spec, seed, step), parameters), spec)


def uniform(
    shape: Ints,
    low: float | TensorLike = 0.0,
    high: float | TensorLike = 1.0,
    *,
    seed: Seed = None,
    step: int | TensorLike | None = None,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """Uniform floats from `low` up to but never reaching `high`.

    `seed` is an int, a Generator, or None for a fresh seed from the system. Each `step` of a seed
    is another stream; it is an int or a 0-d integer tensor, so it can change in compiled code.
    `low` and `high` may be tensors that broadcast to `shape`.

    >>> rawt.random.uniform(5, seed=7)[:3].equals(rawt.random.uniform(3, seed=7))
    True
    """
    return _draw("uniform", shape, seed, step, (low, high), (dtype, device, backend, like))


def normal(
    shape: Ints,
    mean: float | TensorLike = 0.0,
    std: float | TensorLike = 1.0,
    *,
    seed: Seed = None,
    step: int | TensorLike | None = None,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """Normally distributed floats. `mean` and `std` may be tensors, and get gradients."""
    return _draw("normal", shape, seed, step, (mean, std), (dtype, device, backend, like))


def integers(
    shape: Ints,
    low: int | TensorLike,
    high: int | TensorLike,
    *,
    seed: Seed = None,
    step: int | TensorLike | None = None,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """Uniform whole numbers from `low` to `high - 1`, in any real dtype that holds them all."""
    return _draw("integers", shape, seed, step, (low, high), (dtype, device, backend, like))


def permutation(
    n: int,
    *,
    seed: Seed = None,
    step: int | TensorLike | None = None,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """The numbers from 0 to `n - 1` in a random order.

    >>> sorted(rawt.random.permutation(4, seed=0).tolist())
    [0, 1, 2, 3]
    """
    op = "permutation"
    spec = creation_spec(op, dtype, device, backend, like, _dtypes.int64, leading_spec(op, step))
    count = as_size(op, "n", n, 0)
    require_whole_numbers(op, spec, 0, count)
    spec.require_room(op, (count,))
    return new(shuffled(spec, count, keys_of(op, spec, seed, step)), spec)
