"""Gradients: against the function alone, the `autograd` package, PyTorch and JAX."""

from functools import partial

import rawt

from . import losses
from .harness import Race, run, summary

RATE = 1e-3


def _flat(value_and_grad, *arguments):
    def call():
        value, gradients = value_and_grad(*arguments)
        return value, *(gradients[name] for name in sorted(gradients))

    return call


def _arguments(loss, backend):
    def moved(x):
        return rawt.wrap(x).to_backend(backend).unwrap()

    weights, *data = loss.arguments()
    return {name: moved(x) for name, x in weights.items()}, *map(moved, data)


def _by_torch(function):
    import torch

    def value_and_grad(weights, *data):
        weights = {name: x.detach().requires_grad_() for name, x in weights.items()}
        value = function(weights, *data)
        return value.detach(), dict(zip(weights, torch.autograd.grad(value, [*weights.values()])))

    return value_and_grad


def _training_steps(loss):
    """One step of gradient descent, which changes the weights in place."""
    import torch

    @rawt.jit
    def ours(weights, *data):
        value, slopes = rawt.value_and_grad(partial(loss.function, losses.of_rawt()))(
            weights, *data
        )
        for name, x in weights.items():
            x -= RATE * slopes[name]
        return value

    (weights, *data), function = (
        _arguments(loss, "torch"),
        partial(loss.function, losses.of_torch()),
    )
    optimiser = torch.optim.SGD([x.requires_grad_() for x in weights.values()], RATE)

    def theirs():
        optimiser.zero_grad()
        value = function(weights, *data)
        value.backward()
        optimiser.step()
        return value.detach()

    arrays, *same = loss.arguments()
    tensors = {name: rawt.wrap(x, mutable=True) for name, x in arrays.items()}
    return partial(ours, tensors, *same), theirs


def _on_numpy(loss, function, given):
    import autograd
    import jax

    plain = rawt.value_and_grad(function)
    theirs = _flat(autograd.value_and_grad(partial(loss.function, losses.of_autograd())), *given)

    def in_float32():  # `autograd` widens some
        return tuple(rawt.wrap(x[...]).astype(rawt.float32, copy=False) for x in theirs())

    alone = partial(rawt.portable(function), *given)
    yield "`value_and_grad`", "the function alone", _flat(plain, *given), alone, None
    yield "`jit(value_and_grad)`", "autograd", _flat(rawt.jit(plain), *given), in_float32, 1e-3
    in_jax = jax.jit(jax.value_and_grad(partial(loss.function, losses.of_jax())))
    theirs_jitted = _flat(in_jax, *_arguments(loss, "jax"))
    yield "`jit(value_and_grad)`", "jax.jit", _flat(rawt.jit(plain), *given), theirs_jitted, 1e-3
    if loss.is_network:
        yield "A training step under `jit`", "eager PyTorch", *_training_steps(loss), 1e-3


def _on_torch(loss, function, given):
    ours = _flat(rawt.value_and_grad(function), *given)
    for name, peer in [
        ("PyTorch's autograd of the same code", rawt.portable(function)),
        ("the loss written in PyTorch", partial(loss.function, losses.of_torch())),
    ]:
        yield "`value_and_grad`", name, ours, _flat(_by_torch(peer), *given), 1e-3


def _on_jax(loss, function, given):
    import jax

    plain, same = rawt.value_and_grad(function), jax.value_and_grad(rawt.portable(function))
    own = jax.value_and_grad(partial(loss.function, losses.of_jax()))
    for work, ours, name, peer in [
        ("`value_and_grad`", plain, "`jax.grad` of the same code", same),
        ("`jit(value_and_grad)`", rawt.jit(plain), "`jax.grad` of the same code", jax.jit(same)),
        ("`jit(value_and_grad)`", rawt.jit(plain), "the loss written in JAX", jax.jit(own)),
    ]:
        yield work, name, _flat(ours, *given), _flat(peer, *given), 1e-3


COMPARISONS = {"numpy": _on_numpy, "torch": _on_torch, "jax": _on_jax}


def races(backend):
    """Each after the name of its work."""
    for loss in losses.LOSSES:
        function, given = partial(loss.function, losses.of_rawt()), _arguments(loss, backend)
        for work, *sides in COMPARISONS[backend](loss, function, given):
            yield work, Race(f"{work}: {loss.name}", *sides)


def gradients(backend, rounds):
    if backend in COMPARISONS:
        tables = {}
        for work, race in races(backend):
            tables.setdefault((work, race.peer_name), []).append(run(race, rounds))
        for (work, _), rows in tables.items():
            yield from rows
            yield from summary(work, rows, worst=0)
