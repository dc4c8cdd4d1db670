"""Python's own ways of using an object mean the same for a RawTensor under `torch.compile`."""

import gc
import weakref

import numpy as np
import pytest
import torch

import rawt

pytestmark = [pytest.mark.rawt_backends("torch"), pytest.mark.usefixtures("fresh_compiler")]


def compiled(function, **options):
    return torch.compile(function, backend="aot_eager", **options)


def tensor(values):
    return rawt.wrap(torch.tensor(values), mutable=True)


def test_a_method_keeps_its_tensor_where_the_graph_breaks():
    def program(t, other):
        later = t.__rsub__
        counts = t.bincount(other)
        return counts, t.tolist(), later(10)

    counts, values, differences = compiled(program)(tensor([2, 0, 2]), tensor([1, 1, 3]))
    assert (counts.tolist(), values, differences.tolist()) == ([1, 0, 4], [2, 0, 2], [8, 10, 8])


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_number_or_a_size_on_the_left_of_a_comparison(dynamic):
    def program(t, n):
        return n == t, n != t, n < t, t.shape[0] <= t, 2 == t, 2.5 > t

    results = compiled(program, fullgraph=True, dynamic=dynamic)(tensor([1, 2, 3]), 2)
    expected = program(np.array([1, 2, 3]), 2)
    assert [t.tolist() for t in results] == [x.tolist() for x in expected]


def test_an_operand_that_is_no_number():
    t = tensor(2.0)
    assert compiled(lambda t: t == "a")(t) is False
    assert compiled(lambda t: t != None)(t) is True  # noqa: E711
    assert compiled(lambda t: "%.1f" % t)(t) == "2.0"  # noqa: UP031
    with pytest.raises(TypeError, match="unsupported operand"):
        compiled(lambda t: t + None)(t)


def test_a_dtype_equals_its_other_spellings():
    def program(t):
        spellings = np.float32, "f4", torch.float32, rawt.float32, np.int8, float, rawt.int8, None
        return [t.dtype == spelling for spelling in spellings], t + 1

    assert compiled(program, fullgraph=True)(tensor(1.0))[0] == [True] * 4 + [False] * 4


def test_a_dtype_may_change_between_calls():
    cast = compiled(rawt.portable(lambda x, dtype: x.astype(dtype)), fullgraph=True)
    dtypes = np.float64, np.int8, rawt.uint8, rawt.int16
    expected = [torch.float64, torch.int8, torch.uint8, torch.int16]
    assert [cast(torch.ones(1), dtype).dtype for dtype in dtypes] == expected


def test_text_shows_the_values():
    expected = "RawTensor([1, 2], dtype=int64, backend='torch')"
    assert compiled(lambda t: (repr(t), f"{t}"))(tensor([1, 2])) == (expected, expected)


@pytest.mark.parametrize("convert", [torch.as_tensor, torch.asarray, torch.tensor])
@pytest.mark.filterwarnings("ignore:To copy construct")
def test_conversions_give_bare_tensors(convert):
    """A RawTensor's variance would be 1."""
    assert compiled(lambda t: convert(t).var())(tensor([1.0, 3.0])).item() == 2


def test_an_op_that_is_compiled_by_itself_may_leave_the_graph():
    np.testing.assert_array_equal(compiled(rawt.square)(rawt.asarray([2, 3])), [4, 9])
    assert compiled(rawt.nonzero)(tensor([0, 7]))[0].tolist() == [1]
    with pytest.raises(rawt.ShapeError, match="matmul"):
        compiled(rawt.matmul)(tensor([1.0]), tensor([1.0, 2.0]))


@pytest.mark.parametrize("fullgraph", [False, True])
def test_a_compiled_function_keeps_no_argument_or_result(fullgraph):
    function = compiled(rawt.portable(lambda x: x.exp() + rawt.finfo(x).eps), fullgraph=fullgraph)
    x = torch.ones(3)
    references = [weakref.ref(x), weakref.ref(function(x))]
    del x
    gc.collect()
    assert [reference() for reference in references] == [None, None]


def test_a_step_of_descent_changes_the_model():
    @torch.no_grad()
    def step(model, change):
        for parameter in model.parameters():
            parameter -= change

    model = torch.nn.Linear(2, 1)
    expected = [parameter.detach() - 0.5 for parameter in model.parameters()]
    compiled(step, fullgraph=True)(model, tensor(0.5))
    torch.testing.assert_close([parameter.detach() for parameter in model.parameters()], expected)
