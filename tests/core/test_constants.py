"""A bare NumPy array or a list of numbers goes to the place of the tensor beside it."""

import operator

import numpy as np
import pytest
import torch
from cases import each_case
from cases.table import Data, leaves, map_leaves
from support import as_held, assert_consistent, assert_matches_oracle, assert_tensor, assert_values

import rawt


def has_several_arrays(case):
    return len(leaves((case.args, case.options), Data | np.ndarray)) > 1


@pytest.mark.rawt_backends("torch", "strict", "cupy", "torch-cuda")
@each_case(has_several_arrays)
def test_any_one_operand_may_be_the_only_tensor(case, backend):
    dtype = "float64" if "f" in case.kinds else "int64"
    arguments = case.arguments(dtype)
    expected = case.expected(*arguments)
    for only in leaves(arguments, np.ndarray):
        mixed = map_leaves(
            lambda x, t=only: backend.tensor(x) if x is t else x, arguments, np.ndarray
        )
        with rawt.config(backend="numpy"):
            assert_matches_oracle(case, backend, dtype, case.call(*mixed), expected)


OPERATORS = [operator.add, operator.sub, operator.mul, operator.truediv, operator.matmul]


@pytest.mark.parametrize("op", [*OPERATORS, operator.lt, operator.eq, operator.pow])
@pytest.mark.parametrize("form", [np.array, list, tuple])
def test_operators_take_a_constant_on_either_side(op, form, backend):
    host, constant = np.array([1.0, 2.0, 4.0]), form([2.0, 2.0, 0.5])
    t = backend.tensor(host, as_held(backend, "float64"))
    for got, wanted in [
        (op(t, constant), op(host, constant)),
        (op(constant, t), op(constant, host)),
    ]:
        assert_consistent(got, backend)
        assert got.dtype == as_held(backend, wanted.dtype.name)
        assert_values(got, wanted)


def test_a_list_of_floats_takes_the_tensors_precision_and_ints_do_not_wrap(backend):
    assert (backend.tensor([1], "float32") * [0.1]).dtype == "float32"
    assert (backend.tensor([[200, 100]], "uint8") @ [200, 3]).item() == 40300
    if backend.supports("float64"):
        t = backend.tensor([1], "float64")
        assert (t * [0.1]).item() == rawt.where(t < 0, t, [0.1]).item() == 0.1


def test_a_write_takes_a_constant(backend):
    t = backend.tensor([1, 2, 3, 4], "float32")
    t[:2] = np.array([5.0, 6.0])
    t += np.arange(4)
    t *= [1, 1, 1, 2]
    assert_tensor(t, [5, 7, 5, 14], "float32", backend)


def test_a_constant_is_copied_so_a_later_write_to_it_changes_no_result(backend):
    constant = np.ones(3, "float32")
    result = backend.tensor([1, 2, 3], "float32") + constant
    constant[:] = 9
    assert result.tolist() == [2, 3, 4]


@pytest.mark.parametrize("transform", [rawt.portable, rawt.jit, rawt.fuse, rawt.checkpoint])
def test_an_argument_of_a_transform_follows_the_others(transform, backend):
    f = transform(lambda data, w: (data @ w).abs())
    for data in np.array([[[1, 2], [3, -9]], [[0, 1], [1, 0]]], "float32"):
        result = f(data, backend.tensor([1, 2], "float32"))
        assert_consistent(result, backend)
        assert result.tolist() == abs(data @ [1, 2]).tolist()


def test_two_tensors_in_different_places_are_still_refused():
    first, second = rawt.ones(2), rawt.wrap(torch.ones(2))
    for call in (operator.add, np.add, np.dot, lambda *pair: np.concatenate(pair)):
        with pytest.raises(rawt.BackendError, match="to_backend"):
            call(first, second)


def test_a_count_repeats_a_list_as_numpys_integer_does():
    count = rawt.asarray([1, 1]).sum()
    assert [0] * count == count * [0] == [0, 0]
    assert (rawt.ones(2) == ["a", "b"]) is False
