"""RawTensors among PyTorch's own functions, layers and tensors, eagerly and compiled."""

import operator

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.testing import assert_close

import rawt

pytestmark = [pytest.mark.rawt_backends("torch"), pytest.mark.usefixtures("fresh_compiler")]

ARITHMETIC = "add sub mul matmul truediv floordiv mod pow lshift rshift and xor or".split()
COMPARISONS = "eq ne lt le gt ge".split()
A, B = np.array([[1, 2], [3, 5]]), np.array([[2, 2], [1, 3]])


@pytest.fixture(params=["eager", "compiled"])
def run(request):
    if request.param == "eager":
        return lambda function: function
    return lambda function: torch.compile(function, fullgraph=True, backend="aot_eager")


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(7, 4))
        self.linear, self.norm, self.drop = nn.Linear(4, 3), nn.LayerNorm(3), nn.Dropout(0.0)

    def plain(self, ids):
        hidden = self.drop(self.norm(self.linear(self.weight[ids].tanh())))
        return (F.gelu(hidden) + self.linear.bias) @ self.linear.weight

    forward = rawt.portable(plain)


def test_a_portable_forward_calls_layers_and_indexes_parameters(run):
    model, ids = Tagger(), torch.tensor([[0, 6], [2, 2]])
    results = run(model)(ids), model.plain(ids)
    assert_close(*results)
    assert_close(*(torch.autograd.grad(y.square().sum(), [*model.parameters()]) for y in results))


def test_a_portable_forward_exports():
    model, ids = Tagger(), torch.tensor([[0, 6], [2, 2], [1, 3]])
    for strict in (False, True):
        program = torch.export.export(
            model, (ids[:2],), dynamic_shapes=({0: torch.export.Dim("batch")},), strict=strict
        )
        assert_close(program.module()(ids), model.plain(ids))


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (lambda: nn.Conv2d(2, 3, 3, padding=1, padding_mode="reflect"), (1, 2, 4, 4)),
        (lambda: nn.BatchNorm2d(2), (2, 2, 3, 3)),
        (lambda: nn.GroupNorm(1, 2), (2, 2, 3)),
        (lambda: nn.MaxPool2d(2, return_indices=True), (1, 2, 4, 4)),
        (lambda: nn.AdaptiveAvgPool2d(1), (1, 2, 4, 4)),
        (lambda: nn.Upsample(scale_factor=2), (1, 2, 2, 2)),
        (lambda: nn.Sequential(nn.Flatten(), nn.Linear(6, 2), nn.ReLU(True)), (2, 2, 3)),
        (lambda: nn.Softmax(0), (2, 3)),
    ],
)
def test_layers_keep_their_meaning_and_give_rawtensors(layer, shape):
    layer, x = layer(), torch.randn(shape)
    results, expected = (torch.utils._pytree.tree_leaves(layer(y)) for y in (rawt.wrap(x), x))
    assert_close([t.unwrap() for t in results], expected)


def test_functions_keep_pytorch_s_meaning(run):
    def program(t):
        largest = torch.max(t, dim=0)
        joined = torch.cat((torch.stack([t[0], t[1]]), torch.ones(1, 2)), dim=0)
        return torch.var(t), largest.values, largest.indices, joined, F.pad(t, (1, 0))

    x = torch.tensor([[1.0, 4], [3, 2]])
    assert_close([t.unwrap() for t in run(program)(rawt.wrap(x))], list(program(x)))


def test_operators_keep_rawt_s_rules(run):
    """Every pairing of tensors, bare tensors and numbers; NumPy is the oracle."""
    functions = [getattr(operator, f"__{name}__") for name in ARITHMETIC + COMPARISONS]

    def program(a, b, bare_a, bare_b):
        pairs = [(a, b), (a, bare_b), (bare_a, b)]
        results = [function(x, y) for function in functions for x, y in pairs]
        return *results, 7 - a, 7 // a, 2**a, 3 < a, a.shape[0] * a, -a, ~a, +a, abs(-a)

    a, b = torch.from_numpy(A), torch.from_numpy(B.astype(np.uint16))  # PyTorch cannot mix these
    results = run(program)(rawt.wrap(a), rawt.wrap(b), a, b)
    for result, expected in zip(results, program(A, B, A, B), strict=True):
        np.testing.assert_allclose(result.to_numpy(), expected, rtol=1e-6)


# PyTorch has no `@=`, so there the name is rebound, as it is between its own tensors.
@pytest.mark.parametrize("name", [name for name in ARITHMETIC if name != "matmul"])
def test_augmented_assignment_writes_its_left_side(run, name):
    function = getattr(operator, f"__i{name}__")
    dtype = np.float32 if name == "truediv" else np.int64
    a, b = torch.from_numpy(A.astype(dtype)), torch.from_numpy(B.astype(dtype))
    t = rawt.wrap(a.clone(), mutable=True)
    same, bare = run(lambda t, u: (function(t, b), function(a, u)))(t, rawt.wrap(b))
    assert same is t
    assert bare is a
    for result in (t.to_numpy(), a.numpy()):
        np.testing.assert_array_equal(result, function(A.astype(dtype), B.astype(dtype)))


