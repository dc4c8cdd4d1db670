"""Products, factorisations, norms and Fourier transforms."""

from functools import partial

import numpy as np
import scipy.linalg
import scipy.spatial.distance

from .table import Case, Data, fixed, traits

WIDE, SIGNAL = Data(2, 3, 4), Data(3, 6)


def regular(x):
    """Triangular with a large diagonal, rows reversed: invertible in every dtype, by pivoting."""
    return (np.triu(x, 1) + 4 * np.eye(x.shape[-1]))[..., ::-1, :]


def definite(x):
    return np.tril(x, -1) + np.tril(x, -1).conj().swapaxes(-1, -2) + np.diag([9, 12, 15])


def full_rank(x):
    return np.triu(x, 1) + np.eye(*x.shape[-2:]) * np.arange(4, 4 + 2 * x.shape[-1], 2)


def pivoted(x):
    """Every pivot is clearly the largest, and is not in its place."""
    return np.roll(x + np.eye(*x.shape[-2:]) * 20, 1, axis=-2)


REGULAR, DEFINITE = Data(2, 3, 3, then=regular), Data(2, 3, 3, then=definite)
RECTANGLE = Data(2, 3, 4, then=full_rank)
TRIANGLE = Data(3, 3, then=full_rank)


def magnitudes(results):
    """Factors are unique only up to signs and phases."""
    return [np.abs(result) for result in results]


def by_eigenvalue(results):
    order = np.argsort(results[0].real)
    return [np.abs(result[..., order]) for result in results]


def solve_vectors(a, b, vectors):
    return np.linalg.solve(a, b[..., None])[..., 0]


def solve_triangular(a, b, upper=False, vectors=False):
    triangle = np.triu(a) if upper else np.tril(a)
    return solve_vectors(triangle, b, True) if vectors else np.linalg.solve(triangle, b)


def lstsq(a, b):
    columns = b[:, None] if b.ndim == 1 else b
    solution = np.linalg.pinv(a) @ columns
    residuals = (np.abs(columns - a @ solution) ** 2).sum(-2)
    solution = solution[..., 0] if b.ndim == 1 else solution
    return solution, residuals, np.linalg.matrix_rank(a), np.linalg.svdvals(a)


def lu_factor(a):
    one = np.vectorize(
        partial(scipy.linalg.lu_factor, check_finite=False), signature="(m,n)->(m,n),(k)"
    )
    return one(a)


def lu_solve(factors, b, vectors=False):
    def one(lu, pivots, b):
        return scipy.linalg.lu_solve((lu, pivots), b, check_finite=False)

    side = "(n)" if vectors or b.ndim == 1 else "(n,k)"
    return np.vectorize(one, signature=f"(n,n),(n),{side}->{side}")(*factors, b)


def cholesky_solve(lower, b, vectors=False):
    lower = np.tril(lower)
    a = lower @ lower.conj().mT
    return solve_vectors(a, b, True) if vectors else np.linalg.solve(a, b)


def cdist(a, b, p=2):
    one = partial(scipy.spatial.distance.cdist, metric="minkowski", p=p)
    return np.vectorize(one, signature="(n,d),(m,d)->(n,m)")(a, b)


def heavy_diagonal(x):
    return x * (1 - np.eye(x.shape[-1])) + 4 * np.eye(x.shape[-1])


TRIANGLES = Data(2, 3, 3, then=heavy_diagonal)
PIVOTS = fixed([[2, 2, 2], [1, 1, 2]], "int32")
FIT = {"oracle": lstsq, "gives": "float realfloat int64 realfloat"}

