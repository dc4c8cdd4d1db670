"""Whole NumPy programs run as they stand, and what cannot be followed is refused."""

import operator

import jax
import numpy as np
import pytest
import torch
from support import as_held, assert_consistent, assert_values

import rawt
from benchmarks.plain_kernels import kernels
from rawt._program.tracing import watching
from rawt._program.tracing.recording import Recording

KERNELS = kernels(scale=0.01)


def placed(backend, value):
    if not isinstance(value, np.ndarray):
        return value
    return backend.tensor(value, as_held(backend, value.dtype.name))


@pytest.mark.thorough(on="jax", way="eager")
@pytest.mark.parametrize("way", ["eager", "jit"])
@pytest.mark.parametrize("row", KERNELS, ids=lambda row: row[0].__name__)
@pytest.mark.thorough(on="dask")
def test_a_kernel_gives_numpys_result(row, way, backend):
    kernel, *arguments = row
    function = rawt.jit(kernel) if way == "jit" else kernel
    with rawt.config(backend="numpy"):
        got = function(*[placed(backend, value) for value in arguments])
    wanted = kernel(*arguments)
    tolerance = 1e-9 if backend.supports("float64") else 2e-3
    for t, array in zip(*[r if isinstance(r, tuple) else (r,) for r in (got, wanted)], strict=True):
        assert_consistent(t, backend)
        np.testing.assert_allclose(t.to_numpy(), array, 0, tolerance * np.abs(array).max())


@pytest.mark.thorough
@pytest.mark.parametrize("row", KERNELS, ids=lambda row: row[0].__name__)
def test_a_kernel_gives_numpys_result_as_machine_code(row, machine_code):
    kernel, *arguments = row
    np.testing.assert_allclose(rawt.jit(kernel)(*arguments), kernel(*arguments), 1e-8, 1e-10)
    assert machine_code


def softmax(x):
    e = np.exp(x - np.max(x, axis=-1, keepdims=True))
    return e / np.sum(e, -1, keepdims=True)


def relax(u, steps):
    for _ in range(steps):
        old = u.copy()
        u[1:-1] = np.where(old[1:-1] > 0, (old[2:] + old[:-2]) / 2, 0)


X = np.random.default_rng(0).normal(size=(3, 5)).astype("float32")


@pytest.mark.parametrize("transform", [rawt.portable, rawt.jit, rawt.vmap, rawt.checkpoint])
def test_bare_arrays_go_in_and_come_out(transform, backend):
    result = transform(softmax)(given := backend.array(X))
    assert type(result) is type(given)
    assert_values(rawt.wrap(result), softmax(X))


@pytest.mark.parametrize("transform", [lambda f: f, rawt.jit, rawt.fuse])
def test_writes_reach_the_argument(transform, backend):
    u, wanted = backend.tensor(X[0] + 0.5), X[0] + 0.5
    transform(relax)(u, 3)
    relax(wanted, 3)
    assert_values(u, wanted)


def distance(w):
    return np.linalg.norm(X @ w - np.ones(len(X), "float32"))


W = np.linspace(-1, 1, 5, dtype="float32")
SLOPE = X.T @ (X @ W - 1) / distance(W)


@pytest.mark.parametrize("outer", [lambda f: f, rawt.jit])
def test_bare_data_beside_a_differentiated_tensor(outer, backend):
    assert_values(rawt.wrap(outer(rawt.grad(distance))(backend.array(W))), SLOPE)


def test_the_libraries_own_transforms_see_through_numpys_functions():
    f = rawt.portable(distance)
    assert_values(rawt.wrap(torch.func.grad(f)(torch.tensor(W))), SLOPE)
    assert_values(rawt.wrap(jax.jit(jax.grad(f))(jax.numpy.asarray(W))), SLOPE)
    assert_values(rawt.wrap(torch.vmap(rawt.portable(softmax))(torch.tensor(X))), softmax(X))


@pytest.mark.filterwarnings("ignore:The .grad attribute")  # PyTorch's, at any break in a graph
def test_torch_compile_keeps_the_values_and_the_gradient(fresh_compiler):
    for f, x in ((softmax, X), (distance, W)):
        leaf = torch.tensor(x, requires_grad=True)
        result = torch.compile(rawt.portable(f), backend="aot_eager")(leaf)
        assert_values(rawt.wrap(result.detach()), f(x))
    result.backward()
    assert_values(rawt.wrap(leaf.grad), SLOPE)


def store(key, x):
    bare = np.zeros(5)
    bare[key] = x[key]
    return bare.sum() + x.sum()


UNFOLLOWED = {
    "an element": (lambda x: store(0, x), "np.zeros_like.*like="),
    "a slice": (lambda x: store(slice(1, 3), x), "np.zeros_like.*like="),
    "in place": (lambda x: operator.iadd(np.zeros(5), x), "numpy.add.*np.zeros_like.*like="),
    "out": (lambda x: np.sum(x, out=np.zeros(())), "numpy.sum.*np.zeros_like.*like="),
    "copyto": (lambda x: np.copyto(np.zeros(5), x), "numpy.copyto.*np.zeros_like.*like="),
    "at": (lambda x: np.add.at(np.zeros(5), 0, x[0]), "numpy.add.at.*np.zeros_like.*like="),
    "dot": (lambda x: X.dot(x).sum(), "bare @ t"),
    "asarray": (lambda x: np.asarray(x).sum(), "numpy.asarray.*like="),
    "a list": (lambda x: np.array([x[0], x[1]]).sum(), "np.stack|like="),
    "a function": (lambda x: np.poly(x).sum(), "numpy.poly: rawt does not provide this function"),
    "a keyword": (lambda x: np.pad(x, 1, "linear_ramp"), "numpy.pad: .*mode='linear_ramp'"),
    "a method": (lambda x: np.add.reduceat(x, [0]), "numpy.add.reduceat"),
}


