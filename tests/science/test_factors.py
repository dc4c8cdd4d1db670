"""LU factors, solutions from factors, and the matrix exponential, against SciPy and mpmath."""

import jax
import jax.scipy.linalg
import mpmath
import numpy as np
import pytest
import scipy.linalg
import torch
from cases import linear_algebra as oracles
from support import values

import rawt
from rawt._backends.numpy.kernels import solvers
from rawt.linalg import cholesky_solve, expm, lu_factor, lu_solve, solve_triangular

DTYPES = ["float32", "float64", "complex64", "complex128"]
only_numpy = pytest.mark.rawt_backends("numpy")


def normal(shape, dtype="float64", seed=0):
    real, imaginary = np.random.default_rng(seed).normal(size=(2, *shape))
    return (real + 1j * imaginary if "complex" in dtype else real).astype(dtype)


def assert_near(found, expected, units, scale=None):
    found = values(found)
    scale = np.abs(expected).max() if scale is None else scale
    assert found.shape == np.shape(expected)
    assert (np.abs(found - expected) <= units * np.finfo(found.dtype).eps * scale).all()


@pytest.fixture(params=[True, False], ids=["lapack", "no-scipy"])
def with_scipy_or_not(request, monkeypatch):
    monkeypatch.setattr(solvers, "_HAS_SCIPY", request.param)


@only_numpy
@pytest.mark.usefixtures("with_scipy_or_not")
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize(
    "shape", [(1, 1), (150, 150), (90, 37), (5, 70), (2, 3, 41, 41), (300, 7, 7)], ids=str
)
def test_factors_and_solutions_are_scipys(shape, dtype, backend):
    a = normal(shape, dtype)
    (lu, pivots), (wanted, order) = lu_factor(a), oracles.lu_factor(a)
    np.testing.assert_array_equal(values(pivots), order)
    assert_near(lu, wanted, 50 * max(shape[-2:]))
    if shape[-1] == shape[-2]:
        for sides, factors in [(1, (lu, pivots)), (40, (wanted.copy("C"), order))]:
            b = normal((*shape[:-1], sides), dtype, 1)
            x = values(lu_solve(factors, b))
            assert_near(a @ x, b, 20, np.abs(a) @ np.abs(x) + np.abs(x).max(-2, keepdims=True))


@only_numpy
@pytest.mark.usefixtures("with_scipy_or_not")
@pytest.mark.parametrize("layout", "CF")
@pytest.mark.parametrize("sides", [2, 40])
@pytest.mark.parametrize("shape", [(70, 70), (3, 40, 40), (200, 5, 5)], ids=str)
def test_one_triangle_is_read(shape, sides, layout, backend):
    a, b = normal(shape, "complex128"), normal((shape[-1], sides), "complex128", 1)
    lower = np.linalg.cholesky(a @ a.conj().mT + np.eye(shape[-1]))
    given = np.where(np.tri(shape[-1]), lower, np.nan).copy(layout)
    assert_near(cholesky_solve(given, b), oracles.cholesky_solve(lower, b), 1e4)
    assert_near(solve_triangular(given.mT, b, upper=True), np.linalg.solve(lower.mT, b), 1e4)


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.thorough(on=("dask", "jax"), dtype="complex64")
def test_badly_scaled_systems(dtype, backend, native_kernels):
    rows, columns = 2.0 ** np.random.default_rng(0).integers(-25, 25, (2, 6))
    plain = normal((6, 6), dtype) / 4 + np.eye(6) * 2
    a, x = (rows[:, None] * plain * columns).astype(dtype), normal((6,), dtype, 1) / columns
    factors, (wanted, order) = lu_factor(backend.tensor(a)), scipy.linalg.lu_factor(a)
    assert factors.pivots.tolist() == order.tolist()
    assert_near(factors.LU, wanted, 1000, np.abs(wanted))
    assert_near(lu_solve(factors, backend.tensor((a @ x).astype(dtype))), x, 1000, 1 / columns)
    lower = (rows[:, None] * np.tril(plain)).astype(dtype)
    x = x * columns / rows
    b = (lower @ (lower.conj().T @ x)).astype(dtype)
    assert_near(cholesky_solve(backend.tensor(lower), backend.tensor(b)), x, 20, 1 / rows)


