"""Random numbers under a trace. test_random.py holds the streams to their recipe."""

import jax
import numpy as np
import pytest
import torch
import torch.utils.checkpoint
from support import assert_values

import rawt

P = rawt.portable
pytestmark = pytest.mark.usefixtures("fresh_compiler")


def compiled(function):
    return torch.compile(function, fullgraph=True, backend="aot_eager")


def exported(function):
    module = type("Drawing", (torch.nn.Module,), {"forward": staticmethod(function)})()
    return torch.export.export(module, (torch.tensor(1),)).module()


@pytest.fixture(
    params=[
        (jax.jit, jax.numpy.asarray),
        (compiled, torch.tensor),
        pytest.param((exported, torch.tensor), marks=pytest.mark.thorough),
    ],
    ids=["jit", "compile", "export"],
)
def tracer(request):
    return request.param


def draws(step):
    options = {"seed": 3, "step": step}
    return [
        rawt.random.uniform(3, 1, 2, **options),
        rawt.random.normal(3, **options),
        rawt.random.integers(3, -9, 99, **options),
        rawt.random.permutation(5, **options),
        rawt.random.Generator(4).normal(2, step=step),
    ]


def choices(step):
    options = {"seed": 3, "step": step}
    waits = rawt.random.exponential((3, 5), 2.0, **options)
    return [
        waits,
        rawt.random.bernoulli(5, waits[0].tanh(), **options),
        rawt.random.categorical(waits, **options),
        rawt.random.choice(5, 4, p=waits[0], **options),
        rawt.random.choice(5, 4, p=waits[0], replace=False, **options),
    ]


def shaped(step):
    options = {"seed": 3, "step": step}
    a = rawt.random.gamma(3, 0.8, 20.0, **options)
    return [
        a,
        rawt.random.beta(3, a, 0.5, **options),
        rawt.random.dirichlet(2, a, **options),
        rawt.random.truncated_normal(3, a, rawt.inf, **options),
        rawt.random.multivariate_normal(2, a, rawt.eye(3, like=a) + a * a[:, None] / 99, **options),
        rawt.random.poisson(3, a, **options),
        rawt.random.binomial(3, 70, a / (a + 9), **options),
    ]


@pytest.mark.thorough(tracer=(compiled, torch.tensor), draws=choices)
@pytest.mark.thorough(draws=shaped)
@pytest.mark.parametrize("draws", [draws, choices, shaped])
def test_a_traced_step_gives_the_stream_of_that_number(tracer, draws):
    trace, array = tracer
    traced = trace(P(draws))
    for step in (0, 7, 2**31 - 1):
        with torch.compiler.set_stance("fail_on_recompile" if step else "default"):
            results = traced(array(step))
        for result, expected in zip(results, draws(step), strict=True):
            assert_values(result, expected.to_numpy())


@pytest.mark.parametrize(
    ("mapped", "array"),
    [
        (rawt.vmap, rawt.asarray),
        pytest.param(lambda f: rawt.jit(rawt.vmap(f)), rawt.asarray, marks=pytest.mark.thorough),
        (lambda f: torch.vmap(P(f)), torch.tensor),
        pytest.param(lambda f: jax.jit(jax.vmap(P(f))), np.array, marks=pytest.mark.thorough),
    ],
)
def test_each_member_of_a_batch_rejects_on_its_own(mapped, array):
    for result, *expected in zip(mapped(shaped)(array([0, 1, 2])), *map(shaped, range(3))):
        assert_values(result, rawt.stack(expected).to_numpy())


@pytest.mark.thorough(on=("dask", "jax", "strict", "torch"))
def test_draws_by_rejection_in_a_program(backend):
    for result, expected in zip(rawt.jit(shaped)(rawt.asarray(5)), shaped(5), strict=True):
        assert_values(result, expected.to_numpy())


