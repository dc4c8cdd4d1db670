"""Programs under PyTorch's autograd, modes, transforms and compilers, against plain PyTorch."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import pytest
import torch
from torch.testing import assert_close

import rawt

pytestmark = [
    pytest.mark.rawt_backends("torch"),
    pytest.mark.filterwarnings("ignore:.*torch.jit.script"),  # which PyTorch itself uses
]


def sample(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


@rawt.portable
def network(xs, w):
    def step(h, x):
        h = (h @ w + x).tanh()
        return h, h.sum()

    h, ys = rawt.scan(step, rawt.zeros_like(xs[0]), xs, reverse=True)
    return h.sum() + (ys * rawt.arange(len(ys))).sum()


def plain_network(xs, w):
    h, total = torch.zeros_like(xs[0]), 0
    for i in reversed(range(len(xs))):
        h = (h @ w + xs[i]).tanh()
        total = total + h.sum() * i
    return h.sum() + total


@rawt.portable
def halving(xs, w):
    state = (0, xs * 40)
    steps, xs = rawt.while_loop(lambda s: s[1].max() > 1, lambda s: (s[0] + 1, s[1] / 2), state)
    return (xs @ w).sum() + steps


def plain_halving(xs, w):
    steps, xs = 0, xs * 40
    while xs.max() > 1:
        steps, xs = steps + 1, xs / 2
    return (xs @ w).sum() + steps


@rawt.portable
def filling(xs, w):
    def body(i, out):
        out[i] = (
            rawt.cond(xs[i, 0] > 0, lambda x: x[0].sqrt(), lambda x: w[1] @ x, xs[i]) + out[i - 1]
        )
        return out

    return rawt.fori_loop(1, len(xs), body, rawt.zeros(len(xs))).sum()


def plain_filling(xs, w):
    terms = [x[0].sqrt() if x[0] > 0 else w[1] @ x for x in xs[1:]]
    return torch.stack(terms).cumsum(0).sum()


PAIRS = pytest.mark.parametrize(
    ("ours", "plain"),
    [(network, plain_network), (halving, plain_halving), (filling, plain_filling)],
    ids=["scan", "while", "fori-cond"],
)


def with_gradients(function, seed=0):
    given = [sample(6, 3, seed=seed).requires_grad_(), sample(3, 3, seed=9).requires_grad_()]
    result = function(*given)
    return result, torch.autograd.grad(result, given)


@PAIRS
@pytest.mark.parametrize("transform", [rawt.portable, rawt.jit])
def test_backward_and_forward_mode(backend, transform, ours, plain):
    run, given = transform(ours), (sample(6, 3), sample(3, 3))
    assert_close(run(*given), plain(*given))
    assert_close(with_gradients(run), with_gradients(plain))
    assert_close(torch.func.jvp(run, given, given), torch.func.jvp(plain, given, given))


@PAIRS
def test_vmap_of_grad(backend, ours, plain):
    batch, w = sample(4, 6, 3) * torch.tensor([1, 0.01, 5, 1]).reshape(4, 1, 1), sample(3, 3)
    slopes, values = torch.vmap(torch.func.grad_and_value(rawt.jit(ours)), (0, None))(batch, w)
    for xs, slope, value in zip(batch, slopes, values, strict=True):
        assert_close((slope, value), torch.func.grad_and_value(plain)(xs, w))


class Module(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, xs, w):
        return self.function(xs, w)


@PAIRS
@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.filterwarnings("ignore:While compiling, we found certain side effects")
@pytest.mark.usefixtures("fresh_compiler")
def test_export_keeps_the_loop(backend, ours, plain, strict):
    sizes = []
    for length in (5, 40):
        given = sample(length, 3), sample(3, 3)
        program = torch.export.export(Module(rawt.jit(ours)), given, strict=strict)
        other = sample(length, 3, seed=1) * 3, given[1]
        assert_close(program.module()(*other), plain(*other), rtol=1e-4, atol=1e-4)
        sizes.append(len(program.graph.nodes))
    assert sizes[0] == sizes[1]


@PAIRS
@pytest.mark.parametrize(
    "compiler", ["aot_eager", pytest.param("inductor", marks=pytest.mark.thorough)]
)
@pytest.mark.usefixtures("fresh_compiler")
def test_compile_with_gradients(backend, ours, plain, compiler):
    run = torch.compile(rawt.jit(ours), fullgraph=True, backend=compiler)
    assert_close(with_gradients(run), with_gradients(plain))
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_close(with_gradients(run, 1), with_gradients(plain, 1))


@pytest.mark.parametrize("limit", [0.5, 9.0], ids=["no step", "three steps"])
@pytest.mark.usefixtures("fresh_compiler")
def test_a_compiled_while_loop_passes_gradients_to_what_it_reads(backend, limit):
    """The carry starts with no gradient. PyTorch's own op would then lose that of early steps."""

    def run(w, limit):
        state = rawt.ones((), like=w), rawt.asarray(2**60 + 1, like=w, dtype=rawt.int64)
        x, n = rawt.while_loop(lambda s: s[0] < limit, lambda s: (s[0] * w, s[1] + 1), state)
        return x * w, n

    w, steps = torch.tensor(2.5, requires_grad=True), 3 * (limit > 1)
    compiled = torch.compile(rawt.portable(run), fullgraph=True, backend="aot_eager")
    x, n = compiled(w, torch.tensor(limit))
    assert n.item() == 2**60 + 1 + steps
    assert torch.autograd.grad(x, w)[0].item() == (steps + 1) * 2.5**steps


class Pair(NamedTuple):
    total: Any
    count: Any


@dataclass
class State:
    pair: Pair
    extras: dict


