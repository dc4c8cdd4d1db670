"""Plain NumPy code on rawt: whole kernels under `jit`, and what NumPy's spelling adds to a call."""

import time
from functools import partial

import numpy as np

import rawt

from .harness import Race, Row, run, summary
from .plain_kernels import kernels

# NumPy's spelling, and rawt's own op for the same result.
SMALL = """
np.exp(a); rawt.exp(a)
np.sqrt(i); rawt.sqrt(i)
np.abs(a); rawt.abs(a)
np.add(a, b); rawt.add(a, b)
np.maximum(a, 0.5); rawt.maximum(a, 0.5)
np.logical_and(k, k); rawt.logical_and(k, k)
np.matmul(a, b); rawt.matmul(a, b)
np.dot(a, b); rawt.matmul(a, b)
np.outer(v, v); rawt.linalg.outer(v, v)
np.einsum("ij,jk", a, b); rawt.einsum("ij,jk", a, b)
np.sum(a); rawt.sum(a)
np.sum(a, 0); rawt.sum(a, axis=0)
np.max(a, axis=-1, keepdims=True); rawt.max(a, axis=-1, keepdims=True)
np.any(k); rawt.any(k)
np.mean(a); rawt.mean(a)
np.mean(i); rawt.mean(i)
np.std(a, axis=0); rawt.std(a, axis=0)
np.argmax(a); rawt.argmax(a)
np.cumsum(a, axis=0); rawt.cumulative_sum(a, axis=0)
np.median(a); rawt.median(a)
np.sort(v); rawt.sort(v)
np.unique(i); rawt.unique_values(i)
np.where(k, a, b); rawt.where(k, a, b)
np.where(k, a, 0); rawt.where(k, a, 0)
np.clip(a, 0, 1); rawt.clip(a, 0, 1)
np.round(a); rawt.round(a)
np.take(v, i); rawt.take(v, i)
np.reshape(a, (2, 8)); rawt.reshape(a, (2, 8))
np.ravel(a); rawt.flatten(a)
np.transpose(a); rawt.permute_dims(a, (1, 0))
np.expand_dims(a, 0); rawt.expand_dims(a, 0)
np.concatenate([a, b]); rawt.concat([a, b])
np.stack([a, b], axis=1); rawt.stack([a, b], axis=1)
np.vstack([a, b]); rawt.concat([a, b])
np.split(a, 2)[1]; rawt.split(a, [2, 2])[1]
np.roll(a, 1, 0); rawt.roll(a, 1, axis=0)
np.pad(a, 1); rawt.pad(a, [(1, 1), (1, 1)])
np.diff(v); rawt.diff(v)
np.copy(a); rawt.clone(a)
np.zeros_like(a); rawt.zeros_like(a)
np.full_like(a, 2.0); rawt.full_like(a, 2.0)
np.zeros(3, like=a); rawt.zeros(3, like=a)
np.linalg.norm(v); rawt.linalg.vector_norm(v)
np.linalg.solve(a, v); rawt.linalg.solve(a, v)
np.fft.fft(v); rawt.fft.fft(v)
np.linalg.det(a); rawt.linalg.det(a)
np.squeeze(a); rawt.squeeze(a)
np.swapaxes(a, 0, 1); rawt.swapaxes(a, 0, 1)
np.broadcast_to(v, (4, 4)); rawt.broadcast_to(v, (4, 4))
np.flip(a, 0); rawt.flip(a, axis=0)
np.hstack([v, v]); rawt.concat([v, v])
np.tile(v, 2); rawt.tile(v, (2,))
np.repeat(v, 2); rawt.repeat(v, 2)
np.tril(a); rawt.tril(a)
np.diag(a); rawt.linalg.diagonal(a)
np.trace(a); rawt.linalg.trace(a)
np.argsort(v); rawt.argsort(v)
np.searchsorted(i, 2); rawt.searchsorted(i, 2)
np.isclose(a, b); rawt.isclose(a, b)
np.count_nonzero(k); rawt.count_nonzero(k)
np.nansum(a); rawt.nansum(a)
np.percentile(a, 25); rawt.quantile(a, 0.25)
np.sum(a, dtype=float); rawt.sum(a, dtype=float)
np.add.reduce(a); rawt.sum(a, axis=0)
np.multiply.outer(v, v); rawt.linalg.outer(v, v)
np.add(o, 0, out=o); o.add_(0)
np.multiply(a, b, out=o); o.copy_(a * b)
np.eye(3, like=a); rawt.eye(3, like=a)
np.arange(3, like=i); rawt.arange(3, like=i)
""".strip().splitlines()


def kernel_races(scale=1.0):
    for kernel, *arguments in kernels(scale):
        ours, peer = (partial(f, *arguments) for f in (rawt.jit(kernel), kernel))
        yield Race(f"`{kernel.__name__}`", "numpy", ours, peer, 1e-9)


def small_races():
    draw = partial(rawt.random.uniform, dtype=rawt.float64)
    names = {"np": np, "rawt": rawt, "a": draw((4, 4), seed=0), "b": draw((4, 4), seed=1)}
    names |= {"v": draw(4, seed=2), "i": rawt.asarray([2, 0, 3, 2]), "k": names["a"] > 0.5}
    names["o"] = names["a"].clone()
    for line in SMALL:
        ours, peer = (eval(f"lambda: {code}", names) for code in line.split("; "))
        yield Race(f"`{line.partition(';')[0]}`", "rawt's op", ours, peer, 1e-12, True)


def _first_result(steps):
    def recurrence(x):
        y = np.zeros_like(x)
        for i in range(1, len(x)):
            y[i] = 0.5 * y[i - 1] + x[i]
        return y

    began = time.perf_counter()
    rawt.jit(recurrence)(np.ones(steps))
    return time.perf_counter() - began


def plain_kernels(backend, rounds):
    if backend == "numpy":
        rows, firsts = [], []
        for race in kernel_races():
            began = time.perf_counter()
            race.ours()
            firsts.append(time.perf_counter() - began)
            rows.append(run(race, rounds))
            yield rows[-1]
        yield from summary(f"{len(rows)} plain kernels", rows, worst=0)
        yield Row(f"Seconds to the first result: the most is {max(firsts):.2f}", "rawt", firsts)
        times = [(_first_result(10_000 + k), _first_result(1000 + k)) for k in range(rounds)]
        ratios, name = [long / short / 10 for long, short in times], "a Python loop of 10,000 steps"
        yield Row(f"The first result of {name}", "10 of 1,000 steps", ratios, min(times)[0])


def small_functions(backend, rounds):
    rows = [run(race, rounds) for race in small_races()]
    yield from summary(f"{len(rows)} small NumPy functions", rows, worst=12)