def test_a_step_that_is_a_changing_number_does_not_recompile():
    def noisy(x, step):
        return x + rawt.random.uniform(2, seed=0, step=step)

    for trace, zeros in [(compiled, torch.zeros(2)), (jax.jit, jax.numpy.zeros(2))]:
        traced = trace(P(noisy))
        for count, step in enumerate([2, 3, 9, 2**31 - 1]):
            with torch.compiler.set_stance("fail_on_recompile" if count > 1 else "default"):
                assert_values(traced(zeros, step), noisy(0, step).to_numpy())


@pytest.mark.parametrize(
    ("vmap", "arange"), [(jax.vmap, jax.numpy.arange), (torch.vmap, torch.arange)]
)
def test_steps_may_be_mapped(vmap, arange):
    for result, *expected in zip(vmap(P(draws))(arange(2)), draws(0), draws(1), strict=True):
        assert_values(result, rawt.stack(expected).to_numpy())


@pytest.mark.thorough
def test_parameters_may_be_traced(tracer):
    def program(n):
        return [
            rawt.random.uniform(3, -n, n, seed=0),
            rawt.random.normal(3, n, n, seed=0),
            rawt.random.integers(3, 0, n, seed=0),
        ]

    trace, array = tracer
    for result, expected in zip(trace(P(program))(array(50)), program(50), strict=True):
        assert_values(result, expected.to_numpy())


def test_parameters_get_gradients():
    total = P(
        lambda a, b: (
            rawt.random.normal(4, a, b, seed=0) + rawt.random.uniform(4, a, b, seed=0)
        ).sum()
    )
    normals, units = (
        draw(4, seed=0).sum().item() for draw in (rawt.random.normal, rawt.random.uniform)
    )
    for grad, array in [(jax.grad, jax.numpy.asarray), (torch.func.grad, torch.tensor)]:
        gradients = grad(total, (0, 1))(array(0.5), array(2.0))
        assert_values(np.array(gradients), [8 - units, normals + units])


def test_a_generator_from_outside_needs_a_step(tracer):
    (trace, array), generator = tracer, rawt.random.Generator(0)
    for step in (None, 3):
        with pytest.raises((ValueError, RuntimeError), match="pass step="):
            trace(P(lambda x, step=step: x + generator.normal(2, step=step)))(array(1))
    traced = trace(P(lambda x: generator.normal(2, step=x)))
    assert traced(array(1)).tolist() != traced(array(2)).tolist()


@pytest.mark.parametrize("step", [None, 3])
def test_a_generator_from_outside_advances_between_graphs(step):
    generator, twin = rawt.random.Generator(0), rawt.random.Generator(0)
    noisy = torch.compile(P(lambda x: x + generator.uniform(2, step=step)), backend="aot_eager")
    for _ in range(3):
        assert noisy(torch.zeros(2)).tolist() == twin.uniform(2, step=step).tolist()


def test_a_generator_that_is_seeded_inside_starts_anew_at_each_call(tracer):
    def program(x):
        generator = rawt.random.Generator(5)
        return x * generator.uniform(2) + generator.uniform(2)

    trace, array = tracer
    assert_values(trace(P(program))(array(1)), program(1).to_numpy())


def scanned(f):
    return lambda xs: jax.lax.scan(lambda carry, x: (carry, f(x)), 0, xs)


def mapped_gradient(f):
    return jax.vmap(jax.grad(f))


@pytest.mark.parametrize("transform", [jax.jit, jax.vmap, scanned, jax.checkpoint, mapped_gradient])
def test_a_draw_that_jax_would_repeat_raises(transform):
    generator = rawt.random.Generator(0)
    for draw in [
        lambda: rawt.random.uniform(()),
        lambda: generator.uniform(()),
        lambda: generator.uniform((), step=3),
        lambda: rawt.random.uniform((), step=3),
        lambda: generator.spawn(1)[0].uniform(()),
        lambda: rawt.random.Generator().uniform(()),
        lambda: rawt.random.uniform((), backend="numpy").item(),
    ]:
        with pytest.raises(ValueError, match=r"uniform: .* pass step="):
            transform(P(lambda x, draw=draw: x * draw()))(jax.numpy.ones(2))


