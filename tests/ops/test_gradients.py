import pytest
import torch
from cases import each_case
from support import as_function, is_differentiable

import rawt


@each_case(is_differentiable)
def test_gradcheck(case, native_kernels):
    function, point = as_function(case, torch.from_numpy)
    inputs = [torch.from_numpy(host).requires_grad_() for host in point]
    assert all(result.requires_grad or not result.numel() for result in function(*inputs))
    assert torch.autograd.gradcheck(function, inputs, fast_mode=True)


@pytest.mark.parametrize("op", ["sigmoid", "softplus", "logsumexp", "log_softmax"])
def test_smooth_ops_have_gradients_at_zero_and_at_ties(op, native_kernels):
    x = torch.zeros(3, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: getattr(rawt, op)(x).unwrap(), [x])


def test_unique_passes_gradients_to_distinct_values():
    x = torch.tensor([3.0, 1.0, 2.0], dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: rawt.unique_values(x).unwrap(), [x])


def assign(t, key, value):
    t[key] = value
    return t


@pytest.mark.parametrize(
    "program",
    [
        lambda a, b: a[::-1, [2, 0, 2]] * b[0],
        lambda a, b: a[a > 0.5] * b[0, 0],
        lambda a, b: assign(a.clone(), (slice(None), [1, 1, 0]), b),
        lambda a, b: assign(a.clone(), (0, slice(None, None, -1)), b[1]),
        lambda a, b: assign(a.clone(), a > 0.5, b[0, 0]),
        lambda a, b: a.clone().sin_().multiply_(b).softplus_().pow_(b),
        lambda a, b: rawt.ones((2, 3), like=a).add_(a, alpha=2).divide_(b),
        lambda a, b: a.clone().matmul_(b.T @ b).add_slice_((0, 1), b[:, :2]),
        lambda a, b: (a + b * 1j).imag * (a + b * 1j).sign().real,
        lambda a, b: (+a).exp_().add_(1).relu_().multiply_(b),
        lambda a, b: (t := a * b).clip_(max=t[0] * 0.9).multiply_(t.unwrap()),
        lambda a, b: rawt.asarray([a, b], copy=True),
        rawt.fuse(lambda a, b: (a * b + 1).tanh()),
    ],
)
def test_indexing_and_writes_pass_gradients(program, native_kernels):
    generator = torch.Generator().manual_seed(0)
    inputs = [
        torch.rand(2, 3, dtype=torch.float64, generator=generator).add(0.1).requires_grad_()
        for _ in range(2)
    ]
    assert torch.autograd.gradcheck(rawt.portable(program), inputs)