CASES = [
    Case(
        "linalg.solve_triangular", TRIANGLES, Data(3, 4), oracle=solve_triangular, gives="float"
    ).with_traits("tame"),
    Case(
        "linalg.solve_triangular",
        TRIANGLES,
        Data(2, 3),
        upper=True,
        vectors=True,
        oracle=solve_triangular,
        gives="float",
    ).with_traits("tame"),
    Case("linalg.lstsq", Data(5, 3, then=full_rank), Data(5), **FIT).with_traits("tame"),
    Case("linalg.lstsq", Data(2, 5, 3, then=full_rank), Data(5, 4), **FIT).with_traits("tame"),
    *traits(
        "tame",
        Case("linalg.cholesky_solve", TRIANGLES, Data(3, 4), oracle=cholesky_solve, gives="float"),
        Case("linalg.lu_solve", (TRIANGLES, PIVOTS), Data(3, 4), oracle=lu_solve, gives="float"),
        Case("linalg.expm", Data(2, 3, 3, low=-1, high=1), oracle=scipy.linalg.expm, gives="float"),
    ),
    *traits(
        "tame partial",
        *[
            Case("linalg.lu_factor", a, oracle=lu_factor, kinds="iufc", gives="float int64")
            for a in (REGULAR, Data(2, 4, 3, then=pivoted))
        ],
    ),
    *[
        Case("cdist", WIDE, Data(5, 4), p=p, oracle=cdist, kinds="biuf", gives="float").with_traits(
            "finite"
        )
        for p in (2, 3, np.inf)
    ],
    Case("matmul", WIDE, Data(4, 2)),
    Case("matmul", Data(3, 4), Data(4, 2)),
    Case("matmul", Data(3), WIDE),
    Case("matmul", Data(3), Data(3)),
    Case("matmul", Data(2, 0), Data(0, 3)),
    Case("linalg.matmul", Data(2, 1, 3, 4), Data(3, 4, 2)),
    Case("tensordot", WIDE, Data(3, 4, 2)),
    Case("linalg.tensordot", WIDE, Data(4, 2), axes=([0, 2], [1, 0])),
    Case("vecdot", WIDE, Data(4)),
    Case("linalg.vecdot", WIDE, Data(3, 1), axis=-2),
    Case("linalg.outer", Data(2), Data(3)),
    Case("linalg.cross", WIDE, Data(3, 1), axis=-2, kinds="iufc"),
    Case("linalg.diagonal", WIDE, offset=1),
    Case("linalg.trace", WIDE, offset=-1, gives="sum"),
    *[
        Case("linalg.vector_norm", WIDE, axis=(0, 2), ord=order, gives="realfloat")
        for order in (2, 1, 0, 3, np.inf, -np.inf)
    ],
    *[
        Case(
            "linalg.matrix_norm", RECTANGLE, ord=order, keepdims=True, gives="realfloat"
        ).with_traits("tame")
        for order in ("fro", "nuc", 1, -2, np.inf)
    ],
    *traits(
        "tame partial",
        *[
            Case(f"linalg.{name}", *args, kinds="iufc", gives=gives, **details)
            for name, args, gives, details in [
                ("det", [REGULAR], "float", {}),
                ("det", [Data(0, 0)], "float", {}),
                ("slogdet", [REGULAR], "float realfloat", {}),
                ("inv", [REGULAR], "float", {}),
                ("solve", [REGULAR, Data(3, 2)], "float", {}),
                ("solve", [REGULAR, Data(3)], "float", {}),
                (
                    "solve",
                    [REGULAR, Data(2, 3)],
                    "float",
                    {"vectors": True, "oracle": solve_vectors},
                ),
                ("matrix_power", [Data(2, 2, low=0, high=1), 5], "same", {}),
                ("matrix_power", [REGULAR, 0], "same", {}),
                ("matrix_power", [REGULAR, -2], "float", {}),
                ("cholesky", [DEFINITE], "float", {}),
                ("cholesky", [DEFINITE], "float", {"upper": True}),
                ("qr", [RECTANGLE], "float", {"check": magnitudes}),
                ("qr", [REGULAR], "float", {"check": magnitudes, "mode": "complete"}),
                (
                    "svd",
                    [RECTANGLE],
                    "float realfloat float",
                    {"check": magnitudes, "full_matrices": False},
                ),
                ("svdvals", [RECTANGLE], "realfloat", {}),
                ("pinv", [RECTANGLE], "float", {}),
                ("eigh", [DEFINITE], "realfloat float", {"check": magnitudes}),
                ("eigvalsh", [DEFINITE], "realfloat", {}),
                ("eig", [TRIANGLE], "complex", {"check": by_eigenvalue}),
                ("eigvals", [TRIANGLE], "complex", {"check": by_eigenvalue}),
                (
                    "matrix_rank",
                    [Data(3, 4, then=lambda x: full_rank(x)[[0, 1, 0]])],
                    "int64",
                    {"oracle": np.linalg.matrix_rank},
                ),
            ]
        ],
    ),
    *traits(
        "finite",
        Case("fft.fft", SIGNAL, gives="complex"),
        Case("fft.ifft", SIGNAL, n=4, axis=0, norm="ortho", gives="complex").with_traits(
            "unbatched"
        ),
        Case("fft.rfft", SIGNAL, n=5, kinds="biuf", gives="complex"),
        Case("fft.irfft", SIGNAL, norm="forward", gives="fftreal"),
        Case("fft.hfft", SIGNAL, n=7, gives="fftreal"),
        Case("fft.ihfft", SIGNAL, kinds="biuf", gives="complex"),
        Case("fft.fftn", WIDE, gives="complex"),
        Case("fft.ifftn", WIDE, s=(3, 2), axes=(2, 0), gives="complex").with_traits("unbatched"),
        Case("fft.rfftn", WIDE, axes=(2, 1), kinds="biuf", gives="complex"),
        Case("fft.irfftn", WIDE, s=(4, 5), axes=(1, 2), gives="fftreal"),
    ),
    Case("fft.fftshift", SIGNAL),
    Case("fft.ifftshift", SIGNAL, axes=0),
]
