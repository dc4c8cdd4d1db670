"""The loop that each element takes on its own, and kernels that state their slopes."""

import math

import numpy as np
import pytest

import rawt
from rawt._core.base import new
from rawt._core.elementwise import REAL_FLOATING, Elementwise
from rawt._core.iterating import iterated, wherever
from rawt._core.kernel import Sloped

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.script")  # which PyTorch itself uses


def halved(spec, n):
    return n * 0.5


def collatz_step(spec, k, count, n, goal):
    n = wherever(spec, spec.xp.floor(n * 0.5) * 2 == n, halved, [n], n * 3 + 1)
    return n == goal, spec.cast(k) + 1, n


def collatz_steps(spec, n, goal):
    return iterated(spec, collatz_step, 100, [spec.constant(0), n], [goal])


def by_python(n, goal):
    for count in range(1, 101):
        n = n * 3 + 1 if n % 2 else n // 2
        if n == goal:
            return count
    return 100


COLLATZ = Elementwise("collatz", REAL_FLOATING, {"f": collatz_steps})
STARTS, GOALS = np.arange(1, 71, dtype=np.float32)[:, None], np.float32([1, 8, 5])
COUNTS = [[by_python(int(n), goal) for goal in GOALS] for n in STARTS[:, 0]]


def test_each_element_stops_on_its_own(backend, native_kernels):
    n, goal = map(backend.tensor, (STARTS, GOALS))
    assert COLLATZ.apply(n, goal).tolist() == COUNTS
    assert new(collatz_steps(n._spec, n._array, goal._array), n._spec).tolist() == COUNTS
    assert rawt.jit(COLLATZ.apply)(n, goal).tolist() == COUNTS
    assert rawt.vmap(COLLATZ.apply, (0, None))(n, goal).tolist() == COUNTS
    assert COLLATZ.apply(n[:0], goal).shape == (0, 3)


def test_in_machine_code(machine_code):
    assert rawt.jit(COLLATZ.apply)(STARTS, GOALS).tolist() == COUNTS
    assert rawt.jit(COLLATZ.apply)(STARTS[5, 0, ...], GOALS[0, ...]).tolist() == COUNTS[5][0]
    assert len(machine_code) == 2


class Collatz:
    def forward(self, n, goal):
        return COLLATZ.apply(n, goal).unwrap()


def test_under_the_libraries_transforms(fresh_compiler):
    import jax
    import torch

    function = rawt.portable(COLLATZ.apply)
    for transformed in (jax.jit(function), jax.vmap(function, (0, None))):
        assert transformed(*map(jax.numpy.asarray, (STARTS, GOALS))).tolist() == COUNTS
    arrays = tuple(map(torch.asarray, (STARTS, GOALS)))
    assert torch.vmap(function, (0, None))(*arrays).tolist() == COUNTS
    module = type("Module", (Collatz, torch.nn.Module), {})()
    exported = torch.export.export(module, (arrays[0] * 0 + 2, arrays[1]), strict=False)
    assert exported.module()(*arrays).tolist() == COUNTS


def flat_sine(spec, x, shift):
    return spec.tracing.detach(spec.xp.sin(x + shift))


SINE = Sloped(flat_sine, [lambda spec, y, x, shift: SINE(spec, x, shift + math.pi / 2), None])


@rawt.portable
def sine(x, shift):
    return new(SINE(x._spec, x._array, shift._array), x._spec)


def derivatives(library):
    import jax
    import torch

    return {
        "rawt": (np.asarray, rawt.grad, lambda f: lambda x: rawt.jvp(f, (x,), (x * 0 + 1,))[1]),
        "jax": (jax.numpy.asarray, jax.grad, jax.jacfwd),
        "torch": (torch.asarray, torch.func.grad, torch.func.jacfwd),
    }[library]


@pytest.mark.parametrize("library", ["rawt", "jax", "torch"])
@pytest.mark.parametrize("modes", ["r", "f", "rr", "rf", "fr", "ff", "frf", "fff"])
def test_stated_slopes_hold_to_any_order(library, modes):
    asarray, reverse, forward = derivatives(library)
    x, shift = asarray(np.float32(0.7)), asarray(np.float32(0))

    def function(x):
        return sine(x, shift)

    for mode in modes:
        function = (reverse if mode == "r" else forward)(function)
    assert float(function(x)) == pytest.approx(math.sin(0.7 + len(modes) * math.pi / 2), 1e-5)


@pytest.mark.parametrize("library", ["rawt", "jax", "torch"])
@pytest.mark.parametrize("modes", ["r", "f", "ff"])
def test_a_missing_slope_raises(library, modes):
    asarray, reverse, forward = derivatives(library)
    x = asarray(np.float32(0.7))

    def function(shift):
        return sine(x, shift)

    for mode in modes:
        function = (reverse if mode == "r" else forward)(function)
    with pytest.raises(rawt.TraceError, match="no derivative in argument 2"):
        function(x)


def test_an_exported_program_keeps_the_slopes():
    import torch

    module = type("Module", (torch.nn.Module,), {"forward": lambda self, *x: sine(*x)})()
    x, shift = torch.tensor(0.7, requires_grad=True), torch.tensor(0.0)
    y = torch.export.export(module, (shift + 1, shift), strict=False).module()(x, shift)
    (first,) = torch.autograd.grad(y, x, create_graph=True)
    (second,) = torch.autograd.grad(first, x, create_graph=True)
    found = [y.item(), first.item(), second.item()]
    assert found == pytest.approx([math.sin(0.7), math.cos(0.7), -math.sin(0.7)], 1e-5)
    assert not torch.autograd.grad(second, x)[0].isfinite()  # and not a wrong number
