"""Running extremes and logarithms of sums, against NumPy, mpmath and PyTorch."""

import mpmath
import numpy as np
import pytest
import torch
from support import assert_values, values

import rawt

inf, nan = np.inf, np.nan
UFUNCS = {"cumulative_max": np.maximum, "cumulative_min": np.minimum}
HARD = np.float32([-inf, -inf, 1, -inf, 1, 0, 0, 3, 3, nan, 5, nan, 2])


def slopes_of(function, backend, host, weights):
    """By each way that the backend has."""
    weights = backend.tensor(weights)

    def total(x):
        return (function(x) * weights).sum()

    yield rawt.grad(total)(backend.tensor(host))
    if backend.name == "torch":
        x = backend.array(host).requires_grad_()
        yield rawt.wrap(torch.autograd.grad(rawt.portable(total)(x), x)[0])
    if backend.name == "jax":
        import jax

        yield rawt.wrap(jax.grad(rawt.portable(total))(backend.array(host)))


@pytest.mark.parametrize(("op", "sign"), [("cumulative_max", 1), ("cumulative_min", -1)])
@pytest.mark.thorough(on="jax", native_kernels=False)
@pytest.mark.quick(on="jax", native_kernels=True)
def test_ties_and_nan_are_pytorchs(op, sign, backend, native_kernels):
    host, weights = HARD * sign, np.arange(1, 14, dtype="float32")
    x = torch.tensor(host, requires_grad=True)
    wanted = getattr(x, op.replace("ulative_", ""))(0).values
    assert_values(getattr(backend.tensor(host), op)(), wanted.detach().numpy())
    wanted.backward(torch.tensor(weights))
    for found in slopes_of(getattr(rawt, op), backend, host, weights):
        assert_values(found, x.grad.numpy())


@pytest.mark.parametrize(
    ("op", "dtype", "first"),
    [
        ("cumulative_max", "int8", -128),
        ("cumulative_max", "bool", False),
        ("cumulative_min", "bool", True),
        ("cumulative_min", "uint16", 65535),
        ("cumulative_min", "float32", inf),
        ("cumulative_logsumexp", "float32", -inf),
    ],
)
def test_the_initial_value_is_the_identity(op, dtype, first, backend):
    found = getattr(rawt, op)(backend.tensor([1], "int32"), dtype=dtype, include_initial=True)
    assert (found.dtype, found.tolist()) == (dtype, [first, 1])


@pytest.mark.rawt_backends("numpy")
@pytest.mark.parametrize("op", UFUNCS)
@pytest.mark.parametrize("dtype", ["float32", "int64", "uint8", "bool"])
def test_long_lanes(op, dtype, backend):
    host = np.random.default_rng(0).normal(size=2**17 + 500).cumsum()
    host = (host > 0 if dtype == "bool" else host % 256).astype(dtype)
    if dtype == "float32":
        host[100_000] = nan
    for x in (host, host[:-500].reshape(-1, 64), host[:-500].reshape(-1, 512).T):
        np.testing.assert_array_equal(
            getattr(rawt, op)(x, axis=-1).to_numpy(), UFUNCS[op].accumulate(x, -1), strict=True
        )


@pytest.mark.parametrize(
    "lane",
    [
        [-50, 0, -40, -60],
        [-1e4, 1e4, 1e4, 0],
        [-inf, -inf, -800, -790],
        [3e38, 3e38, -3e38, 0],
        [-500, -30, 70, 70],
    ],
)
@pytest.mark.parametrize("copies", [1, 600])
def test_logarithms_of_sums_keep_their_digits(lane, copies, backend, native_kernels):
    dtype = "float64" if backend.supports("float64") else "float32"
    with mpmath.workdps(60):
        totals = np.cumsum([mpmath.exp(x) for x in lane])
        wanted = [float(mpmath.log(total)) for total in totals]
    x = rawt.asarray(np.array([lane] * copies, dtype), backend=backend.name, device=backend.device)
    found = values(x.cumulative_logsumexp(axis=1))[-1]
    np.testing.assert_allclose(found, wanted, 1e-13 if dtype == "float64" else 1e-6)


def test_logarithms_of_sums_with_inf_and_nan(backend, native_kernels):
    found = backend.tensor([0, inf, inf, -inf, nan, 0], "float32").cumulative_logsumexp()
    assert_values(found, [0, inf, inf, inf, nan, nan])


@pytest.mark.thorough(on="jax", native_kernels=False)
@pytest.mark.quick(on="jax", native_kernels=True)
def test_minus_inf_has_no_gradient(backend, native_kernels):
    host, weights = np.float32([-inf, -inf, 0, -inf, 0]), np.float32([1, 1, 1, 2, 4])
    for found in slopes_of(rawt.cumulative_logsumexp, backend, host, weights):
        assert_values(found, [0, 0, 5, 0, 2])


@pytest.mark.thorough(on=("jax", "strict"))
def test_a_long_float32_lane_does_not_stall(backend):
    """NumPy's own is off by 1e-3."""
    found = rawt.zeros(2**20).cumulative_logsumexp()
    np.testing.assert_allclose(values(found), np.log(np.arange(1, 2**20 + 1)), 2e-6)


@pytest.mark.parametrize("op", [*UFUNCS, "cumulative_logsumexp"])
def test_bad_arguments(op, backend):
    function = getattr(rawt, op)
    with pytest.raises(ValueError, match=f"{op}: .* name one with axis="):
        function(rawt.ones((2, 2)))
    with pytest.raises(rawt.ShapeError, match=op):
        function(rawt.ones(()))
    with pytest.raises(rawt.DTypeError, match=f"{op}: dtype is"):
        function(rawt.ones(2), dtype="complex64" if op in UFUNCS else "int32")
