"""`solve_triangular` against SciPy, and `lstsq` against NumPy."""

import jax
import numpy as np
import pytest
import scipy.linalg
import torch
from support import assert_values

import rawt
from rawt.linalg import lstsq, solve_triangular

rng = np.random.default_rng(0)


def normal(*shape):
    return rng.normal(size=shape).astype(np.float32)


@pytest.mark.thorough(on="jax")
@pytest.mark.parametrize("upper", [False, True])
@pytest.mark.parametrize("size", [1, 5, 70])
def test_one_triangle_is_read(size, upper, backend, native_kernels):
    a, b = normal(2, 1, size, size) / size + np.eye(size, dtype=np.float32), normal(3, size, 2)
    expected = scipy.linalg.solve_triangular(a.astype(float), b, lower=not upper)
    a[..., *(np.tril_indices(size, -1) if upper else np.triu_indices(size, 1))] = np.nan
    a, b = backend.tensor(a), backend.tensor(b)
    assert_values(solve_triangular(a, b, upper=upper), expected)
    assert_values(solve_triangular(a, b[..., 0], upper=upper, vectors=True), expected[..., 0])
    assert_values(solve_triangular(a, b[0, :, 0], upper=upper), expected[:, :1, :, 0])


def test_rows_of_any_scale_are_not_pivoted(backend, native_kernels):
    a = backend.tensor([[1e-10, 0], [1e10, 1]], "float32")
    got = solve_triangular(a, backend.tensor([1e-30, 1], "float32"))
    np.testing.assert_allclose(got.to_numpy(), [1e-20, 1], rtol=1e-6)


def test_a_nan_spoils_only_the_unknowns_that_depend_on_it(backend, native_kernels):
    got = solve_triangular(
        rawt.tril(rawt.ones((4, 4))), backend.tensor([1, 3, np.nan, 0], "float32")
    )
    np.testing.assert_array_equal(got.to_numpy(), [1, 2, np.nan, np.nan])


@pytest.mark.parametrize("upper", [False, True])
@pytest.mark.parametrize("culprit", ["a", "b"])
def test_so_it_does_under_a_trace(culprit, upper, native_kernels):
    a, b = np.tril(np.ones((40, 40), np.float32)), np.ones((40, 2), np.float32)
    (a if culprit == "a" else b)[25, 0] = np.nan
    a, b = (a[::-1, ::-1].copy(), b[::-1].copy()) if upper else (a, b)
    expected = scipy.linalg.solve_triangular(a, b, lower=not upper, check_finite=False)
    solver = rawt.portable(lambda a, b: solve_triangular(a, b, upper=upper))
    np.testing.assert_array_equal(jax.jit(solver)(a, b), expected)
    mapped = torch.vmap(solver)(torch.tensor(a)[None], torch.tensor(b)[None])
    np.testing.assert_array_equal(mapped[0], expected)


def test_bad_systems(backend, native_kernels):
    with pytest.raises(rawt.LinAlgError, match=r"solve_triangular: .*zero on its diagonal"):
        solve_triangular(1 - rawt.eye(2), rawt.ones(2)).tolist()
    with pytest.raises(rawt.ShapeError, match=r"solve_triangular: .*not square"):
        solve_triangular(rawt.ones((2, 3)), rawt.ones(2))
    with pytest.raises(rawt.ShapeError, match=r"lstsq: .*\(4, 2\).*4 rows.*\(2,\)"):
        lstsq(rawt.ones((4, 2)), rawt.ones(2))
    with pytest.raises(rawt.LinAlgError, match=r"lstsq: .*NaN"):
        lstsq(rawt.full((4, 2), rawt.nan), rawt.ones(4)).solution.tolist()


def problems():
    tall = normal(30, 3)
    yield "tall", tall, None
    yield "wide", tall.T.copy(), None
    yield "a repeated column", tall[:, [0, 1, 0]], None
    yield "zeros", tall * 0, None
    yield "a cutoff", tall * np.float32([1, 1, 1e-3]), 1e-2
    yield "many rows, badly scaled", normal(20_000, 3) * np.float32([1, 1e4, 10]), None
    yield "an intercept beside large units", np.float32([[1, n * 1e6] for n in range(30)]), None
    yield "complex", tall + 1j * tall[::-1] ** 2, None


