"""Every differentiable row of the case table, under rawt's own derivatives."""

import numpy as np
import pytest
from cases import each_case
from differences import (
    UNIQUE,
    as_vector,
    assert_near,
    beside,
    curvature,
    data_of,
    float_dtypes,
    host,
    inner,
    point_of,
    random_like,
    slope,
    widened,
)
from support import is_differentiable, on_backend
from torch_gradients import (
    assert_where_set,
    by_backward,
    expectations,
    is_swept,
    own_op,
)

import rawt

pytestmark = pytest.mark.filterwarnings("ignore:.* encountered in:RuntimeWarning")


def has_derivative(case):
    return is_differentiable(case) and bool(data_of(case))


def tolerance(dtype):
    return 2e-3 if dtype in ("float32", "complex64") else 1e-6


@pytest.mark.sampled(dask=32, jax=24, strict=12, torch=3)
@each_case(has_derivative)
@pytest.mark.thorough(on=("numpy", "torch"), native_kernels=False)
def test_both_modes_match_finite_differences(case, backend, native_kernels):
    function = as_vector(case)
    for dtype in float_dtypes(case, backend):
        point = point_of(case, dtype)
        direction = random_like(point, 1)
        expected = slope(function, point, direction)
        primals, tangents = on_backend(backend, (point, direction))
        value, tangent = rawt.jvp(function, primals, tangents)
        assert_near(host(value), function(*widened(point)), tolerance(dtype))
        assert_near(host(tangent), expected, tolerance(dtype))
        (weights,) = random_like([host(value)], 2)
        gradients = rawt.vjp(function, *primals)[1](backend.array(weights))
        assert [(host(g).shape, host(g).dtype) for g in gradients] == [
            (x.shape, x.dtype) for x in point
        ]
        assert_near(inner(gradients, direction), weights @ expected, 10 * tolerance(dtype))


@pytest.mark.sampled(dask=48, jax=80, strict=24, torch=8, numpy=2)
@each_case(has_derivative)
def test_second_derivatives_match_finite_differences(case, backend):
    """Of the result's square too, so that linear ops have one."""
    vector = as_vector(case)
    for dtype in float_dtypes(case, backend):
        point = point_of(case, dtype)
        direction, places = random_like(point, 1), tuple(range(len(point)))
        (weights,) = random_like([vector(*point)], 2)

        @rawt.portable
        def loss(*inputs, weights=weights):
            y = vector(*inputs)
            return (beside(y, weights) * (y + rawt.asinh(y) ** 2)).sum()

        expected = curvature(loss, point, direction)
        primals, tangents = on_backend(backend, (point, direction))
        forward_of_reverse = rawt.jvp(rawt.grad(loss, places), primals, tangents)[1]
        reverse_of_forward = rawt.grad(lambda x, t, f=loss: rawt.jvp(f, x, t)[1])(primals, tangents)
        reverse_of_reverse = rawt.vjp(rawt.grad(loss, places), *primals)[1](tuple(tangents))
        for found in (forward_of_reverse, reverse_of_forward, reverse_of_reverse):
            assert_near(inner(found, direction), expected, max(10 * tolerance(dtype), 1e-3))


def gradient_by_rawt(case, backend, hosts, weights):
    """Weights that are missing at the end are 0."""
    value, pull_back = rawt.vjp(
        rawt.portable(lambda *x: as_vector(case)(*x)[: len(weights)]), *on_backend(backend, hosts)
    )
    found = pull_back(backend.array(weights.astype(host(value).dtype)))
    return np.concatenate([host(x).ravel() for x in found])


def tangent_by_rawt(case, backend, hosts, direction):
    return host(rawt.jvp(as_vector(case), *on_backend(backend, (hosts, direction)))[1])


@pytest.mark.sampled(dask=24, jax=40, strict=12, torch=4)
@each_case(lambda case: has_derivative(case) and case.op not in UNIQUE)
def test_both_modes_match_pytorchs_own_op(case, backend):
    if (own := own_op(case)) is None:
        pytest.skip("PyTorch has no op that takes these arguments")
    hosts = point_of(case, "float32")
    results, pull_back = by_backward(case, own, hosts)
    (weights,), direction = random_like([results], 2), random_like(hosts, 1)
    expected = pull_back(weights)
    assert_near(gradient_by_rawt(case, backend, hosts, weights), expected, 2e-3)
    tangent = tangent_by_rawt(case, backend, hosts, direction)[: len(weights)]
    assert_near(weights @ tangent, expected @ np.concatenate(direction, axis=None), 1e-2)


@pytest.mark.sampled(dask=48, jax=40, strict=12, torch=4)
@each_case(is_swept)
def test_kinks_and_ties_are_pytorchs(case, backend):
    for name, hosts, weights, expected in expectations(case):
        assert_where_set(gradient_by_rawt(case, backend, hosts, weights), expected, name)
        if np.isfinite(expected).all() and np.isfinite(weights).all():
            direction = random_like(hosts, 1)
            tangent = tangent_by_rawt(case, backend, hosts, direction)[: len(weights)]
            assert_near(weights @ tangent, expected @ np.concatenate(direction, axis=None), 1e-2)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.thorough(on=("dask", "jax", "strict", "torch"))
@pytest.mark.sampled(2)
@each_case(lambda case: has_derivative(case) and not case.op.startswith(("linalg", "fft")))
def test_halves_get_gradients_of_their_dtype(case, backend, dtype):
    if not backend.supports(dtype):
        pytest.skip(f"no {dtype}")
    function, point = as_vector(case), point_of(case, dtype)
    wide = [x.astype(np.float64) for x in point]
    value, pull_back = rawt.vjp(function, *on_backend(backend, point))
    weights = random_like([host(value)], 2)[0]
    gradients = pull_back(backend.array(weights))
    assert [host(g).dtype for g in gradients] == [x.dtype for x in point]
    direction = random_like(wide, 1)
    if not np.allclose(
        *(slope(function, wide, direction, step) for step in (1e-6, 1e-4)), 0.1, 0.1
    ):
        pytest.skip("rounding has put an input on a kink")
    terms = weights.astype(np.float64) * slope(function, wide, direction)
    found = inner([host(g).astype(np.float64) for g in gradients], direction)
    assert abs(found - terms.sum()) <= 0.05 * (np.linalg.norm(terms) + 1)
