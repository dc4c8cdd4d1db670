"""Libraries that pass their arguments to NumPy's functions take a tensor as they take an array."""

import dask.array as da
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scipy.interpolate
import scipy.linalg
import scipy.optimize
import scipy.signal
import scipy.sparse
import scipy.stats
from sklearn import linear_model, metrics

pytestmark = pytest.mark.rawt_backends("numpy", "torch")

rng = np.random.default_rng(0)
ARRAYS = {
    "x": rng.normal(size=20),
    "t": np.cumsum(rng.random(20) + 0.1),
    "X": rng.normal(size=(20, 3)),
    "c": rng.integers(0, 2, 20),
}


def drawn(method, *args):
    figure, axes = plt.subplots(figsize=(2, 2), dpi=40)
    getattr(axes, method)(*args)
    figure.canvas.draw()
    pixels = np.array(figure.canvas.buffer_rgba())
    plt.close(figure)
    return pixels


MODULES = {"da": da, "pd": pd, "scipy": scipy, "np": np, "drawn": drawn}
MODULES |= {"linear_model": linear_model, "metrics": metrics}
EXPRESSIONS = """
drawn("bar", t, x)
drawn("errorbar", t, x, t / 9)
drawn("fill_between", t, x)
drawn("contourf", X)
drawn("boxplot", X)
drawn("hist", X)
pd.DataFrame({"x": x, "c": c}).groupby("c").mean()
pd.Series(np.arange(20.0)) + x
np.add(x, pd.Series(np.arange(20.0)))
scipy.linalg.circulant(x)
scipy.sparse.csr_array(np.eye(20)) @ x
scipy.stats.gaussian_kde(x)(t)
scipy.stats.gamma.cdf(t, 2)
scipy.signal.find_peaks(x)[0]
scipy.interpolate.interp1d(t, x)(t[:3] + 0.01)
scipy.optimize.curve_fit(lambda s, a, b: a * s + b, t, x)[0]
linear_model.Lasso(0.1).fit(X, x).predict(X)
metrics.roc_auc_score(c, x)
da.from_array(X, chunks=7).std(axis=0).compute()
da.nanmean(da.from_array(x, chunks=7)).compute()
np.polynomial.Polynomial.fit(t, x, 2).coef
np.ma.array(x, mask=c).mean()
""".strip().splitlines()


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_a_library_gives_what_it_gives_for_arrays(expression, backend):
    got = eval(expression, MODULES | {name: backend.tensor(x) for name, x in ARRAYS.items()})
    wanted = eval(expression, MODULES | ARRAYS)
    np.testing.assert_allclose(np.asarray(got), np.asarray(wanted), 1e-6, 1e-9, strict=True)
