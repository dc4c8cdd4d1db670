"""Medians and quantiles through their methods, weights and limits, against NumPy."""

import warnings

import jax
import numpy as np
import pytest
import torch
from support import assert_tensor, assert_values

import rawt
from rawt.typing import QuantileMethod

pytestmark = pytest.mark.thorough(on="jax")

METHODS = QuantileMethod.__args__
LEVELS = [0, 0.1, 0.25, 0.3, 1 / 3, 0.5, 0.7, 0.95, 1]
rng = np.random.default_rng(0)
nan, inf = np.nan, np.inf


def holed(*shape):
    """With lanes along the last axis that have no NaN, some, and nothing else."""
    x = rng.normal(size=shape).astype(np.float32)
    x[rng.random(shape) < np.linspace(0, 1, shape[0]).reshape(-1, *[1] * (len(shape) - 1))] = nan
    return x


def numpys(name, *args, **options):
    with warnings.catch_warnings(action="ignore"):
        return getattr(np, name)(*args, **options)


@pytest.mark.rawt_backends(skip=["jax-x64"])
@pytest.mark.parametrize("method", METHODS)
def test_every_method(method, backend, native_kernels):
    """The sizes put many of the levels on a cell, or half way between two."""
    for length in (1, 2, 10, 11, 31, 1001) if backend.name != "jax" else (31,):
        x = holed(6, length)
        for name in ("quantile", "nanquantile"):
            got = getattr(rawt, name)(backend.tensor(x), LEVELS, 1, method=method)
            assert_values(got, numpys(name, x.astype(float), LEVELS, 1, method=method))


@pytest.mark.parametrize("axis", [None, 0, -1, (2, 0), (), (0, 1, 2)])
def test_the_axes_of_q_come_first(axis, backend):
    x, q = rng.normal(size=(3, 4, 5)).astype(np.float32), np.array([[0.2, 0.9, 0.5]])
    for keepdims in (False, True):
        expected = np.quantile(x, q, axis, keepdims=keepdims)
        for levels in (q, q.tolist(), backend.tensor(q, "float32")):
            assert_values(backend.tensor(x).quantile(levels, axis, keepdims=keepdims), expected)


@pytest.mark.parametrize("axis", [None, 1, (2, 1)])
@pytest.mark.parametrize("name", ["quantile", "nanquantile"])
def test_weights(name, axis, backend):
    x = holed(4, 5, 6)[: 3 if axis else 1]
    shapes = {x.shape, x.shape if axis is None else tuple(np.take(x.shape, np.ravel(axis)))}
    for shape in shapes:
        weights = rng.integers(0, 4, shape, np.int32)
        weights[(slice(None), 0) if len(shape) == 3 else 0] += 1
        got = getattr(rawt, name)(
            backend.tensor(x), LEVELS, axis, method="inverted_cdf", weights=backend.tensor(weights)
        )
        axes = tuple(range(3)) if axis is None else tuple(np.ravel(axis))
        last = range(-len(axes), 0)
        lanes = np.moveaxis(x, axes, last)
        counts = np.moveaxis(weights, axes, last) if shape == x.shape else weights
        batch = lanes.shape[: 3 - len(axes)]
        expected = np.full((len(LEVELS), *batch), nan)
        for at in np.ndindex(batch):
            lane, repeats = lanes[at].ravel(), np.broadcast_to(counts, lanes.shape)[at].ravel()
            if name == "nanquantile" or not np.isnan(lane).any():
                kept = ~np.isnan(lane)
                if repeats[kept].any():
                    expected[:, *at] = np.quantile(
                        lane[kept], LEVELS, method="inverted_cdf", weights=repeats[kept]
                    )
        assert_values(got, expected)


def test_infinities_and_the_ends_of_the_range(backend, native_kernels):
    for cells, q, expected in [
        ([1, 2, inf], 0.5, 2),
        ([1, inf], 0.5, inf),
        ([-inf, 1], 0.75, -inf),
        ([inf, inf], 0.3, inf),
        ([-inf, inf], 0.5, nan),
        ([-inf, inf], [0, 1], [-inf, inf]),
        ([-3e38, 3e38], 0.75, 1.5e38),
        ([3e38, 3e38], 0.5, 3e38),
    ]:
        assert_values(backend.tensor(cells, "float32").quantile(q), np.array(expected))
    if backend.supports("float64"):
        assert backend.tensor([-1.5e308, 1.5e308], "float64").median().item() == 0


