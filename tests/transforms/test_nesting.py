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


@pytest.mark.parametrize("seed", [None, 31])
def test_a_draw_that_would_be_recomputed_in_another_dtype_raises(seed):
    noisy = P(lambda x: x * rawt.random.uniform(2, seed=seed))
    x, wide = torch.ones(2, requires_grad=True), rawt.config(default_float=rawt.float64)
    noisy(x)
    with pytest.raises(ValueError, match="in another dtype"):
        wide(recomputed(noisy))(x).sum().backward()
    result = recomputed(wide(noisy))(x)
    result.sum().backward()
    torch.testing.assert_close(x.grad, result.float())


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
