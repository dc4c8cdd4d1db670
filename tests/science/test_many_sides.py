"""One matrix with many right sides is factorised once and never copied."""

import jax.extend
import numpy as np
import pytest
import torch
from support import assert_values

import rawt
from rawt.linalg import lstsq, lu_factor, lu_solve, solve, solve_triangular
from rawt.ops.linalg.solvers import substituted

rng = np.random.default_rng(0)
SOLVERS = {
    "solve": solve,
    "solve_triangular": solve_triangular,
    "lu_solve": lambda a, b: lu_solve(lu_factor(a), b),
    "lstsq": lambda a, b: lstsq(a, b).solution,
}


def system(of_a, of_b):
    size = of_a[-1]
    a = np.tril(rng.normal(size=of_a)) / size + np.eye(size)
    return a.astype(np.float32), rng.normal(size=of_b).astype(np.float32)


@pytest.mark.parametrize("name", SOLVERS)
@pytest.mark.parametrize(
    ("of_a", "of_b"),
    [((4, 4), (2, 3, 4, 1)), ((2, 1, 4, 4), (5, 1, 3, 4, 2)), ((1, 1, 4, 4), (3, 4, 4))],
    ids=str,
)
def test_each_side_gets_its_own_solution(name, of_a, of_b, backend):
    a, b = system(of_a, of_b)
    found = SOLVERS[name](backend.tensor(a), backend.tensor(b))
    assert_values(found, np.linalg.solve(a.astype(float), b))


def largest_on_jax(function, a, b):
    def sizes(program):
        for step in program.eqns:
            yield from (result.aval.size for result in step.outvars)
        for inner in jax.extend.core.subjaxprs(program):
            yield from sizes(inner)

    return 4 * max(sizes(jax.make_jaxpr(function)(a, b).jaxpr))


def largest_on_torch(function, a, b):
    with torch.profiler.profile(profile_memory=True, acc_events=True) as profile:
        function(a, b)
    return max(event.self_cpu_memory_usage for event in profile.events())


@pytest.mark.rawt_backends("torch", "jax")
@pytest.mark.parametrize("name", SOLVERS)
def test_the_matrix_is_not_copied_for_each_side(name, backend, native_kernels):
    a, b = system((100, 100), (500, 100, 1))
    measure = largest_on_jax if backend.name == "jax" else largest_on_torch
    largest = measure(rawt.portable(SOLVERS[name]), backend.array(a), backend.array(b))
    assert b.nbytes <= largest <= 4 * b.nbytes


@pytest.mark.rawt_backends("numpy")
def test_the_matrix_is_factorised_once(backend, monkeypatch):
    a, b = system((20, 20), (500, 20))
    linalg, matrices = rawt.wrap(a)._spec.xp.linalg, []

    def counting(a, b):
        matrices.append(np.prod(np.broadcast_shapes(a.shape[:-2], b.shape[:-2])))
        return np.linalg.solve(a, b)

    monkeypatch.setattr(linalg, "solve", counting)
    assert_values(solve(a, b, vectors=True), np.linalg.solve(a, b.T).T)
    assert matrices == [1]


@pytest.mark.rawt_backends("numpy")
def test_a_triangle_gets_all_its_sides_at_once(backend, monkeypatch):
    a, b = system((20, 20), (500, 20))
    kernels, shapes = rawt.wrap(a)._spec.kernels, []
    monkeypatch.setitem(kernels, substituted, lambda _, a, b, upper: shapes.append(b.shape))
    assert_values(solve_triangular(a, b, vectors=True), np.linalg.solve(a, b.T).T)
    assert shapes == [(20, 500)]
