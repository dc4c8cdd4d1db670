"""Every op on extreme values, mixed dtypes and degenerate shapes must agree with NumPy's backend.

`test_ops.py` ties NumPy's backend to the oracles; this ties each other backend to it.
"""

import warnings

import numpy as np
import pytest
from cases import each_case
from cases.table import DTYPES, FLOAT_RULES, Data, kind_of, map_leaves, numpy_dtype
from hypothesis import given
from hypothesis import strategies as st
from support import GPUS, TOLERANCE, values

import rawt

SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 3.0, np.inf, -np.inf, np.nan]
ERRORS = (rawt.RawtError, IndexError, OverflowError, ValueError)


def pool_of(case, dtype, rng, finite, joins_float_sum):
    """Values to draw from. Huge floats only where no sum's order decides whether they overflow."""
    kind = kind_of(dtype)
    if kind == "b":
        return [False, True]
    if kind in "iu":
        info = np.iinfo(dtype)
        edges = [info.min, info.min + 1, info.max, info.max - 1, info.max // 2 + 1]
        small = [0, 1, 2, 3, 7, info.bits - 1, info.bits, *([-1, -2] if kind == "i" else [])]
        becomes_float = joins_float_sum or {*FLOAT_RULES, "float32", "float64"} & set(case.gives)
        exact = "pointwise" in case.traits or not becomes_float  # or a sum could cancel
        return small + edges if exact and not finite else small[:4] if finite else small
    moderate = [*rng.uniform(-4, 4, 6), 0.0, 1.0, -2.5]
    if kind == "c":  # the standard leaves complex arithmetic on inf and NaN open
        return [complex(*rng.choice(moderate[:6], 2)) for _ in range(6)] + [1, 2j]
    if "finite" in case.traits or finite:
        return moderate
    if "pointwise" not in case.traits:
        return moderate * 3 + SPECIAL
    largest = rawt.finfo(dtype).max
    return moderate + SPECIAL + [largest, -largest, largest**0.5, 1 / largest**0.4, 100.0, -100.0]


def outcome(case, arguments, place):
    try:
        with warnings.catch_warnings(action="ignore"):
            results = case.call(*map_leaves(place, arguments, np.ndarray))
            return [(getattr(result, "dtype", type(result)), values(result)) for result in results]
    except ERRORS as error:
        print(repr(error))
        return type(error)


def scrambled(case, rng, dtypes):
    """The case's arguments with other values, perhaps mixed dtypes, and one size made 0 or 1."""
    (first, other), resize = rng.choice(dtypes, 2), {rng.integers(2, 8): rng.integers(2)}

    def make(data):
        dtype = str(first if rng.random() < 0.75 else other)
        if "tame" in case.traits or data.then:
            return data.make(rng, dtype)
        # Whether a kernel's inf meets the zeros of the padding is unspecified.
        is_kernel = case.op.startswith("conv") and data is case.args[1]
        joins_float_sum = case.options.get("reduce") == "add" and "float" in first + other
        joins_float_sum |= "float16" in (first, other)  # whose range hides the terms that cancel
        pool = pool_of(case, dtype, rng, is_kernel or "complex" in first + other, joins_float_sum)
        shape = [resize.get(size, size) for size in data.shape]
        chosen = [pool[i] for i in rng.integers(len(pool), size=int(np.prod(shape)))]
        return np.array(chosen, numpy_dtype(dtype)).reshape(shape)

    args, options = map_leaves(make, (case.args, case.options), Data)
    return args, options | ({"dtype": str(first)} if "creates" in case.traits else {})


def compare(case, backend, seed):
    dtypes = [name for name in DTYPES if backend.supports(name)]
    if "tame" in case.traits:
        dtypes = [name for name in dtypes if name != "bool"]
    arguments = scrambled(case, np.random.default_rng(seed), dtypes)
    print(arguments)
    with rawt.config(backend="numpy", native_kernels=True):
        expected = outcome(case, arguments, np.copy)
    actual = outcome(case, arguments, backend.array)
    if isinstance(expected, type) or isinstance(actual, type):
        assert actual is expected
        return
    assert [dtype for dtype, _ in actual] == [dtype for dtype, _ in expected]
    got, wanted = ([array for _, array in results] for results in (actual, expected))
    if case.check:
        got, wanted = case.check(got), case.check(wanted)
    for (dtype, _), first, second in zip(actual, got, wanted):
        assert first.shape == second.shape
        if second.dtype.kind in "biu":
            np.testing.assert_array_equal(first, second)
            continue
        rtol = TOLERANCE.get(str(dtype), 1e-11)
        scale = np.abs(second[np.isfinite(second)]).max(initial=1)
        # Subnormals may be flushed; sums may cancel.
        atol = rtol * scale if "pointwise" not in case.traits or second.dtype.kind == "c" else 1e-37
        if case.op == "gelu":  # below 0 it is as exact as its input, not as its result
            atol = rtol / 10
        np.testing.assert_allclose(first, second, rtol=rtol, atol=atol)


@pytest.mark.thorough(on="numpy", native_kernels=True)  # which is what it is compared with
@pytest.mark.rawt_backends("numpy", "torch", "strict", *GPUS)
@pytest.mark.sampled(strict=4, torch=1)
@each_case()
@given(seed=st.integers(0, 2**32))
def test_eager_backends_agree(case, backend, native_kernels, seed):
    compare(case, backend, seed)


@pytest.mark.quick(on="jax-x64")
@pytest.mark.sampled(dask=1, jax_x64=10)
@pytest.mark.rawt_backends("dask", "jax-x64")
@each_case()
def test_lazy_and_compiled_backends_agree(case, backend, thorough):
    for seed in range(25 if thorough else 1):
        compare(case, backend, [seed, *case.op.encode()])


@pytest.mark.parametrize("number", [complex(0, -0.0), complex(-0.0, 1), complex(-4, -0.0)])
def test_a_complex_number_keeps_the_signs_of_its_zeros(number, backend):
    t = backend.tensor(np.ones(1, np.complex64))
    made = [rawt.full_like(t, number), rawt.where(t != 1, t, number), t.clone().fill_(number)]
    for result in made:
        assert result.to_numpy().tobytes() == np.complex64(number).tobytes()
