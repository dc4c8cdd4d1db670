"""The Generator, which hands out one seed's draws in turn."""

from __future__ import annotations

import struct

from rawt._core.base import RawTensor, TensorLike
from rawt._typing import BackendLike, Device, DTypeLike, Ints
from rawt.ops.random._keys import KeySource, derive
from rawt.ops.random.choosing import Weights, categorical, choice
from rawt.ops.random.sampling import bernoulli, exponential, integers, normal, permutation, uniform
from rawt.shapes._arguments import as_int


class Generator(KeySource):
    """A stream of random tensors that is the same on every backend. Each call advances it.

    `seed` is a non-negative int, or None for a fresh one from the system.

    >>> first, second = rawt.random.Generator(7).spawn(2)
    >>> first.uniform(3).equals(second.uniform(3))
    False
    """

    __module__ = "rawt.random"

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
                (1, derive(self._identity, struct.pack("<Q", index), b"spawn"), 0, 0)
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

    def exponential(
        self,
        shape: Ints,
        scale: float | TensorLike = 1.0,
        *,
        step: int | TensorLike | None = None,
        dtype: DTypeLike = None,
        device: Device = None,
        backend: BackendLike = None,
        like: TensorLike | None = None,
    ) -> RawTensor:
        """The next draw, as `rawt.random.exponential`."""
        return exponential(
            shape,
            scale,
            seed=self,
            step=step,
            dtype=dtype,
            device=device,
            backend=backend,
            like=like,
        )

    def bernoulli(
        self,
        shape: Ints,
        p: float | TensorLike = 0.5,
        *,
        step: int | TensorLike | None = None,
        dtype: DTypeLike = None,
        device: Device = None,
        backend: BackendLike = None,
        like: TensorLike | None = None,
    ) -> RawTensor:
        """The next draw, as `rawt.random.bernoulli`."""
        return bernoulli(
            shape, p, seed=self, step=step, dtype=dtype, device=device, backend=backend, like=like
        )

    def categorical(
        self,
        logits: TensorLike,
        *,
        axis: int = -1,
        step: int | TensorLike | None = None,
        dtype: DTypeLike = None,
        device: Device = None,
        backend: BackendLike = None,
        like: TensorLike | None = None,
    ) -> RawTensor:
        """The next draw, as `rawt.random.categorical`."""
        return categorical(
            logits,
            axis=axis,
            seed=self,
            step=step,
            dtype=dtype,
            device=device,
            backend=backend,
            like=like,
        )

    def choice(
        self,
        n: int,
        shape: Ints,
        *,
        replace: bool = True,
        p: Weights | None = None,
        step: int | TensorLike | None = None,
        dtype: DTypeLike = None,
        device: Device = None,
        backend: BackendLike = None,
        like: TensorLike | None = None,
    ) -> RawTensor:
        """The next draw, as `rawt.random.choice`."""
        return choice(
            n,
            shape,
            replace=replace,
            p=p,
            seed=self,
            step=step,
            dtype=dtype,
            device=device,
            backend=backend,
            like=like,
        )