@only_numpy
def test_a_subnormal_pivot_is_divided_by(backend):
    lu = values(lu_factor(np.array([[1, 2], [4, 3]]) * 2.0**-1040).LU)
    assert lu[1].tolist() == [0.25, 1.25 * 2.0**-1040]


def test_a_singular_matrix_has_factors_and_no_solution(backend, native_kernels):
    a = np.array([[0, 1, 2], [0, 2, 4], [0, 4, 1]], "f4")
    factors, (wanted, order, _) = lu_factor(backend.tensor(a)), scipy.linalg.lapack.sgetrf(a)
    assert (factors.LU.tolist(), factors.pivots.tolist()) == (wanted.tolist(), order.tolist())
    with pytest.raises(rawt.LinAlgError, match=r"lu_solve: .* is singular"):
        lu_solve(factors, backend.tensor(a)).tolist()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        ("lu_factor(a * np.nan).LU", rawt.LinAlgError, "inf or NaN"),
        ("lu_solve(a, a)", ValueError, "factors is no pair"),
        ("lu_solve((a, a[0]), a)", rawt.DTypeError, "pivots"),
        ("lu_solve((a, [0]), a)", rawt.ShapeError, "needs pivots of shape"),
        ("lu_solve((a, [2, 2]), a)", IndexError, "a pivot is not from 0 to 1"),
        ("lu_solve((a, [-1, 1]), a)", IndexError, "a pivot is not from 0 to 1"),
        ("lu_solve((a, [0, 1]), a[:1])", rawt.ShapeError, "a right side with 2 rows"),
        ("cholesky_solve(a - 1, a)", rawt.LinAlgError, "zero on its diagonal"),
        ("expm(a[:1])", rawt.ShapeError, "not square"),
        ("expm(a * -1e30)", rawt.LinAlgError, "more than 64 squarings"),
    ],
)
def test_bad_input_is_refused(call, error, message, backend):
    with pytest.raises(error, match=f"{call.partition('(')[0]}: .*{message}"):
        eval(call, globals() | {"a": backend.tensor(np.eye(2, dtype="f4"))}).tolist()


def test_nothing_gives_nothing(backend):
    for shape in [(0, 3, 3), (2, 0, 0)]:
        a = backend.tensor(np.ones(shape, "f4"))
        factors = lu_factor(a)
        assert factors.pivots.shape == shape[:-1]
        results = factors.LU, lu_solve(factors, a), cholesky_solve(a, a), expm(a)
        assert [values(x).shape for x in results] == [shape] * 4


UNITS = np.array([1e-12, 1, 1e12])
HARD = {
    "a huge corner": [[1, 1e15, 0], [0, -1, 0], [0, 0, 1e-3]],
    "a decay chain": [[-1e9, 0, 0], [1e9, -1, 0], [0, 1, -1e-6]],
    "a stiff Markov chain": [[-1e7, 1e7, 0], [0, -2, 2], [0, 1, -1]],
    "other units": UNITS[:, None] * normal((3, 3)) / UNITS,
    "tiny": normal((3, 3)) * 1e-20,
    "nearly gone": np.abs(normal((3, 3))) - 30 * np.eye(3),
    "nilpotent": [[0, 1e15, 0], [0, 0, 1e15], [0, 0, 0]],
    "zero": np.zeros((3, 3)),
}


def true_exponential(a):
    with mpmath.workdps(120):
        return np.array(mpmath.expm(mpmath.matrix(a.tolist())).tolist(), complex)


@pytest.mark.parametrize("dtype", DTYPES[:3])
@pytest.mark.thorough(on=("dask", "strict"), dtype="complex64")
@pytest.mark.thorough(on="jax", native_kernels=False)
@pytest.mark.quick(on="jax", native_kernels=True, dtype="float32")
def test_each_element_of_a_badly_scaled_exponential_is_right(dtype, backend, native_kernels):
    if not backend.supports(dtype):
        pytest.skip(f"no {dtype}")
    a = np.array(list(HARD.values()), dtype)
    for name, one, found in zip(HARD, a, values(expm(backend.tensor(a)))):
        wanted = true_exponential(one)
        room = 100 * np.finfo(dtype).eps * np.abs(wanted) + np.finfo(dtype).tiny
        assert (np.abs(found - wanted) <= room).all(), name


