"""The standard's linear algebra extension. Leading axes are a batch of matrices."""

from rawt.ops.linalg.factorisations import (
    cholesky,
    det,
    eig,
    eigh,
    eigvals,
    eigvalsh,
    expm,
    inv,
    lu_factor,
    matrix_power,
    matrix_rank,
    pinv,
    qr,
    slogdet,
    svd,
    svdvals,
)
from rawt.ops.linalg.norms import diagonal, matrix_norm, trace, vector_norm
from rawt.ops.linalg.products import cross, matmul, outer, tensordot, vecdot
from rawt.ops.linalg.solvers import cholesky_solve, lstsq, lu_solve, solve, solve_triangular
from rawt.ops.manipulation.reshaping import matrix_transpose

__all__ = [
    "cholesky",
    "cholesky_solve",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "expm",
    "inv",
    "lstsq",
    "lu_factor",
    "lu_solve",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "solve_triangular",
    "svd",
    "svdvals",
    "tensordot",
    "trace",
    "vecdot",
    "vector_norm",
]
