"""Factorisations, the matrix exponential and distances, against SciPy's and PyTorch's."""

from functools import partial

import numpy as np
import scipy.linalg
import scipy.spatial.distance
import torch

import rawt

from ..harness import Race

MATRICES = [(1000, 1000), (100, 100, 100), (1000, 32, 32), (16_000, 8, 8)]
POINTS = [(1000, 1000, 3), (1000, 1000, 64), (100_000, 10, 16)]  # in each set, and coordinates


def _scipy_cdist(a, b, p):
    return scipy.spatial.distance.cdist(a, b, "minkowski", p=p).astype(a.dtype, copy=False)


PEERS = {
    "numpy": {
        "lu_factor": scipy.linalg.lu_factor,
        "lu_solve": lambda factors, b: scipy.linalg.lu_solve(factors, b),
        "cholesky_solve": lambda lower, b: scipy.linalg.cho_solve((lower, True), b),
        "expm": scipy.linalg.expm,
        "cdist": _scipy_cdist,
    },
    "torch": {
        "lu_factor": torch.linalg.lu_factor,
        "lu_solve": lambda factors, b: torch.linalg.lu_solve(*factors, b),
        "cholesky_solve": lambda lower, b: torch.cholesky_solve(b, lower),
        "expm": torch.linalg.matrix_exp,
        "cdist": torch.cdist,
    },
}


def _race(backend, name, label, ours, theirs, tolerance=1e-3, **options):
    function = rawt.cdist if name == "cdist" else getattr(rawt.linalg, name)
    calls = partial(function, *ours, **options), partial(PEERS[backend][name], *theirs, **options)
    return Race(f"{name}, {label}", "SciPy" if backend == "numpy" else "PyTorch", *calls, tolerance)


def races(backend):
    rng, bare = np.random.default_rng(0), np.asarray if backend == "numpy" else torch.from_numpy
    for dtype in ("float32", "float64"):
        for shape in MATRICES:
            size, race = shape[-1], partial(_race, backend)
            label = f"{' x '.join(map(str, shape))}, {dtype}"
            x = (rng.normal(size=shape) / size**0.5).astype(dtype)
            a, regular = bare(x), bare(x + 3 * np.eye(size, dtype=dtype)[::-1])
            lower = bare(np.linalg.cholesky(x @ x.mT + np.eye(size, dtype=dtype)))
            factors = rawt.linalg.lu_factor(regular), PEERS[backend]["lu_factor"](regular)
            yield race("lu_factor", label, [a], [a], None)  # pivots differ in dtype or origin
            yield race("expm", label, [a], [a])
            for sides in (1, size):
                b = bare(rng.normal(size=(*shape[:-1], sides)).astype(dtype))
                system = f"{label}, {sides} right side{'s' * (sides > 1)}"
                yield race("lu_solve", system, [factors[0], b], [factors[1], b])
                yield race("cholesky_solve", system, [lower, b], [lower, b])
        for rows, columns, size in POINTS:
            points = [bare(rng.normal(size=(n, size)).astype(dtype)) for n in (rows, columns)]
            for p in (2, 1, np.inf, 3):
                label = f"{rows} x {columns} pairs in {size} dimensions, p={p}, {dtype}"
                yield race("cdist", label, points, points, p=p)