@pytest.mark.rawt_backends("numpy", "torch")
@pytest.mark.parametrize("dtype", DTYPES)
def test_exponentials_of_all_sizes_are_scipys(dtype, backend):
    scales = np.geomspace(1e-3, 4, 700)[:, None, None]
    for a in (normal((700, 10, 10), dtype) * scales, normal((90, 90), dtype) / 4):
        wanted = scipy.linalg.expm(a)
        peaks = np.abs(wanted).max((-2, -1), keepdims=True)
        units = 100 if dtype in ("float32", "complex64") else 5000  # SciPy's own error counts too
        assert_near(expm(backend.tensor(a.astype(dtype))), wanted, units, peaks)


def test_inf_and_nan_spoil_only_their_own_exponential(backend):
    a = np.zeros((4, 2, 2), "f4")
    a[:, 0, 0] = np.nan, np.inf, -np.inf, 5
    found = values(expm(backend.tensor(a)))
    assert np.isnan(found[:3]).all()
    assert_near(found[3], np.diag([np.exp(5), 1]), 8)


FUNCTIONS = {
    "lu_factor": lambda linalg, a: linalg.lu_factor(a)[0],
    "lu_factor of a wide matrix": lambda linalg, a: linalg.lu_factor(a[:2])[0],
    "lu_solve": lambda linalg, a: linalg.lu_solve(linalg.lu_factor(a), a.T),
    "expm": lambda linalg, a: linalg.expm(3 * a),
}


@only_numpy
@pytest.mark.parametrize("name", FUNCTIONS)
def test_complex_gradients_are_jaxs(name, backend):
    a = normal((4, 4), "complex128")

    def loss(linalg):
        return lambda a: (abs(FUNCTIONS[name](linalg, a) + 1j) ** 2).sum()

    with jax.enable_x64():
        wanted = np.conj(jax.jit(jax.grad(loss(jax.scipy.linalg)))(a))
    assert_near(rawt.grad(loss(rawt.linalg))(a), wanted, 1e4)


@pytest.mark.rawt_backends("numpy", "torch", "jax")
def test_the_gradient_of_a_stiff_exponential(backend):
    a, weights = np.array(HARD["a decay chain"], "f4"), np.abs(normal((3, 3), "float32"))
    wanted = true_exponential(np.block([[a.T, weights], [0 * a, a.T]]))[:3, 3:].real
    loss = rawt.portable(lambda a: (expm(a) * weights).sum())
    own = {"numpy": rawt.grad, "torch": torch.func.grad, "jax": jax.grad}[backend.name]
    assert_near(rawt.wrap(own(loss)(backend.array(a))), wanted, 100, wanted)


@only_numpy
@pytest.mark.parametrize("name", [*FUNCTIONS, "cdist"])
def test_a_program_does_not_grow_with_the_matrix(name, backend):
    function = FUNCTIONS.get(name, lambda _, a: a.cdist(a))

    def steps(size):
        """JAX's, with no kernel of its own, and so those of the definitions."""
        traced = rawt.portable(lambda a: function(rawt.linalg, a))
        with rawt.config(native_kernels=False):
            return len(jax.make_jaxpr(traced)(np.eye(size, dtype="f4")).eqns)

    def lines(size):
        slope = rawt.jit(rawt.grad(lambda a: function(rawt.linalg, a).sum()))
        return str(slope.program(np.eye(size))).count("\n")

    assert lines(100) == lines(200)
    if name != "lu_solve":  # whose substitution goes by halves
        assert steps(100) == steps(200)


@only_numpy
def test_small_matrices_in_a_loop_become_machine_code(backend, machine_code):
    a, b = normal((5, 3, 3)), normal((3,), seed=1)

    def step(x, a):
        return lu_solve(lu_factor(a), expm(a) @ x), None

    wanted = b
    for one in a:
        wanted = np.linalg.solve(one, scipy.linalg.expm(one) @ wanted)
    assert_near(rawt.jit(lambda a, b: rawt.scan(step, b, a)[0])(a, b), wanted, 1000)