@pytest.mark.rawt_backends("numpy", "torch", "jax", "dask")
@pytest.mark.parametrize("transform", [rawt.jit, rawt.grad, rawt.vmap])
@pytest.mark.parametrize("name", UNFOLLOWED)
def test_what_numpy_cannot_follow_is_refused_with_the_remedy(name, transform, backend):
    function, message = UNFOLLOWED[name]
    with pytest.raises(rawt.TraceError, match=message):
        transform(function)(backend.array(X if transform is rawt.vmap else W))


@pytest.mark.parametrize("transform", [torch.func.grad, jax.grad, jax.jit])
def test_a_librarys_own_trace_is_not_lost(transform):
    x = torch.tensor(W) if transform is torch.func.grad else jax.numpy.asarray(W)
    with pytest.raises(rawt.RawtError, match=r"numpy\.poly"):
        transform(rawt.portable(lambda x: np.poly(x).sum()))(x)


def test_numpy_takes_what_rawt_does_not_provide(backend):
    t = backend.tensor(W)
    calls = [np.poly, lambda x: np.pad(x, 1, "linear_ramp"), lambda x: np.sort(x * 1j - abs(x))]
    for call in [*calls, lambda x: np.where(x > 0, "up", "down")]:
        if t.device_type == "cpu":
            np.testing.assert_array_equal(call(t), call(W), strict=True)
        else:
            with pytest.raises(
                (rawt.BackendError, rawt.DTypeError), match=r"to_numpy|dtype|astype"
            ):
                call(t)


@pytest.mark.rawt_backends("numpy", "torch")
def test_a_value_with_no_gradient_may_still_go_to_numpy_under_grad(backend):
    slope = rawt.grad(lambda x, y: np.sum(x * np.poly(y)[1:]))
    assert_values(rawt.wrap(slope(backend.array(W), backend.array(W))), np.poly(W)[1:])


def reusing(x):
    """It changes a bare array between its uses, and after the last."""
    weights, total = np.zeros(5), 0
    for i in range(5):
        weights[i] = i + 1
        total = total + np.sum(x * weights) + np.sum(x[:2] * weights[:2])
    weights[:] = np.nan
    return total


@pytest.mark.parametrize("transform", [rawt.jit, rawt.fuse, rawt.checkpoint])
def test_a_bare_array_is_used_as_it_was_at_the_time(transform, backend):
    f = transform(reusing)
    for x in X[:2]:
        assert f(backend.tensor(x)).item() == pytest.approx(reusing(x), 1e-5)
    slope = rawt.grad(f)(backend.tensor(W))
    assert_values(slope, [reusing(row) for row in np.eye(5)])


def test_a_large_bare_array_that_changes_is_refused(monkeypatch):
    monkeypatch.setattr(watching, "MOST_KEPT", 8)
    with pytest.raises(rawt.TraceError, match=r"changes a bare NumPy array.*copy\(\)"):
        rawt.jit(reusing)(W)
    assert_values(rawt.wrap(rawt.jit(lambda w: w @ X.T[:, ::2])(W)), W @ X.T[:, ::2])


def test_bare_arrays_from_outside_are_read_at_each_call(backend):
    data, mask = np.ones(5, "float32"), np.arange(5) < 2
    f = rawt.jit(lambda x: np.repeat((x * data)[mask], 2))
    for _ in range(2):
        assert_values(f(backend.tensor(W)), np.repeat((W * data)[mask], 2))
        data *= 3
        mask[3] = True


@pytest.mark.parametrize("transform", [rawt.jit, rawt.grad])
def test_a_long_python_loop_is_refused(transform, monkeypatch):
    def iterate(x, steps):
        for _ in range(steps):
            x = np.sin(x)
        return x.sum()

    monkeypatch.setattr(Recording, "most_calls", 50)
    wanted = (
        iterate(W, 40)
        if transform is rawt.jit
        else torch.func.grad(rawt.portable(iterate))(torch.tensor(W), 40).numpy()
    )
    assert_values(rawt.wrap(transform(iterate)(W, 40)), wanted)
    with pytest.raises(rawt.TraceError, match=r"more than 50 steps.*fori_loop"):
        transform(iterate)(W, 10**9)


def test_bincount_under_jit_has_the_length_that_is_asked(backend):
    count = rawt.jit(lambda x: np.bincount(x, minlength=3))
    assert count(backend.tensor([2, 0, 2], "int32")).tolist() == [1, 0, 2]
    with pytest.raises(Exception, match="larger minlength"):
        count(backend.tensor([2, 0, 3], "int32")).tolist()
