"""The reductions that skip NaN, against NumPy in float64."""

import warnings

import dask.array as da
import numpy as np
import pytest
import torch
from support import assert_tensor, assert_values

import rawt

pytestmark = pytest.mark.thorough(on="jax")

NAMES = "nansum nanmean nanvar nanstd nanmin nanmax nanmedian".split()
rng = np.random.default_rng(0)
nan = np.nan


def in_double(name, x, *args, **options):
    with warnings.catch_warnings(action="ignore"):
        return getattr(np, name)(x.astype(np.result_type(x, float)), *args, **options)


def holed(shape, offset=0.0, scale=1.0, dtype=np.float32):
    """The first lane along the last axis is all NaN, and the second has one number."""
    x = ((rng.random(shape) + offset) * scale).astype(dtype)
    x[rng.random(shape) < 0.3] = nan
    x[:2], x[1, -1] = nan, (0.5 + offset) * scale
    return x


@pytest.mark.parametrize("name", NAMES)
def test_lanes_with_few_numbers_or_none(name, backend, native_kernels):
    x = holed((5, 9))
    for axis in (None, 0, 1, ()):
        assert_values(getattr(rawt, name)(backend.tensor(x), axis), in_double(name, x, axis))


@pytest.mark.rawt_backends(skip=["jax-x64", "strict"])
@pytest.mark.parametrize("name", ["nanmean", "nanvar", "nanstd"])
@pytest.mark.parametrize(("offset", "scale"), [(1e5, 1), (0, 3e38), (0, 1e-30), (0, 1)])
def test_long_lanes_keep_the_bound_at_any_offset_and_scale(name, offset, scale, backend):
    x = holed((3, 400_000), offset, scale)
    x[2, :300_000] = nan  # so whole parts and chunks have no number
    with np.errstate(all="ignore"):
        expected = in_double(name, x, 1).astype(np.float32)
    got = getattr(rawt, name)(backend.tensor(x), 1)
    np.testing.assert_allclose(got.to_numpy(), expected, rtol=1e-5)


@pytest.mark.parametrize("chunks", [1, (2, 5), ((2, 0, 3), (1, 8))])
@pytest.mark.parametrize("name", NAMES)
def test_any_chunking(name, chunks):
    x = holed((5, 9), 1000)
    for axis in (None, 0, 1):
        assert_values(getattr(rawt, name)(da.from_array(x, chunks), axis), in_double(name, x, axis))


def test_a_nan_in_either_part_is_skipped(backend):
    z = np.array([1 + 2j, complex(nan, 5), complex(7, nan), 3 - 1j], np.complex64)
    for name in NAMES[:4]:
        assert_values(getattr(rawt, name)(backend.tensor(z)), in_double(name, z))


def test_ddof_and_dtype(backend):
    x = holed((4, 6))
    t = backend.tensor(x)
    for options in ({"ddof": 1}, {"correction": 1.5}):
        assert_values(t.nanstd(1, **options), in_double("nanstd", x, 1, **options))
    with pytest.raises(ValueError, match="nanvar: ddof is another name for correction"):
        t.nanvar(ddof=1, correction=1)
    with pytest.raises(rawt.DTypeError, match="nanmean: dtype is int32"):
        t.nanmean(dtype="int32")
    assert_tensor(backend.tensor([1.5, nan, 2.5]).nansum(dtype="int16"), 3, "int16", backend)
    assert_tensor(
        backend.tensor([1, 2], "int8").nanmean(dtype="complex64"), 1.5, "complex64", backend
    )


@pytest.mark.parametrize("name", NAMES)
def test_the_gradient_is_that_of_the_numbers_alone(name, native_kernels):
    x = torch.tensor([[1.0, nan, 4.0, 6.0], [nan] * 4], dtype=torch.float64, requires_grad=True)
    (got,) = torch.autograd.grad(getattr(rawt, name)(x, 1).unwrap()[0], x)
    options = {"correction": 0} if name in ("nanvar", "nanstd") else {}
    (expected,) = torch.autograd.grad(getattr(torch, name[3:])(x[0, [0, 2, 3]], **options), x)
    torch.testing.assert_close(got, expected)
