"""Random programs with views, writes and nested loops, against the same steps in bare NumPy.

The values are small whole numbers, so every backend must agree exactly.
"""

import random
from functools import partial

import dask
import numpy as np
import pytest
import torch

import rawt
from rawt._program.running import fusing


class InPython:
    """The loops as Python's own. A carry or a branch's result is a new array."""

    where, stack = staticmethod(np.where), staticmethod(np.stack)

    @staticmethod
    def copy(x):
        return np.array(x)

    def fori_loop(self, lower, upper, body, carry):
        carry = list(map(self.copy, carry))
        for i in range(lower, upper):
            carry = list(map(self.copy, body(i, carry)))
        return carry

    def scan(self, f, carry, xs, reverse):
        carry, ys, xs = list(map(self.copy, carry)), [], self.copy(xs)
        for x in xs[::-1] if reverse else xs:
            carry, y = f(carry, x)
            ys.append(self.copy(y))
            carry = list(map(self.copy, carry))
        return carry, np.stack(ys[::-1] if reverse else ys)

    def while_loop(self, test, body, state):
        state = state[0], list(map(self.copy, state[1]))
        while test(state):
            count, carry = body(state)
            state = count, list(map(self.copy, carry))
        return state

    def cond(self, pred, if_true, if_false):
        return list(map(self.copy, (if_true if pred else if_false)()))


class InRawt:
    where, stack, copy = map(staticmethod, (rawt.where, rawt.stack, rawt.clone))
    fori_loop, while_loop, cond = map(staticmethod, (rawt.fori_loop, rawt.while_loop, rawt.cond))

    @staticmethod
    def scan(f, carry, xs, reverse):
        return rawt.scan(f, carry, xs, reverse=reverse)


class Program:
    """Its steps follow from the seed alone. `squares` and `rows` are the variables in reach."""

    def __init__(self, library, size):
        self.xp, self.size = library, size

    def block(self, seed, squares, rows, indices, depth):
        rng, squares, rows = random.Random(seed), list(squares), list(rows)
        for _ in range(rng.randint(2, 9 if depth == 0 else 5)):
            kind = rng.choice([self.compute, self.view, self.write, self.write, self.nest])
            kind(rng, squares, rows, indices, depth)
        return [rng.choice(squares), rng.choice(rows), rng.choice(squares)]

    def position(self, rng, rows, indices):
        if indices and rng.random() < 0.7:
            return rng.choice(indices) - rng.randint(0, 2)
        return rng.randrange(-2, 3)

    def compute(self, rng, squares, rows, indices, depth):
        a, b, v = rng.choice(squares), rng.choice(squares), rng.choice(rows)
        match rng.randrange(7):
            case 0:
                squares.append((a * 3 + b - 1) % 17)
            case 1:
                squares.append(self.xp.where(a > b, a - v, -b))
            case 2:
                rows.append(a.max(axis=rng.randrange(2)) - v)
            case 3:
                squares.append(self.xp.copy(a))
            case 4:
                squares.append((a + v[:, None]) % 11)
                squares.append(squares[-1] - b)
            case 5:
                rows.append(v + a[self.position(rng, rows, indices), 1])
            case 6:
                rows.append(self.xp.copy(v[::-1]))

    def view(self, rng, squares, rows, indices, depth):
        a, i = rng.choice(squares), self.position(rng, rows, indices)
        match rng.randrange(4):
            case 0:
                squares.append(a.T)
            case 1:
                rows.append(a[i])
            case 2:
                rows.append(a[None, :, i][0])
            case 3:
                squares.append(a[...])

    def write(self, rng, squares, rows, indices, depth):
        a, b, v, w = *rng.choices(squares, k=2), *rng.choices(rows, k=2)
        i, j = self.position(rng, rows, indices), self.position(rng, rows, indices)
        match rng.randrange(9):
            case 0:
                a[i] = self.xp.copy(v) if self.xp.where is np.where else v
            case 1:
                a[i, j] = w[j] + 1
            case 2:
                a += b
                a %= 13
            case 3:
                a[1:, :-1] = self.xp.copy(b[:-1, 1:]) if self.xp.where is np.where else b[:-1, 1:]
            case 4:
                v[::2] -= 2
            case 5:
                a[1:][:, 1:][0, 1] = 5
            case 6:
                a[:, j] += w
                a[:, j] %= 7
            case 7:
                v[[0, 2]] = w[[3, 1]]
            case 8:
                a[a > 8] = 1

    def nest(self, rng, squares, rows, indices, depth):
        if depth == 2:
            return
        xp, seed, other = self.xp, rng.random(), rng.random()
        init = [rng.choice(squares), rng.choice(rows), rng.choice(squares)]

        def body(carry, more=(), seed=seed):
            inner = [*squares, carry[0], carry[2]], [*rows, carry[1]], [*indices, *more]
            return self.block(seed, *inner, depth + 1)

        def scanned(carry, x):
            first, row, last = body(carry)
            return [first, (row + x) % 19, last], row

        match rng.randrange(4):
            case 0:
                result = xp.fori_loop(0, rng.randint(0, 3), lambda i, c: body(c, [i]), init)
            case 1:
                result, ys = xp.scan(scanned, init, xp.stack(rng.choices(rows, k=2)), seed < 0.5)
                rows.append(ys[0] - ys[1])
            case 2:
                _, result = xp.while_loop(
                    lambda s: s[0] < 2, lambda s: (s[0] + 1, body(s[1], [s[0]])), (0, init)
                )
            case 3:
                pred = rng.choice(rows)[0] % 2 < 1
                result = xp.cond(pred, lambda: body(init), lambda: body(init, seed=other))
        squares += [result[0], result[2]]
        rows.append(result[1])


