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


@pytest.mark.parametrize(
    ("function", "op"),
    [
        (lambda x: x - x.mean(), "mean"),
        (lambda x: x.sum(), "sum"),
        (lambda x: x @ x, "matmul"),
        (lambda x: x[0], "index"),
        (lambda x: x.T, "matrix_transpose"),
        (lambda x: x.softmax(), "softmax"),
        (lambda x: rawt.concat([x, x]), "concat"),
        (lambda x: x if (x > 0) else -x, "bool"),
        (lambda x: x * float(x), "float"),
        (lambda x: x.unwrap() * 2, "unwrap"),
        (lambda x: np.cumsum(x), "to_numpy"),
        (lambda x: (x + 1).add_(1), "add_"),
        (lambda x: rawt.ones(2).fill_(0) + x, "fill_"),
    ],
)
def test_what_cannot_be_fused_is_refused_by_name(function, op):
    with pytest.raises(ValueError, match=f"fuse: {op} is not"):
        rawt.fuse(function)(rawt.ones((2, 2)))
    assert rawt.ones(1).add_(1).item() == 2


@each_case(lambda case: not case.traits & {"pointwise", "creates"}, once_per_op=True)
def test_no_other_op_is_ever_fused_wrongly(case):
    args, options = case.arguments("float32" if "f" in case.kinds else "int32")
    try:
        results = rawt.fuse(case.call)(args, options)
    except ValueError as error:
        assert str(error).startswith("fuse: ")
    else:
        assert case.op in (
            "zeros_like",
            "ones_like",
            "empty_like",
            "full_like",
            "asarray",
            "from_dlpack",
            "detach",
            "real",
            "imag",
        )
        if not case.check:
            assert_values(results[0], case.expected(args, options)[0])
