"""A DataArray over a RawTensor gives what one over a NumPy array gives."""

import numpy as np
import pytest
import xarray as xr

import rawt

pytestmark = pytest.mark.rawt_backends("numpy", "torch")

rng = np.random.default_rng(0)
HOLED, WEIGHTS, WHOLE = rng.normal(size=(6, 4)), rng.random(6), rng.integers(0, 9, (6, 4))
HOLED[1, 2] = HOLED[4, 0] = np.nan
TIMES = {"t": [3.0, 1, 2, 6, 5, 4]}
COORDINATES = TIMES | {"group": ("t", list("abacbc")), "c": [10, 20, 30, 40]}
REDUCTIONS = "sum mean std var min max median".split()

STAY_TENSORS = [
    *(f"{data}.{name}({axis})" for data in "an" for name in REDUCTIONS for axis in ("", "'t'")),
    *(f"a.groupby('group').{name}()" for name in REDUCTIONS),
    *"""a * 2 + a
    a - a.mean("t")
    np.exp(a) * w
    a.std("t", ddof=1)
    a.std("t", skipna=False)
    a.sum("t", min_count=6)
    a.quantile([0.1, 0.5], "t")
    a.quantile(0.3, "t", method="hazen")
    a.groupby("group") - a.groupby("group").mean()
    a.groupby_bins("t", [0, 3, 7, 9]).mean()
    a.isel(t=[0, 2], c=[3, 1])
    a.sel(t=[1.0, 2.0])
    a.sortby("t")
    a.sortby(w)
    a.dropna("t")
    a.drop_vars("group").coarsen(t=4, boundary="pad").mean()
    a.drop_vars("group").coarsen(t=2).std()
    a.rolling(t=3, min_periods=1).mean()
    n.rolling(t=2, c=3, center=True).max()
    a.rolling(t=2).construct("window")
    a.fillna(0).differentiate("c")
    n.isin([1, 2])
    np.mean(a)
    np.any(n > 7)
    a * np.arange(4)
    a.fillna(0)
    a.mean("t", dtype="f8").round(2).astype("f8")
    a.mean("t").shift(c=1)
    n.pad(t=1)
    a.where(a > 0)
    n.where(n > 2)
    a.reindex(t=[1.0, 9.0])
    a.weighted(w).mean("t")
    a.weighted(w).mean()
    a.weighted(w > 0.3).mean("t")
    a.weighted(w).std("t")
    xr.corr(a, a * a, "t")""".split("\n    "),
]
LEAVE_FOR_NUMPY = [
    *(f"a.chunk(t=2).{name}({axis})" for name in REDUCTIONS[:-1] for axis in ("", "'t'")),
    "n.chunk(t=2).std('t')",
    "a.chunk(t=2).weighted(w).mean('t')",
    "a.polyfit('t', 1).polyfit_coefficients",
    "a.fillna(0).polyfit('t', 2, full=True).polyfit_residuals",
    "a.interp(t=[1.5, 2.5])",
    "a.interp(t=[1.5], c=[15, 25])",
]


def evaluated(expression, place):
    names = {
        "a": xr.DataArray(place(HOLED), COORDINATES, ("t", "c")),
        "n": xr.DataArray(place(WHOLE), COORDINATES, ("t", "c")),
        "w": xr.DataArray(place(WEIGHTS), TIMES, "t"),
    }
    return eval(expression, names | {"np": np, "xr": xr}).compute()


@pytest.mark.parametrize("expression", STAY_TENSORS + LEAVE_FOR_NUMPY)
def test_expression(expression, backend):
    with rawt.config(default_float="float64", backend="numpy"):
        got = evaluated(expression, lambda host: rawt.wrap(backend.array(host)))
    if expression in STAY_TENSORS:
        assert (type(got.data), got.data.backend) == (rawt.RawTensor, backend.name)
    xr.testing.assert_allclose(got.as_numpy(), evaluated(expression, np.copy), rtol=1e-12)


def test_the_mean_of_chunks_skips_nan(backend):
    data = xr.DataArray(backend.tensor([1, np.nan, 3, 5]))
    assert float(data.chunk(2).mean()) == 3


@pytest.mark.rawt_backends("numpy", "torch", "jax", "dask")
@pytest.mark.parametrize(
    "key",
    [
        ([0, 1], [1, 2]),
        (0, slice(None), [3, 0, 1]),
        ([True, False], slice(None, None, -1), [-1, 2]),
        ([1], 2, [0, 2]),
        (slice(None), [2, 0]),
    ],
    ids=str,
)
def test_assignment_indexes_each_axis_by_itself(key, backend):
    host = np.zeros((2, 3, 4), "f4")
    data, expected = xr.DataArray(backend.tensor(host)), xr.DataArray(host.copy())
    values = np.arange(1, expected[key].size + 1, dtype="f4").reshape(expected[key].shape)
    data[key], expected[key] = backend.tensor(values), values
    assert data.data.tolist() == expected.data.tolist()
