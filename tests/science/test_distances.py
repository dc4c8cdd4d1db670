"""cdist, against SciPy's values and PyTorch's gradients."""

from functools import partial

import jax
import numpy as np
import pytest
import torch
from cases.linear_algebra import cdist as scipy_cdist
from peaks import numpy_peak, torch_peak
from support import on_backend, values

import rawt
from rawt._compiler import eager

ORDERS = [2, 1, np.inf, 3, 0.5]


def points(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype("f4")


def assert_right(a, b, p, backend):
    found = rawt.cdist(backend.tensor(a), backend.tensor(b), p=p)
    np.testing.assert_allclose(values(found), scipy_cdist(a, b, p), rtol=3e-6)


@pytest.mark.parametrize("p", [2, 1, 3])
@pytest.mark.thorough(on=("jax", "dask"), p=1)
def test_close_points_far_from_the_origin_and_the_ends_of_the_range(p, backend, native_kernels):
    a = points(5, 3)
    for moved in (a / 100 + 1e4, a * 1e30, a * 1e-30):
        assert_right(moved, moved[1:], p, backend)


@pytest.mark.rawt_backends("numpy")
@pytest.mark.parametrize("has_compiler", [True, False])
@pytest.mark.parametrize(
    ("of_a", "of_b", "p"),
    [
        *[((300, 7), (270, 7), p) for p in ORDERS],
        ((3, 1, 20, 30), (50, 9, 30), 2),
        ((2, 1, 3, 20, 30), (4, 3, 21, 30), 2),
        ((3, 50_000), (2, 50_000), 2),
        ((9000, 11), (3, 11), 1),
    ],
    ids=str,
)
def test_many_pairs(of_a, of_b, p, has_compiler, backend, monkeypatch):
    monkeypatch.setattr(eager, "HAS_LLVM", eager.HAS_LLVM and has_compiler)
    a, b = points(*of_a), points(*of_b, seed=1)
    assert_right(a, b, p, backend)
    assert_gradient_is_pytorchs(a, b, p, backend)


def assert_gradient_is_pytorchs(a, b, p, backend):
    weights = points(*scipy_cdist(a, b).shape, seed=2)
    found = rawt.grad(lambda x: (rawt.cdist(*x, p=p) * weights).sum())(on_backend(backend, [a, b]))
    given = [torch.tensor(x, dtype=torch.float64, requires_grad=True) for x in (a, b)]
    wanted = torch.autograd.grad(
        torch.cdist(*given, p, "donot_use_mm_for_euclid_dist"), given, torch.tensor(weights)
    )
    for one, other in zip(found, wanted):
        np.testing.assert_allclose(values(one), other, atol=1e-5 * other.abs().max().item())


@pytest.mark.rawt_backends("numpy", "torch")
@pytest.mark.parametrize("clusters", [2, 200])
def test_clusters_in_many_dimensions(clusters, backend):
    a = points(2, 400, 64) / 1000 + points(clusters, 64, seed=1)[np.arange(400) % clusters] + 50
    assert_right(a, a[:, :300], 2, backend)
    assert_gradient_is_pytorchs(a, a[:, :300], 2, backend)


def test_large_integers_and_values_that_are_not_finite(backend):
    seconds = np.array([[0, -5], [3, -1], [8, 0]], "i4") + np.array([2 * 10**9, -(10**9)], "i4")
    assert_right(seconds, seconds, 2, backend)
    a = backend.tensor(np.array([[np.inf, 0], [np.nan, 0], [0, 2]], "f4"))
    for p in (2, np.inf):
        np.testing.assert_array_equal(values(a.cdist(a[2:] * 0, p=p)), [[np.inf], [np.nan], [2]])


@pytest.mark.rawt_backends("numpy", "torch", "jax")
@pytest.mark.parametrize("p", ORDERS)
def test_gradients_at_zeros_and_ties_are_pytorchs(p, backend, native_kernels):
    a = np.array([[0, 0], [1, 1], [1, 3], [0, 0]], "f4")
    wanted = torch.func.grad(lambda x: torch.cdist(x, x[:3], p=p).sum())(torch.tensor(a))
    own = {"numpy": rawt.grad, "torch": torch.func.grad, "jax": lambda f: jax.jit(jax.grad(f))}
    slope = own[backend.name](rawt.portable(lambda x: x.cdist(x[:3], p=p).sum()))
    np.testing.assert_allclose(slope(backend.array(a)), wanted, atol=1e-5)


@pytest.mark.rawt_backends("numpy", "torch", "jax")
def test_the_differences_are_never_all_held(backend):
    a = backend.array(points(200, 150))
    loss, whole = rawt.portable(lambda x: x.cdist(x + 1).sum()), 200 * 200 * 150 * 4
    if backend.name == "jax":
        peak = jax.jit(jax.grad(loss)).lower(a).compile().memory_analysis().temp_size_in_bytes
    elif backend.name == "torch":
        peak = torch_peak(lambda: loss(a.requires_grad_()).backward())[1]
    else:
        rawt.grad(loss)(a)
        peak = numpy_peak(lambda: rawt.grad(loss)(a))[1]
    assert peak < whole / 4


@pytest.mark.rawt_backends("numpy")
def test_a_set_that_many_share_is_not_repeated(backend):
    a, b = points(200, 1, 1, 300), points(200, 1, 300, seed=1)
    for pairs in (rawt.cdist, lambda a, b: rawt.vmap(lambda one: rawt.cdist(one, b))(a)):
        slope = rawt.grad(lambda x, pairs=pairs: pairs(*x).sum())
        slope([a, b])
        assert numpy_peak(partial(slope, [a, b]))[1] < 200 * 200 * 300


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        ("a.cdist(a, p=0)", ValueError, "p is 0"),
        ("a.cdist(a, p=rawt.nan)", ValueError, "p is nan"),
        ("a.cdist(a[0])", rawt.ShapeError, "at least 2"),
        ("a.cdist(a.T)", rawt.ShapeError, "number of coordinates"),
        ("a.cdist(a * 1j)", rawt.DTypeError, "complex"),
        ("rawt.cdist(*[a[:1].broadcast_to((10**8, 3))] * 2)", rawt.ShapeError, "GiB"),
    ],
)
@pytest.mark.rawt_backends("numpy", "torch")
def test_bad_input_is_refused(call, error, message, backend):
    with pytest.raises(error, match=f"cdist: .*{message}"):
        eval(call, {"rawt": rawt, "a": backend.tensor(points(2, 3))})
