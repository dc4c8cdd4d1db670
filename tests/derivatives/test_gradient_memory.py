"""What a gradient holds in memory, on NumPy, under XLA and on Dask."""

import tracemalloc

import big_image
import big_logistic
import dask
import dask.array as da
import numpy as np
import pytest
from dask.callbacks import Callback
from dask.sizeof import sizeof
from differences import assert_near
from sklearn.linear_model import LogisticRegression

import rawt
from rawt._backends.numpy.memory import NumPyMemory


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def peak(function, *arguments):
    tracemalloc.start()
    try:
        function(*arguments)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def most_held(*lazy):
    """The most bytes that Dask keeps between its tasks."""
    totals = []

    def count(key, result, graph, state, worker):
        totals.append(sum(map(sizeof, state["cache"].values())))

    with Callback(posttask=count):
        dask.compute(*lazy, scheduler="synchronous")
    return max(totals)


ATTENDING = {
    "plain": lambda x: x.attention(x, x).square().sum(),
    "causal": lambda x: x.attention(x, x, causal=True).square().sum(),
    "a learnt bias": lambda x: x.attention(x, x, mask=x[:, 0]).square().sum(),
}


@pytest.mark.rawt_backends("numpy")
@pytest.mark.thorough(native_kernels=False)
@pytest.mark.parametrize("name", ATTENDING)
def test_attention_over_8192_tokens_never_holds_its_scores(backend, native_kernels, name):
    assert peak(rawt.grad(ATTENDING[name]), normal(8192, 16)) < 8192**2 * 4 / 6


@pytest.mark.parametrize("name", ATTENDING)
def test_nor_does_it_under_xla(name):
    import jax

    shape = jax.ShapeDtypeStruct((8192, 16), np.float32)
    compiled = jax.jit(rawt.grad(ATTENDING[name])).lower(shape).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 8192**2 * 4 / 3


def test_a_checkpoint_keeps_only_its_inputs():
    def network(layer):
        def loss(weight, x):
            for _ in range(16):
                x = layer(weight, x)
            return x.sum()

        return rawt.grad(loss)

    def layer(weight, x):
        return (x @ weight).tanh().sin().exp().cos()

    weight, x = normal(32, 32), normal(4096, 32)
    assert peak(network(layer), weight, x) > 32 * x.nbytes
    assert peak(network(rawt.checkpoint(layer)), weight, x) < 24 * x.nbytes


@pytest.mark.parametrize("row", [(), (3,)])
def test_a_step_that_writes_a_row_copies_no_more_than_that(row, monkeypatch):
    def loss(x):
        def step(i, y):
            y[i] = (y[i - 1] + x[i]).sin()
            return y

        return rawt.fori_loop(1, len(x), step, rawt.zeros_like(x)).sum()

    sizes, copy = [], NumPyMemory.copy_as_laid_out
    monkeypatch.setattr(
        NumPyMemory, "copy_as_laid_out", lambda self, x: sizes.append(x.size) or copy(self, x)
    )
    x = normal(503, *row)
    rawt.grad(loss)(x)
    assert 0 < sum(sizes) < 10 * x.size


def _by_chances(weights, x, y):
    chances = (x @ weights[:, 0]).sigmoid()
    return -rawt.where(y > 0, chances.log(), (1 - chances).log()).mean() + (weights**2).sum()


LOSSES = {
    "softplus": lambda w, x, y: ((x @ w[:, 0]).softplus() - y * (x @ w[:, 0])).mean(),
    "chances": _by_chances,
    "cross entropy": lambda w, x, y: (x @ w + w[0]).cross_entropy(y.astype("int64")).mean(),
    "one column": lambda w, x, y: ((x @ w).log_softmax(axis=1)[:, 0] * y).mean(),
}


@pytest.mark.parametrize("name", LOSSES)
def test_a_gradient_on_dask_is_lazy_and_goes_chunk_by_chunk(name):
    (x, y), weights = big_logistic.simulated(2**17, 2**12), normal(64, 2) / 8
    gradient = rawt.grad(LOSSES[name])
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("it computed")):
        lazy = gradient(da.from_array(weights), x, y)
    assert most_held(lazy) < x.nbytes / 3
    assert_near(lazy.compute(), gradient(weights, *dask.compute(x, y)), 1e-5)


def _two_layers(weights, x, y):
    hidden = (x @ weights[0] + weights[1]).tanh()
    return (hidden @ weights[2] + weights[3]).cross_entropy(y.astype("int64")).mean()


CLASSIFIERS = {
    "one layer": (lambda w, x, y: (x @ w[0] + w[1]).cross_entropy(y.astype("int64")).mean(), 2),
    "two layers": (_two_layers, 4),
}


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_so_does_one_that_is_computed_with_its_loss(name):
    (x, y), (loss, count) = big_logistic.simulated(2**17, 2**12), CLASSIFIERS[name]
    weights = [normal(*shape) / 8 for shape in [(64, 2), (2,), (2, 2), (2,)][:count]]
    value, gradients = rawt.value_and_grad(loss)(list(map(da.from_array, weights)), x, y)
    assert most_held(value, *gradients) < x.nbytes / 3
    expected, of_weights = rawt.value_and_grad(loss)(weights, *dask.compute(x, y))
    for result, wanted in zip(dask.compute(value, *gradients), [expected, *of_weights]):
        assert_near(result, wanted, 1e-5)


@pytest.mark.thorough
def test_a_network_on_a_large_image_goes_chunk_by_chunk():
    def loss(kernel, image):
        return image[None].conv2d(kernel, padding=2).max_pool2d(3, 2, 1).square().mean()

    image = da.random.default_rng(0).random((16384, 512), np.float32, chunks=(250, 256))
    kernel = normal(1, 1, 5, 5)
    gradient = rawt.grad(loss, (0, 1))
    of_kernel, of_image = gradient(da.from_array(kernel), image)
    assert most_held(of_kernel) < image.nbytes / 3
    for lazy, expected in zip((of_kernel, of_image), gradient(kernel, image.compute())):
        assert_near(lazy.compute() * image.size, expected * image.size, 1e-4)


def test_the_logistic_regression_is_scikit_learns():
    x, y = big_logistic.simulated(2**14, 2**12)
    expected = LogisticRegression(C=np.inf, fit_intercept=False, tol=1e-8).fit(*dask.compute(x, y))
    np.testing.assert_allclose(big_logistic.fit(x, y), expected.coef_[0], atol=0.01)


@pytest.mark.thorough
@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
def test_it_fits_twice_the_workers_memory_without_spilling():
    x, y = big_logistic.simulated(2**24)
    with dask.config.set(scheduler="distributed"), big_image.connect() as client:
        workers = client.scheduler_info()["workers"]
        assert x.nbytes >= 2 * sum(worker["memory_limit"] for worker in workers.values())
        weights = big_logistic.fit(x, y)
        assert client.scheduler_info()["workers"].keys() == workers.keys()
        spills = client.run(lambda dask_worker: dict(dask_worker.data.cumulative_metrics))
    assert not any(key[0] == "disk-write" for metrics in spills.values() for key in metrics)
    np.testing.assert_allclose(weights, big_logistic.TRUTH, atol=0.02)
