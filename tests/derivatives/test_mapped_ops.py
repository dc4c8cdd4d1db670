"""Every row of the case table under `vmap`, against a loop over the row's oracle."""

import numpy as np
import pytest
from cases import each_case
from differences import as_vector, assert_near, beside, data_of, host, point_of, random_like, slope
from support import dtypes_for, is_differentiable, on_backend
from tracing import arrays_of, as_portable, assert_case, takes_arrays, usual_dtype

import rawt

pytestmark = pytest.mark.filterwarnings("ignore:.* encountered in:RuntimeWarning")
SIZE = 3


def choices(count):
    """Which arguments are mapped: all, and each alone."""
    return {tuple(range(count)), *((place,) for place in range(count))}


def batch_of(members, mapped):
    """The arguments of each member, and those of the mapped call."""
    own = [[(one if k in mapped else members[0])[k] for k in range(len(one))] for one in members]
    columns = enumerate(zip(*own))
    return own, [np.stack(column) if k in mapped else column[0] for k, column in columns]


@pytest.mark.sampled(dask=40, jax=50, strict=6, torch=4)
@each_case(lambda case: takes_arrays(case) and bool(arrays_of(case)))
def test_vmap_matches_a_loop(case, backend, thorough):
    usual = [usual_dtype(case)]
    for dtype in dtypes_for(backend, True, case.kinds)[:: 1 if thorough else 99] + usual:
        members = [arrays_of(case, dtype, seed) for seed in range(SIZE)]
        for mapped in choices(len(members[0])):
            own, given = batch_of(members, mapped)
            in_axes = tuple(0 if k in mapped else None for k in range(len(given)))
            function = rawt.vmap(as_portable(case, dtype), in_axes)
            results = [host(x) for x in function(*on_backend(backend, given))]
            for member, arrays in enumerate(own):
                eager = as_portable(case, dtype)(*on_backend(backend, arrays))
                assert [x.dtype for x in results] == [host(x).dtype for x in eager]
                if dtype in usual or case.check:
                    assert_case(case, [x[member, ...] for x in results], arrays, dtype)
                else:
                    for x, y in zip(results, eager):
                        rawt.testing.assert_close(x[member, ...], host(y))


@pytest.mark.sampled(dask=40, jax=50, strict=16, torch=5, numpy=2)
@each_case(lambda case: takes_arrays(case) and is_differentiable(case) and bool(data_of(case)))
def test_gradients_of_each_member_and_of_a_mapped_function(case, backend):
    dtype = "float64" if backend.supports("float64") else "float32"
    vector, members = as_vector(case), [point_of(case, dtype, seed) for seed in range(SIZE)]
    (weights,), places = random_like([vector(*members[0])], 2), tuple(range(len(members[0])))
    loss = rawt.portable(lambda *x: (beside(x[0], weights) * vector(*x)).sum())
    for mapped in choices(len(places)):
        own, given = batch_of(members, mapped)
        in_axes, direction = (
            tuple(0 if k in mapped else None for k in places),
            random_like(own[0], 1),
        )
        expected, given = (
            np.array([slope(loss, x, direction) for x in own]),
            on_backend(backend, given),
        )
        each = rawt.vmap(rawt.grad(loss, places), in_axes)(*given)
        found = sum((host(g) * step).reshape(SIZE, -1).sum(1) for g, step in zip(each, direction))
        assert_near(found, expected, 1e-5 if dtype == "float64" else 1e-2)
        total = rawt.grad(lambda *x, axes=in_axes: rawt.vmap(loss, axes)(*x).sum(), places)(*given)
        found = sum((host(g) * step).sum() for g, step in zip(total, direction))
        assert_near(found, expected.sum(), 1e-5 if dtype == "float64" else 1e-2)
