"""Sorts, quantiles and searches as machine code, against NumPy's own."""

import numpy as np
import pytest
from cases.table import numpy_dtype

import rawt

pytestmark = pytest.mark.usefixtures("machine_code")

DTYPES = ["bool", "int8", "uint64", "float16", "bfloat16", "float32", "float64"]


def with_ties(shape, dtype, seed=0):
    odd = [np.nan, -np.nan, np.inf, -np.inf, -0.0] * ("float" in dtype)
    values = np.random.default_rng(seed).choice([*range(-4, 5), *odd], shape)
    return values.astype(numpy_dtype(dtype))


def comparable(x):
    return x if x.dtype.kind in "iu" else x.astype(np.float64)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("shape", "axis"), [((1,), 0), ((61,), 0), ((3, 17), 1), ((9, 2001), 0), ((40, 3, 7), 1)]
)
def test_sorts_are_stable_with_nan_last(shape, axis, dtype, machine_code):
    def orders(x):
        return [
            op(x, axis=axis, descending=d)
            for d in (False, True)
            for op in (rawt.argsort, rawt.sort)
        ]

    x = with_ties(shape, dtype)[::-1]
    rising = np.argsort(comparable(x), axis, stable=True)
    falling = (
        shape[axis] - 1 - np.flip(np.flip(comparable(x), axis).argsort(axis, stable=True), axis)
    )
    got = rawt.jit(orders)(x)
    for order, values, wanted in zip(got[::2], got[1::2], (rising, falling)):
        np.testing.assert_array_equal(order, wanted, strict=True)
        assert values.tobytes() == np.take_along_axis(x, wanted, axis).tobytes()
    assert len(machine_code) == 1


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("length", "shape"), [(1, (5,)), (8, ()), (15, (3, 7)), (1000, (9001,))])
def test_searches(length, shape, dtype, machine_code):
    table, sought = with_ties(length, dtype), with_ties(shape, dtype, 1)
    table, sides = table[comparable(table).argsort()], ("left", "right")
    got = rawt.jit(lambda a, b: [rawt.searchsorted(a, b, side=side) for side in sides])(
        rawt.asarray(table), rawt.asarray(np.asarray(sought))
    )
    for places, side in zip(got, sides):
        wanted = comparable(table).searchsorted(comparable(sought), side)
        np.testing.assert_array_equal(places, wanted, strict=True)
    assert len(machine_code) == 1


@pytest.mark.parametrize(
    "step",
    [
        lambda xp, x, grid: xp.median(x),
        lambda xp, x, grid: xp.quantile(x, [0.1, 0.75]),
        lambda xp, x, grid: xp.nanmedian(xp.where(x > 1, xp.nan, x)),
        lambda xp, x, grid: xp.interp(x, grid, grid**3, left=7),
        lambda xp, x, grid: xp.histogram(x, bins=grid)[0],
        lambda xp, x, grid: xp.isin(xp.round(x), grid),
        lambda xp, x, grid: x[xp.argsort(abs(x))],
    ],
)
def test_a_loop_that_orders_is_compiled_whole(step, machine_code):
    rows, grid = np.random.default_rng(0).normal(size=(20, 41)), np.linspace(-2, 2, 9)
    run = rawt.jit(lambda xs, grid: rawt.scan(lambda c, x: (c, step(rawt, x, grid)), None, xs)[1])
    np.testing.assert_allclose(run(rows, grid), [step(np, x, grid) for x in rows], rtol=1e-12)
    assert len(machine_code) == 1
