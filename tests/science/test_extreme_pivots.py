"""Systems at the ends of a dtype's range are solved, or refused. Their solutions are exact."""

from contextlib import suppress

import numpy as np
import pytest
from support import values

import rawt
from rawt import linalg

pytestmark = [
    pytest.mark.parametrize("dtype", ["float32", "float64", "complex128"]),
    pytest.mark.thorough(dtype="complex128"),
]

# Of the least normal float and the greatest power of two.
MATRICES = {
    "subnormal": lambda least, top: np.array([[2, 1], [1, 3]]) * (least / 128),
    "cancelling": lambda least, top: (
        np.array([[32, 32, 32], [32, 34, 33], [32, 33, 40]]) * least / 8
    ),
    "one tiny row": lambda least, top: np.array([[2, 1], [least / 128, least / 32]]),
    "huge": lambda least, top: np.array([[1, 1], [-1, 1]]) * (1.5 * top),
}
SOLVERS = {
    "solve": linalg.solve,
    "jit": lambda a, b: rawt.jit(lambda a, b: linalg.solve(a, b))(a, b),
    "lu_solve": lambda a, b: linalg.lu_solve(linalg.lu_factor(a), b),
    "solve_triangular": linalg.solve_triangular,
}


def ends(dtype):
    return float(np.finfo(dtype).tiny), 2.0 ** (np.finfo(dtype).maxexp - 1)


def tensors(backend, dtype, *arrays):
    if not backend.supports(dtype):
        pytest.skip("the backend lacks the dtype")
    return [backend.tensor(x.astype(dtype)) for x in arrays]


def assert_right_or_refused(solver, function, dtype, backend):
    for name, make in MATRICES.items():
        a = make(*ends(dtype))
        a = np.tril(a) if solver == "solve_triangular" else a
        for x in np.full(len(a), 0.25), np.full((len(a), 2), 0.25):
            with suppress(rawt.LinAlgError):
                found = values(function(*tensors(backend, dtype, a, a @ x)))
                np.testing.assert_allclose(found, x, 1e-3, err_msg=name)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_solution_is_right_or_refused(solver, dtype, backend, native_kernels):
    assert_right_or_refused(solver, SOLVERS[solver], dtype, backend)


@pytest.mark.rawt_backends("numpy")
@pytest.mark.parametrize("solver", ["solve", "lu_solve", "solve_triangular"])
def test_so_it_is_in_machine_code(solver, dtype, backend, machine_code):
    assert_right_or_refused(solver, rawt.jit(lambda a, b: SOLVERS[solver](a, b)), dtype, backend)


def test_an_inverse_is_right_or_refused(dtype, backend):
    top = ends(dtype)[1]
    (a,) = tensors(backend, dtype, np.array([[1, 1.5 * top], [-1, 1.5 * top]]))
    with suppress(rawt.LinAlgError):
        np.testing.assert_allclose(values(linalg.inv(a))[0], [0.5, -0.5], 1e-6)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_system_just_within_the_range_is_solved(solver, dtype, backend, native_kernels):
    least, top = ends(dtype)
    for scale in least * 64, top / 16:
        a, x = np.array([[2, 0], [1, 3]]) * scale, np.array([[1.0, 2], [1, -1]])
        found = values(SOLVERS[solver](*tensors(backend, dtype, a, a @ x)))
        np.testing.assert_allclose(found, x, 1e-6)


@pytest.mark.rawt_backends("numpy", "torch", "dask")
def test_least_squares_with_a_subnormal_singular_value(dtype, backend, native_kernels):
    a, x = MATRICES["cancelling"](*ends(dtype)), np.full((3, 2), 0.25)
    found = linalg.lstsq(*tensors(backend, dtype, a, a @ x)).solution
    np.testing.assert_allclose(values(found), x, 1e-3)