def test_bare_tensors_and_rawtensors_index_each_other(run):
    def program(x, t, index, ids):
        y, u = x.clone(), t.clone()
        y[ids] = t[:1]
        y[ids, 0] = 9
        u[index] = x[1:]
        return t[index], x[ids], x[:, ids], u, rawt.wrap(y)

    x, index = torch.from_numpy(A), torch.tensor([1])
    results = run(program)(x, rawt.wrap(torch.from_numpy(B)), index, rawt.wrap(index))
    expected = [[1, 3]], [[3, 5]], [[2], [5]], [[2, 2], [3, 5]], [[1, 2], [9, 2]]
    assert tuple(t.tolist() for t in results) == expected


@pytest.mark.filterwarnings("ignore:Using a non-tuple sequence")  # PyTorch's, from 2.9
@pytest.mark.parametrize("version", ["2.8.0", torch.__version__])
def test_an_index_without_square_brackets_is_one_index_or_raises(version, monkeypatch):
    x, index = torch.tensor(A), rawt.wrap(torch.tensor([1, 0]))
    is_split = torch.__version__ < "2.9"
    monkeypatch.setattr(torch, "__version__", type(torch.__version__)(version))
    assert x[index[0], index[1]].tolist() == 3
    if torch.__version__ < "2.9":
        with pytest.raises(rawt.BackendError, match="square brackets"):
            operator.getitem(x, index if is_split else tuple(index))  # as the old ones pass it
    else:
        assert operator.getitem(x, index).tolist() == A[::-1].tolist()


@pytest.mark.parametrize(
    "write",
    [
        torch.relu_,
        torch.ops.aten.relu_.default,
        lambda t: F.relu(t, inplace=True),
        nn.ReLU(inplace=True),
        nn.Dropout(0.9, inplace=True),
        nn.init.uniform_,
        nn.init.normal_,
        lambda t: torch.add(torch.ones(2), 1, out=t),
        lambda t: torch._foreach_zero_([t]),
        lambda t: torch.relu_(torch.flatten(t)),
        lambda t: torch.narrow(t, 0, 0, 1).fill_(0),
    ],
)
def test_an_immutable_tensor_is_not_written(write):
    x = torch.tensor([-1.0, -2.0])
    with pytest.raises(rawt.ImmutableError):
        write(rawt.wrap(x))
    assert x.tolist() == [-1, -2]
    write(rawt.wrap(x, mutable=True))
    assert x[0] != -1


def test_a_broadcast_result_is_not_written():
    wide = torch.broadcast_to(rawt.wrap(torch.zeros(1), mutable=True), (3,))
    with pytest.raises(rawt.ImmutableError):
        wide[0] = 1


def test_conversions_give_bare_tensors():
    t, count = rawt.wrap(torch.tensor([1.0, 2.0])), rawt.wrap(torch.tensor(2))
    for convert in (torch.as_tensor, torch.asarray, torch.tensor, torch.from_dlpack):
        assert_close(convert(t), t.unwrap())
    assert_close(torch.as_tensor(rawt.asarray([1.0, 2.0])), t.unwrap())
    assert_close(torch.zeros(count), torch.zeros(2))


def test_a_tensor_on_another_backend_is_refused():
    with pytest.raises(rawt.BackendError, match=r"exp.*numpy.*to_backend"):
        torch.exp(rawt.ones(2))


@pytest.mark.parametrize(
    "write",
    [
        lambda t: F.embedding(torch.tensor([0]), t[None], max_norm=1.0),
        lambda t: F.embedding_bag(torch.tensor([[0]]), t[None], max_norm=1.0),
        lambda t: F.batch_norm(torch.eye(2), t, torch.ones(2), training=True),
        lambda t: F.instance_norm(torch.eye(2)[None], torch.ones(2), t),
    ],
)
def test_a_function_that_also_writes_to_a_weight_leaves_an_immutable_one_alone(write):
    bare = torch.ones(2)
    with pytest.raises(rawt.ImmutableError):
        write(rawt.wrap(bare))
    assert bare.tolist() == [1, 1]
    write(rawt.wrap(bare, mutable=True))
    assert bare.tolist() != [1, 1]


@pytest.mark.parametrize("convert", [torch.as_tensor, torch.asarray])
def test_a_conversion_does_not_drop_a_gradient(convert):
    t = rawt.wrap(torch.ones(2, requires_grad=True))
    with pytest.raises(BufferError, match=r"unwrap\(\) to keep the gradient"):
        convert(t)
    assert convert(t.detach()).tolist() == [1, 1]