def test_picked_integers_stay_exact(backend):
    t = backend.tensor([2**31 - 1, 2**31 - 2, -(2**31)], "int32")
    assert_tensor(t.quantile([0.5, 1], method="lower"), [2**31 - 2, 2**31 - 1], "int32", backend)
    assert_tensor(backend.tensor([255, 254], "uint8").median(), 254.5, "float32", backend)


def test_no_cells(backend):
    assert_tensor(rawt.zeros((2, 0)).median(1), [nan, nan], "float32", backend)
    assert rawt.zeros((0, 3)).nanquantile([0.1, 0.2], 1).shape == (2, 0)
    assert rawt.zeros((2, 3)).quantile([], 1).shape == (0, 2)
    with pytest.raises(rawt.ShapeError, match="quantile: shape"):
        rawt.arange(0).quantile(0.5, method="lower")


@pytest.mark.rawt_backends("numpy", "torch", "jax")
def test_the_middle_of_more_cells_than_float32_can_count(backend):
    t = rawt.arange(2**24 + 4)
    assert t.quantile([0.5, 1], method="higher").tolist() == [2**23 + 2, 2**24 + 3]


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda t: t.quantile(50), ValueError, "q must be from 0 to 1"),
        (lambda t: t.quantile([0.5, nan]), ValueError, "q must be from 0 to 1"),
        (lambda t: t.quantile(t[0] + 1), ValueError, "q must be from 0 to 1"),
        (lambda t: t.quantile(0.5j), rawt.DTypeError, "q is complex"),
        (lambda t: t.quantile(0.5, method="cubic"), ValueError, "method must be one of"),
        (lambda t: t.quantile(0.5, weights=t), ValueError, "inverted_cdf"),
        (
            lambda t: t.quantile(0.5, 1, method="inverted_cdf", weights=t[:, 0]),
            rawt.ShapeError,
            r"\(2,\).*\(3,\)",
        ),
        (lambda t: t.quantile(0.5, method="inverted_cdf", weights=-t), ValueError, "not negative"),
        (lambda t: t.quantile(0.5, method="inverted_cdf", weights=t * 0), ValueError, "not all 0"),
        (lambda t: t.quantile(0.5, 2), IndexError, "axis 2"),
    ],
)
def test_bad_arguments(call, error, text, backend):
    with pytest.raises(error, match=f"^quantile: .*{text}"):
        call(rawt.ones((2, 3))).tolist()


@pytest.mark.parametrize("name", ["quantile", "nanquantile"])
def test_gradients_are_pytorchs(name, native_kernels):
    host = rng.normal(size=(3, 300))
    host[0, :7] = nan if name == "nanquantile" else host[0, :7]
    x = torch.tensor(host, requires_grad=True)
    q = torch.tensor([0.13, 0.6], dtype=torch.float64, requires_grad=True)
    ours, theirs = getattr(rawt, name)(x, q, 1).unwrap(), getattr(torch, name)(x, q, 1)
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), (x, q)) for y in (ours, theirs)))


@pytest.mark.parametrize("method", METHODS)
def test_traced_places_are_those_of_float64(method):
    """Each row has another count, and many of the products round to a whole or a half."""
    levels = np.append(np.linspace(0, 1, 101), [1e-40, 1 - 1e-12, 1 / 3, 0.125])
    x = np.where(np.tri(202, dtype=bool), np.arange(202, dtype="f4"), np.nan)
    f = jax.jit(rawt.portable(lambda x: x.nanquantile(levels.tolist(), 1, method=method)))
    np.testing.assert_allclose(
        f(x), np.nanquantile(x.astype(float), levels, 1, method=method), 3e-7, 3e-7
    )


@pytest.mark.parametrize("method", ["lower", "higher", "linear"])
def test_a_traced_place_in_a_long_lane(method):
    x, levels = np.arange(300_002, dtype="f4"), [0.21, 0.29, 0.57, 0.999]
    x[-1] = np.nan
    x[63_000:] += 1e7
    f = jax.jit(rawt.portable(lambda x: x.nanquantile(levels, method=method)))
    np.testing.assert_array_equal(
        f(x), np.nanquantile(x.astype(float), levels, method=method).astype("f4")
    )
