"""Seeded random tensors, and the Generator that hands out their keys."""

from __future__ import annotations

import hashlib
import math
import secrets
import struct
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from rawt import _dtypes
from rawt._backends import Spec
from rawt._core.base import RawTensor, TensorLike, new
from rawt._core.operands import number
from rawt._core.placement import creation_spec
from rawt._typing import Array, BackendLike, Device, DTypeLike, Ints
from rawt.ops._shared.ordering import sorted_order
from rawt.ops.random import _distributions
from rawt.shapes._arguments import as_int, as_shape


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

    def _next_keys(self, distribution: str) -> _distributions.Keys:
        with self._lock:
            draw = self._draws
            self._draws += 1
        digest = _derive(self._identity, struct.pack("<Q", draw), distribution.encode())
        a, b, c, d = struct.unpack("<4I", digest)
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
        low: float = 0.0,
        high: float = 1.0,
        *,
        dtype: DTypeLike = None,
        device: Device = None,
        backend: BackendLike = None,
        like: TensorLike | None = None,
    ) -> RawTensor:
        """The next draw, as `rawt.random.uniform`."""
        return uniform(
            shape, low, high, seed=self, dtype=dtype, device=device, backend=backend, like=like
        )

    def normal(
        self,
        shape: Ints,
        mean: float = 0.0,
        std: float = 1.0,
        *,
        dtype: DTypeLike = None,
        device: Device = None,
        backend: BackendLike = None,
        like: TensorLike | None = None,
    ) -> RawTensor:
        """The next draw, as `rawt.random.normal`."""
        return normal(
            shape, mean, std, seed=self, dtype=dtype, device=device, backend=backend, like=like
        )

    def integers(
        self,
        shape: Ints,
        low: int,
        high: int,
        *,
        dtype: DTypeLike = None,
        device: Device = None,
        backend: BackendLike = None,
        like: TensorLike | None = None,
    ) -> RawTensor:
        """The next draw, as `rawt.random.integers`."""
        return integers(
            shape, low, high, seed=self, dtype=dtype, device=device, backend=backend, like=like
        )

    def permutation(
        self,
        n: int,
        *,
        dtype: DTypeLike = None,
        device: Device = None,
        backend: BackendLike = None,
        like: TensorLike | None = None,
    ) -> RawTensor:
        """The next draw, as `rawt.random.permutation`."""
        return permutation(n, seed=self, dtype=dtype, device=device, backend=backend, like=like)


Seed = int | Generator | None


def _keys(op: str, seed: Seed) -> _distributions.Keys:
    """Called after validation, so that a failed call does not advance a generator."""
    if not isinstance(seed, Generator):
        seed = Generator(None if seed is None else as_int(op, "seed", seed, 0))
    return seed._next_keys(op)


def stream(op: str, seed: Seed, parameters: tuple[Any, Any]) -> Callable[[Spec, int, int], Array]:
    """The next draw, as a function that gives its row-major cells `start:stop`."""
    return partial(getattr(_distributions, op), _keys(op, seed), *parameters)


def _draw(op: str, spec: Spec, shape: Ints, seed: Seed, parameters: tuple[Any, Any]) -> RawTensor:
    sizes = as_shape(op, shape)
    spec.require_room(op, sizes)
    return new(spec.scheduler.map_positions(stream(op, seed, parameters), spec, sizes), spec)


def uniform_parameters(spec: Spec, low: float, high: float) -> tuple[float, float]:
    op = "uniform"
    _dtypes.require_kind(op, spec.dtype, "f", "the dtype")
    first = _dtypes.rounded(float(number(op, "low", low, "bif")), spec.dtype)
    end = _dtypes.rounded(float(number(op, "high", high, "bif")), spec.dtype)
    if not -math.inf < first < end < math.inf:
        raise ValueError(f"{op}: needs finite low < high in {spec.dtype}, not {low} and {high}")
    return first, end


