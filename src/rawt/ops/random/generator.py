"""The Generator, which hands out one seed's draws in turn."""

from __future__ import annotations

import struct

from rawt._core.base import RawTensor, TensorLike
from rawt._errors import TraceError
from rawt._typing import BackendLike, Device, DTypeLike, Ints
from rawt.ops.random._keys import KeySource, derive, scopes_since_seeding
from rawt.ops.random.choosing import Weights, categorical, choice
from rawt.ops.random.continuous import (
    Numbers,
    beta,
    dirichlet,
    gamma,
    multivariate_normal,
    truncated_normal,
)
from rawt.ops.random.counting import binomial, poisson
from rawt.ops.random.sampling import bernoulli, exponential, integers, normal, permutation, uniform
from rawt.shapes._arguments import as_int


class Generator(KeySource):
    """A stream of random tensors that is the same on every backend. Each call advances it.

    Args:
        seed: a non-negative int, or None for a fresh one from the system.

    A compiler, a mapping or a checkpoint cannot advance or rewind one that was made outside it.
    There a draw raises unless `step` is a tensor, and so does any draw that PyTorch recomputes.

    >>> first, second = rawt.random.Generator(7).spawn(2)
    >>> first.uniform(3).equals(second.uniform(3))
    False
    """

    __module__ = "rawt.random"

    def spawn(self, n: int) -> list[Generator]:
        """New generators, independent of this one, of each other and of earlier ones.

        Args:
            n: how many.

        Returns:
            A list of them. This generator's own draws are not affected.

        >>> [type(child).__name__ for child in rawt.random.Generator(0).spawn(2)]
        ['Generator', 'Generator']
        """
        count = as_int("spawn", "n", n, 0)
        if count > 2**32:  # each takes some 250 bytes
            raise ValueError(f"spawn: n={count} generators would take over 1 TiB; ask for fewer")
        if not all(scope.runs_once for scope in scopes_since_seeding(self)):
            raise TraceError(
                "spawn: a recorded function would spawn just once; spawn outside it, and pass the "
                "new generators in"
            )
        with self._lock:
            first = self._children
            self._children += count
        children = [Generator.__new__(Generator) for _ in range(count)]
        for index, child in enumerate(children, first):
            child._start(derive(self._identity + struct.pack("<Q", index) + b"spawn"))
            child._seeded_in, child._seeded_within = self._seeded_in, self._seeded_within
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
        """Uniform floats from `low` up to but never reaching `high`.

        Args:
            shape: of the result.
            low, high: numbers, or tensors that broadcast to `shape`; finite, with `low < high`.
            step: an int or a 0-d integer tensor that varies the draw, as compiled code needs.
            dtype, device, backend, like: the result's dtype and place. The default float, unless
                `dtype` or `like` gives another float.

        >>> generator = rawt.random.Generator(0)
        >>> x = generator.uniform(100, 2, 3)
        >>> x.shape, bool(((x >= 2) & (x < 3)).all())
        ((100,), True)
        """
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
        """Normally distributed floats.

        Args:
            shape: of the result.
            mean, std: numbers, or tensors that broadcast to `shape` and get gradients; finite, with
                `std >= 0`.
            step: an int or a 0-d integer tensor that varies the draw, as compiled code needs.
            dtype, device, backend, like: the result's dtype and place. The default float, unless
                `dtype` or `like` gives another float.

        >>> generator = rawt.random.Generator(0)
        >>> x = generator.normal(10_000, 5, 2)
        >>> round(x.mean().item()), round(x.std().item())
        (5, 2)
        """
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
        """Uniform whole numbers from `low` to `high - 1`.

        Args:
            shape: of the result.
            low, high: ints, or integer tensors that broadcast to `shape`, with `low < high`.
            step: an int or a 0-d integer tensor that varies the draw, as compiled code needs.
            dtype, device, backend, like: the result's dtype and place. int64, unless `dtype` or
                `like` gives another that holds every value.

        >>> generator = rawt.random.Generator(0)
        >>> generator.integers(100, 1, 4).unique_values().tolist()
        [1, 2, 3]
        """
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
        """The numbers from 0 to `n - 1` in a random order.

        Args:
            n: the length of the result.
            step: an int or a 0-d integer tensor that varies the draw, as compiled code needs.
            dtype, device, backend, like: the result's dtype and place. int64, unless `dtype` or
                `like` gives another that holds every value.

        >>> generator = rawt.random.Generator(0)
        >>> sorted(generator.permutation(4).tolist())
        [0, 1, 2, 3]
        """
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
        """Exponentially distributed floats.

        Args:
            shape: of the result.
            scale: the mean, finite and 0 or more. A number, or a tensor that broadcasts to `shape`
                and gets a gradient.
            step: an int or a 0-d integer tensor that varies the draw, as compiled code needs.
            dtype, device, backend, like: the result's dtype and place. The default float, unless
                `dtype` or `like` gives another float.

        >>> generator = rawt.random.Generator(0)
        >>> round(generator.exponential(10_000, 3.0).mean().item())
        3
        """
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
        """Bools that are each True with probability `p`.

        Args:
            shape: of the result.
            p: from 0 to 1. A number, or a tensor that broadcasts to `shape`.
            step: an int or a 0-d integer tensor that varies the draw, as compiled code needs.
            dtype, device, backend, like: the result's dtype and place. bool, unless `dtype` is
                given.

        >>> generator = rawt.random.Generator(0)
        >>> generator.bernoulli(2, rawt.asarray([0.0, 1.0])).tolist()
        [False, True]
        """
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
        """One index for each lane of `logits`, drawn with the odds of its softmax.

        Args:
            logits: (..., classes). -inf is never drawn. Each lane needs a larger value, and no NaN.
            axis: where the classes lie.
            step: an int or a 0-d integer tensor that varies the draw, as compiled code needs.
            dtype, device, backend, like: the result's dtype and place. int64, unless `dtype` is
                given.

        Returns:
            The shape of `logits` without `axis`.

        >>> generator = rawt.random.Generator(0)
        >>> logits = rawt.asarray([[-rawt.inf, 0.0], [50.0, 0.0]])
        >>> generator.categorical(logits).tolist()
        [1, 0]
        """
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
        """Random indices, with which to pick from a tensor.

        Args:
            n: the indices run from 0 to `n - 1`.
            shape: of the result.
            replace: whether an index may come twice. If not, the time and memory grow with `n`.
            p: (n,) weights, which need not add up to 1; a 0 is never drawn. None means equal odds.
            step: an int or a 0-d integer tensor that varies the draw, as compiled code needs.
            dtype, device, backend, like: the result's dtype and place. int64, unless `dtype` is
                given.

        >>> generator = rawt.random.Generator(0)
        >>> sorted(generator.choice(4, 2, replace=False, p=[0, 3, 0, 1]).tolist())
        [1, 3]
        """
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

    def gamma(
        self,
        shape: Ints,
        a: float | TensorLike,
        scale: float | TensorLike = 1.0,
        *,
        step: int | TensorLike | None = None,
        dtype: DTypeLike = None,
        device: Device = None,
        backend: BackendLike = None,
        like: TensorLike | None = None,
    ) -> RawTensor:
        """Gamma distributed floats, whose mean is `a * scale`.

        Args:
            shape: of the result.
            a, scale: numbers, or tensors that broadcast to `shape` and get gradients; finite, with
                `a > 0` and `scale >= 0`.
            step: an int or a 0-d integer tensor that varies the draw, as compiled code needs.
            dtype, device, backend, like: the result's dtype and place. The default float, unless
                `dtype` or `like` gives another float, or a parameter is a float64 tensor.

        >>> generator = rawt.random.Generator(0)
        >>> round(generator.gamma(10_000, 2.5, 2.0).mean().item())
        5
        """
        return gamma(
            shape,
            a,
            scale,
            seed=self,
            step=step,
            dtype=dtype,
            device=device,
            backend=backend,
            like=like,
        )

    def beta(
        self,
        shape: Ints,
        a: float | TensorLike,
        b: float | TensorLike,
        *,
        step: int | TensorLike | None = None,
        dtype: DTypeLike = None,
        device: Device = None,
        backend: BackendLike = None,
        like: TensorLike | None = None,
    ) -> RawTensor:
        """Beta distributed floats from 0 to 1, whose mean is `a / (a + b)`.

        Args:
            shape: of the result.
            a, b: numbers, or tensors that broadcast to `shape` and get gradients; finite and above
                0.
            step: an int or a 0-d integer tensor that varies the draw, as compiled code needs.
            dtype, device, backend, like: the result's dtype and place. The default float, unless
                `dtype` or `like` gives another float, or a parameter is a float64 tensor.

        >>> generator = rawt.random.Generator(0)
        >>> round(generator.beta(10_000, 1, 4).mean().item(), 1)
        0.2
        """
        return beta(
            shape,
            a,
            b,
            seed=self,
            step=step,
            dtype=dtype,
            device=device,
            backend=backend,
            like=like,
        )

    def dirichlet(
        self,
        shape: Ints,
        alpha: Numbers,
        *,
        step: int | TensorLike | None = None,
        dtype: DTypeLike = None,
        device: Device = None,
        backend: BackendLike = None,
        like: TensorLike | None = None,
    ) -> RawTensor:
        """Dirichlet distributed vectors, whose shares add up to 1 and on average follow `alpha`.

        Args:
            shape: of the batch of vectors.
            alpha: (..., k), finite and above 0. Its leading axes broadcast to `shape`, and it gets
                a gradient.
            step: an int or a 0-d integer tensor that varies the draw, as compiled code needs.
            dtype, device, backend, like: the result's dtype and place. The default float, unless
                `dtype` or `like` gives another float, or a parameter is a float64 tensor.

        Returns:
            The shape (*shape, k).

        >>> generator = rawt.random.Generator(0)
        >>> x = generator.dirichlet(10_000, [1, 2, 7])
        >>> [round(share, 1) for share in x.mean(axis=0).tolist()]
        [0.1, 0.2, 0.7]
        """
        return dirichlet(
            shape,
            alpha,
            seed=self,
            step=step,
            dtype=dtype,
            device=device,
            backend=backend,
            like=like,
        )

    def truncated_normal(
        self,
        shape: Ints,
        low: float | TensorLike,
        high: float | TensorLike,
        *,
        step: int | TensorLike | None = None,
        dtype: DTypeLike = None,
        device: Device = None,
        backend: BackendLike = None,
        like: TensorLike | None = None,
    ) -> RawTensor:
        """Standard normal floats, given that they lie from `low` to `high`.

        Args:
            shape: of the result.
            low, high: numbers, or tensors that broadcast to `shape` and get gradients, with `low <
                high`. Either may be infinite.
            step: an int or a 0-d integer tensor that varies the draw, as compiled code needs.
            dtype, device, backend, like: the result's dtype and place. The default float, unless
                `dtype` or `like` gives another float, or a parameter is a float64 tensor.

        >>> generator = rawt.random.Generator(0)
        >>> x = generator.truncated_normal(100, 20, rawt.inf)
        >>> bool(((x >= 20) & (x < 21)).all())
        True
        """
        return truncated_normal(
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

    def multivariate_normal(
        self,
        shape: Ints,
        mean: Numbers,
        cov: Numbers,
        *,
        step: int | TensorLike | None = None,
        dtype: DTypeLike = None,
        device: Device = None,
        backend: BackendLike = None,
        like: TensorLike | None = None,
    ) -> RawTensor:
        """Normally distributed vectors with a given mean and covariance.

        Args:
            shape: of the batch of vectors.
            mean: (..., d), finite. Its leading axes broadcast to `shape`, and it gets a gradient.
            cov: (..., d, d), likewise; symmetric and positive semidefinite. It may be singular.
            step: an int or a 0-d integer tensor that varies the draw, as compiled code needs.
            dtype, device, backend, like: the result's dtype and place. The default float, unless
                `dtype` or `like` gives another float, or a parameter is a float64 tensor.

        Returns:
            The shape (*shape, d).

        >>> generator = rawt.random.Generator(0)
        >>> x = generator.multivariate_normal(100, [0, 5], [[1, 1], [1, 1]])
        >>> x.shape, round((x[:, 1] - x[:, 0]).max().item(), 3)
        ((100, 2), 5.0)
        """
        return multivariate_normal(
            shape,
            mean,
            cov,
            seed=self,
            step=step,
            dtype=dtype,
            device=device,
            backend=backend,
            like=like,
        )

    def poisson(
        self,
        shape: Ints,
        lam: float | TensorLike,
        *,
        step: int | TensorLike | None = None,
        dtype: DTypeLike = None,
        device: Device = None,
        backend: BackendLike = None,
        like: TensorLike | None = None,
    ) -> RawTensor:
        """Poisson distributed counts.

        Args:
            shape: of the result.
            lam: the mean. A number, or a tensor that broadcasts to `shape`; from 0 to ten standard
                deviations below the largest count that the dtype holds.
            step: an int or a 0-d integer tensor that varies the draw, as compiled code needs.
            dtype, device, backend, like: the result's dtype and place. int64, unless `dtype` or
                `like` gives another.

        >>> generator = rawt.random.Generator(0)
        >>> round(generator.poisson(10_000, 4.0).mean().item())
        4
        """
        return poisson(
            shape, lam, seed=self, step=step, dtype=dtype, device=device, backend=backend, like=like
        )

    def binomial(
        self,
        shape: Ints,
        n: int | TensorLike,
        p: float | TensorLike,
        *,
        step: int | TensorLike | None = None,
        dtype: DTypeLike = None,
        device: Device = None,
        backend: BackendLike = None,
        like: TensorLike | None = None,
    ) -> RawTensor:
        """The number of successes in `n` trials, each of which succeeds with probability `p`.

        Args:
            shape: of the result.
            n, p: numbers, or tensors that broadcast to `shape`. `n` is whole, 0 or more, and fits
                the dtype; `p` is from 0 to 1.
            step: an int or a 0-d integer tensor that varies the draw, as compiled code needs.
            dtype, device, backend, like: the result's dtype and place. int64, unless `dtype` or
                `like` gives another.

        >>> generator = rawt.random.Generator(0)
        >>> round(generator.binomial(10_000, 20, 0.25).mean().item())
        5
        """
        return binomial(
            shape,
            n,
            p,
            seed=self,
            step=step,
            dtype=dtype,
            device=device,
            backend=backend,
            like=like,
        )
