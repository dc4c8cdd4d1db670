"""What the wrapper costs over the bare library, on tiny and on large arrays."""

import array_api_compat
import eagerpy
import numexpr
import numpy as np

import rawt

from .harness import Race, random, run

LARGE = 2**24


def other_wrappers(backend, rounds):
    """Five small calls, against two other ways to serve several libraries."""
    t, u = random(4, 4), random(4, 4, seed=1)
    a, b, namespace = t.unwrap(), u.unwrap(), array_api_compat.array_namespace
    ours = [lambda: t + u, lambda: t * 2.0, lambda: t.exp(), lambda: t.sum(), lambda: t @ u]
    peers = {
        "array_namespace": [
            lambda: namespace(a).add(a, b),
            lambda: namespace(a).multiply(a, 2.0),
            lambda: namespace(a).exp(a),
            lambda: namespace(a).sum(a),
            lambda: namespace(a).matmul(a, b),
        ],
    }
    if backend in ("numpy", "torch"):
        e, f = eagerpy.astensor(a), eagerpy.astensor(b)
        peers["eagerpy"] = [
            lambda: e + f,
            lambda: e * 2.0,
            lambda: e.exp(),
            lambda: e.sum(),
            lambda: e.matmul(f),
        ]
    names = ["add", "scalar multiply", "exp", "sum", "matmul"]
    for peer, calls in peers.items():
        for name, *pair in zip(names, ours, calls):
            yield run(Race(f"16-element {name}", peer, *pair, same_library=True), rounds)


def large(backend, rounds):
    t, u = random(4096, 4096), random(4096, 4096, seed=1)
    a, b = t.unwrap(), u.unwrap()
    xp = array_api_compat.array_namespace(a, use_compat=False)
    mine, theirs, one = t.clone(), t.clone().unwrap(), rawt.ones_like(t)
    divisor = one.unwrap()
    pairs = {
        "add": (lambda: t + u, lambda: a + b),
        "scalar multiply": (lambda: t * 2.0, lambda: a * 2.0),
        "divide": (lambda: t / u, lambda: a / b),
        "exp": (lambda: t.exp(), lambda: xp.exp(a)),
        "square by `**`": (lambda: t**2, lambda: a**2),
        "sum": (lambda: t.sum(), lambda: a.sum()),
        "mean along an axis": (lambda: t.mean(axis=0), lambda: a.mean(0)),
        "max": (lambda: t.max(), lambda: a.max()),
        "matmul": (lambda: t @ u[:, :256], lambda: a @ b[:, :256]),
        "`add_`": (lambda: mine.add_(u), lambda: theirs.__iadd__(b)),
        "`multiply_` by a scalar": (lambda: mine.multiply_(1.0), lambda: theirs.__imul__(1.0)),
        "`divide_`": (lambda: mine.divide_(one), lambda: theirs.__itruediv__(divisor)),
    }
    for name, pair in pairs.items():
        if backend != "jax" or "_" not in name:
            mine[...] = rawt.wrap(theirs)
            yield run(Race(f"16M {name}", backend, *pair, same_library=True), rounds)


def extra_passes(backend, rounds):
    """Ops whose rules cost more than the bare library's do."""
    t, u = random(LARGE) * 1000, random(LARGE, seed=1)
    i, j = t.astype(rawt.int32), (u * 4).astype(rawt.int32)
    a, b, m, n = (x.unwrap() for x in (t, u, i, j))
    xp = array_api_compat.array_namespace(a)
    pairs = {
        "float32 to int32": (lambda: t.astype(rawt.int32), lambda: xp.astype(a, xp.int32)),
        "int32 `//`": (lambda: i // j, lambda: m // n),
        "int32 `%`": (lambda: i % j, lambda: m % n),
        "int32 `**`": (lambda: i**j, lambda: m**n),
        "float32 `//`": (lambda: t // u, lambda: a // b),
        "float32 `%`": (lambda: t % u, lambda: a % b),
        "float32 `** 0.5`": (lambda: t**0.5, lambda: a**0.5),
    }
    for name, pair in pairs.items():
        yield run(Race(f"16M {name}", backend, *pair), rounds)


def additions(backend, rounds):
    """Scatter, random numbers and fusion, against NumPy's tools for them."""
    rng = np.random.default_rng(0)
    values, indices = random(2**22), rawt.random.integers(2**22, 0, 10**5, seed=0)
    host_values, host_indices = values.to_numpy(), indices.to_numpy()

    def add_at():
        bins = np.zeros(10**5, np.float32)
        np.add.at(bins, host_indices, host_values)
        return bins

    def chain(a, b, c):
        return (a * b + c) * (a - b) / (c * c + 1)

    tensors, fused = [random(LARGE, seed=seed) for seed in range(3)], rawt.fuse(chain)
    hosts = dict(zip("abc", (t.to_numpy() for t in tensors)))
    formula = "(a * b + c) * (a - b) / (c * c + 1)"
    races = [
        Race(
            "Scatter-add of 4M values",
            "`np.add.at`",
            lambda: values.scatter(indices, (10**5,), reduce="add"),
            add_at,
        ),
        Race(
            "8M seeded uniform values",
            "`default_rng`",
            lambda: rawt.random.uniform(2**23, seed=0),
            lambda: rng.random(2**23, np.float32),
            None,
        ),
        Race(
            "8M seeded normal values",
            "`default_rng`",
            lambda: rawt.random.normal(2**23, seed=0),
            lambda: rng.standard_normal(2**23, np.float32),
            None,
        ),
        Race(
            "Fused chain of 7 ops, 16M",
            "numpy",
            lambda: fused(*tensors),
            lambda: chain(**hosts),
        ),
        Race(
            "Fused chain of 7 ops, 16M",
            "numexpr",
            lambda: fused(*tensors),
            lambda: numexpr.evaluate(formula, hosts),
        ),
    ]
    for race in races:
        yield run(race, rounds)
