"""A 0-d tensor in the place of each float argument: its gradient is right, or the call raises."""

import inspect
import re
from operator import attrgetter

import jax
import numpy as np
import pytest
import torch
from cases import CASES
from cases.table import Case, leaves
from support import on_backend

import rawt

MORE = [
    Case("full", (3,), 2.5),
    Case("full_like", np.ones(3), 2.5),
    Case("linspace", 0.5, 2.5, 4),
    Case("arange", 0.5, 2.6, 0.7),
    Case("asarray", [0.5, 1.5]),
    Case("fft.fftfreq", 4, d=0.5),
    Case("pad", np.ones(2), [(1, 1)], value=0.5),
    Case("add", np.ones(2), np.ones(2), alpha=0.5),
    Case("random.normal", 3, 0.5, 1.5, seed=0, oracle=print),
    Case("random.uniform", 3, 0.5, 1.5, seed=0, oracle=print),
    Case("random.exponential", 3, 1.5, seed=0, oracle=print),
]


def slots(case):
    """Each parameter that the row gives a float, or whose default is one."""
    signature = inspect.signature(attrgetter(case.op)(rawt))
    bound = signature.bind(*case.args, **case.options)
    bound.apply_defaults()
    for name, value in bound.arguments.items():
        if name == "correction" and "ddof" in case.options:
            continue
        if type(value) is float and np.isfinite(value):
            yield pytest.param(case, name, id=f"{case.op}-{name}")
        elif type(value) is list and value and type(value[0]) is float:
            yield pytest.param(case, name, id=f"{case.op}-{name}[0]")


ROWS = {slot.id: slot for case in [*CASES, *MORE] if "f" in case.kinds for slot in slots(case)}
EACH_SLOT = pytest.mark.parametrize(("case", "name"), ROWS.values())


def as_function(case, name, backend):
    """The sum of the row's float results as a function of one number, and that number."""
    op, dtype = attrgetter(case.op)(rawt), "float64" if backend.supports("float64") else "float32"
    args, options = on_backend(backend, case.arguments(dtype))
    bound = inspect.signature(op).bind(*args, **options)
    bound.apply_defaults()
    given = bound.arguments[name]

    def function(number):
        bound.arguments[name] = [number, *given[1:]] if type(given) is list else number
        with rawt.config(default_float=dtype):
            results = op(*bound.args, **bound.kwargs)
        results = leaves(list(results) if isinstance(results, tuple) else results, rawt.RawTensor)
        floats = [abs(t).nansum() for t in results if t.dtype.kind in "fc"]
        return sum(floats, rawt.zeros((), dtype=dtype)).unwrap()

    return function, (given[0] if type(given) is list else given) + 2.0**-7


def check(function, point, differentiate, step):
    expected = (float(function(point + step)) - float(function(point - step))) / (2 * step)
    try:
        found = differentiate(function)
    except ValueError as error:
        assert re.search(
            "no gradient can reach|no derivative|must be a number|holds tensors", str(error)
        )
        return
    assert found == pytest.approx(expected, rel=100 * step, abs=100 * step)


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")  # which forward mode itself uses
@pytest.mark.rawt_backends("torch")
@EACH_SLOT
def test_on_pytorch(case, name, backend):
    function, point = as_function(case, name, backend)
    number = torch.tensor(point, dtype=torch.float64)

    def backward(function):
        total = function(leaf := number.clone().requires_grad_())
        gradient = torch.autograd.grad(total + leaf, leaf)[0]
        return gradient.item() - 1

    def forward(function):
        return torch.func.jvp(function, (number,), (torch.ones_like(number),))[1].item()

    for differentiate in (backward, forward):
        check(function, point, differentiate, 1e-6)


@pytest.mark.rawt_backends("jax-x64")
@EACH_SLOT
def test_on_jax(case, name, backend):
    function, point = as_function(case, name, backend)
    check(function, point, lambda f: jax.grad(f)(backend.array(point, "float64")).item(), 1e-6)


@pytest.mark.rawt_backends("torch", "jax")
def test_a_fill_value_carries_its_gradient(backend):
    function = rawt.portable(lambda s: (rawt.full((3,), s) * s).sum())
    grad = torch.func.grad if backend.name == "torch" else jax.grad
    assert grad(function)(backend.array(2.0)).item() == 12
    if backend.name == "torch":
        function(leaf := torch.tensor(2.0, requires_grad=True)).backward()
        assert leaf.grad.item() == 12