@pytest.mark.usefixtures("fresh_compiler")
@pytest.mark.thorough
def test_compile_with_containers_numbers_and_writes_from_outside(backend):
    layer = torch.nn.Linear(3, 3, bias=False)

    def run(xs, rate):
        seen = rawt.zeros(3, like=xs)

        def step(state, x):
            seen.add_(x)
            total = state.pair.total * rate + x @ layer.weight
            ones = rawt.ones(total.shape)
            return State(Pair(total, state.pair.count + 1), {"ones": ones}), {"top": x.max()}

        state, ys = rawt.scan(step, State(Pair(0.0, 0), {"ones": 0.0}), xs)
        tops = rawt.associative_scan(rawt.maximum, ys["top"])
        doubled = rawt.native(torch.special.expit)(tops)
        return state.pair.total + state.extras["ones"], state.pair.count, doubled, seen.unwrap()

    compiled = torch.compile(run, fullgraph=True, backend="aot_eager")
    for length, rate in ((4, 0.5), (5, 0.25), (6, 0.75)):
        xs = sample(length, 3)
        total = rate ** torch.arange(length).flip(0) @ xs @ layer.weight + 1
        tops = xs.amax(1).cummax(0).values.sigmoid()
        assert_close(compiled(xs, rate), (total, torch.tensor(length), tops, xs.sum(0)))


@pytest.mark.usefixtures("fresh_compiler")
def test_a_compiled_loop_raises_rawts_errors(backend):
    grow = torch.compile(lambda x: rawt.fori_loop(0, 3, lambda _, x: x[1:], x), backend="aot_eager")
    with pytest.raises(rawt.ShapeError, match="fori_loop: carry is of shape"):
        grow(sample(5))
    read = rawt.portable(lambda x, picks: rawt.scan(lambda c, i: (c + x[i], None), 0.0, picks)[0])
    read = torch.compile(read, fullgraph=True, backend="aot_eager")
    assert read(torch.arange(3.0), torch.tensor([2, 2])).item() == 4
    with pytest.raises(IndexError, match="out of range"):
        read(torch.arange(3.0), torch.tensor([2, 3]))


@pytest.mark.parametrize("transform", [rawt.jit, rawt.fuse])
def test_no_grad_within_a_function(backend, transform):
    def run(x, w):
        doubled = x * 2
        with torch.no_grad():
            fixed, copy = x * 3, doubled.clone()
            w -= 0.5
        return (fixed * x + copy + w * w).sum()

    x, w = torch.tensor([1.0, 2.0], requires_grad=True), torch.ones(2, requires_grad=True)
    transform(run)(rawt.wrap(x), rawt.wrap(w, mutable=True)).unwrap().backward()
    assert (x.grad.tolist(), w.grad.tolist(), w.tolist()) == ([3, 6], [1, 1], [0.5, 0.5])
    assert w.is_leaf


def test_a_write_to_an_argument_keeps_its_gradient(backend):
    x = torch.tensor([1.0, 2.0], requires_grad=True)
    t = rawt.wrap(x) * 2
    rawt.jit(lambda t: t.multiply_(t).exp_())(t)
    t.sum().unwrap().backward()
    assert_close(x.grad, 8 * x * (4 * x * x).exp())


def test_a_record_follows_the_callers_modes(backend):
    run, x = rawt.jit(lambda x: (x @ x + 1, x.exp())), sample(3, 3).requires_grad_()
    with torch.inference_mode():
        assert not run(x)[0].requires_grad
    run(x)[0].sum().backward()
    with torch.autocast("cpu"):
        assert_close(run(x), (x @ x + 1, x.exp()))
    assert_close(run(x), (x @ x + 1, x.exp()))


def test_autocast_within_a_function(backend):
    def run(x):
        with torch.autocast("cpu"):
            narrow = x @ x
        return narrow, x @ x

    assert_close(rawt.jit(run)(sample(3, 3)), run(sample(3, 3)))


def test_a_layer_of_torchs_in_a_loop(backend):
    cell, xs = torch.nn.Linear(3, 3), sample(4, 3)
    run = rawt.jit(lambda xs: rawt.scan(lambda h, x: (torch.sin(cell(h) + x), None), xs[0], xs)[0])
    for _ in range(2):
        h = xs[0]
        for x in xs:
            h = torch.sin(cell(h) + x)
        slopes = [torch.autograd.grad(y.sum(), cell.weight) for y in (run(xs), h)]
        assert_close(*slopes)
        torch.nn.init.normal_(cell.weight)
    with pytest.raises(rawt.TraceError, match=r"relu_: .*rawt's"):
        rawt.jit(lambda x: torch.relu_(x + 1))(xs)


@pytest.mark.parametrize("transform", [rawt.jit, rawt.fuse])
@pytest.mark.parametrize(
    "step",
    [
        "w[0] = 5",
        "w[w > 2] = 5",
        "w[[0, 2]] = 5",
        "w[1:][0] = 5",
        "w[1:] *= 2",
        "u = w[:]",
        "u = w.reshape((3,))",
        "u = w.reshape((1, 3))",
    ],
)
def test_writes_and_views_under_no_grad_are_pytorchs(backend, transform, step):
    def run(x):
        names = {"w": x * 2, "u": x}
        with torch.no_grad():
            exec(step, names)
        return (names["w"] * names["w"] * names["u"].reshape((3,))).sum()

    x = torch.tensor([1.0, 2.0, 3.0], requires_grad=True)
    ours = transform(run)(rawt.wrap(x)).unwrap()
    assert_close(torch.autograd.grad(ours, x), torch.autograd.grad(run(x), x))