def normal_parameters(spec: Spec, mean: float, std: float) -> tuple[float, float]:
    op = "normal"
    _dtypes.require_kind(op, spec.dtype, "f", "the dtype")
    centre, scale = float(number(op, "mean", mean, "bif")), float(number(op, "std", std, "bif"))
    if not (math.isfinite(centre) and 0 <= scale < math.inf):
        raise ValueError(f"{op}: needs a finite mean and a finite std >= 0, not {mean} and {std}")
    return centre, scale


def integer_parameters(spec: Spec, low: int, high: int) -> tuple[int, int]:
    op = "integers"
    first, end = as_int(op, "low", low), as_int(op, "high", high)
    if first >= end:
        raise ValueError(f"{op}: needs low < high, not {first} and {end}; high is left out")
    _require_whole_numbers(op, spec, first, end)
    return first, end


def uniform(
    shape: Ints,
    low: float = 0.0,
    high: float = 1.0,
    *,
    seed: Seed = None,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """Uniform floats from `low` up to but never reaching `high`.

    `seed` is an int, a Generator, or None for a fresh seed from the system.

    >>> rawt.random.uniform(5, seed=7)[:3].equals(rawt.random.uniform(3, seed=7))
    True
    """
    spec = creation_spec("uniform", dtype, device, backend, like, _dtypes.default_float())
    return _draw("uniform", spec, shape, seed, uniform_parameters(spec, low, high))


def normal(
    shape: Ints,
    mean: float = 0.0,
    std: float = 1.0,
    *,
    seed: Seed = None,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """Normally distributed floats."""
    spec = creation_spec("normal", dtype, device, backend, like, _dtypes.default_float())
    return _draw("normal", spec, shape, seed, normal_parameters(spec, mean, std))


def _require_whole_numbers(op: str, spec: Spec, low: int, high: int) -> None:
    _dtypes.require_kind(op, spec.dtype, "biuf", "the dtype")
    least, most = _dtypes.limits(spec.dtype)
    if spec.dtype.kind == "f":
        most = 2 ** _dtypes.FLOAT_FORMATS[spec.dtype][0]
        least = -most
    if low < least or high - 1 > most:
        raise OverflowError(
            f"{op}: {spec.dtype} does not hold every integer from {low} to {high - 1}; "
            "use a wider dtype"
        )


def integers(
    shape: Ints,
    low: int,
    high: int,
    *,
    seed: Seed = None,
    dtype: DTypeLike = None,
    device: Device = None,
    backend: BackendLike = None,
    like: TensorLike | None = None,
) -> RawTensor:
    """Uniform whole numbers from `low` to `high - 1`, in any real dtype that holds them all."""
    spec = creation_spec("integers", dtype, device, backend, like, _dtypes.int64)
    return _draw("integers", spec, shape, seed, integer_parameters(spec, low, high))


def permutation(
    n: int,
    *,
    seed: Seed = None,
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
    count, spec = (
        as_int(op, "n", n, 0),
        creation_spec(op, dtype, device, backend, like, _dtypes.int64),
    )
    _require_whole_numbers(op, spec, 0, count)
    spec.require_room(op, (count,))
    keys, words, indices = _keys(op, seed), spec.to(_dtypes.uint32), spec.indices
    if indices.dtype is _dtypes.int64:
        numbers = spec.scheduler.map_positions(
            partial(_distributions.sort_key, keys), indices, (count,)
        )
        return new(spec.cast(sorted_order(indices, numbers, 0, False)), spec)
    minor, major = (
        spec.scheduler.map_positions(partial(_distributions.sort_word, keys, word), words, (count,))
        for word in (0, 1)
    )
    xp, order = words.xp, sorted_order(words, minor, 0, False)
    order = xp.take(order, sorted_order(words, xp.take(major, order, axis=0), 0, False), axis=0)
    return new(spec.cast(order), spec)
