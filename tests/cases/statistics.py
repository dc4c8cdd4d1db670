"""Quantiles, the reductions that skip NaN, histograms and tables."""

import warnings

import numpy as np

from .table import Case, Data, fixed

X, CUBE = Data(3, 4), Data(2, 3, 4)
REAL = {"kinds": "biuf"}


def quietly(name):
    """NumPy warns of a lane that is all NaN, and cannot subtract bools."""

    def oracle(x, *args, **options):
        with warnings.catch_warnings(action="ignore"):
            return getattr(np, name)(x.astype(int) if x.dtype == bool else x, *args, **options)

    return oracle


def numpys(name, *args, **details):
    return Case(name, *args, oracle=quietly(name), **details)


def off_the_edges(x):
    """So that no rounding moves a value to another bin."""
    return np.round(x) + 0.25 * (x.dtype.kind == "f")


def histogram(x, *args, weights=None, **options):
    wide = None if weights is None else weights.astype(np.result_type(weights, int))
    return np.histogram(x.astype(float), *args, weights=wide, **options)


BINNED = Data(3, 4, then=off_the_edges)

CASES = [
    numpys("median", CUBE, gives="float", **REAL),
    numpys("median", CUBE, 1, keepdims=True, gives="float", **REAL),
    numpys("quantile", CUBE, [0.1, 0.5, 1], (0, 2), gives="float", **REAL),
    numpys("quantile", X, fixed([0.25, 0.625], "float32"), 1, gives="float", **REAL),
    numpys("quantile", X, 0.4, 0, method="higher", **REAL),
    numpys(
        "quantile", X, 0.4, 1, method="inverted_cdf", weights=fixed([1, 0, 2, 3], "int32"), **REAL
    ),
    numpys("nanmedian", CUBE, -1, gives="float", **REAL),
    numpys("nanquantile", CUBE, [0.3, 0.9], 0, keepdims=True, gives="float", **REAL),
    numpys("nansum", CUBE, (0, 2), gives="sum"),
    numpys("nansum", Data(0, 2), gives="sum"),
    numpys("nanmean", CUBE, 1, gives="float"),
    numpys("nanvar", CUBE, 2, ddof=1, gives="realfloat"),
    numpys("nanstd", CUBE, keepdims=True, gives="realfloat"),
    numpys("nanmax", CUBE, 0, **REAL),
    numpys("nanmin", CUBE, (1, 2), **REAL),
    *[
        case.with_traits("tame")
        for case in (
            Case("histogram", BINNED, 7, oracle=histogram, gives="int64 float", **REAL),
            Case(
                "histogram",
                BINNED,
                4,
                (-1.5, 2.5),
                weights=X,
                oracle=histogram,
                gives="sum float",
                **REAL,
            ),
            Case(
                "histogram",
                BINNED,
                [-4, 0.5, 1.5, 4],
                density=True,
                oracle=histogram,
                gives="float",
                **REAL,
            ),
        )
    ],
    Case("interp", X, fixed([-2, -1, 1, 4], "int8"), Data(4), gives="float", **REAL),
    Case("interp", X, [-2, 0.5], [1, 3], 7, -7, gives="float", **REAL),
]
