"""Other people's libraries take a RawTensor, return one, and give what they give for NumPy."""

from importlib import import_module

import array_api_extra
import einops.array_api
import matplotlib.pyplot as plt
import numpy as np
import pytest
import sklearn
from cases.table import map_leaves
from scipy.spatial.transform import Rotation

import rawt

pytestmark = pytest.mark.rawt_backends("numpy", "torch")

MODULES = {
    "scipy": "cluster differentiate fft integrate interpolate ndimage signal special stats",
    "sklearn": """decomposition discriminant_analysis linear_model metrics mixture model_selection
        naive_bayes pipeline preprocessing metrics.pairwise""",
}
NAMES = {
    name.split(".")[-1]: import_module(f"{package}.{name}")
    for package, names in MODULES.items()
    for name in names.split()
} | {"einops": einops.array_api, "xpx": array_api_extra, "Rotation": Rotation}

rng = np.random.default_rng(0)
DATA = {
    "x": rng.normal(size=(40, 4)),
    "v": rng.normal(size=40),
    "p": rng.uniform(0.1, 0.9, 40),
    "y": rng.integers(0, 3, 40),
    "z": rng.integers(0, 3, 40),
}

SCIPY = """
special.softmax(x, axis=1)
special.log_softmax(x)
special.logsumexp(x, axis=0)
special.logsumexp(v, b=p)
special.erf(x)
special.gammaln(p)
special.xlogy(v, p)
special.expit(x)
special.ndtr(v)
fft.fft(v)
fft.irfft(fft.rfft(x, axis=0), axis=0)
fft.fftn(x)
fft.dct(v)
fft.fftshift(x)
stats.zscore(x)
stats.gmean(p)
stats.hmean(p)
stats.skew(x)
stats.kurtosis(x)
stats.moment(x, 3)
stats.sem(x)
stats.variation(p)
stats.entropy(p)
stats.tmean(v, (-1, 1))
stats.circmean(v)
stats.describe(x)[2:]
stats.ttest_ind(v, p)[:2]
stats.ttest_1samp(x, 0.0)[:2]
stats.pearsonr(v, p)[:2]
stats.chisquare(p)[:2]
stats.normaltest(v)[:2]
stats.bartlett(v, p)[:2]
stats.quantile(v, 0.3)
stats.rankdata(y)
stats.differential_entropy(v)
signal.fftconvolve(v, p)
signal.convolve(v, p[:5])
signal.correlate(v, p, method="direct")
signal.lfilter(p[:3], p[3:5], v)
signal.hilbert(v)
signal.resample(v, 25)
signal.detrend(v)
signal.savgol_filter(v, 7, 2)
ndimage.gaussian_filter(x, 1)
ndimage.median_filter(x, 3)
cluster.vq.whiten(x)
cluster.vq.vq(x, x[:3])[1]
cluster.hierarchy.linkage(x)
integrate.trapezoid(x, axis=0)
integrate.cumulative_trapezoid(v)
integrate.tanhsinh(lambda t: t**2, p[0], p[1] + 1).integral
differentiate.derivative(lambda t: t**3, p).df
interpolate.make_interp_spline(xp.sort(p), v)(p[:5] * 0.5 + 0.25)
Rotation.from_quat(x).as_matrix()
Rotation.from_rotvec(x[:, :3]).apply(v[:3])
"""
SKLEARN = """
decomposition.PCA(2, svd_solver="full").fit_transform(x)
decomposition.PCA(2, svd_solver="covariance_eigh").fit(x).explained_variance_
linear_model.Ridge(solver="svd").fit(x, v).predict(x)
linear_model.RidgeCV().fit(x, v).predict(x)
linear_model.RidgeClassifier(solver="svd").fit(x, y).predict(x)
linear_model.LogisticRegression().fit(x, y).predict_proba(x)
discriminant_analysis.LinearDiscriminantAnalysis().fit(x, y).predict_proba(x)
naive_bayes.GaussianNB().fit(x, y).predict_proba(x)
mixture.GaussianMixture(2, init_params="random", random_state=0).fit(x).means_
preprocessing.StandardScaler().fit_transform(x)
preprocessing.MinMaxScaler().fit_transform(x)
preprocessing.MaxAbsScaler().fit_transform(x)
preprocessing.Normalizer().fit_transform(x)
preprocessing.Binarizer().fit_transform(x)
preprocessing.PolynomialFeatures().fit_transform(x)
preprocessing.KernelCenterer().fit_transform(x @ x.T)
preprocessing.LabelEncoder().fit_transform(y + 5)
pipeline.make_pipeline(preprocessing.MinMaxScaler(), decomposition.PCA(2)).fit_transform(x)
model_selection.train_test_split(x, y, random_state=0)
model_selection.train_test_split(x, y, stratify=y, random_state=0)
model_selection.cross_val_predict(linear_model.Ridge(solver="svd"), x, v)
pairwise.rbf_kernel(x)
pairwise.cosine_similarity(x)
pairwise.euclidean_distances(x, x[:5] + 1)
metrics.confusion_matrix(y, z)
metrics.f1_score(y, z, average=None)
metrics.precision_score(y, z, average=None, sample_weight=p)
metrics.mean_squared_error(x, x * 2, multioutput="raw_values")
metrics.median_absolute_error(x, x * 2, multioutput="raw_values")
metrics.r2_score(x, x * 2, multioutput="raw_values")
metrics.roc_curve(y > 0, p, drop_intermediate=False)
"""
OTHERS = """
einops.rearrange(x, "(a b) c -> b (c a)", a=5)
einops.reduce(x, "(a b) c -> a c", "mean", a=5)
einops.reduce(y, "(a b) -> a", "max", a=5)
einops.repeat(v, "a -> a 3")
einops.pack([x, v], "a *")[0]
einops.unpack(x, [(3,), ()], "a *")
xpx.at(x, (0, slice(None))).set(1.0, copy=True)
xpx.at(v, v > 0).add(1.0, copy=True)
xpx.apply_where(v > 0, v, xp.sqrt, fill_value=0.0)
xpx.atleast_nd(v, ndim=3)
xpx.cov(x.T)
xpx.create_diagonal(v, offset=1)
xpx.isclose(v, p, atol=0.5)
xpx.kron(x[:2], x[:3])
xpx.nan_to_num(xp.where(v > 0, v, xp.nan))
xpx.nunique(y)
xpx.one_hot(y, 3)
xpx.pad(x, 2)
xpx.setdiff1d(y, z[:1])
xpx.sinc(v)
"""


