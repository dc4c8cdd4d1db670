"""Random numbers under a trace. test_random.py holds the streams to their recipe."""

import jax
import numpy as np
import pytest
import torch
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
    params=[(jax.jit, jax.numpy.asarray), (compiled, torch.tensor), (exported, torch.tensor)],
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


@pytest.mark.parametrize("draws", [draws, choices])
def test_a_traced_step_gives_the_stream_of_that_number(tracer, draws):
    trace, array = tracer
    traced = trace(P(draws))
    for step in (0, 7, 2**31 - 1):
        with torch.compiler.set_stance("fail_on_recompile" if step else "default"):
            results = traced(array(step))
        for result, expected in zip(results, draws(step), strict=True):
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


@pytest.mark.parametrize("seed", [None, rawt.random.Generator(0)], ids=["none", "generator"])
def test_a_draw_that_would_repeat_warns(tracer, seed):
    trace, array = tracer
    with pytest.warns(UserWarning, match="normal: .* pass step="):
        trace(P(lambda x: x + rawt.random.normal(2, seed=seed)))(array(1))
    traced = trace(P(lambda x: rawt.random.normal(2, seed=seed, step=x)))
    assert traced(array(1)).tolist() != traced(array(2)).tolist()


def test_a_draw_under_an_eager_transform_is_fresh_and_silent():
    loss = P(lambda x: (x * rawt.random.normal(2)).sum())
    for grad, x in [(jax.grad, jax.numpy.ones(2)), (torch.func.grad, torch.ones(2))]:
        assert grad(loss)(x).tolist() != grad(loss)(x).tolist()
