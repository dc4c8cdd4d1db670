"""A compiler may round an elementwise op otherwise, but gives no NaN, inf or 0 of its own."""

import jax
import numpy as np
import pytest
import torch
from cases import each_case
from cases.table import Data, leaves
from tracing import arguments_with, as_call

import rawt

SIZES = [0, 1e-30, 1e-18, 1e-6, 0.1, 0.5, 0.9, 1.1, 2.5, 9.7, 12.3, 41.3, 80.5, 87.2, 89.1, 91.3]
SIZES += [200.1, 54321.7, 12.3e9, 1e19, 3e19, 1e30, 3e38]
POINTS = np.float32([*SIZES, *(-size for size in SIZES[1:])])
SCALE = np.float32(1.0000001)  # a product before the op, which a compiler may fuse with its steps


def is_swept(case):
    data = leaves(case.args, Data)
    return (
        "pointwise" in case.traits
        and "f" in case.kinds
        and case.op not in ("add", "subtract", "astype")  # a fused sum that cancels is not 0
        and case.result_dtype(0, "float32") == "float32"
        and len(data) == len(leaves((case.args, case.options), Data | np.ndarray)) <= 2
        and data[0].shape == (2, 3)
        and (case.op != "leaky_relu" or len(data) == 1)  # the oracle takes slopes by channel
    )


def compiled(compiler, function, arrays):
    if compiler == "jax":
        options = {"xla_backend_optimization_level": 3}  # which the suite otherwise turns off
        return np.asarray(jax.jit(function, compiler_options=options)(*arrays))
    backend = "inductor" if compiler == "inductor" else "aot_eager"
    return torch.compile(function, backend=backend)(*map(torch.tensor, arrays)).numpy()


@pytest.mark.thorough(compiler="inductor")
@pytest.mark.thorough(except_ops="silu logaddexp sinh remainder erfc digamma")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # from inside Inductor
@pytest.mark.parametrize("compiler", ["jax", "aot_eager", "inductor"])
@each_case(is_swept)
def test_a_compiled_result_is_of_the_true_ones_kind(case, compiler, fresh_compiler):
    arrays = [x.ravel() for x in np.meshgrid(*[POINTS] * len(leaves(case.args, Data)))]
    call = as_call(case)
    function = rawt.portable(lambda *tensors: call(*[t * float(SCALE) for t in tensors])[0])
    (true,) = case.expected(*arguments_with(case, [x * SCALE for x in arrays]))
    found, size = compiled(compiler, function, arrays), np.abs(true)
    is_normal = (size > 2e-38) & (size < 3.3e38)
    if case.op == "gelu":
        is_normal &= arrays[0] > -4  # beyond that its bound is absolute
    is_wrong = np.isnan(found) != np.isnan(true)
    is_wrong |= is_normal & ~np.isclose(found, true, rtol=1e-2, atol=0)
    is_wrong |= (size <= 2e-38) & (np.abs(found) > 1e-30)
    is_wrong |= (size > 1e39) & np.isfinite(found)
    assert np.column_stack([*arrays, found, true])[is_wrong].tolist() == []


@pytest.mark.parametrize("compiler", ["jax", "aot_eager"])
def test_division_with_a_remainder_beside_the_least_normal_float(compiler, fresh_compiler):
    divisors = np.float32([2e-38, 3e-38, -3e-38, 1.7e-35, 2e-38, 2e-38])
    dividends = np.float32([-2.1e-38, -6.5e-38, 6.5e-38, -1.7001e-35, 1e-30, -3e5])
    both = rawt.portable(lambda x, y: rawt.stack([x % y, x // y]))
    with np.errstate(all="ignore"):
        expected = np.stack([dividends % divisors, dividends // divisors])
    found = compiled(compiler, both, [dividends, divisors])
    is_normal = np.abs(expected) > 1.2e-38
    np.testing.assert_allclose(found[is_normal], expected[is_normal], rtol=1e-6)


def test_a_mapped_complex_power_does_not_magnify_its_rounding():
    z = np.exp(1j * np.linspace(0.1, 3, 9)).astype("complex64")
    result = torch.vmap(rawt.portable(lambda z: z**1000.5))(torch.as_tensor(z))
    np.testing.assert_allclose(result, z.astype(complex) ** 1000.5, 1e-6)
