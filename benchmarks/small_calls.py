"""Everyday calls on a 4 x 4 float32 array, where all that is measured is the cost of a call."""

import statistics
import timeit

import numpy as np
import torch

import rawt

from .harness import Race, Row, require_same, run, summary

# rawt's spelling, then NumPy's and PyTorch's where they differ from the one before.
# `xp` is the library, `i` an index vector, `k` a mask, `v` a vector, `s` 0-d and `n` integers.
CORE = """
a + b
2 * a
a > 0
-a
a ** 2
a + i
xp.exp(a)
xp.where(k, a, b)
xp.maximum(a, b)
a.clip(0, 1)
a.astype(xp.float64) ; a.astype(xp.float64) ; a.to(xp.float64)
a.sum(axis=1) ; a.sum(1)
a.mean()
a.argmax(axis=1) ; a.argmax(1)
a.reshape((2, 8))
a.T
a[0]
a[:, 1:3]
a[i]
a[0] = 1.0
a += b
xp.concat([a, b])
xp.zeros_like(a)
a @ b
"""
OTHERS = """
a - v
a / 2
1 - a
a * 0.5
a == b
a <= 0.5
n + 1
n // 2
n / 2
k & k
~k
abs(a)
xp.sqrt(b)
xp.tanh(a)
xp.floor(a)
xp.isnan(a)
xp.minimum(a, 0) ; xp.minimum(a, 0) ; a.clamp(max=0)
xp.logical_or(k, k)
xp.where(k, a, 0.0)
a.relu() ; xp.maximum(a, 0) ; a.relu()
a.sigmoid() ; 1 / (1 + xp.exp(-a)) ; a.sigmoid()
a.softmax() ; (e := xp.exp(a - a.max(-1, keepdims=True))) / e.sum(-1, keepdims=True) ; a.softmax(-1)
a.astype(xp.int32) ; a.astype(xp.int32) ; a.to(xp.int32)
a.clone() ; a.copy() ; a.clone()
a.sum()
a.mean(axis=0) ; a.mean(0)
a.max()
a.min(axis=1, keepdims=True) ; a.min(1, keepdims=True) ; a.amin(1, True)
a.prod()
a.var() ; a.var() ; a.var(correction=0)
a.std(axis=0) ; a.std(0) ; a.std(0, correction=0)
k.any()
k.sum()
a.argmin()
a.cumulative_sum(axis=1) ; a.cumsum(1)
xp.linalg.vector_norm(a)
xp.sort(a) ; xp.sort(a) ; a.sort().values
xp.argsort(a)
xp.diff(a)
a.flatten() ; a.reshape(-1)
a.expand_dims(0) ; xp.expand_dims(a, 0) ; a.unsqueeze(0)
a.squeeze()
a.permute_dims((1, 0)) ; a.transpose((1, 0)) ; a.permute((1, 0))
xp.broadcast_to(v, (4, 4))
xp.stack([a, b])
a.flip(axis=0) ; xp.flip(a, 0).copy() ; a.flip(0)
a.roll(1, axis=0) ; xp.roll(a, 1, 0)
xp.tile(a, (2, 1))
a.repeat(2, axis=0) ; a.repeat(2, 0) ; a.repeat_interleave(2, 0)
xp.tril(a)
a[1, 2]
a[..., 0]
a[None]
a[1:]
a[k]
a[:, i]
a.take(i, axis=0) ; a.take(i, 0) ; a.index_select(0, i)
a[:, 0] = v
a[k] = 0.5
a[i] = b[:4]
a *= 1.0
n += 1
xp.ones_like(a)
xp.full_like(a, 2.0)
xp.zeros((4, 4), dtype=xp.float32)
xp.arange(4)
xp.eye(4, dtype=xp.float32)
xp.asarray([1.0, 2.0], dtype=xp.float32)
a @ v
xp.linalg.inv(b)
float(s)
a.tolist()
a % 2
xp.sign(a)
a.log_softmax() ; (d := a - a.max(-1)[:, None]) - xp.log(xp.exp(d).sum(-1))[:, None] ; a.log_softmax(1)
a.top_k(2)[0] ; xp.sort(a)[:, :-3:-1] ; a.topk(2)[0]
xp.nonzero(k)[0] ; xp.nonzero(k)[0] ; k.nonzero(as_tuple=True)[0]
a[::-1] ; a[::-1].copy() ; a.flip(0)
a.pad([(1, 1), (1, 1)]) ; xp.pad(a, 1) ; xp.nn.functional.pad(a, (1, 1, 1, 1))
xp.linspace(0, 1, 5)
xp.vecdot(v, v) ; xp.vecdot(v, v) ; v.dot(v)
"""  # noqa: E501
SETUP = "xp, a, b, i, k, v, s, n = inputs()"