def test_a_generator_must_be_seeded_inside_the_innermost_loop():
    def program(xs):
        generator = rawt.random.Generator(0)
        return scanned(P(lambda x: x + generator.uniform(())))(xs)

    with pytest.raises(ValueError, match="pass step="):
        jax.jit(program)(jax.numpy.ones(2))


@P
def noisy(x, seed=None, step=None):
    return x + rawt.random.uniform(3, seed=seed, step=step)


def test_pytorchs_seed_decides_an_unseeded_draw():
    def two_draws(seed):
        torch.manual_seed(seed)
        return [noisy(torch.zeros(())).tolist() for _ in range(2)]

    first, second = two_draws(1)
    assert two_draws(1) == [first, second] != two_draws(2)
    assert first != second


@pytest.mark.parametrize("trace", [compiled, pytest.param(exported, marks=pytest.mark.thorough)])
def test_pytorch_compiles_an_unseeded_draw(trace):
    traced = trace(lambda x: noisy(x))
    torch.manual_seed(0)
    expected = [noisy(torch.tensor(1)).tolist() for _ in range(2)]
    traced(torch.tensor(1))
    torch.manual_seed(0)
    assert [traced(torch.tensor(1)).tolist() for _ in range(2)] == expected


@pytest.mark.parametrize("step", [None, 2**40])
def test_vmap_treats_an_unseeded_draw_as_its_own(step):
    def rows(randomness, seed=None):
        return torch.vmap(lambda x: noisy(x, seed, step), randomness=randomness)(torch.zeros(4))

    assert len(rows("different").unique()) == 12
    assert len(rows("same").unique()) == 3
    with pytest.raises(RuntimeError, match="randomness"):
        rows("error")
    if step is None:
        assert len(rows("same", rawt.random.Generator(0)).unique()) == 3
        for randomness in ("error", "different"):
            with pytest.raises(ValueError, match="pass step="):
                rows(randomness, rawt.random.Generator(0))


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_a_checkpoint_recomputes_the_same_dropout_or_raises(use_reentrant):
    def result_and_gradient(mask):
        x = torch.ones(64, requires_grad=True)
        dropout = P(lambda x: x * mask())
        y = torch.utils.checkpoint.checkpoint(dropout, x, use_reentrant=use_reentrant)
        y.sum().backward()
        return y.tolist(), x.grad.tolist()

    for mask in [lambda: rawt.random.bernoulli(64), lambda: rawt.random.Generator(1).bernoulli(64)]:
        result, gradient = result_and_gradient(mask)
        assert result == gradient and 0 < sum(result) < 64
    generator = rawt.random.Generator(0)
    for mask in [
        lambda: generator.bernoulli(64),
        lambda: generator.bernoulli(64, step=1),
        torch.no_grad()(lambda: generator.bernoulli(64)),
        lambda: rawt.random.bernoulli(64, backend="numpy").to_backend("torch"),
    ]:
        with pytest.raises(ValueError, match="bernoulli: a checkpoint is recomputing"):
            result_and_gradient(mask)


def test_a_gradient_hook_may_use_a_generator():
    x = torch.zeros(3, requires_grad=True)
    generator = rawt.random.Generator(0)
    x.register_hook(lambda gradient: noisy(gradient, generator))
    x.sum().backward()
    assert_values(x.grad.numpy(), 1 + rawt.random.uniform(3, seed=0).to_numpy())


def test_a_draw_under_an_eager_transform_is_fresh_and_silent():
    loss = P(lambda x: (x * rawt.random.normal(2)).sum())
    for grad, x in [(jax.grad, jax.numpy.ones(2)), (torch.func.grad, torch.ones(2))]:
        assert grad(loss)(x).tolist() != grad(loss)(x).tolist()
