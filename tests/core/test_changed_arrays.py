"""A tensor follows an array whose dtype or device PyTorch changes in place."""

import pickle
from contextlib import suppress

import numpy as np
import pytest
import torch
from cases import each_case
from cases.table import map_leaves, numpy_dtype
from support import assert_matches_oracle, assert_values, on_backend

import rawt

CHANGES = [("float16", "float64"), ("float64", "float32"), ("float32", "int64")]


def retyped(array, old):
    """A tensor that was wrapped as `old`, and whose array then became `array`."""
    bare = torch.zeros(array.shape, dtype=getattr(torch, old))
    t = rawt.wrap(bare, mutable=True)
    bare.data = array
    return t


def runs(case, backend):
    """For each change of dtype: the new one, the row's arguments, and a maker of its tensors."""
    for old, dtype in CHANGES:
        if np.dtype(dtype).kind in case.kinds:
            with suppress(Exception):  # leave a plan for the old dtype
                case.call(*on_backend(backend, case.arguments(old)))

            def make(host, old=old):
                return retyped(backend.array(host), old)

            yield dtype, case.arguments(dtype), make


@pytest.mark.rawt_backends("torch", "torch-cuda")
@each_case(lambda case: "creates" not in case.traits)
def test_every_op_works_in_the_new_dtype(case, backend):
    for dtype, arguments, make in runs(case, backend):
        results = case.call(*map_leaves(make, arguments, np.ndarray))
        assert_matches_oracle(case, backend, dtype, results, case.expected(*arguments))


@pytest.mark.rawt_backends("torch", "torch-cuda")
@each_case(lambda case: hasattr(rawt.RawTensor, f"{case.op}_") and case.op != "matmul")
def test_every_twin_works_in_the_new_dtype(case, backend):
    for dtype, arguments, make in runs(case, backend):
        (t, *rest), options = map_leaves(make, arguments, np.ndarray)
        if isinstance(t, rawt.RawTensor) and case.result_dtype(0, dtype) == dtype:
            getattr(t, f"{case.op}_")(*rest, **options)
            assert_values(t.unwrap(), case.expected(*arguments)[0], dtype)


def test_reading_and_writing_keep_the_new_digits():
    def tenths():
        return retyped(torch.full((2,), 0.1, dtype=torch.float64), "float16")

    for key in (0, [0], slice(0, None, -1)):
        assert tenths()[key].sum().item() == 0.1
    assert tenths().fill_(0.3).tolist() == [0.3, 0.3]
    t, half = tenths(), rawt.zeros(2, dtype="float16", backend="torch")
    t[0] = 1e9 + 1
    assert t.tolist() == [1e9 + 1, 0.1]
    assert (half + tenths()).tolist() == (tenths() + half).tolist() == [0.1, 0.1]
    assert rawt.zeros(1, like=tenths()).unwrap().dtype == torch.float64
    assert rawt.portable(lambda x: rawt.asarray([0.1]))(tenths()).item() == 0.1


def test_an_unwrapped_result_is_followed():
    layer = torch.nn.Linear(2, 1).half()
    t = rawt.full((1, 2), 60_000, like=layer.weight)
    layer.weight.grad = t.unwrap()
    layer.float()
    assert t.sum().item() == 120_000


def test_a_change_of_device_is_followed():
    bare = torch.empty(2, device="meta")
    t = rawt.wrap(bare)
    torch.utils.swap_tensors(bare, torch.tensor([1.0, 2.0]))
    assert (t + torch.ones(2)).tolist() == [2, 3]
    assert t.device == torch.device("cpu")


@pytest.mark.parametrize("make", [rawt.wrap, rawt.asarray, rawt.RawTensor])
def test_a_tensor_follows_a_parameter_that_changes_dtype(make):
    layer = torch.nn.Linear(2, 2).half()
    torch.nn.init.ones_(layer.weight)
    t = make(layer.weight)
    layer.bfloat16()
    for result in (t, t * 1, t.T, pickle.loads(pickle.dumps(t)), t.to_backend("numpy")):
        assert (result.dtype, result.tolist()) == (rawt.bfloat16, [[1, 1], [1, 1]])
    layer.double()
    assert (t.median().item(), bytes(t)) == (1, np.ones(4).tobytes())
    compiled = torch.compile(rawt.portable(lambda x: x @ t + t), fullgraph=True, backend="eager")
    assert compiled(torch.ones(2).double()).tolist() == [[3, 3], [3, 3]]


@pytest.mark.parametrize("name", ["bfloat16", "float32", "float64"])
def test_a_wrapped_gradient_follows_its_module(name):
    def changed():
        layer = torch.nn.Linear(2, 1).half()
        layer.weight.grad = torch.ones_like(layer.weight)
        t = rawt.wrap(layer.weight.grad)
        layer.to(getattr(torch, name))
        return t

    for result in (changed(), -changed(), pickle.loads(pickle.dumps(changed()))):
        assert result.dtype == result.unwrap().dtype == getattr(torch, name)
        assert abs(result).tolist() == [[1, 1]]
    assert changed().astype("float16").unwrap().dtype == torch.float16
    expected = np.ones((1, 2), numpy_dtype(name))
    assert bytes(changed()) == expected.tobytes()
    assert changed().compute_hash() == rawt.compute_hash(expected)