def check(backend, transform, seed, size):
    rng, dtype = np.random.default_rng(seed), ("int32", "float32")[seed % 2]
    hosts = [rng.integers(0, 9, (size,) * rank).astype(dtype) for rank in (2, 1, 2)]
    tensors = [backend.tensor(host) for host in hosts]
    function = transform(
        lambda a, v: Program(InRawt(), size).block(seed, [a, tensors[2]], [v], [], 0)
    )
    for _ in range(2):
        expected = Program(InPython(), size).block(seed, hosts[::2], [hosts[1]], [], 0)
        results = function(*tensors[:2])
        # The writes show which results share memory, with each other and with the inputs.
        for values in (expected, results):
            for place, x in enumerate(values):
                x[1] = place + 20
        for got, wanted in zip([*results, *tensors], [*expected, *hosts]):
            np.testing.assert_array_equal(got.to_numpy(), wanted, f"seed {seed}", strict=True)


SEEDS = {"numpy": 150, "torch": 40, "strict": 10}


@pytest.mark.parametrize("transform", [rawt.jit, rawt.fuse], ids=["jit", "fuse"])
def test_small_tensors(backend, transform, thorough):
    first = 0 if transform is rawt.jit else 10**6
    for seed in range(SEEDS.get(backend.label, 5) * (20 if thorough else 1)):
        check(backend, transform, first + seed, 4)


@pytest.mark.rawt_backends("numpy", "torch")
def test_tensors_that_are_run_in_blocks(backend, thorough, monkeypatch):
    monkeypatch.setattr(type(rawt.zeros(0)._spec.scheduler), "cached_elements", lambda *_: 7)
    monkeypatch.setattr(fusing, "_LONE_BYTES", 0)
    for seed in range((40 if backend.name == "numpy" else 8) * (10 if thorough else 1)):
        check(backend, rawt.jit, 2 * 10**6 + seed, 9)


@pytest.mark.rawt_backends("numpy", "torch")
@pytest.mark.parametrize("size", [4, 19, 150])
def test_machine_code(backend, size, machine_code, thorough):
    """Arrays of these sizes lie in registers, in one tile, and in several."""
    for seed in range((25 if backend.name == "numpy" else 4) * (20 if thorough else 1)):
        check(backend, rawt.jit, size * 10**6 + seed, size)
    assert machine_code


@pytest.mark.rawt_backends("dask")
def test_carries_that_are_persisted(backend, thorough):
    with dask.config.set({"array.chunk-size": "400B"}):
        for seed in range(30 if thorough else 2):
            check(backend, rawt.jit, 3 * 10**6 + seed, 4)


class Module(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = lambda a, v: function(a[1], v[1])


def under_pytorch(way, function, given):
    """The function of the second member of a batch."""
    if way == "vmap":
        return torch.vmap(function)(*given)[1]
    if way == "export":
        return torch.export.export(Module(function), tuple(given)).module()(*given)
    torch.compiler.reset()
    node = torch.compiler.allow_in_graph(lambda a, v: function(a[1], v[1]))
    return torch.compile(lambda a, v: node(a, v), backend=way, fullgraph=True)(*given)


@pytest.mark.rawt_backends("torch")
@pytest.mark.thorough(way="inductor")
@pytest.mark.parametrize("is_tracked", [False, True])
@pytest.mark.parametrize("way", ["vmap", "export", "aot_eager", "inductor"])
@pytest.mark.usefixtures("fresh_compiler")
@pytest.mark.filterwarnings("ignore:.*torch.jit.script")  # which PyTorch itself uses
def test_under_pytorchs_transforms(backend, way, is_tracked, thorough):
    """The oracle for the gradient is a difference: these programs are piecewise linear."""
    library = InRawt()
    if way == "export" and is_tracked:
        library.while_loop = partial(rawt.while_loop, max_steps=3)
    for seed in range(20 if thorough else 2):
        rng = np.random.default_rng(seed)
        hosts = [9 * rng.random((2,) + (4,) * rank) for rank in (2, 1)]
        steps = [1e-7 * rng.random(x.shape) for x in hosts]

        def total(xp, a, v, seed=seed):
            results = Program(xp, 4).block(seed, [xp.copy(a)], [xp.copy(v)], [], 0)
            return sum((x * (place + 1)).sum() for place, x in enumerate(results))

        near = total(InPython(), *[x[1] for x in hosts])
        far = total(InPython(), *[(x + step)[1] for x, step in zip(hosts, steps)])
        given = [torch.tensor(x, requires_grad=is_tracked) for x in hosts]
        result = under_pytorch(way, rawt.jit(partial(total, library)), given)
        assert result.item() == pytest.approx(near), f"seed {seed}"
        if is_tracked:
            slopes = torch.autograd.grad(result, given, materialize_grads=True)
            change = sum((slope.numpy() * step).sum() for slope, step in zip(slopes, steps))
            assert change == pytest.approx(far - near, rel=1e-4, abs=1e-11), f"seed {seed}"