# scikit-learn silences its own 0 / 0 only when the namespace is NumPy itself.
@pytest.mark.filterwarnings("ignore:invalid value encountered in divide")
@pytest.mark.parametrize(
    "expression", [line for text in (SCIPY, SKLEARN, OTHERS) for line in text.strip().splitlines()]
)
def test_library_call(expression, backend, xp):
    arrays = {name: backend.array(host) for name, host in DATA.items()}
    with (
        rawt.config(default_float="float64", backend="numpy"),
        sklearn.config_context(array_api_dispatch=True),
    ):
        results = eval(
            expression, NAMES | {"xp": xp} | map_leaves(rawt.wrap, arrays, type(arrays["x"]))
        )
        expected = eval(expression, NAMES | {"xp": np} | DATA)
    results, expected = ([*x] if isinstance(x, tuple | list) else [x] for x in (results, expected))
    for result, wanted in zip(results, expected, strict=True):
        assert isinstance(result, rawt.RawTensor)
        assert (result.backend, result.dtype) == (backend.name, wanted.dtype)
        np.testing.assert_allclose(result.to_numpy(), wanted, rtol=1e-7, atol=1e-9)
    for name, host in DATA.items():
        np.testing.assert_array_equal(np.asarray(arrays[name]), host)


@pytest.mark.parametrize("dispatches", [True, False])
def test_model_selection(dispatches, backend):
    selection, ridge = NAMES["model_selection"], NAMES["linear_model"].Ridge(solver="svd")
    classifier = NAMES["discriminant_analysis"].LinearDiscriminantAnalysis()

    def figures(x, v, y):
        search = selection.GridSearchCV(ridge, {"alpha": [0.1, 10, 1000]}).fit(x, v)
        return [
            *selection.cross_val_score(ridge, x, v, scoring="neg_median_absolute_error"),
            *selection.cross_val_score(classifier, x, y),
            *search.cv_results_["mean_test_score"],
            *search.predict(x).tolist(),
            *selection.train_test_split(v, random_state=0)[1].tolist(),
        ]

    expected = figures(*(DATA[name] for name in "xvy"))
    with (
        rawt.config(default_float="float64"),
        sklearn.config_context(array_api_dispatch=dispatches),
    ):
        got = figures(*(rawt.wrap(backend.array(DATA[name])) for name in "xvy"))
    np.testing.assert_allclose(got, expected, rtol=1e-7)


def test_numpy_ufuncs_follow_rawts_rules(backend):
    t = backend.tensor([1, 4], "int8")
    for result, expected, dtype in [
        (np.sqrt(t), [1, 2], "float64"),
        (np.exp(t * 0), [1, 1], "float64"),
        (np.add(t, np.array(1)), [2, 5], "int64"),
        (np.float64(2) * t, [2, 8], "float32"),
        (np.floor_divide(t, 0), [0, 0], "int8"),
        (np.matmul(t, t), 17, "int8"),
    ]:
        assert (result.backend, result.dtype, result.tolist()) == (backend.name, dtype, expected)


def test_a_bare_array_is_given_where_it_is_asked_for(backend):
    t = backend.tensor([1, 8], "int8")
    for result, expected in [
        (np.asarray(t), np.int8([1, 8])),
        (np.add(t, t, out=np.zeros(2)), np.float64([2, 16])),
    ]:
        assert type(result) is type(expected)
        np.testing.assert_array_equal(result, expected, strict=True)
    array = np.zeros(2)
    array += t
    assert (type(array), array.tolist()) == (np.ndarray, [1, 8])


def test_a_bare_array_on_the_left_gives_a_tensor(backend):
    result = backend.array([1, 2], "int32") + backend.tensor([0.5], "float32")
    assert (type(result), result.dtype, result.tolist()) == (
        rawt.RawTensor,
        rawt.float32,
        [1.5, 2.5],
    )


def test_numpy_cannot_write_to_an_immutable_tensor(backend):
    t = rawt.wrap(backend.array([1.0, 2.0]))
    for write in (
        lambda: np.add(t, 1, out=t),
        lambda: np.copyto(t, 0),
        lambda: np.add.at(t, [0], 1),
    ):
        with pytest.raises(ValueError, match=r"read-only|immutable"):
            write()
    assert t.tolist() == [1, 2]


def test_matplotlib_plots_a_tensor(backend):
    x = rawt.linspace(0, 1, 5)
    figure, axes = plt.subplots()
    (line,) = axes.plot(x, x**2)
    axes.scatter(x, x)
    axes.hist(x)
    image = axes.imshow(x[:, None] * x)
    figure.canvas.draw()
    plt.close(figure)
    np.testing.assert_array_equal(line.get_xydata()[:, 1], [0, 1 / 16, 1 / 4, 9 / 16, 1])
    assert image.get_array().shape == (5, 5)
