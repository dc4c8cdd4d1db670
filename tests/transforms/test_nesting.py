"""Writes, draws and numbers that a transform, or one inside another, could get wrong unseen."""

import jax
import numpy as np
import pytest
import torch
from torch.utils.checkpoint import checkpoint

import rawt

P = rawt.portable
pytestmark = [pytest.mark.rawt_backends("torch"), pytest.mark.usefixtures("fresh_compiler")]


def compiled(function, **options):
    return torch.compile(function, backend="aot_eager", **options)


def into_bare(x):
    bare = torch.zeros(2)
    bare += x
    return bare


def through(alias):
    def program(x):
        y = rawt.zeros(2)
        alias(y).add_(x)
        return y

    return program


def beside(alias):
    def program(x):
        y = rawt.zeros(2)
        other = alias(y)
        y[0] = x[0]
        return other

    return program


@pytest.mark.parametrize(
    "program",
    [
        into_bare,
        through(rawt.detach),
        through(lambda y: rawt.asarray(y.unwrap())),
        through(lambda y: rawt.wrap(y.unwrap(), mutable=True)),
        *map(beside, [rawt.real, rawt.wrap, rawt.RawTensor, rawt.detach, lambda y: y.unwrap()]),
    ],
)
@pytest.mark.parametrize("outer", [lambda f: f, compiled])
def test_a_mapped_write_that_an_alias_would_miss_raises(program, outer):
    assert P(program)(torch.ones(2))[0] == 1
    with pytest.raises(RuntimeError, match=r"vmap: .* write to a clone"):
        outer(torch.vmap(P(program)))(torch.ones(3, 2))


def with_generator(inner):
    def program(x):
        generator = rawt.random.Generator(0)
        return inner(P(lambda x: x * generator.uniform(())))(x)

    return program


def mapped(function):
    return torch.vmap(function, randomness="different")


def recomputed(function, use_reentrant=False):
    return lambda x: checkpoint(function, x, use_reentrant=use_reentrant)


@pytest.mark.parametrize("outer", [compiled, mapped, torch.vmap])
def test_a_generator_must_be_seeded_inside_the_innermost_map(outer):
    with pytest.raises(ValueError, match="pass step="):
        outer(with_generator(mapped))(torch.ones(2, 2))
    expected = np.full((2, 2), rawt.random.uniform((), seed=0).item())
    np.testing.assert_array_equal(outer(with_generator(lambda f: f))(torch.ones(2, 2)), expected)


@pytest.mark.filterwarnings("ignore:None of the inputs have requires_grad")  # the outer's doing
@pytest.mark.parametrize("outer", [compiled, recomputed, lambda f: recomputed(f, True)])
def test_a_generator_must_be_seeded_inside_the_innermost_checkpoint(outer):
    with pytest.raises(ValueError, match="a checkpoint is recomputing"):
        outer(with_generator(recomputed))(torch.ones(2, requires_grad=True)).sum().backward()


@pytest.mark.parametrize("reentrant", [False, True])
@pytest.mark.parametrize("seed", [None, 31])
def test_a_draw_is_recomputed_in_its_first_dtype(seed, reentrant):
    noisy = recomputed(P(lambda x: x * rawt.random.uniform(2, seed=seed)), reentrant)
    x, wide = torch.ones(2, requires_grad=True), rawt.config(default_float=rawt.float64)
    result = wide(noisy)(x)
    result.sum().backward()
    assert x.grad.tolist() == result.float().tolist()
    x.grad, result = None, noisy(x)
    wide(result.sum().backward)()
    assert x.grad.tolist() == result.tolist()


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpoint_recomputes_with_the_float_and_backend_of_its_caller(reentrant):
    def scaled(x):
        return (rawt.wrap(x) * rawt.asarray([0.1])).unwrap()

    nested = recomputed(recomputed(scaled, reentrant), False)
    x = torch.ones(1, dtype=torch.float64, requires_grad=True)
    P(lambda t: nested(t.unwrap()))(x).backward()
    assert x.grad.item() == 0.1
    assert (rawt.zeros(1).dtype, rawt.zeros(1).backend) == (rawt.float32, "numpy")


def test_a_checkpoint_passes_on_keywords_of_any_name():
    x = torch.ones(1, requires_grad=True)
    checkpoint(lambda x, earlier: x * earlier, x, earlier=x * 3, use_reentrant=False).backward()
    assert x.grad.item() == 6


def assigned(t, number):
    t = t.clone()
    t[0] = number
    return t


@pytest.mark.parametrize(
    "program",
    [
        lambda t, n: t + n,
        lambda t, n: rawt.where(t > 0, n, t) + 1,
        lambda t, n: rawt.full_like(t, n) + 1,
        lambda t, n: rawt.asarray(n, dtype=t.dtype) + t,
        lambda t, n: rawt.asarray([n, 1], dtype=t.dtype)[:1] + t,
        lambda t, n: assigned(t, n) + 1,
    ],
)
def test_a_traced_int_that_does_not_fit_raises(program):
    for traced, one in [
        (jax.jit(P(program)), np.uint8([1])),
        (compiled(P(program), dynamic=True), torch.ones(1, dtype=torch.uint8)),
    ]:
        assert [traced(one, n).tolist() for n in (2, 254)] == [[3], [255]]
        for number in (256, -2):
            with pytest.raises((OverflowError, RuntimeError, ValueError), match="does not fit"):
                traced(one, number).tolist()


def test_an_exported_linspace_may_have_one_element():
    spaced = P(lambda x: rawt.linspace(2, 3, x.shape[0]))
    module = type("Spaced", (torch.nn.Module,), {"forward": staticmethod(lambda x: spaced(x))})()
    sizes = [{0: torch.export.Dim("length")}]
    program = torch.export.export(module, (torch.ones(4),), dynamic_shapes=sizes).module()
    assert [program(torch.ones(n)).tolist() for n in (1, 3)] == [[2], [2, 2.5, 3]]
