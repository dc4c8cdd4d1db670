import numpy as np
import pytest
import torch

import rawt
from cases import each_case
from cases.table import Data, leaves, map_leaves

# Their values jump, are not numbers to differentiate, or cross DLPack, which drops history.
NOT_DIFFERENTIABLE = {
    *("nextafter", "empty_like", "zeros_like", "ones_like", "full_like", "from_dlpack"),
    *("imag", "unique_values", "unique_counts", "unique_inverse", "unique_all"),
}


def is_differentiable(case):
    return (
        "f" in case.kinds
        and not case.traits & {"creates", "host"}
        and case.op not in NOT_DIFFERENTIABLE
        and case.result_dtype(0, "float64") in ("float64", "complex128")
    )


def as_function(case, place):
    """The case as a function of its float inputs, and a point to differentiate it at."""
    hosts = iter(leaves(case.arguments("float64"), np.ndarray))
    template = leaves((case.args, case.options), Data | np.ndarray)
    point = [host for leaf, host in zip(template, hosts) if isinstance(leaf, Data)]

    def function(*inputs):
        remaining = iter(inputs)
        arguments = map_leaves(place, (case.args, case.options), np.ndarray)
        results = case.call(*map_leaves(lambda _: next(remaining), arguments, Data))
        floats = [result for result in results if result.dtype.kind in "fc"]
        return tuple((abs(result) ** 2 if case.check else result).unwrap() for result in floats)

    return function, point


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
        lambda a, b: rawt.asarray([a, b], copy=True),
        rawt.fuse(lambda a, b: (a * b + 1).tanh()),
    ],
)
def test_indexing_and_writes_pass_gradients(program, native_kernels):
    generator = torch.Generator().manual_seed(0)
    inputs = [torch.rand(2, 3, dtype=torch.float64, generator=generator).add(0.1).requires_grad_() for _ in range(2)]
    assert torch.autograd.gradcheck(rawt.portable(program), inputs)