def inputs_for(xp, convert):
    rng = np.random.default_rng(0)
    a, b = rng.uniform(-1, 1, (4, 4)).astype("f4"), rng.uniform(0.5, 1.5, (4, 4)).astype("f4")
    hosts = [a, b, np.array([2, 0, 3, 1]), a > 0, b[0], np.array(b[0, 0]), (a * 9).astype(int)]
    return lambda: (xp, *(convert(host.copy()) for host in hosts))


def outcome(statement, inputs):
    """The value of an expression, or what a write leaves in its target."""
    names = {"inputs": inputs}
    exec(SETUP, names)
    is_write = any(f" {sign}= " in statement for sign in ("", "+", "*"))
    exec(statement if is_write else f"a = {statement}", names)
    return names[statement[0] if is_write else "a"]


def checked_sides(line, backend):
    """The statement and its inputs, for rawt and for the library, which must agree."""
    spellings = line.split(" ; ")
    library, place = (np, 1) if backend == "numpy" else (torch, 2)
    sides = [
        (spellings[0], inputs_for(rawt, lambda host: rawt.asarray(library.asarray(host)))),
        (spellings[: place + 1][-1], inputs_for(library, library.asarray)),
    ]
    require_same(*(outcome(*side) for side in sides), 1e-5, check_dtype=False)
    return sides


def race(line, backend, turns):
    sides = checked_sides(line, backend)
    timers = [timeit.Timer(code, SETUP, globals={"inputs": inputs}) for code, inputs in sides]
    times = [[timer.timeit(500) / 500 for timer in timers] for _ in range(turns + 1)][1:]
    ratios = [ours / peer for ours, peer in times]
    return Row(f"`{sides[0][0]}`", backend, ratios, statistics.median(t for t, _ in times))


def sweep(backend, rounds):
    if backend not in ("numpy", "torch"):
        return
    for name, table in (("core", CORE), ("other", OTHERS)):
        rows = [race(line, backend, 4 * rounds) for line in table.strip().splitlines()]
        yield from rows
        yield from summary(f"{len(rows)} {name} small calls", rows)


def small_draws(backend, rounds):
    """Ten random numbers, against NumPy's generator."""
    ours, theirs = rawt.random.Generator(0), np.random.default_rng(0)
    alpha, cov = np.linspace(0.5, 2, 10), np.eye(10) + 1
    pairs = {
        "`uniform`": (lambda: ours.uniform(10), lambda: theirs.random(10, "f4")),
        "`normal`": (lambda: ours.normal(10), lambda: theirs.standard_normal(10, "f4")),
        "`normal` in float64": (
            lambda: ours.normal(10, dtype=rawt.float64),
            lambda: theirs.normal(size=10),
        ),
        "`exponential`": (lambda: ours.exponential(10), lambda: theirs.exponential(size=10)),
        "`integers`": (lambda: ours.integers(10, 0, 10), lambda: theirs.integers(0, 10, 10)),
        "`permutation`": (lambda: ours.permutation(10), lambda: theirs.permutation(10)),
        "`gamma`": (lambda: ours.gamma(10, 2.5), lambda: theirs.gamma(2.5, size=10)),
        "`beta`": (lambda: ours.beta(10, 0.5, 2), lambda: theirs.beta(0.5, 2, 10)),
        "`poisson`": (lambda: ours.poisson(10, 4), lambda: theirs.poisson(4, 10)),
        "`binomial`": (lambda: ours.binomial(10, 20, 0.3), lambda: theirs.binomial(20, 0.3, 10)),
        "`dirichlet`": (lambda: ours.dirichlet((), alpha), lambda: theirs.dirichlet(alpha)),
        "`multivariate_normal`": (
            lambda: ours.multivariate_normal((), alpha, cov),
            lambda: theirs.multivariate_normal(alpha, cov),
        ),
    }
    for name, pair in pairs.items():
        yield run(Race(f"10 values of {name}", "`default_rng`", *pair, None, True), rounds)
