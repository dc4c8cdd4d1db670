"""Under `torch.autocast`, a result's dtype tells its precision."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from cases import each_case
from cases.table import kind_of
from support import assert_values, is_differentiable
from tracing import (
    arguments_with,
    arrays_of,
    as_portable,
    assert_case,
    dtype_under_autocast,
    is_static,
    takes_arrays,
)

import rawt

pytestmark = pytest.mark.rawt_backends("torch")

RUNS = [("float32", "bfloat16"), ("float16", "bfloat16")]
MORE_RUNS = [("float32", "float16"), ("bfloat16", "float16"), ("bfloat16", "bfloat16")]
MORE_RUNS += [(dtype, "bfloat16") for dtype in ("bool", "int8", "int32", "float64", "complex64")]


def autocast(name="bfloat16"):
    return torch.autocast("cpu", getattr(torch, name))


def check(case, backend, dtype, narrow, function):
    arrays = arrays_of(case, dtype)
    inputs = [backend.array(array) for array in arrays]
    usual = as_portable(case, dtype)(*inputs)
    with autocast(narrow):
        results = function(*inputs)
    names = [rawt.wrap(x).dtype.name for x in usual]
    wanted = [dtype_under_autocast(case, name, narrow) for name in names]
    assert [rawt.wrap(x).dtype.name for x in results] == wanted, (dtype, narrow)
    if dtype_under_autocast(case, "float32", narrow) == narrow and wanted == [narrow]:
        (expected,) = case.expected(*arguments_with(case, arrays, dtype))
        assert_values(rawt.wrap(results[0]), expected.astype(float), "bfloat16")
    elif not case.op.startswith("empty"):
        assert_case(case, results, arrays, dtype)


@each_case(lambda case: takes_arrays(case) and "f" in case.kinds)
def test_every_op(case, backend, native_kernels, thorough):
    for dtype, narrow in RUNS + MORE_RUNS * thorough:
        if kind_of(dtype) in case.kinds:
            check(case, backend, dtype, narrow, as_portable(case, dtype))


@each_case(lambda case: not is_static(case) and "f" in case.kinds)
def test_ops_that_read_values(case, backend):
    arrays = arrays_of(case, "float16")
    with autocast():
        results = as_portable(case, "float16")(*map(backend.array, arrays))
    assert_case(case, map(np.asarray, results), arrays, "float16")


@each_case(lambda case: takes_arrays(case) and is_differentiable(case))
def test_gradients(case, backend, native_kernels):
    """Those outside autocast are held to finite differences in test_gradients.py."""
    inputs = [torch.from_numpy(x).requires_grad_(x.dtype.kind == "f") for x in arrays_of(case)]
    floats, function = [x for x in inputs if x.requires_grad], as_portable(case)

    def gradients(results):
        total = sum((abs(x + 0.3) ** 2).sum() for x in results) + 0 * sum(x.sum() for x in floats)
        return torch.autograd.grad(total, floats)

    with autocast():
        results = function(*inputs)
    precision = dtype_under_autocast(case, "float32", "bfloat16")
    for got, expected in zip(gradients(results), gradients(function(*inputs))):
        assert got.dtype == torch.float32
        assert_values(got, expected, precision)


@pytest.mark.thorough(except_ops="matmul linear conv2d attention linalg.pinv")
@each_case(
    lambda case: (
        dtype_under_autocast(case, "float32", "bfloat16") == "bfloat16"
        or case.op in ("cross_entropy", "linalg.pinv", "linalg.matrix_power", "linalg.lstsq")
    ),
    once_per_op=True,
)
def test_compiled(case, backend, native_kernels, fresh_compiler):
    compiled = torch.compile(as_portable(case), fullgraph=True, backend="aot_eager")
    check(case, backend, "float32", "bfloat16", compiled)
    arrays = arrays_of(case)
    results = compiled(*map(backend.array, arrays))
    assert results[0].dtype == torch.float32
    assert_case(case, results, arrays)


def test_a_block_inside_a_compiled_function(backend, fresh_compiler):
    @rawt.portable
    def function(a, b):
        with torch.autocast("cpu", torch.bfloat16):
            inside = a @ b
        return inside, a @ b

    a, b = torch.tensor([[257.0, 1.0]]), torch.tensor([[1.0], [0.0]])
    for call in (function, torch.compile(function, fullgraph=True, backend="aot_eager")):
        results = [(x.dtype, x.item()) for x in call(a, b)]
        assert results == [(torch.bfloat16, 256), (torch.float32, 257)]


def test_a_product_in_place_keeps_its_dtype_and_its_precision(backend):
    t = rawt.asarray([[257.0, 1.0]], backend="torch")
    with autocast():
        t @= rawt.eye(2, like=t)
    assert (t.dtype, t.tolist()) == (rawt.float32, [[257, 1]])


def test_a_network_gives_what_pytorchs_does(backend, native_kernels):
    torch.manual_seed(0)
    x, kernel, weight = torch.randn(4, 2, 9), torch.randn(3, 2, 3), torch.randn(5, 21) / 8
    labels = torch.tensor([0, 4, 2, 2])
    with autocast():
        expected = F.linear(F.conv1d(x, kernel).relu().flatten(1), weight)
        logits = rawt.wrap(x).conv1d(kernel).relu().reshape((4, 21)).linear(weight)
        torch.testing.assert_close(logits.unwrap(), expected)
        losses = F.cross_entropy(logits.unwrap().float(), labels, reduction="none")
        torch.testing.assert_close(logits.cross_entropy(labels).unwrap(), losses)