@pytest.mark.parametrize(
    ("a", "rcond"), [pytest.param(*rest, id=name) for name, *rest in problems()]
)
def test_lstsq_gives_numpys_four(a, rcond, backend, native_kernels):
    for b in (normal(len(a)), normal(len(a), 2)):
        solution, _, rank, values = np.linalg.lstsq(a, b.astype(float), rcond)
        fit = lstsq(backend.tensor(a), backend.tensor(b), rcond)
        assert_values(fit.solution, solution)
        assert_values(fit.singular_values, values)
        assert fit.rank.item() == rank
        residuals = (np.abs(b - a @ solution) ** 2).sum(0).reshape(-1)
        np.testing.assert_allclose(fit.residuals.to_numpy(), residuals, 1e-4, 1e-9)


def fits_that_need_more_digits():
    years, ones = np.arange(2000.0, 2005), np.ones(5)
    yield "an intercept and a year", [ones, years], years - 2000
    yield "the year twice", [ones, years, years], years - 2000
    yield "a parabola", [ones, years, years**2], (years - 2000) ** 2
    yield "huge", [ones * 2.0**80, years * 2.0**80], years - 2000
    yield "zeros", [ones * 0, ones * 0], years
    yield "wide", np.column_stack([ones, years]), normal(2)
    yield "complex", [ones, years * (1 + 1j), years * 2j], years - 2000
    years, groups = rng.integers(2000, 2020, 200), np.eye(40)[:, np.arange(200) % 40]
    yield "groups and an intercept", [years * 0 + 1, years, *groups, years * 2], years - 2000


@pytest.mark.parametrize(
    ("columns", "b"), [pytest.param(*rest, id=name) for name, *rest in fits_that_need_more_digits()]
)
def test_lstsq_keeps_its_rank_and_its_digits_without_float64(columns, b):
    a = np.column_stack(list(columns))
    a, b = (x.astype(np.complex64 if a.dtype.kind == "c" else np.float32) for x in (a, b))
    solution, _, rank, values = np.linalg.lstsq(a, b.astype(complex))
    fit = jax.jit(rawt.portable(lstsq))(a, b)
    assert fit.rank == rank
    np.testing.assert_allclose(fit.solution, solution, rtol=1e-3)
    np.testing.assert_allclose(fit.singular_values[:rank], values[:rank], rtol=1e-4)


def test_a_column_that_differs_only_by_rounding_adds_no_rank(backend):
    free = rng.normal(size=(50, 2))
    a, b = np.column_stack([free, free.sum(1)]), rng.normal(size=50)
    fit = lstsq(backend.tensor(a, "float32"), backend.tensor(b, "float32"))
    assert fit.rank.item() == 2
    assert_values(fit.solution, np.linalg.lstsq(a, b)[0])


def test_lstsq_of_nothing(backend):
    fit = lstsq(rawt.zeros((3, 0)), rawt.ones(3))
    assert [part.tolist() for part in fit] == [[], [3], 0, []]
    assert lstsq(rawt.zeros((0, 2)), rawt.zeros(0)).solution.tolist() == [0, 0]
    assert lstsq(rawt.eye(2), rawt.zeros((2, 0))).solution.shape == (2, 0)


@pytest.mark.parametrize("a", [np.eye(4, 2), np.eye(2, 4), np.ones((3, 2))], ids=str)
@pytest.mark.thorough
def test_lstsq_has_gradients_at_equal_singular_values(a):
    b = rng.normal(size=len(a))
    matrix = torch.tensor(a, requires_grad=True)
    (expected,) = torch.autograd.grad((matrix.pinverse() @ torch.tensor(b)).square().sum(), matrix)
    loss = rawt.portable(lambda a, b: lstsq(a, b).solution.square().sum())
    (got,) = torch.autograd.grad(loss(matrix, torch.tensor(b)), matrix)
    torch.testing.assert_close(got, expected)
    on_jax = jax.grad(loss)(*(jax.numpy.asarray(x, "float32") for x in (a, b)))
    np.testing.assert_allclose(on_jax, expected, atol=1e-5)


def test_lstsq_has_second_derivatives():
    inputs = [torch.tensor(rng.normal(size=shape), requires_grad=True) for shape in [(4, 2), 4]]
    assert torch.autograd.gradgradcheck(rawt.portable(lambda a, b: lstsq(a, b).solution), inputs)
