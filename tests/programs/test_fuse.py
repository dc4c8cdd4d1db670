import pickle

import numpy as np
import pytest
from cases import each_case
from support import assert_tensor, assert_values, dtypes_for, on_backend

import rawt


@pytest.mark.thorough(on="jax")
@pytest.mark.sampled(dask=3)
@each_case(lambda case: "pointwise" in case.traits)
def test_every_elementwise_op_fuses(case, backend):
    for dtype in dtypes_for(backend, False, case.kinds)[-3:]:
        args, options = case.arguments(dtype)
        (result,) = rawt.fuse(case.call)(*on_backend(backend, (args, options)))
        assert result.dtype.name == case.result_dtype(0, dtype)
        assert_values(result, case.expected(args, options)[0])


def test_blocks_broadcast_and_give_several_outputs(backend, native_kernels):
    rng = np.random.default_rng(0)
    a, row, column = (rng.normal(size=s).astype(np.float32) for s in [(3, 500, 401), 401, (500, 1)])
    captured = backend.tensor(column)

    @rawt.fuse
    def inner(x):
        return x * 2

    @rawt.fuse
    def chain(x, others, *, scale):
        y = inner(x) * others["row"] + captured
        return {
            "y": y.tanh() / x.shape[0],
            "rest": [(y > 0).astype("int32"), others["row"] * scale, x, "text"],
        }

    t = backend.tensor(a)
    result = chain(t, {"row": backend.array(row)}, scale=3)
    assert_values(result["y"], np.tanh(a * 2 * row + column) / 3)
    positive, scaled, same, text = result["rest"]
    assert (
        np.mean(positive.to_numpy() != (a * 2 * row + column > 0)) < 1e-5
    )  # JAX may fuse a multiply-add
    assert_tensor(scaled, row * 3, "float32", backend)
    assert (same is t, text, result["y"].is_mutable) == (True, "text", True)


def test_a_long_chain_needs_no_recursion():
    @rawt.fuse
    def count(x):
        for _ in range(3000):
            x = x + 1
        return x

    assert count(np.zeros(2)).tolist() == [3000, 3000]


@pytest.mark.rawt_backends("numpy", "torch")
def test_blocks_see_the_callers_settings_and_raise_to_the_caller(backend):
    exponents = rawt.arange(3_000_000 - 2, -2, -1, dtype="int32") // 10**6
    power = rawt.fuse(lambda n: 2**n)
    with pytest.raises(ValueError, match="negative"):
        power(exponents)
    with rawt.config(check_values=False):
        assert power(exponents)[0].item() == 4


def test_it_follows_python_state_and_values(backend):
    options = {"scale": 1}

    @rawt.fuse
    def f(x):
        x = x * options["scale"]
        while x.max() > 2:
            x = x / 2
        return x[x > 1] - x.mean(), float(x[0])

    for options["scale"], expected in [(1, [0.75, 1.5]), (3, [0.5625, 1.125])]:
        kept, first = f(backend.tensor([3, 6], "float32"))
        assert (kept.tolist(), first) == ([expected[1] - np.mean(expected)], expected[0])


def test_writes_land_when_it_returns_and_not_if_it_raises(backend):
    @rawt.fuse
    def f(x, fails):
        x[1:] += 1
        if x.sum() > 0 and fails:
            raise KeyError

    x = backend.tensor([0, 0], "int32")
    with pytest.raises(KeyError):
        f(x, True)
    assert x.tolist() == [0, 0]
    f(x, False)
    assert x.tolist() == [0, 1]


def test_a_tensor_that_is_kept_elsewhere_gets_its_values(backend):
    kept = []
    x = backend.tensor([1, 2], "int32")
    rawt.fuse(lambda x: kept.extend([x + 1, x, x[1:]]))(x)
    kept[2][0] = 7
    assert [t.tolist() for t in (*kept, x)] == [[2, 3], [1, 7], [7], [1, 7]]


@pytest.mark.rawt_backends("jax")
def test_new_floats_reuse_the_compiled_code(backend):
    import jax

    x, f = backend.tensor([1, 2], "float32"), rawt.fuse(lambda x, a: (x * a).sum() + 0.125)
    f(x, 2.0)
    with jax.no_tracing():
        result = f(x, 3.0)
    assert result.item() == 9.125


def test_a_pickle_within_it(backend):
    run = rawt.fuse(lambda t: pickle.loads(pickle.dumps(t + 1)))
    assert run(backend.tensor([1, 2], "int32")).tolist() == [2, 3]
